"""Readings that come after their interval was learned.

The profile is raw history, and takes a value at any time. The running state cannot, so it is put back to a
checkpoint and run again over the last hours. It is then as if those readings had been on time.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.observe.observer import Observer, ObserverUpdate, RunningState
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank, blank

# By origin: what was measured, as `Observer.observe` takes it, and the series for which that is new.
LateReadings = Mapping[int, tuple[Floats, Bools]]
Checked = dict[int, tuple[Ints, Floats]]  # by origin: each series' flag, and its value if good


class Checkpoints(Bank):
    """An observer as it was when each of the last two blocks began, and what it has been given since."""

    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        self._series, self._settings = series, settings
        self._interval, self._block_length = settings.interval, settings.block_length
        self.older, self.newer = RunningState(series, settings), RunningState(series, settings)
        self.block = np.array(-1)  # the first slot of the last one
        self.measured = blank((len(series), 2 * self._block_length, len(QUANTITIES) + 1), np.nan, float)

    def learn(self, observer: Observer, update: ObserverUpdate) -> None:
        """Give the observer new intervals."""
        length, ticks = self.measured.shape[1], update.observation.origins // self._interval
        tick, before = int(ticks[0]), observer.origin.item() // self._interval
        if tick != before + 1:
            first = max(before + 1, tick - length) if tick > before else tick - length
            self.measured[:, np.arange(first, tick) % length] = np.nan
        self.measured[:, ticks % length] = update.measured.swapaxes(0, 1)
        if update.block.first != self.block:
            self.older, self.newer = self.newer, self.older
            self.newer.copy_from(observer)
            if update.block.first != self.block + self._block_length:
                self.older.copy_from(observer)
            self.block[...] = update.block.first
        observer.learn(update)

    def learn_late(self, observer: Observer, late: LateReadings) -> Checked:
        step, length, until = self._interval, self.measured.shape[1], observer.origin.item()
        too_old = max(self.older.origin.item(), until - length * step)
        past = sorted(origin for origin in late if origin <= until)
        checked: Checked = {}
        if past:
            if past[0] > max(self.newer.origin.item(), too_old):
                observer.copy_from(self.newer)
            else:
                observer.copy_from(self.older)
            if old := {origin: late[origin] for origin in past if origin <= too_old}:
                checked = self._run_old(observer, old)
            for origin in past[len(old) :]:
                measured, changed = late[origin]
                self.measured[changed, origin // step % length] = measured[changed]
            checked |= self._run_again(observer, max(observer.origin.item(), too_old), until, late)
        coming = {origin: late[origin][0] for origin in sorted(late)[len(past) :]}
        for update in self._runs(observer, coming, checked):
            self.learn(observer, update)
        return checked

    def discard(self) -> None:
        """The observer has gone on without them. They begin again with its next interval."""
        self.block[...] = -1

    def _runs(
        self, observer: Observer, measured: Mapping[int, Floats], checked: Checked
    ) -> Iterator[ObserverUpdate]:
        """The caller has the observer learn each before it asks for the next. They are added to `checked`."""
        origins, block = list(measured), None
        while origins:
            longest = range(origins[0], 2**62, self._interval)[: observer.longest_run(origins[0])]
            run = [origin for origin, following in zip(origins, longest, strict=False) if origin == following]
            update = observer.observe(run[0], np.array([measured[origin] for origin in run]), block)
            results = zip(update.observation.flags, update.observation.values, strict=True)
            checked.update(zip(run, results, strict=True))
            origins, block = origins[len(run) :], update.block
            yield update

    def _run_again(self, observer: Observer, after: int, until: int, late: LateReadings) -> Checked:
        origins = np.arange(until, after, -self._interval)[::-1]
        kept = self.measured.take(origins // self._interval % self.measured.shape[1], 1).swapaxes(0, 1)
        measured = {
            origin: own
            for origin, own, empty in zip(origins.tolist(), kept, np.isnan(kept).all((1, 2)), strict=True)
            if origin in late or origin == until or not empty
        }
        checked: Checked = {}
        newer_is_stale = True
        for update in self._runs(observer, measured, checked):
            if newer_is_stale and update.block.first == self.block:
                self.newer.copy_from(observer)
                newer_is_stale = False
            observer.learn_again(update, np.ones(update.observation.raw.shape, bool))
        return checked

    def _run_old(self, observer: Observer, late: LateReadings) -> Checked:
        """These are flagged and go into the profile. They move only a series that has had nothing since.

        The series concerned are run apart, so that the work does not grow with the size of the site.
        """
        (rows,) = np.logical_or.reduce([changed for _, changed in late.values()]).nonzero()
        apart = Observer([self._series[row] for row in rows.tolist()], self._settings)
        apart.carry_over(observer, len(self._series), rows.tolist())
        apart.profile.discard_block()
        own: Checked = {}
        for update in self._runs(apart, {origin: late[origin][0][rows] for origin in late}, own):
            origins = update.observation.origins.tolist()
            apart.learn_again(update, np.array([late[origin][1][rows] for origin in origins]))
        if apart.origin < self.older.origin:  # so that the time since then counts
            nothing = np.full_like(update.measured[:1], np.nan)
            apart.step(apart.observe(self.older.origin.item(), nothing, update.block))
        checked, size = {}, len(self._series)
        for origin, found in own.items():
            codes, values = checked[origin] = np.zeros(size, int), np.full(size, np.nan)
            codes[rows], values[rows] = found

        for name, week in observer.profile.history.state().items():
            week[rows] = getattr(apart.profile.history, name)
        observer.profile.oldest[...] = apart.profile.oldest
        observer.baselines.weekly[rows] = apart.baselines.weekly
        observer.baselines.weeks[rows] = apart.baselines.weeks
        observer.effects.put(apart.effects.tables, rows)
        first = observer.profile.first.item()
        for whole, part in zip(
            observer.profile.block(first)[1:], apart.profile.block(first)[1:], strict=True
        ):
            whole[rows] = part
        moved, state = ((observer.silent > 0) | (observer.reported == 0))[rows], apart.state()
        for name, array in self.older.state().items():
            if array.ndim and "neighbours" not in name:  # their readings were not in this run
                array[rows[moved]] = state[name][moved]
        observer.copy_from(self.older)
        return checked
