"""From what a clock showed to instants, and from the stamps' offsets back to a local calendar."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from functools import lru_cache

from edgecast.engine.durations import DAY
from edgecast.files.input_file import InputFile
from edgecast.files.stamps import EPOCH, Cells, DateTimeParser


@dataclass
class _RepeatedHour:
    """One series' rows in the hour that comes twice."""

    latest: int | None = None
    backwards: bool = False
    shown: int = 0
    turned: bool = False
    in_this_visit: set[int] = field(default_factory=set)
    values: dict[int, object] = field(default_factory=dict)


class LocalTime:
    def __init__(self, zone: tzinfo | None, file: InputFile, stamps: DateTimeParser) -> None:
        self.zone, self._file, self._read = zone, file, stamps.read
        self._day = lru_cache(1)(stamps.read)  # of a row that holds a whole day
        self._repeated_hours: dict[Hashable, _RepeatedHour] = {}

    def instants(self, cells: Cells, seconds: int | None) -> tuple[int, int] | None:
        """The earliest and latest instant that a stamp, or this time on its day, can mean, if any."""
        wall, offset, absolute = (self._read if seconds is None else self._day)(cells)
        if seconds is not None:
            wall = wall // DAY * DAY + seconds
        if offset is not None:
            instant = wall - offset
            key = instant // DAY, offset
            if not absolute and instant < self._file.offsets.get(key, instant + 1):
                self._file.offsets[key] = instant
            return instant, instant
        if self.zone is None:
            return wall, wall
        if (offset := _offset_all_day(self.zone, wall // DAY)) is not None:
            return wall - offset, wall - offset
        found = _instants_in(self.zone, wall)
        if self._file.stamp == "end":  # an interval that ends as the clocks change is stamped by either
            found += [instant + 1 for instant in _instants_in(self.zone, wall - 1)]
        return (min(found), max(found)) if found else None

    def choose(self, series: Hashable, early: int, late: int, values: object, previous: int | None) -> int:
        """Which of the two a row means, by row order. `previous` is the instant of the series' row before."""
        hour = self._repeated_hours.setdefault(series, _RepeatedHour())
        if previous is None or previous != hour.latest:
            hour.backwards = previous is not None and previous > late
            hour.shown, hour.turned, hour.in_this_visit = early, False, set()
        first, second = (late, early) if hour.backwards else (early, late)
        hour.turned |= early > hour.shown if hour.backwards else early < hour.shown
        # The same row on a later visit is a pasted overlap, not the second hour.
        taken = first in hour.in_this_visit or hour.values.get(first, values) != values
        chosen = second if hour.turned or taken else first
        hour.in_this_visit.add(chosen)
        hour.values[chosen] = values
        hour.shown, hour.latest = early, chosen
        return chosen


@lru_cache(maxsize=1024)
def _offset_all_day(zone: tzinfo, day: int) -> int | None:
    """None if the clocks change on that day, or at either end of it."""
    walls = day * DAY - 1, (day + 1) * DAY
    before, after = ({wall - instant for instant in _instants_in(zone, wall)} for wall in walls)
    return before.pop() if before == after and len(before) == 1 else None


def _instants_in(zone: tzinfo, wall: int) -> list[int]:
    shown = EPOCH + timedelta(seconds=wall)
    before, after = zone.utcoffset(shown) or timedelta(), zone.utcoffset(shown.replace(fold=1)) or timedelta()
    return [wall - int(before.total_seconds()), wall - int(after.total_seconds())] if before >= after else []


def offsets_seen(files: Iterable[InputFile]) -> Callable[[int], int] | None:
    """The offset from UTC at any instant, going by the stamps. None if they show no local time."""
    local = [file.offsets for file in files if any(offset for _, offset in file.offsets)]
    seen = sorted((instant, offset) for offsets in local for (_, offset), instant in offsets.items())
    return (lambda instant: seen[bisect_right(seen, (instant, DAY), lo=1) - 1][1]) if seen else None
