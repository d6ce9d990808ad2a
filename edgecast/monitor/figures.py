"""A unit's numbers and times as they are shown. Any value that a message can hold stays short."""

from datetime import datetime

UNITS = {"count": "", "travel_time": " s", "speed": " km/h"}
NOTHING = "-"


def number(value: float, places: int = 1) -> str:
    return f"{value:.{places}f}" if abs(value) < 1e7 else f"{value:.0e}"


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{number(100 * share, 0)}%"


def when(instant: datetime, near: datetime | None = None) -> str:
    """In full, or briefly beside a time that is."""
    if near is None:
        return f"{instant:%Y-%m-%d %H:%M %Z}"
    return f"{instant:%H:%M}" if instant.date() == near.date() else f"{instant:%m-%d %H:%M}"
