"""Closed intervals go through the models, which flag their bins, forecast, and learn once they are sealed.

The work is put off until its result is needed, so that a replay does it a run of intervals at a time.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from edgecast.arrays import Bools, State
from edgecast.engine import journal
from edgecast.engine.cursor import Cursor
from edgecast.engine.group_log import GroupLog
from edgecast.engine.intake.flags import flag_closed, flag_late
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.state import Interval
from edgecast.engine.observe.observation import Observation
from edgecast.engine.observe.observer import ObserverUpdate
from edgecast.engine.records import Bin, Binned
from edgecast.engine.series_models import SeriesModels


class Closing:
    def __init__(self, models: SeriesModels, log: Log, cursor: Cursor, groups: GroupLog) -> None:
        self._models, self._log = models, log
        self.cursor, self.groups = cursor, groups
        self._waiting: list[Binned] = []  # closed, and not looked at
        self._unsealed: Binned | None = None  # the last of those, until it is sealed
        self._update: ObserverUpdate | None = None  # of the closed interval, once it has been looked at
        self._closed: list[Bin] = []
        self._journal: dict[int, bytes] = {}

    @property
    def models(self) -> SeriesModels:
        """Only this gives them out, so that nobody sees them out of date."""
        self.catch_up()
        return self._models

    def use(self, models: SeriesModels) -> None:
        """They have changed in a way that the journal does not record."""
        self.catch_up()
        self.cursor.serial += 1  # without an entry, so that the journal is not read across it
        self._models, self._update = models, None

    def snapshot(self) -> State:
        observer = self.models.observer
        state = self._models.snapshot()
        if self._models.observer is not observer:  # a series was broken, and starts afresh
            self._update = None
        return state | {"serial": np.array(self.cursor.serial)}

    def drain(self) -> tuple[list[Bin], Mapping[int, bytes]]:
        """The bins of the intervals that have closed, as they were then, and the journal's new entries."""
        self.catch_up()
        drained, self._closed, self._journal = (self._closed, self._journal), [], {}
        return drained

    def catch_up(self) -> None:
        """To be called before anything reads or changes the bins of an interval that has closed."""
        if not self._waiting:
            return
        waiting, unsealed, self._waiting, self._unsealed = self._waiting, self._unsealed, [], None
        for run in self._models.runs(waiting[:-1] if unsealed else waiting):
            update = self._models.observe(run)
            self._models.learn(update, update and self._judge(run, update.observation))
        if unsealed:
            self.cursor.first_issued.clear()
            self._look_at(unsealed, everyone=True)
        self._closed += [bin_ for one in waiting for bin_ in one.bins.values()]

    def close(self, interval: Interval) -> None:
        self._unsealed, self._update = _binned(interval), None
        self._waiting.append(self._unsealed)

    def revise(self, closed: Interval) -> None:
        """Look at the closed interval again, and forecast the series that are new in it."""
        self.catch_up()
        self._look_at(_binned(closed), everyone=False)

    def seal(self, closed: Interval, has_changed: bool) -> None:
        if self._unsealed and not has_changed:
            values, self._unsealed = self._unsealed.values, None
        else:
            if has_changed or self._update is None:
                self.revise(closed)
            values = closed.fed()
            self._models.learn(self._update)
        self._record(journal.Sealed(closed.start, values))
        self._update, cursor = None, self.cursor
        cursor.intake.seal(closed)
        if cursor.imported_only and not cursor.imported_only.isdisjoint(cursor.intake.feeds):
            self.catch_up()
            cursor.imported_only -= cursor.intake.feeds.keys()

    def forecast_in_silence(self, start: int) -> None:
        models = self.models
        if update := models.observe([Binned(start, {}, {})]):
            active = models.active(update.observation.raw, self.cursor.imported_only)
            self._issue(update.observation, active)

    def learn_late(self, before: int) -> None:
        state = self.cursor.intake
        state.late_count = 0
        if not state.late:
            return
        if values := {start: state.late.pop(start) for start in sorted(state.late) if start < before}:
            models, completed = self.models, self.groups.with_other_members(values)
            self._update = None
            self._record(journal.Late(completed))
            flags, of_groups = models.learn_late(completed)
            flag_late(values, flags, state, self._log)
            self.groups.put_late(values, of_groups)

    def _look_at(self, closed: Binned, everyone: bool) -> None:
        models, first_issued = self._models, self.cursor.first_issued
        self._update = models.observe([closed])
        if self._update is None:
            return
        observation = self._update.observation
        chosen, new = self._flag([closed], observation)
        chosen &= everyone
        for row in new[0].nonzero()[0].tolist():
            chosen[0, row] = models.series[row] not in first_issued
            first_issued.add(models.series[row])
        self._issue(observation, chosen)

    def _judge(self, run: Sequence[Binned], observation: Observation) -> Bools:
        """Flags sealed intervals, and says which forecasts they are owed."""
        chosen, new = self._flag(run, observation)
        return self._models.forecastable(observation, chosen | new)

    def _flag(self, run: Sequence[Binned], observation: Observation) -> tuple[Bools, Bools]:
        """Returns the active series that were not forecast in a silence, and the new ones with a value."""
        models, state = self._models, self.cursor.intake
        for at, (one, flagged) in enumerate(zip(run, observation.flags.any(1).tolist(), strict=True)):
            flag_closed(one, models.rows.flags(observation.flags[at]) if flagged else {}, state, self._log)
            if self.groups.detectors:
                self.groups.put_closed(one.origin, models.rows.group_values(observation.values[at]), one.bins)
        active = models.active(observation.raw, self.cursor.imported_only)
        in_silence = np.array([state.was_forecast_in_silence(one.origin) for one in run])
        return active & ~in_silence[:, None], ~(active | np.isnan(observation.values))

    def _issue(self, observation: Observation, chosen: Bools) -> None:
        if np.count_nonzero(owed := self._models.forecastable(observation, chosen)):
            self._models.queue.issue(observation, owed)

    def _record(self, entry: journal.Entry) -> None:
        self.cursor.serial += 1
        if self._log.history is not None:
            self._journal[self.cursor.serial] = journal.encoded(entry)


def _binned(interval: Interval) -> Binned:
    return Binned(interval.start, interval.fed(), interval.bins)
