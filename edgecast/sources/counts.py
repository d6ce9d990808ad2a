"""One detector's vehicles by interval, and how much of each interval was heard."""

from collections.abc import Iterator
from math import inf

import msgspec

from edgecast.engine.grid import edge_before
from edgecast.engine.records import Reading, trend_of

MIN_COVERAGE = 0.95  # the share of an interval that must be heard for its count to be learned from
FINISHED_KEPT = 24  # finished intervals that a late vehicle can still correct
MAX_OPEN = 2000
MAX_SPANS = 32
SLIVER = 0.01  # seconds that rounding can leave between spans that abut

Spans = list[tuple[float, float]]  # stretches of time as (start, end), sorted and not touching


class VehicleSums(msgspec.Struct, array_like=True, omit_defaults=True):
    count: float = 0
    travel_time: tuple[float, float] = (0, 0)  # the sum over vehicles, and how many had one
    speed: tuple[float, float] = (0, 0)
    lateness: float = 0  # the sum over vehicles of their seconds after the interval's middle
    spoiled: bool = False  # by a fault of the counter or a lost vehicle, however brief


class IntervalCounts(msgspec.Struct, array_like=True):
    interval: int
    phase: int
    open: dict[int, VehicleSums] = {}
    heard: Spans = []  # no vehicle can have been missed
    alive: Spans = []  # and the detector is known to have been working
    forgotten: int | None = None  # this interval and earlier ones were finished and then forgotten
    finished: dict[int, VehicleSums] = {}  # in the order of finishing

    def start_of(self, time: float) -> int:
        return int(edge_before(time, self.interval, self.phase))

    def has_room_at(self, time: float) -> bool:
        start = self.start_of(time)
        return (self.forgotten is None or start > self.forgotten) and (
            len(self.open) < MAX_OPEN or start in self.open
        )

    def add(
        self, time: float, count: float, travel_time: float | None = None, speed: float | None = None
    ) -> None:
        if not count or not self.has_room_at(time):
            return
        start = self.start_of(time)
        sums = self.open.get(start) or msgspec.structs.replace(self.finished.get(start) or VehicleSums())
        self.open[start] = sums
        sums.count += count
        sums.lateness += count * (time - start - self.interval / 2)
        if travel_time is not None:
            sums.travel_time = sums.travel_time[0] + count * travel_time, sums.travel_time[1] + count
        if speed is not None:
            sums.speed = sums.speed[0] + count * speed, sums.speed[1] + count

    def spread(self, first: float, last: float, count: float) -> None:
        """In proportion to time, in whole vehicles that add up to `count`."""
        start, given = self.start_of(first), 0.0
        while (end := start + self.interval) < last:
            due = min(round(count * (end - first) / (last - first)), count)
            self.add((max(start, first) + end) / 2, due - given)
            start, given = end, due
        self.add((max(start, first) + last) / 2, count - given)

    def mark_heard(self, start: float, end: float, alive: bool = False) -> None:
        self.heard = _joined(self.heard, start, end)
        if alive:
            self.alive = _joined(self.alive, start, end)

    def mark_missed(self, start: float, end: float) -> None:
        """Vehicles were missed in this time after all."""
        self.heard = _clipped(self.heard, -1, start) + _clipped(self.heard, end)
        self.alive = _clipped(self.alive, -1, start) + _clipped(self.alive, end)

    def retract(self, start: float, end: float) -> None:
        """Mark this time as missed, and hand over again the intervals that were finished in it."""
        self.mark_missed(start, end)
        for first, sums in self.finished.items():
            if start - self.interval < first < end:
                self.open.setdefault(first, sums)

    def spoil(self, first: float, last: float) -> None:
        """No interval that shares in this time has a whole count."""
        self.retract(first, last)
        for time in first, last:
            if (start := self.start_of(time)) != time and self.has_room_at(time):
                self.open.setdefault(start, VehicleSums()).spoiled = True

    def spoil_unfinished(self, now: float) -> bool:
        """A vehicle is missing from this interval or an open one. Says whether that is news."""
        if self.has_room_at(now) and (start := self.start_of(now)) not in self.finished:
            self.open.setdefault(start, VehicleSums())
        whole = [sums for sums in self.open.values() if not sums.spoiled]
        for sums in whole:
            sums.spoiled = True
        return bool(whole)

    def finish(self, detector: str, until: float, beyond: float, on_arrival: bool) -> list[Reading]:
        """The intervals that end by `until`, and those from `beyond` on, which a wrong clock left behind."""
        current = self.start_of(until)
        over = {start for start in self.open if not current <= start < beyond}
        readings = []
        for start in sorted(over.union(self._empty_before(current))):
            is_new = self.finished.pop(start, None) is None  # only a revision may replace what is logged
            sums = self.finished[start] = self.open.pop(start, VehicleSums())
            if is_new and sums.spoiled and not sums.count:
                continue  # nothing is known of it
            readings.append(self._reading(detector, start, sums)._replace(on_arrival=on_arrival and is_new))
        while len(self.finished) > FINISHED_KEPT:
            oldest = next(iter(self.finished))
            del self.finished[oldest]
            if oldest < current:
                self.forgotten = max(oldest, self.forgotten or 0)
        self.alive = _clipped(self.alive, current, beyond)
        self.heard = _clipped(self.heard, self.forgotten or 0, beyond)
        return readings

    def _empty_before(self, current: int) -> Iterator[int]:
        for first, last in _clipped(self.alive, current - MAX_OPEN * self.interval, current):
            for start in range(
                self.start_of(first + self.interval - SLIVER), self.start_of(last), self.interval
            ):
                if start not in self.finished and self.has_room_at(start):
                    yield start

    def _reading(self, detector: str, start: int, sums: VehicleSums) -> Reading:
        means = [total / vehicles if vehicles else None for total, vehicles in (sums.travel_time, sums.speed)]
        heard = sum(last - first for first, last in _clipped(self.heard, start, start + self.interval))
        partial = sums.spoiled or heard < MIN_COVERAGE * self.interval
        trend = trend_of(sums.lateness / sums.count, self.interval) if sums.lateness else None
        return Reading(
            detector, start, sums.count, means[0], means[1], None, self.interval, partial, trend=trend
        )


def _joined(spans: Spans, start: float, end: float) -> Spans:
    """The union. Past the limit the oldest are lost, which errs towards a partial interval."""
    if end <= start:
        return spans
    apart = []
    for first, last in spans:
        if last + SLIVER < start or end + SLIVER < first:
            apart.append((first, last))
        else:
            start, end = min(start, first), max(end, last)
    return sorted([*apart, (start, end)])[-MAX_SPANS:]


def _clipped(spans: Spans, start: float, end: float = inf) -> Spans:
    return [(max(first, start), min(last, end)) for first, last in spans if last > start and first < end]
