"""What a report covers, and the form in which a log or a replay hands over its data."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.intake.timeline import LONGEST_PLAIN_GAP
from edgecast.engine.records import OK, Series

# What became of a series' interval, by code, with its label and its colour on the timeline.
# A quality from a later release counts as the last.
STATES = {
    OK: ("good", "#dcefe6"),
    "missing": ("no reading", "#5f6c7b"),
    "stuck_at_zero": ("stuck at zero", "#d55e00"),
    "stuck": ("stuck at a value", "#cc79a7"),
    "impossible": ("impossible values", "#7b1e1e"),
    "partial": ("partly counted", "#e69f00"),
    "late": ("late", "#56b4e9"),
    "future": ("wrong clock", "#5b3fa0"),
    "wrong_period": ("wrong period", "#6b8e23"),
    "out_of_service": ("out of service", "#b9a889"),
    "other": ("not learned from", "#1f2933"),
}
_CODES = {quality: code for code, quality in enumerate(STATES)}
GOOD, MISSING, OUT_OF_SERVICE = _CODES[OK], _CODES["missing"], _CODES["out_of_service"]
CELLS_PER_CHUNK = 100_000
STRAY_SHARE = 0.05


def state_code(quality: str) -> int:
    return _CODES.get(quality, _CODES["other"])


def good_values(states: Ints, values: Floats) -> Floats:
    return np.where(states == GOOD, values, np.nan)


class Chunk(NamedTuple):
    """Consecutive intervals of every series, a day of them at most. Arrays begin (interval, series)."""

    starts: Ints
    values: Floats  # NaN without a reading
    states: Ints
    issued: Floats  # as the interval closed; then (horizon, 3) for value, low and high, or NaN


@dataclass(frozen=True)
class ReportScope:
    series: tuple[Series, ...]
    interval: int
    horizons: tuple[int, ...]
    first: int  # starts of the first and the last interval covered
    last: int
    utc_offset: Callable[[int], int]
    holidays: Container[date] = frozenset()
    groups: frozenset[str] = frozenset()  # and routes

    @property
    def end(self) -> int:
        return self.last + self.interval

    @property
    def intervals(self) -> int:
        return (self.end - self.first) // self.interval

    @cached_property
    def quantities(self) -> list[str]:
        return sorted({one.quantity for one in self.series})

    @cached_property
    def pooled(self) -> Bools:
        """The series in totals and means. Groups would count twice, unless nothing else is covered."""
        detectors = np.array([one.detector not in self.groups for one in self.series], bool)
        return detectors if detectors.any() else ~detectors

    def rows_of(self, quantity: str) -> Ints:
        """Those that are pooled."""
        return np.flatnonzero(self.pooled & [one.quantity == quantity for one in self.series])

    def local(self, instants: Ints) -> Ints:
        """What the site's clocks showed, as epoch seconds."""
        return np.array([instant + self.utc_offset(instant) for instant in instants.tolist()], int)

    def blank(self, start: int) -> Chunk:
        """An empty chunk from `start`, as long as may be without crossing either end of the scope."""
        end = self.first if start < self.first else self.end
        size, horizons = len(self.series), len(self.horizons)
        length = np.clip(CELLS_PER_CHUNK // (size * horizons), 1, DAY // self.interval)
        starts = np.arange(start, min(start + length * self.interval, end), self.interval)
        shape = len(starts), size
        return Chunk(
            starts, np.full(shape, np.nan), np.full(shape, MISSING), np.full((*shape, horizons, 3), np.nan)
        )


def without_strays(starts: Ints) -> Ints:
    """Sorted starts, less the few that lie months before or after the rest, as a wrong clock's do."""
    groups = np.split(starts, np.flatnonzero(np.diff(starts) > LONGEST_PLAIN_GAP) + 1)
    enough = STRAY_SHARE * max(map(len, groups))
    solid = [group for group in groups if len(group) >= enough]
    return starts[int(starts.searchsorted(solid[0][0])) : int(starts.searchsorted(solid[-1][-1])) + 1]
