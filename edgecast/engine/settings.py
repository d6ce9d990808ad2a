"""What an engine is told about its site."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import Literal

from edgecast.engine.durations import DAY
from edgecast.engine.events import Event
from edgecast.engine.plan import Alert, Group
from edgecast.engine.tuning import Tuning

MIN_INTERVAL, MAX_INTERVAL = 60, 3600
MAX_HORIZON = 96
MAX_HORIZONS = 16
SHORTEST_BLOCK, LONGEST_BLOCK = 12, 96  # intervals; a block rests on earlier days, so 12 hours is the most
WEEKEND = (5, 6)  # from Monday as 0
FORECASTABLE = ("count", "travel_time", "speed")
DEFAULT_QUANTITIES = ("count", "travel_time")


def is_interval(seconds: int) -> bool:
    """Whether a unit can have it."""
    return MIN_INTERVAL <= seconds <= MAX_INTERVAL and DAY % seconds == 0


def default_horizons(interval: int) -> tuple[int, ...]:
    """1, 2 and those that reach 15, 30 and 60 minutes."""
    return tuple(sorted({1, 2, *(-(-minutes * 60 // interval) for minutes in (15, 30, 60))}))


def offsets_of(zone: tzinfo) -> Callable[[int], int]:
    """A zone as a function from an instant to its seconds east of UTC."""

    def utc_offset(instant: int) -> int:
        offset = datetime.fromtimestamp(instant, zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    return utc_offset


def _utc(instant: int) -> int:
    return 0


@dataclass(frozen=True)
class Settings:
    """Callers check what users typed against the limits above before they build one."""

    interval: int
    horizons: tuple[int, ...]  # ascending
    quantities: tuple[str, ...] = DEFAULT_QUANTITIES  # those forecast; the others are inputs only
    utc_offset: Callable[[int], int] = _utc
    holidays: Container[date] = frozenset()
    weekend: tuple[int, ...] = WEEKEND
    events: tuple[Event, ...] = ()
    former_events: tuple[Event, ...] = ()  # over, and taken off the plan; they still stay out of the profile
    groups: tuple[Group, ...] = ()  # and routes
    alerts: tuple[Alert, ...] = ()
    phase: int = 0  # intervals start where (instant - phase) % interval == 0; 1800 for hours in India
    clock: Literal["system", "data"] = "data"
    grace: float = 60  # seconds to wait for a live detector that has not reported
    max_detectors: int = 10_000
    out_of_service: frozenset[str] = frozenset()
    score_half_life: float | None = None  # seconds; None scores the whole run alike
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def slots(self) -> int:
        """Intervals in a day."""
        return -(-DAY // self.interval)

    @property
    def block_length(self) -> int:
        """Intervals for which the profile is estimated at once: six hours, within the limits."""
        return min(max(self.slots // 4, SHORTEST_BLOCK), LONGEST_BLOCK)

    @property
    def lapse(self) -> int:
        """Seconds without a good reading after which an alert ends."""
        return max(2400, 2 * self.interval)

    @property
    def days_kept(self) -> int:
        """Of history, by the profile."""
        return 7 * (6 if self.interval < 600 else 8 if self.interval < 1800 else 12)
