"""How far each series departs from its profile during the events of each name.

The effect is a kernel mean of earlier departures at three levels, each drawn toward the one before: the whole
event, the time of day, and the time from its start or scheduled end. So one table serves a match and a month
of roadworks. A gain is taken as extra vehicles, and a loss as a share of the usual ones.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.events import LEAD, MAX_NAMES, TAIL, Event
from edgecast.engine.observe.profile import SlotStats
from edgecast.engine.scale import to_model_scale, to_units
from edgecast.engine.schedule import Schedule
from edgecast.engine.settings import Settings

INSIDE = 2 * HOUR  # after its start and before its end, an event counts from that edge
# A cell's latest departures count only once it has been left for this long. Until then they are the
# residual's to carry forward, since the cells ahead do not have them.
SETTLING_HOURS = 3
CELL = 600  # seconds
# The cells: the whole event; through a workday, and a rest day; around the start, and the end.
_PARTS = [(0, CELL), (0, DAY), (0, DAY), (-LEAD, INSIDE), (-INSIDE, TAIL)]
_PART_OF = np.repeat(range(len(_PARTS)), [(last - first) // CELL for first, last in _PARTS])
_MIDDLES = np.concatenate([np.arange(first, last, CELL) + CELL / 2 for first, last in _PARTS])
# A table is (series, row, cell). Snapshots keep it across releases, so its layout must not change.
# Settled and latest are each three sums: of the departure, of the usual value, and of the weight.
_SETTLED, _LATEST, _HOUR_WRITTEN = slice(0, 3), slice(3, 6), slice(6, 7)
_WEIGHTS = [2, 5]
_SHAPE = 7, len(_MIDDLES)


class Lookup(NamedTuple):
    """One event at the interval and at each horizon."""

    key: str
    rows: Bools
    kernel: Floats  # (level, step, cell); 0 where the event or that level does not apply
    effect: Floats  # (series, step), on the model scale


class KnownEvents(NamedTuple):
    """Arrays are (series, step)."""

    effect: Floats  # on the model scale, to be added to the profile
    hours_from_end: Floats  # of the most particular event; NaN where none applies
    closed: Bools  # by the schedule
    lookups: Sequence[Lookup] = ()


def _stats(profile: Floats) -> tuple[Floats, Bools]:
    """The usual value, and whether it is that of ordinary days. The last axis follows `SlotStats`."""
    stats = SlotStats(*np.moveaxis(profile, -1, 0))
    return stats.usual, stats.support * stats.ordinary > 0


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
        self.tables: dict[str, Floats] = {}  # by key; the one that was learned from longest ago is first

    def free_intervals(self, origin: int, most: int) -> int:
        """From this one on, how many have no event in them or at their horizons."""
        if not self._schedule:
            return most
        reach = int(self._steps[-1])
        times = origin + np.arange(most + reach) * self._interval + self._interval // 2
        return min([most, *(int(when.argmax()) - reach for _, _, when in self._schedule.applying(times))])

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
            own = self._effect(event.key, origin, kernel, profile) * np.outer(rows, when)
            lookups.append(Lookup(event.key, rows, kernel, own))
            effect = effect + own
            hours[np.ix_(rows, when)] = (times[when] - event.end) / HOUR
        return KnownEvents(effect, hours, closed, lookups)

    def learn(self, origin: int, events: KnownEvents, profile: Floats, scaled: Floats) -> None:
        """`profile` has the effects in it. Events that overlap each learn what the others leave."""
        for key, rows, kernel, effect in events.lookups:
            usual, comparable = _stats(profile[:, 0])
            learned = rows & comparable & (scaled == scaled)
            weight = kernel[:, 0].sum(0) * self._interval / CELL
            if not (weight.any() and learned.any()):
                continue
            table = self._table(key)
            self.tables[key] = self.tables.pop(key)
            value = to_units(scaled - events.effect[:, 0] + effect[:, 0])
            usual = to_units(usual - events.effect[:, 0])
            added = (
                np.array([value - usual, usual, np.ones_like(usual)]).T[learned, :, None] * weight[weight > 0]
            )
            place = np.ix_(learned, range(_SHAPE[0]), weight > 0)
            cells = table[place]
            cells[:, _SETTLED] = self._settled(cells, origin)
            cells[:, _LATEST] = cells[:, _LATEST] * _is_recent(cells, origin) + added
            cells[:, _HOUR_WRITTEN] = origin / HOUR
            table[place] = cells
        while len(self.tables) > MAX_NAMES:  # so a name that has left the plan is kept until it is pushed out
            del self.tables[next(iter(self.tables))]

    def merge(self, tables: Mapping[str, Floats], rows: Sequence[int]) -> None:
        """Take each cell that has more evidence there. `rows` has each series' row there, or -1."""
        for key, table in tables.items():
            own = self._table(key)
            theirs = np.concatenate([table, np.zeros((1, *_SHAPE), np.float32)])[list(rows)]
            np.copyto(own, theirs, where=(theirs[:, _WEIGHTS].sum(1) > own[:, _WEIGHTS].sum(1))[:, None])

    def put(self, tables: Mapping[str, Floats], rows: Ints) -> None:
        """Replace these series' rows."""
        for key, table in tables.items():
            self._table(key)[rows] = table

    def _kernel(self, event: Event, times: Ints, slots: Ints) -> Floats:
        since_start, since_end = times - event.start, times - event.end
        during, near_start = (
            (since_start >= 0) & (since_end < 0),
            since_start < np.minimum(-since_end, INSIDE),
        )
        of_day = (slots * self._interval + self._interval // 2) % DAY
        rests = np.array([self._is_rest_day(slot) for slot in slots.tolist()])
        parts = np.array([0 * rests, 1 + rests, 4 - near_start])
        places = np.array([0 * times + CELL / 2, of_day, np.where(near_start, since_start, since_end)])
        applies = np.array([during, during, near_start | (since_end >= -INSIDE)])
        distance = abs(places[..., None] - _MIDDLES) / max(self._tuning.event_smoothing, self._interval / 3)
        near = (distance < 3) & (parts[..., None] == _PART_OF) & applies[..., None]
        kernel = np.exp(-0.5 * distance * distance, where=near, out=np.zeros(near.shape))
        shares: Floats = (kernel / (kernel.sum(2, keepdims=True) + 1e-9)).astype(np.float32)
        return shares

    def _effect(self, key: str, origin: int, kernel: Floats, profile: Floats) -> Floats:
        if key not in self.tables:
            return self._none.effect
        (usual, comparable), shrink = _stats(profile), self._tuning.event_shrink
        cells = np.flatnonzero(kernel.any((0, 1)))
        sums = self._settled(self.tables[key][:, :, cells], origin)[:, :, None]
        extra, level = np.zeros(usual.shape), (now := to_units(usual))
        for weights in kernel[:, :, cells]:
            departure, then, weight = np.vecdot(sums, weights).swapaxes(0, 1)
            extra, level = (
                (departure + shrink * extra) / (weight + shrink),
                (then + shrink * level) / (weight + shrink),
            )
        value = now + np.where(extra > 0, extra, now * np.maximum(extra / (level + 1e-3), -1))
        effect: Floats = (to_model_scale(value) - to_model_scale(now)) * comparable
        return effect

    def _settled(self, table: Floats, origin: int) -> Floats:
        latest = table[:, _LATEST] * ~_is_recent(table, origin)
        weights = np.minimum(latest[:, 2:], 1) / self._tuning.event_memory
        sums: Floats = table[:, _SETTLED] * (1 - weights) + latest
        return sums

    def _table(self, key: str) -> Floats:
        if key not in self.tables:
            self.tables[key] = np.zeros((self._size, *_SHAPE), np.float32)
        return self.tables[key]


def _is_recent(table: Floats, origin: int) -> Bools:
    recent: Bools = abs(origin / HOUR - table[:, _HOUR_WRITTEN]) < SETTLING_HOURS
    return recent
