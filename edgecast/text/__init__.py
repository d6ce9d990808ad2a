"""Numbers, times and names, worded for a person. `table` sets them in columns."""

import time
from collections.abc import Sequence

UNITS = {"count": "vehicles", "travel_time": "seconds", "speed": "km/h"}
_DAY = 86400
_TIME_UNITS = ("day", _DAY), ("h", 3600), ("min", 60)


def printable(text: str, longest: int = 1000) -> str:
    """Topics and payloads are a stranger's text, and must not start a log line or drive a terminal."""
    text = text[:longest]
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def number(value: float | None, spec: str = ",.1f", missing: str = "–") -> str:
    return missing if value is None or value != value else format(value, spec)


def counted(number: float, noun: str) -> str:
    return f"{number:,.12g} {noun}{'s' * (number != 1)}"


def listed(names: Sequence[str], most: int) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def duration(seconds: float) -> str:
    """Exact if it divides a day, as intervals do. Otherwise rounded in the largest unit that fits twice."""
    exact = seconds >= 1 and _DAY % seconds == 0
    for unit, length in _TIME_UNITS:
        if (seconds >= length and seconds % length == 0) or (seconds >= 2 * length and not exact):
            amount = round(seconds / length, 0 if seconds >= 10 * length else 1)
            return counted(amount, unit) if unit == "day" else f"{amount:g} {unit}"
    return f"{seconds:.0f} s"


def utc_stamp(instant: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))


def clock_offset(seconds: float) -> str:
    return f"{duration(abs(seconds))} {'ahead of' if seconds > 0 else 'behind'}"


def horizon_label(horizon: int, interval: int) -> str:
    """Always in minutes, so that a column of them can be compared."""
    return f"{horizon} ({horizon * interval / 60:g} min)"
