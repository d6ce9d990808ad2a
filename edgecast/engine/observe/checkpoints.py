"""Readings that come after their interval was learned.

The profile is raw history, and takes a value at any time. The running state cannot, so it is put back to a
checkpoint and run again over the last hours. It is then as if those readings had been on time.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.observe.observer import Observation, Observer, RunningState
from edgecast.engine.observe.profile import ProfileBlock
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

CHECKPOINTS_A_BLOCK = 3  # one falls where a block begins, so that most runs need no new estimate

# By origin: what was measured, as `Observer.observe` takes it, and the series for which that is new.
LateReadings = Mapping[int, tuple[Floats, Bools]]
Checked = dict[int, tuple[Ints, Floats]]  # by origin: each series' flag, and its value if good


class Checkpoints(Bank):
    """Two checkpoints of an observer, and what it has been given since the older."""

    def __init__(self, series: Sequence[Series], settings: Settings, block_length: int) -> None:
        self._series, self._settings = series, settings
        self._interval, self._block_length = settings.interval, block_length
        self._spacing = -(-block_length // CHECKPOINTS_A_BLOCK)
        self.older, self.newer = RunningState(series, settings), RunningState(series, settings)
        self.part = np.array(-1)  # of a block; the last interval was in it
        self.measured = np.full((len(series), 2 * self._spacing, len(QUANTITIES) + 1), np.nan)

    def learn(self, observer: Observer, observation: Observation) -> None:
        """Give the observer a new interval."""
        length = self.measured.shape[1]
        tick, before = observation.origin // self._interval, observer.origin.item() // self._interval
        if tick != before + 1:
            first = max(before + 1, tick - length) if tick > before else tick - length
            self.measured[:, np.arange(first, tick) % length] = np.nan
        self.measured[:, tick % length] = observation.measured
        self._checkpoint(observer, observation.slot)
        observer.learn(observation)

    def learn_late(self, observer: Observer, late: LateReadings) -> Checked:
        step, length, until = self._interval, self.measured.shape[1], observer.origin.item()
        too_old = max(self.older.origin.item(), until - length * step)
        past = sorted(origin for origin in late if origin <= until)
        checked: Checked = {}
        if past:
            if past[0] > max(self.newer.origin.item(), too_old):
                observer.restore_running(self.newer)
            else:
                observer.restore_running(self.older)
            if old := {origin: late[origin] for origin in past if origin <= too_old}:
                checked = self._run_old(observer, old)
            for origin in past[len(old) :]:
                measured, changed = late[origin]
                self.measured[changed, origin // step % length] = measured[changed]
            checked |= self._run_again(observer, max(observer.origin.item(), too_old), until, late)
        for origin in sorted(late)[len(past) :]:
            observation = observer.observe(origin, late[origin][0])
            checked[origin] = observation.check.flags, observation.values
            self.learn(observer, observation)
        return checked

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int]) -> None:
        super().carry_over(old, old_size, old_rows)
        # The checkpoints have more to do than a plain bank.
        self.older.carry_over(old.older, old_size, old_rows)
        self.newer.carry_over(old.newer, old_size, old_rows)

    def _part_of(self, slot: int) -> int:
        return slot // self._block_length * CHECKPOINTS_A_BLOCK + slot % self._block_length // self._spacing

    def _checkpoint(self, observer: Observer, slot: int) -> None:
        part = self._part_of(slot)
        if part != self.part:
            state = observer.state()
            self.older.restore(self.newer.state() if part == self.part + 1 else state)
            self.newer.restore(state)
            self.part[...] = part

    def _run_again(self, observer: Observer, after: int, until: int, late: LateReadings) -> Checked:
        step, checked = self._interval, {}
        block: ProfileBlock | None = None
        newer_is_stale = True
        for origin in range(until - (until - after - 1) // step * step, until + 1, step):
            measured = self.measured[:, origin // step % self.measured.shape[1]].copy()
            if newer_is_stale and self._part_of(observer.profile.slot_of(origin)) == self.part:
                self.newer.restore(observer.state())
                newer_is_stale = False
            if origin in late or origin == until or np.count_nonzero(measured == measured):
                observation = observer.observe(origin, measured, block)
                block, checked[origin] = observation.block, (observation.check.flags, observation.values)
                observer.learn_again(observation, np.ones(len(measured), bool))
        return checked

    def _run_old(self, observer: Observer, late: LateReadings) -> Checked:
        """These are flagged and go into the profile. They move only a series that has had nothing since.

        The series concerned are run apart, so that the work does not grow with the size of the site.
        """
        (rows,) = np.logical_or.reduce([changed for _, changed in late.values()]).nonzero()
        apart = Observer([self._series[row] for row in rows.tolist()], self._settings)
        apart.carry_over(observer, len(self._series), rows.tolist())
        apart.profile.discard_block()
        checked, block = {}, None
        for origin, (measured, changed) in late.items():
            observation = apart.observe(origin, measured[rows], block)
            apart.learn_again(observation, changed[rows])
            block = observation.block
            codes, values = checked[origin] = np.zeros(len(changed), int), np.full(len(changed), np.nan)
            codes[rows], values[rows] = observation.check.flags, observation.values
        if apart.origin < self.older.origin:  # so that the time since then counts
            apart.step(apart.observe(self.older.origin.item(), np.full_like(measured[rows], np.nan), block))

        observer.profile.history[rows] = apart.profile.history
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
        observer.restore_running(self.older)
        return checked
