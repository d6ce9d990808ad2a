"""Times, spans and names as the page words them."""

from datetime import UTC, datetime
from typing import NamedTuple

from edgecast.engine.durations import DAY
from edgecast.lab.report.frame import STATES, Frame
from edgecast.text import duration


class Words(NamedTuple):
    plural: str
    unit: str


QUANTITY_WORDS = {
    "count": Words("counts", "vehicles"),
    "travel_time": Words("travel times", "seconds"),
    "speed": Words("speeds", "km/h"),
}
MEMBER_WORDS = {"linear": "Local ridge regression", "kernel": "FB-KRLS", "trees": "Boosted trees"}
STATE_WORDS = tuple(STATES.values())


def shown(local: float, style: str) -> str:
    """A local time in epoch seconds. `%-d` is the day without a zero, which not every platform has."""
    time = datetime.fromtimestamp(local, UTC)
    return time.strftime(style.replace("%-d", str(time.day)))


def moment(frame: Frame, instant: int, style: str | None = None) -> str:
    style = style or ("%a %-d %b %H:%M" if frame.end - frame.first < 300 * DAY else "%-d %b %Y %H:%M")
    return shown(instant + frame.utc_offset(instant), style)


def ahead(frame: Frame, column: int) -> str:
    return duration(frame.horizons[column] * frame.interval)


def share(part: float) -> str:
    """A percentage that never rounds to none or all."""
    if 0 < part < 0.001 or 0.999 < part < 1:
        return "<0.1%" if part < 0.5 else ">99.9%"
    return format(part, ".1%" if 0 < part < 0.1 or 0.99 < part < 1 else ".0%")


def name_of(frame: Frame, row: int) -> str:
    detector, quantity = frame.series[row]
    return detector if len(frame.quantities) == 1 else f"{detector} ({quantity.replace('_', ' ')})"
