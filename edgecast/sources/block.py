"""A [[source]] block as the user wrote it, how a preset fills it in, and which keys go together."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from edgecast.errors import UsageError

# One expression, or one for each lane.
Picks = str | dict[str, str]
Words = list[str] | Literal[""]
Marks = float | str | list[float | str]
Choices = dict[str, str | int | list[str | int]]

# The keys that are not for every kind.
_KEYS_OF_KIND = {
    "interval": {"end", "stamp", "period", "sliding", "unit", "occupancy", "speed", "travel_time"},
    "event": {"id", "speed", "travel_time", "alive_topic", "alive_when", "alive_for", "off_topics"},
    "counter": {
        "reset",
        "modulus",
        "burst",
        "on_change",
        "alive_topic",
        "alive_when",
        "alive_for",
        "off_topics",
    },
}


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """None leaves a key to the preset; an empty string switches the preset's off."""

    name: str | None = None
    preset: str | None = None
    kind: Literal["interval", "event", "counter"] | None = None
    topic: str | None = None
    only: Choices | None = None
    each: str | None = None
    where: str | None = None
    detector: str | None = None
    time: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    count: Picks | None = None
    travel_time: Picks | None = None
    speed: Picks | None = None
    occupancy: Picks | None = None
    scale: dict[str, Annotated[float, msgspec.Meta(gt=0, le=1e6)]] | None = None
    end: str | None = None
    stamp: Literal["start", "end"] | None = None
    period: Annotated[int, msgspec.Meta(gt=0)] | None = None
    sliding: bool | None = None
    unit: Literal["vehicles", "veh/h"] | None = None
    id: str | None = None
    reset: str | None = None
    modulus: Annotated[int, msgspec.Meta(ge=256)] | None = None
    on_change: bool | None = None
    alive_topic: str | None = None
    alive_when: str | None = None
    alive_for: Annotated[int, msgspec.Meta(gt=0, le=86_400)] | None = None
    off_topics: Words | None = None
    skip_endings: Words | None = None
    keep_topic: str | None = None
    burst: Annotated[int, msgspec.Meta(ge=0)] | None = None
    missing: Marks | dict[str, Marks] | None = None
    delimiter: str | None = None
    columns: list[str] | None = None
    decimal: Literal[".", ","] | None = None


@cache
def presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))


def filled_in(source: Source) -> Source:
    """The block over its preset. `where` narrows the preset's, `only` adds to it, other keys replace."""
    own: dict[str, Any] = msgspec.to_builtins(source)
    preset = _preset_named(source.preset) if source.preset else {}
    kind = own.get("kind") or preset.get("kind", "interval")
    of_other_kinds = set[str]().union(*_KEYS_OF_KIND.values()) - _KEYS_OF_KIND[kind]
    for key in own:
        if key in of_other_kinds:
            kinds = " or ".join(f'"{other}"' for other, keys in _KEYS_OF_KIND.items() if key in keys)
            raise UsageError(f'{key}: this key is for kind = {kinds}, and this source is "{kind}"')
    keys = {key: value for key, value in preset.items() if key not in {*of_other_kinds, "advice"}}
    keys |= own | {"kind": kind}
    if own.get("where") and "where" in preset:
        keys["where"] = f"({preset['where']}) && ({own['where']})"
    if "only" in preset:
        inherited = {
            name: values for name, values in preset["only"].items() if f"{{{name}}}" in keys["topic"]
        }
        keys["only"] = inherited | own.get("only", {})
    return msgspec.convert({key: value for key, value in keys.items() if value != ""}, Source)


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put the block or key at fault before a UsageError's text."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def name_of(source: Source) -> str:
    return source.name or source.preset or source.topic or "unnamed"


def advice_for(source: Source) -> str | None:
    """What must be set on the vendor's side."""
    return _preset_named(source.preset).get("advice") if source.preset else None


def _preset_named(name: str) -> dict[str, Any]:
    if name.lower() in presets():
        return presets()[name.lower()]
    guess = "".join(f" (did you mean {near!r}?)" for near in get_close_matches(name.lower(), presets(), 1))
    raise UsageError(f"preset: there is no preset {name!r}{guess}; there are {', '.join(presets())}")


def check_timing(source: Source, interval: int) -> None:
    if source.kind == "event" and source.time and not source.id:
        raise UsageError(
            'the key `id` is missing; it tells a repeat from a vehicle ("@" is the whole message)'
        )
    if source.kind != "interval":
        return
    if source.period and interval % source.period:
        raise UsageError(
            f"period: {source.period} s does not divide the interval of {interval} s; "
            f"set `interval` to {source.period} or a multiple of it"
        )
    if source.time is None and (source.stamp == "start" or source.end):
        raise UsageError(f"{'end' if source.end else 'stamp'}: it needs `time`")
    if source.stamp == "end" and source.end:
        raise UsageError('stamp: with `end` set, `time` is the start; remove one, or write end = ""')
    if not source.period and not source.end:
        reasons = {
            "a message with no `time`": source.time is None,
            'stamp = "end"': source.stamp == "end",
            'unit = "veh/h"': source.unit == "veh/h",
            "sliding = true": source.sliding,
        }
        for reason in filter(reasons.get, reasons):
            raise UsageError(f"the key `period` is missing; {reason} needs the seconds that a message covers")
