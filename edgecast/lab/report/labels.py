"""Times, shares and names as the page words them."""

from datetime import UTC, datetime

from edgecast.engine.durations import DAY
from edgecast.lab.report.scope import STATES, ReportScope
from edgecast.text import duration

STATE_LABELS = tuple(label for label, _ in STATES.values())


def format_time(local: float, style: str) -> str:
    """A local time in epoch seconds. `%-d` is the day without a zero, which not every platform has."""
    time = datetime.fromtimestamp(local, UTC)
    return time.strftime(style.replace("%-d", str(time.day)))


def local_time(scope: ReportScope, instant: int, style: str | None = None) -> str:
    style = style or ("%a %-d %b %H:%M" if scope.end - scope.first < 300 * DAY else "%-d %b %Y %H:%M")
    return format_time(instant + scope.utc_offset(instant), style)


def lead_time(scope: ReportScope, column: int) -> str:
    return duration(scope.horizons[column] * scope.interval)


def share(part: float) -> str:
    """A percentage that never rounds to none or all."""
    if 0 < part < 0.001 or 0.999 < part < 1:
        return "<0.1%" if part < 0.5 else ">99.9%"
    return format(part, ".1%" if 0 < part < 0.1 or 0.99 < part < 1 else ".0%")


def plural(quantity: str) -> str:
    return f"{quantity.replace('_', ' ')}s"


def name_of(scope: ReportScope, row: int) -> str:
    detector, quantity = scope.series[row]
    return detector if len(scope.quantities) == 1 else f"{detector} ({quantity.replace('_', ' ')})"
