"""How far each series departs from its profile during the events of each name.

The effect is a kernel mean of earlier departures. Near an event's start or scheduled end they are compared
by the time from it, and in between by the time of day, so one table serves a match and a month of roadworks.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.events import LEAD, MAX_NAMES, TAIL, Event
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

    name: str
    rows: Bools
    kernel: Floats  # (step, cell); 0 at a step to which it does not apply
    effect: Floats  # (series, step), on the model scale


class EventEffects:
    def __init__(self, size: int, settings: Settings) -> None:
        self._size, self._interval, self._tuning = size, settings.interval, settings.tuning
        # (series, 2, cell): the sum of the departures and their weight, in events. The least recent first.
        self.tables: dict[str, Floats] = {}

    def look_up(
        self, event: Event, rows: Bools, when: Bools, times: Ints, local: Ints, rests: Bools
    ) -> Lookup:
        """`times` are the steps' middles, `local` their seconds from midnight, `rests` their kind of day."""
        since_start, since_end = times - event.start, times - event.end
        near_start, near_end = since_start < np.minimum(-since_end, INSIDE), since_end >= -INSIDE
        part = np.where(near_start, 0, np.where(near_end, 1, 2 + rests))
        distance = np.choose(part, [since_start, since_end, local, local])[:, None] - _MIDDLES
        width = max(self._tuning.event_smoothing, self._interval / 3)
        kernel = np.exp(-0.5 * np.square(distance / width)) * (part[:, None] == _PART_OF)
        kernel = (kernel * (when / kernel.sum(1))[:, None]).astype(np.float32)
        effect = np.zeros((self._size, len(times)), np.float32)
        if (table := self.tables.get(event.key)) is not None:
            total, weight = np.vecdot(table[:, :, None], kernel).swapaxes(0, 1)
            effect = total / (weight + self._tuning.event_shrink) * rows[:, None]
        return Lookup(event.key, rows, kernel, effect)

    def learn(self, lookups: Sequence[Lookup], departure: Floats) -> None:
        """`departure` is from the profile with all the effects in it, and NaN where it is unknown."""
        for name, rows, kernel, effect in lookups:
            learned = rows & (departure == departure)
            if not (kernel[0].any() and learned.any()):
                continue
            table = self._table(name)
            self.tables[name] = self.tables.pop(name)
            weight = kernel[0] * (self._interval / CELL)
            own = (departure + effect[:, 0])[learned]
            added = np.stack([own, np.ones_like(own)], axis=1)[:, :, None] * weight
            table[learned] = table[learned] * (1 - weight / self._tuning.event_memory) + added
        while len(self.tables) > 2 * MAX_NAMES:  # names that have left the plan are kept for a while
            del self.tables[next(iter(self.tables))]

    def merge(self, tables: Mapping[str, Floats], rows: Sequence[int]) -> None:
        """Take each cell that has more evidence there. `rows` has each series' row there, or -1."""
        for name, table in tables.items():
            own = self._table(name)
            theirs = np.concatenate([table, np.zeros((1, 2, CELLS), np.float32)])[list(rows)]
            np.copyto(own, theirs, where=theirs[:, 1:] > own[:, 1:])

    def put(self, tables: Mapping[str, Floats], rows: Ints) -> None:
        """Replace these series' rows."""
        for name, table in tables.items():
            self._table(name)[rows] = table

    def _table(self, name: str) -> Floats:
        return self.tables.setdefault(name, np.zeros((self._size, 2, CELLS), np.float32))
