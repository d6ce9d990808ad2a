"""One detector's vehicles by interval, and how much of each interval was witnessed."""

from collections.abc import Iterator

import msgspec

from edgecast.engine.records import Reading
from edgecast.sources.spans import Spans, clipped, joined, seconds_in

WHOLE = 0.95  # the share of an interval that must be heard for its count to be learned from
KEPT = 24  # finished intervals that a late vehicle can still correct
MAX_OPEN = 2000


class Sums(msgspec.Struct, array_like=True, omit_defaults=True):
    count: float = 0
    travel_time: tuple[float, float] = (0, 0)  # the sum over vehicles, and how many had one
    speed: tuple[float, float] = (0, 0)


class Ledger(msgspec.Struct, array_like=True):
    interval: int
    phase: int
    open: dict[int, Sums] = {}
    heard: Spans = []  # no vehicle can have been missed
    alive: Spans = []  # and the detector is known to have been working
    floor: int | None = None  # this interval and earlier ones were finished and then forgotten
    finished: dict[int, Sums] = {}  # in the order of finishing

    def start_of(self, time: float) -> int:
        return int((time - self.phase) // self.interval) * self.interval + self.phase

    def has_room_at(self, time: float) -> bool:
        start = self.start_of(time)
        return (self.floor is None or start > self.floor) and (
            len(self.open) < MAX_OPEN or start in self.open
        )

    def add(
        self, time: float, count: float, travel_time: float | None = None, speed: float | None = None
    ) -> None:
        if not count or not self.has_room_at(time):
            return
        start = self.start_of(time)
        sums = self.open.get(start) or msgspec.structs.replace(self.finished.get(start) or Sums())
        self.open[start] = sums
        sums.count += count
        if travel_time is not None:
            sums.travel_time = sums.travel_time[0] + count * travel_time, sums.travel_time[1] + count
        if speed is not None:
            sums.speed = sums.speed[0] + count * speed, sums.speed[1] + count

    def share_out(self, first: float, last: float, count: float) -> None:
        """In proportion to time, in whole vehicles that add up to `count`."""
        start, given = self.start_of(first), 0.0
        while (end := start + self.interval) < last:
            due = min(round(count * (end - first) / (last - first)), count)
            self.add(start, due - given)
            start, given = end, due
        self.add(start, count - given)

    def witness(self, start: float, end: float, alive: bool = False) -> None:
        self.heard = joined(self.heard, start, end)
        if alive:
            self.alive = joined(self.alive, start, end)

    def disown(self, start: float, end: float) -> None:
        """Vehicles were missed in this time after all."""
        self.heard = clipped(self.heard, -1, start) + clipped(self.heard, end)
        self.alive = clipped(self.alive, -1, start) + clipped(self.alive, end)

    def retract(self, start: float, end: float) -> None:
        """Disown this time, and hand over again the intervals that were finished in it."""
        self.disown(start, end)
        for first, sums in self.finished.items():
            if start - self.interval < first < end:
                self.open.setdefault(first, sums)

    def finish(self, detector: str, until: float, beyond: float, on_arrival: bool) -> list[Reading]:
        """The intervals that end by `until`, and those from `beyond` on, which a wrong clock left behind."""
        current = self.start_of(until)
        over = {start for start in self.open if not current <= start < beyond}
        readings = []
        for start in sorted(over.union(self._empty_before(current))):
            is_new = self.finished.pop(start, None) is None  # only a revision may replace what is logged
            sums = self.finished[start] = self.open.pop(start, Sums())
            readings.append(self._reading(detector, start, sums)._replace(on_arrival=on_arrival and is_new))
        while len(self.finished) > KEPT:
            oldest = next(iter(self.finished))
            del self.finished[oldest]
            if oldest < current:
                self.floor = max(oldest, self.floor or 0)
        self.alive = clipped(self.alive, current, beyond)
        self.heard = clipped(self.heard, self.floor or 0, beyond)
        return readings

    def _empty_before(self, current: int) -> Iterator[int]:
        for first, last in clipped(self.alive, current - MAX_OPEN * self.interval, current):
            for start in range(
                self.start_of(first + self.interval - 0.01), self.start_of(last), self.interval
            ):
                if start not in self.finished and self.has_room_at(start):
                    yield start

    def _reading(self, detector: str, start: int, sums: Sums) -> Reading:
        means = [total / vehicles if vehicles else None for total, vehicles in (sums.travel_time, sums.speed)]
        partial = seconds_in(self.heard, start, start + self.interval) < WHOLE * self.interval
        return Reading(detector, start, sums.count, means[0], means[1], period=self.interval, partial=partial)
