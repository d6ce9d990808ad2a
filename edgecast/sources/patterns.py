"""MQTT topic filters with named captures, such as `v3/{application}/devices/{device}/up`."""

import re
from collections.abc import Iterable, Mapping
from itertools import product, takewhile, zip_longest
from math import prod

from edgecast.errors import UsageError
from edgecast.sources.block import Choices

MAX_SUBSCRIPTIONS = 1000
MAX_TOPIC_LENGTH = 1000
_CAPTURE = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")


class TopicPattern:
    def __init__(self, text: str, only: Choices | None = None) -> None:
        """`only` lists the values that a capture may have."""
        self.text = text
        self.captures: list[str] = _CAPTURE.findall(text)
        self._only = {
            name: [str(value) for value in (values if isinstance(values, list) else [values])]
            for name, values in (only or {}).items()
            if name in self.captures
        }
        self._check()
        self._regex = re.compile(self._as_regex(), re.DOTALL)

    def _check(self) -> None:
        fixed = _CAPTURE.sub("x", self.text)
        levels = fixed.split("/")
        if len(self.text) > MAX_TOPIC_LENGTH or not self.text.isprintable():
            raise UsageError(f"a topic has at most {MAX_TOPIC_LENGTH} characters, all printable")
        if "{" in fixed or "}" in fixed:
            raise UsageError(f"in {self.text!r}, braces must enclose a plain name, like {{device}}")
        if len(set(self.captures)) < len(self.captures):
            raise UsageError(f"{self.text!r} uses a capture's name twice")
        if "#" in fixed.removesuffix("#") or any(
            len(level) > 1 and {"+", "#"} & set(level) for level in levels
        ):
            raise UsageError(f"in {self.text!r}, + must be a whole level, and # the whole last level")
        if any(len(_CAPTURE.findall(level)) > 3 for level in self.text.split("/")):
            raise UsageError(f"{self.text!r} has more than 3 captures in one level")
        if fixed.startswith("$share/"):
            raise UsageError("a shared subscription would give this unit only some of the counts")
        for name, values in self._only.items():
            if not values or not all(re.fullmatch(r"[^/+#]{1,200}", v) and v.isprintable() for v in values):
                raise UsageError(f"only.{name} must list one or more values, without / + or #")
        if prod(map(len, self._only.values())) > MAX_SUBSCRIPTIONS:
            raise UsageError(f"`only` gives more than {MAX_SUBSCRIPTIONS} subscriptions")

    def _as_regex(self) -> str:
        pieces = _CAPTURE.split(
            self.text.removesuffix("#").removesuffix("/") if "#" in self.text else self.text
        )
        pieces[::2] = [re.escape(piece).replace(r"\+", "[^/]*") for piece in pieces[::2]]
        pieces[1::2] = [
            f"(?P<{name}>{'|'.join(map(re.escape, self._only.get(name, ()))) or '[^/]{1,200}?'})"
            for name in pieces[1::2]
        ]
        return "".join(pieces) + (".*" if self.text == "#" else "(?:/.*)?" if "#" in self.text else "")

    def match(self, topic: str) -> dict[str, str] | None:
        found = len(topic) <= MAX_TOPIC_LENGTH and self._regex.fullmatch(topic)
        return found.groupdict() if found else None

    def filled(self, captures: Mapping[str, str]) -> str:
        return _CAPTURE.sub(lambda found: captures[found[1]], self.text)

    @property
    def filters(self) -> list[str]:
        """What to subscribe to: as little as the broker can be asked for, since links are metered."""
        topics = [
            self.filled(dict.fromkeys(self.captures, "+") | dict(zip(self._only, values, strict=True)))
            for values in product(*self._only.values())
        ]
        return ["/".join("+" if "+" in level else level for level in topic.split("/")) for topic in topics]


def without_overlaps(filters: Iterable[str]) -> list[str]:
    """Drop filters that another covers, as a broker may deliver a message once for each."""
    unique = list(dict.fromkeys(filters))
    wide = [other for other in unique if "+" in other or "#" in other]
    return [one for one in unique if not any(other != one and _covers(other, one) for other in wide)]


def overlap(one: str, other: str) -> bool:
    """Whether some topic matches both filters."""
    if one.startswith("$") != other.startswith("$"):  # no wildcard matches a leading $
        return False
    for a, b in zip_longest(one.split("/"), other.split("/")):
        if "#" in (a, b):
            return True
        if a is None or b is None or (a != b and "+" not in (a, b)):
            return False
    return True


def _covers(wide: str, narrow: str) -> bool:
    """Where they overlap, it is enough that `narrow` is nowhere the wider of the two."""
    levels = zip_longest(wide.split("/"), narrow.split("/"))
    before_the_rest = takewhile(lambda pair: pair[0] != "#", levels)
    return overlap(wide, narrow) and not any(b == "#" or (b == "+" and a != "+") for a, b in before_the_rest)
