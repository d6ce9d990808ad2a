"""Readings that come after their interval was learned.

The profile is raw history, and takes a value at any time. The running state cannot, so it is put back to a
checkpoint and run again over the last hours. It is then as if those readings had been on time.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.observe.observer import Observer, Running, Sighting
from edgecast.engine.observe.profile import Outlook
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

CHECKPOINTS_A_BLOCK = 3  # one falls where a block begins, so that most runs need no further outlook

# By origin: the detectors' QUANTITIES for each series, and the series for which that is news.
LateReadings = Mapping[int, tuple[Floats, Bools]]


class Recent(Bank):
    """Two checkpoints of an observer, and what it has been given since the older."""

    def __init__(self, series: Sequence[Series], settings: Settings, block: int) -> None:
        self._series, self._settings = series, settings
        self._interval, self._block = settings.interval, block
        self._spacing = -(-block // CHECKPOINTS_A_BLOCK)
        self.older, self.newer = Running(series, settings), Running(series, settings)
        self.part = np.array(-1)  # of a block; the last interval was in it
        self.measured = np.full((len(series), 2 * self._spacing, len(QUANTITIES)), np.nan)

    def learn(self, observer: Observer, sighting: Sighting) -> None:
        """Give the observer a new interval."""
        length = self.measured.shape[1]
        tick, before = sighting.origin // self._interval, observer.origin.item() // self._interval
        if tick != before + 1:
            first = max(before + 1, tick - length) if tick > before else tick - length
            self.measured[:, np.arange(first, tick) % length] = np.nan
        self.measured[:, tick % length] = sighting.measured
        self._checkpoint(observer, sighting.slot)
        observer.learn(sighting)

    def learn_late(self, observer: Observer, late: LateReadings) -> dict[int, Ints]:
        """Returns the verdicts on them, by origin."""
        step, length, until = self._interval, self.measured.shape[1], observer.origin.item()
        too_old = max(self.older.origin.item(), until - length * step)
        past = sorted(origin for origin in late if origin <= until)
        verdicts: dict[int, Ints] = {}
        if past:
            if past[0] > max(self.newer.origin.item(), too_old):
                observer.restore_running(self.newer)
            else:
                observer.restore_running(self.older)
            if old := {origin: late[origin] for origin in past if origin <= too_old}:
                verdicts = self._run_old(observer, old)
            for origin in past[len(old) :]:
                measured, news = late[origin]
                self.measured[news, origin // step % length] = measured[news]
            verdicts |= self._run_again(observer, max(observer.origin.item(), too_old), until, late)
        for origin in sorted(late)[len(past) :]:
            sighting = observer.look(origin, late[origin][0])
            verdicts[origin] = sighting.judgement.verdicts
            self.learn(observer, sighting)
        return verdicts

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int]) -> None:
        super().carry_over(old, old_size, old_rows)
        self.older.carry_over(old.older, old_size, old_rows)
        self.newer.carry_over(old.newer, old_size, old_rows)

    def _part_of(self, slot: int) -> int:
        return slot // self._block * CHECKPOINTS_A_BLOCK + slot % self._block // self._spacing

    def _checkpoint(self, observer: Observer, slot: int) -> None:
        part = self._part_of(slot)
        if part != self.part:
            state = observer.state()
            self.older.restore(self.newer.state() if part == self.part + 1 else state)
            self.newer.restore(state)
            self.part[...] = part

    def _run_again(self, observer: Observer, after: int, until: int, late: LateReadings) -> dict[int, Ints]:
        step, verdicts = self._interval, {}
        outlook: Outlook | None = None
        newer_is_stale = True
        for origin in range(until - (until - after - 1) // step * step, until + 1, step):
            measured = self.measured[:, origin // step % self.measured.shape[1]].copy()
            if newer_is_stale and self._part_of(observer.profile.slot_of(origin)) == self.part:
                self.newer.restore(observer.state())
                newer_is_stale = False
            if origin in late or origin == until or np.count_nonzero(measured == measured):
                sighting = observer.look(origin, measured, outlook)
                outlook, verdicts[origin] = sighting.outlook, sighting.judgement.verdicts
                observer.learn_again(sighting, np.ones(len(measured), bool))
        return verdicts

    def _run_old(self, observer: Observer, late: LateReadings) -> dict[int, Ints]:
        """These are judged and go into the profile. They move only a series that has had nothing since.

        The series concerned are run apart, so that the work does not grow with the size of the site.
        """
        (rows,) = np.logical_or.reduce([news for _, news in late.values()]).nonzero()
        apart = Observer([self._series[row] for row in rows], self._settings)
        apart.carry_over(observer, len(self._series), rows.tolist())
        apart.profile.forget_outlook()
        verdicts, outlook = {}, None
        for origin, (measured, news) in late.items():
            sighting = apart.look(origin, measured[rows], outlook)
            apart.learn_again(sighting, news[rows])
            outlook, verdicts[origin] = sighting.outlook, np.zeros(len(news), int)
            verdicts[origin][rows] = sighting.judgement.verdicts
        if apart.origin < self.older.origin:  # so that the time since then counts
            apart.step(apart.look(self.older.origin.item(), np.full_like(measured[rows], np.nan), outlook))

        observer.profile.history[rows] = apart.profile.history
        observer.baselines.weekly[rows] = apart.baselines.weekly
        observer.baselines.weeks[rows] = apart.baselines.weeks
        first = observer.profile.first.item()
        for whole, part in zip(
            observer.profile.outlook(first)[1:], apart.profile.outlook(first)[1:], strict=True
        ):
            whole[rows] = part
        moved, state = ((observer.silent > 0) | (observer.reported == 0))[rows], apart.state()
        for name, array in self.older.state().items():
            if array.ndim and "neighbours" not in name:  # their readings were not in this run
                array[rows[moved]] = state[name][moved]
        observer.restore_running(self.older)
        return verdicts
