"""Epoch time and ISO 8601, as vendors' messages and files both write them."""

from datetime import datetime

from edgecast.formats.payloads import MAX_INSTANT


def epoch_seconds(number: float) -> float:
    """From seconds, or milli-, micro- or nanoseconds: the first unit that gives a year before 2200.

    The caller refuses a result that is too early, since a small number is an id or an uptime.
    """
    return next((number / unit for unit in (1, 1e3, 1e6) if number / unit < MAX_INSTANT), number / 1e9)


def parse_iso(text: str) -> datetime:
    """With or without an offset, in either letter case. Raises ValueError."""
    return datetime.fromisoformat(text.upper())
