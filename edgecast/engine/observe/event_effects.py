"""How far each series departs from its profile during the events of each name.

The effect is a kernel mean of earlier departures. Near an event's start or scheduled end they are compared
by the time from it, and in between by the time of day, so one table serves a match and a month of roadworks.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.events import LEAD, MAX_NAMES, TAIL, Event, Schedule
from edgecast.engine.observe.profile import SlotStats
from edgecast.engine.settings import Settings

INSIDE = 2 * HOUR  # after its start and before its end, an event counts from that edge
CELL = 600  # seconds
# The cells of a table: around the start, around the end, through a workday and through a rest day.
_PARTS = [(-LEAD, INSIDE), (-INSIDE, TAIL), (0, DAY), (0, DAY)]
_PART_OF = np.repeat(range(len(_PARTS)), [(last - first) // CELL for first, last in _PARTS])
_MIDDLES = np.concatenate([np.arange(first, last, CELL) + CELL / 2 for first, last in _PARTS])
CELLS = len(_MIDDLES)  # snapshots keep the tables across releases, so the cells must keep their meaning


class Lookup(NamedTuple):
    """One event at the interval and at each horizon."""

    key: str
    rows: Bools
    kernel: Floats  # (step, cell); 0 at a step to which it does not apply
    effect: Floats  # (series, step), on the model scale


class KnownEvents(NamedTuple):
    """Arrays are (series, step)."""

    effect: Floats  # on the model scale, to be added to the profile
    hours_from_end: Floats  # of the most particular event; NaN where none applies
    closed: Bools  # by the schedule
    lookups: Sequence[Lookup] = ()


def _comparable(profile: Floats) -> Bools:
    """Whether the profile is that of ordinary days. The last axis follows `SlotStats`."""
    stats = SlotStats(*np.moveaxis(profile, -1, 0))
    return stats.support * stats.ordinary > 0


class EventEffects:
    def __init__(
        self, detectors: Sequence[str], settings: Settings, is_rest_day: Callable[[int], bool]
    ) -> None:
        """`detectors` has each series' detector."""
        self._size, self._interval, self._tuning = len(detectors), settings.interval, settings.tuning
        self._schedule, self._is_rest_day = Schedule(settings.events, detectors), is_rest_day
        self._steps = np.array([0, *settings.horizons])
        zeros = np.zeros((self._size, len(self._steps)), np.float32)
        self._none = KnownEvents(zeros, zeros + np.nan, zeros > 0)
        # (series, 2, cell): the sum of the departures and their weight, in events. The least recent first.
        self.tables: dict[str, Floats] = {}

    def at(self, origin: int, slot: int, profile: Floats) -> KnownEvents:
        """For this interval and each horizon. Changes nothing."""
        if not self._schedule:
            return self._none
        times = origin + self._steps * self._interval + self._interval // 2
        effect, hours, closed = self._none.effect, self._none.hours_from_end.copy(), self._none.closed.copy()
        lookups = []
        for event, rows, when in self._schedule.applying(times):
            if event.closed:
                closed[np.ix_(rows, when)] = True
                continue
            kernel = self._kernel(event, times, slot + self._steps) * when[:, None]
            lookups.append(Lookup(event.key, rows, kernel, self._mean(event.key, kernel) * rows[:, None]))
            effect = effect + lookups[-1].effect * _comparable(profile)
            hours[np.ix_(rows, when)] = (times[when] - event.end) / HOUR
        return KnownEvents(effect, hours, closed, lookups)

    def learn(self, events: KnownEvents, profile: Floats, scaled: Floats) -> None:
        """`profile` has the effects in it, so that events which overlap share what is left to explain."""
        for key, rows, kernel, effect in events.lookups:
            learned = rows & (scaled == scaled) & _comparable(profile[:, 0])
            if not (kernel[0].any() and learned.any()):
                continue
            table, weight = self._table(key), kernel[0] * (self._interval / CELL)
            self.tables[key] = self.tables.pop(key)
            own = (scaled - SlotStats(*profile[:, 0].T).usual + effect[:, 0])[learned]
            added = np.stack([own, np.ones_like(own)], axis=1)[:, :, None] * weight
            table[learned] = table[learned] * (1 - weight / self._tuning.event_memory) + added
        while len(self.tables) > 2 * MAX_NAMES:  # names that have left the plan are kept for a while
            del self.tables[next(iter(self.tables))]

    def merge(self, tables: Mapping[str, Floats], rows: Sequence[int]) -> None:
        """Take each cell that has more evidence there. `rows` has each series' row there, or -1."""
        for key, table in tables.items():
            own = self._table(key)
            theirs = np.concatenate([table, np.zeros((1, 2, CELLS), np.float32)])[list(rows)]
            np.copyto(own, theirs, where=theirs[:, 1:] > own[:, 1:])

    def put(self, tables: Mapping[str, Floats], rows: Ints) -> None:
        """Replace these series' rows."""
        for key, table in tables.items():
            self._table(key)[rows] = table

    def _kernel(self, event: Event, times: Ints, slots: Ints) -> Floats:
        """(step, cell), with rows that add up to 1."""
        since_start, since_end = times - event.start, times - event.end
        of_day = (slots * self._interval + self._interval // 2) % DAY
        rests = np.array([self._is_rest_day(slot) for slot in slots.tolist()])
        near_start, near_end = since_start < np.minimum(-since_end, INSIDE), since_end >= -INSIDE
        part = np.where(near_start, 0, np.where(near_end, 1, 2 + rests))
        distance = np.choose(part, [since_start, since_end, of_day, of_day])[:, None] - _MIDDLES
        width = max(self._tuning.event_smoothing, self._interval / 3)
        kernel = np.exp(-0.5 * np.square(distance / width)) * (part[:, None] == _PART_OF)
        shares: Floats = (kernel / (kernel.sum(1, keepdims=True) + 1e-9)).astype(np.float32)
        return shares

    def _mean(self, key: str, kernel: Floats) -> Floats:
        if key not in self.tables:
            return self._none.effect
        total, weight = np.vecdot(self.tables[key][:, :, None], kernel).swapaxes(0, 1)
        mean: Floats = total / (weight + self._tuning.event_shrink)
        return mean

    def _table(self, key: str) -> Floats:
        return self.tables.setdefault(key, np.zeros((self._size, 2, CELLS), np.float32))
