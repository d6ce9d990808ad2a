"""The topics of a site, built and taken apart in one place."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from edgecast.errors import Rejected

ROOT = "edgecast"
MAX_ID_LENGTH = 128
# Ids from a [[source]] block may hold the characters that mean something in a topic.
_ESCAPES = str.maketrans({"/": "%2F", "+": "%2B", "#": "%23"})
_NOT_TEXT = {"Cc", "Cs", "Cn", "Zl", "Zp"}  # brokers drop a client that puts these in a topic

ForecastTopic = Literal["forecast", "backlog"]  # the level after the site


def id_fault(name: str) -> str | None:
    """Why this cannot name a site or a detector, if so."""
    if not name.strip():
        return "is empty"
    if len(name) > MAX_ID_LENGTH:
        return f"is longer than {MAX_ID_LENGTH} characters"
    if not name.isprintable() and any(c == "\ufeff" or unicodedata.category(c) in _NOT_TEXT for c in name):
        return "holds a control character"
    return None


def checked_detector(name: str) -> str:
    if fault := id_fault(name):
        raise Rejected("bad_id", f"the detector id {fault}")
    return name


def logged_name(name: str, aliases: Mapping[str, str]) -> str:
    """For what may be a logged name already, as in a log. Ids may be swapped, so aliases never chain."""
    return name if name not in aliases or name in aliases.values() else aliases[name]


def is_one_level(name: str) -> bool:
    return "/" not in name and "+" not in name and "#" not in name


def matches(site: str, patterns: Sequence[str]) -> bool:
    """Without a pattern, every site does."""
    return not patterns or any(site == one or fnmatchcase(site, one) for one in patterns)


def named_sites(patterns: Sequence[str]) -> list[str]:
    """The sites, if every pattern names one in full. Some brokers send what they retain only so."""
    exact = all(is_one_level(one) and not id_fault(one) and not {*"*?["} & {*one} for one in patterns)
    return list(dict.fromkeys(patterns)) if exact else []


def _level(name: str) -> str:
    return name if is_one_level(name) else name.translate(_ESCAPES)


class Topics:
    """`Topics("+")` gives the filters that match every site."""

    def __init__(self, site: str) -> None:
        self.site = site
        self._base = base = f"{ROOT}/{site}"
        self._inbound, self._outbound = (
            f"{base}/readings/",
            tuple(f"{base}/{kind}/" for kind in ("forecast", "backlog", "alert", "batch", "probe")),
        )
        self.status = f"{base}/status"
        self.plan = f"{base}/plan"
        self.probe = f"{base}/probe"
        self.corrections = f"{base}/corrections"
        self.backlog, self.batches = f"{base}/backlog/#", f"{base}/batch/+"
        self.alerts = f"{base}/alert/#"
        self.forecasts = f"{base}/forecast/#"
        # This takes deeper topics too, so that they are rejected aloud and not just missed.
        self.readings = self.reading("#")

    def reading(self, detector: str) -> str:
        return self._inbound + detector

    def forecast(self, detector: str, quantity: str, kind: ForecastTopic = "forecast") -> str:
        return f"{self._base}/{kind}/{_level(detector)}/{quantity}"

    def batch(self, kind: ForecastTopic = "forecast") -> str:
        return f"{self._base}/batch/{kind}"

    def alert(self, name: str) -> str:
        """Only a built-in one has two levels, of which the second is a detector."""
        return "/".join([self._base, "alert", *map(_level, name.split("/", 1))])

    def is_outgoing(self, topic: str) -> bool:
        return topic in (self.status, self.corrections) or topic.startswith(self._outbound)

    def detector_of(self, topic: str, loses_dots: Callable[[], bool | None] = lambda: False) -> str:
        """The detector that a readings topic names. `loses_dots` says if the broker makes slashes of them."""
        prefix = self._inbound
        if not topic.startswith(prefix):
            raise Rejected("bad_topic", f"the topic is not {prefix}<detector> and matches no [[source]]")
        detector = topic[len(prefix) :]
        if "/" in detector and not (known := loses_dots()):
            unknown = f"; if that was a dot, let the unit write and read {self.probe}/#" * (known is None)
            raise Rejected(
                "bad_topic", f"only the detector id may follow {prefix}, with no further '/'{unknown}"
            )
        return checked_detector(detector.replace("/", "."))
