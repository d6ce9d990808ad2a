"""The engine of one site. `run`, `replay` and `train` all drive this class."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import Self

import msgspec
import numpy as np

from edgecast.arrays import State
from edgecast.engine.alerts import Alerts
from edgecast.engine.closing import Closing
from edgecast.engine.cursor import OFFLINE, Cursor, Cursor1, decode_cursor
from edgecast.engine.events import Event
from edgecast.engine.forecast.forecaster import OnDue
from edgecast.engine.group_log import GroupLog
from edgecast.engine.intake.health import health_of
from edgecast.engine.intake.intervals import SETTLE, Intervals
from edgecast.engine.intake.jumps import TimeJumps
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.readings import Intake
from edgecast.engine.intake.resume import go_on_after, resume_from_log
from edgecast.engine.intake.state import Interval
from edgecast.engine.intake.timeline import longest_lag
from edgecast.engine.model import Model
from edgecast.engine.plan import Alert, Group
from edgecast.engine.records import (
    AlertReport,
    Bin,
    DetectorHealth,
    History,
    Moment,
    Notice,
    Output,
    Reading,
    Round,
    Score,
    Series,
)
from edgecast.engine.recovery import MOST_SERIES_ASIDE, REPLAYED, REPLAYED_FIRST, learn_from_log, restore
from edgecast.engine.series_models import SeriesModels
from edgecast.engine.settings import Settings
from edgecast.engine.snapshot import Snapshot, saved_profile

MOST_LATE_VALUES = 5000  # that wait for the next forecast; they are in the cursor meanwhile


class Engine:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        history: History | None = None,
        on_due: OnDue | None = None,
    ) -> None:
        """`history` is where the caller stores the output; `on_due` sees what the models learn from."""
        self.settings = settings
        self.needs_snapshot = False
        self._log = Log(history)
        self._model, cursor = model, Cursor((settings.interval, settings.phase))
        self._closing = Closing(SeriesModels(settings, model, on_due), self._log, cursor, self._group_log())
        self._notices: list[Notice] = []
        self._rounds: list[Round] = []
        self._reports: list[AlertReport] = []
        self._wait_until = -inf
        self._use_cursor(cursor)

    def add(self, reading: Reading, now: Moment = OFFLINE, retained: bool = False) -> None:
        """A repeat changes nothing, and a new value is a correction, unless it is a retained message.

        Raises `Rejected` for a value that is no measurement, and past a limit.
        """
        if self._intake.add(reading, now, retained):
            while (interval := self._intervals.ready()) is not None:
                self._close(interval, now)
        if self._state.late_count > MOST_LATE_VALUES and self._state.sealed is not None:
            self._closing.learn_late(self._state.sealed + 1)

    def advance(self, now: Moment) -> None:
        """Do what has waited long enough."""
        while due := [task for task in self._tasks(now) if task[0] <= now.steady]:
            _, act = min(due, key=lambda task: task[0])
            act()

    def wait(self, now: Moment) -> float | None:
        """Seconds until `advance` has something to do; None if only a reading can change that."""
        return min((max(due - now.steady, 0) for due, _ in self._tasks(now) if due < inf), default=None)

    def finish(self, now: Moment = OFFLINE) -> None:
        """The input has ended: close and score everything."""
        while self._state.open:
            self._close(self._state.open[min(self._state.open)], now)
        self._seal()

    def drain(self) -> Output:
        """What is to be logged and published since the last call. The rarer the calls, the less work."""
        self._take_rounds()
        closed, journal = self._closing.drain()
        output = Output(self._log.drain(), self._rounds, journal, self._notices.copy(), self._reports, closed)
        self._rounds, self._reports = [], []
        self._notices.clear()
        return output

    @property
    def time(self) -> int | None:
        """The origin of the last closed interval that had readings."""
        return self._state.time

    @property
    def origin(self) -> int | None:
        """Of the latest forecasts, which are later than `time` while all detectors are silent."""
        return self._state.last_silent or self._state.time

    @property
    def learned_until(self) -> int | None:
        return self._state.sealed

    @property
    def aged_until(self) -> int | None:
        """The site's time for deleting old rows. A jump ahead does not count until it has lasted."""
        return self._state.sealed and self._state.timeline.less_doubted_jump(self._state.sealed)

    @property
    def serial(self) -> int:
        """Of the journal's last entry. A snapshot taken now makes it and all before it needless."""
        return self._cursor.serial

    @property
    def delay(self) -> float | None:
        """Seconds from the end of the last interval to its forecasts, if the system clock is in use."""
        return self._cursor.delay

    @property
    def usual_silence(self) -> float:
        """Seconds beyond an interval for which even the most frequent detector sends nothing."""
        interval = self.settings.interval
        return min((feed.usual_silence(interval) for feed in self._state.feeds.values()), default=0)

    @property
    def clock_offset(self) -> float | None:
        """How far the wall clock is past the end of an interval when most of its readings arrive."""
        return self._state.timeline.clock_offset

    @property
    def clock_trusted(self) -> bool:
        return self._state.timeline.clock_trusted(self.settings.interval)

    def is_open(self, bin_: Bin) -> bool:
        interval = self._state.open.get(bin_.start)
        return interval is not None and bin_.detector in interval.bins

    def health(self) -> dict[str, DetectorHealth]:
        self._closing.catch_up()
        state = self._state
        return {
            name: health_of(name, feed, state, self.settings)
            for name, feed in sorted(state.feeds.items())
            if name not in self._groups.detectors
        }

    def alerts(self) -> list[AlertReport]:
        """The latest of each alert in the plan, and the unusual traffic that is active."""
        return [state.report for state in self._cursor.alerts.values()]

    def scores(self) -> list[Score]:
        return self._models.scores()

    def use_model(self, model: Model) -> None:
        self._models.queue.use_model(model)
        self._model, self.needs_snapshot = model, True

    def use_plan(
        self,
        out_of_service: frozenset[str],
        events: tuple[Event, ...] = (),
        groups: tuple[Group, ...] = (),
        alerts: tuple[Alert, ...] = (),
    ) -> None:
        """It holds for the readings that come from now on. The journal has what the earlier ones gave."""
        self._take_rounds()
        gone = self._groups.detectors.keys() - {group.name for group in groups}
        plan = replace(self.settings, events=events, groups=groups, alerts=alerts)
        if plan != self.settings:
            self._models.use_plan(plan)
            self._break_journal()
        self.settings = replace(plan, out_of_service=out_of_service)
        self._use_cursor(self._cursor)
        self._end_alerts(gone)

    @property
    def is_behind_plan(self) -> bool:
        """It has gained a group, an alert or a past event, or the models have seen only the log's end."""
        return self._models.plan.is_behind

    @property
    def series(self) -> list[Series]:
        return self._models.series

    @property
    def detectors(self) -> set[str]:
        """Those that have reported lately, or of which something has been learned."""
        learned = {one.detector for one in self._models.series} - self._groups.detectors.keys()
        return learned | self._state.feeds.keys()

    def note_import(self, detectors: set[str]) -> None:
        """History of these is about to enter the log."""
        self._closing.catch_up()
        self._cursor.imported_only |= detectors - self._state.feeds.keys()

    def rename(self, old: str, new: str | None) -> None:
        """Move all but the log to another name, or with None drop it."""
        self._take_rounds()
        self._end_alerts({old})
        self._state.rename(old, new)
        self._models.rename(old, new)
        if old in self._cursor.imported_only and new is not None:
            self.note_import({new})
        self._cursor.imported_only.discard(old)
        self._use_cursor(self._cursor)
        self._break_journal()

    def go_on_after(self, last: Bin, now: Moment) -> None:
        """The log has imported history up to this bin. If that is well past the site's time, skip ahead."""
        state = self._state
        newest = max([*state.open, *filter(None, [state.time, state.timeline.newest])], default=-inf)
        if last.start > newest + longest_lag(self.settings.interval):
            self.finish(now)
        self._closing.catch_up()
        go_on_after(last, state, self.settings)

    def relearn_aside(self) -> Iterator[None]:
        """Learn the log with new models, which then take over. Drain the engine before each step.

        Between the steps it goes on as usual, so no forecast waits.
        """
        former = self._models.plan.settings.former_events
        settings = replace(self.settings, events=self.settings.events + former)
        models = SeriesModels(settings, model := self._model, None)
        yield from learn_from_log(models, self._log, settings, self._state.sealed or 0)
        if settings != self.settings:
            models.use_plan(self.settings)
        if model is not self._model:
            models.queue.use_model(self._model)
        profile = saved_profile(self._models.snapshot(), self.settings)
        self._closing.use(models)
        self._learn_log(afresh=models.learned_until > (self._state.sealed or 0))
        if profile:
            models.fill_profile(profile)

    def cursor(self, now: Moment) -> bytes:
        """To be committed together with the drained output."""
        self._closing.catch_up()
        self._cursor.saved_at = now
        return msgspec.msgpack.encode(self._cursor, enc_hook=np.generic.item)

    def snapshot(self) -> State:
        """What has been learned, as live arrays. The log can rebuild it, so it need be saved only rarely."""
        self.needs_snapshot = False
        return self._closing.snapshot()

    @classmethod
    def resume(
        cls,
        settings: Settings,
        model: Model,
        history: History | None,
        cursor: bytes | None,
        snapshot: Snapshot | None,
        now: Moment,
        progress: Callable[[], None] = lambda: None,
    ) -> Self:
        """Continue exactly where the cursor was taken. What is lost or does not fit comes from the log."""
        engine = cls(settings, model, history)
        cause = engine._resume_cursor(cursor, now)
        models, stored = engine._models, history.journal() if history else {}
        serial, exact = restore(models, snapshot, stored, None if cause else engine.serial, progress)
        if not exact:
            engine._cursor.serial = max(serial, engine.serial, *stored)
            # A database set aside as damaged has nothing sealed, and leaves a snapshot that is still good.
            if (sealed := engine._state.sealed) is not None:
                lost = "what had been learned was lost, or does not fit this version or config"
                series = len(engine._state.feeds.keys() | engine._cursor.imported_only) * len(
                    settings.quantities
                )
                replayed = REPLAYED_FIRST if series <= MOST_SERIES_ASIDE else REPLAYED
                engine._relearn(cause or lost, models.learned_until > sealed, replayed)
                if profile := saved_profile(snapshot or {}, settings):
                    models.fill_profile(profile)
        return engine

    @property
    def _models(self) -> SeriesModels:
        return self._closing.models

    def _group_log(self) -> GroupLog:
        return GroupLog(self.settings.groups, self._log, self.settings.interval)

    def _use_cursor(self, cursor: Cursor) -> None:
        self._cursor, self._state = cursor, cursor.intake
        self._intervals = Intervals(self.settings, self._state, self._log)
        self._jumps = TimeJumps(self._intervals, self._relearn, self._notices)
        self._intake = Intake(self._intervals, self._jumps, self._closing.catch_up)
        self._alerts = Alerts(cursor.alerts, self.settings)
        self._groups = self._group_log()
        self._closing.cursor, self._closing.groups = cursor, self._groups

    def _take_rounds(self) -> None:
        for round_ in self._models.queue.drain():
            self._rounds.append(round_)
            self._reports += self._alerts.update(round_)

    def _end_alerts(self, gone: Container[str]) -> None:
        # A second after the last round's reports, so that the log has them in order.
        self._reports += self._alerts.drop_removed((self.origin or 0) + self.settings.interval + 1, gone)

    def _resume_cursor(self, saved: bytes | None, now: Moment) -> str | None:
        """Says why it could not be used, if it could not."""
        cursor = None if saved is None else decode_cursor(saved)
        fits = cursor is not None and cursor.grid == self._cursor.grid
        # The broker may be holding the very readings that seem overdue.
        self._wait_until = now.steady + self.settings.grace
        if isinstance(cursor, Cursor) and fits:
            self._wait_until = now.steady + min(cursor.wake(now), self.settings.grace)
            self._use_cursor(cursor)
            return None
        if isinstance(cursor, Cursor):
            self._cursor.alerts |= cursor.alerts  # so that what is retained comes to an end
        if isinstance(cursor, Cursor1) and fits:
            self._state.silent_spans = cursor.silent_spans
            resume_from_log(self._intervals, cursor.closed, now)
            return "edgecast was upgraded"
        resume_from_log(self._intervals, None, now)
        if grid := self._state.earlier_grid:
            return f"the log has intervals of {grid.interval} s, and the config {self.settings.interval} s"
        return "the record of the open intervals was damaged"

    def _relearn(self, cause: str, afresh: bool = True, replayed: int = REPLAYED) -> None:
        self._learn_log(afresh, replayed)
        self._notices.append(Notice("relearned", f"the models have learned again from the log: {cause}"))

    def _learn_log(self, afresh: bool, replayed: int = REPLAYED) -> None:
        """Bring the models up to the log."""
        if afresh and self._log.history is not None:
            self._models.clear()
        for _ in learn_from_log(self._models, self._log, self.settings, self._state.sealed or 0, replayed):
            pass
        self._break_journal()

    def _break_journal(self) -> None:
        self._closing.use(self._models)
        self.needs_snapshot = True

    def _tasks(self, now: Moment) -> Iterator[tuple[float, Callable[[], None]]]:
        intervals, state, step = self._intervals, self._state, self.settings.interval
        if state.closed is not None and intervals.closed_changed:
            yield state.closed.joined_at + SETTLE, partial(self._revise, state.closed)
        if state.open:
            interval = state.open[min(state.open)]
            yield intervals.deadline(interval, now, self._wait_until), lambda: self._close(interval, now)
        if self.settings.clock == "system" and self.origin is not None:
            due = intervals.due(self.origin + step, now)
            # After a long absence only the current interval is worth a forecast.
            start = self.origin + step + int(max(now.steady - due, 0) // step) * step
            if start < min(state.open, default=inf):
                yield max(due, self._wait_until), lambda: self._close_silent(start, now)

    def _close(self, interval: Interval, now: Moment) -> None:
        if self._state.held:
            self._jumps.admit_early(interval.start, now)
            interval = self._state.open[min(self._state.open)]
        self._seal()
        self._intervals.close(interval, now)
        self._jumps.restore(interval.start, now)
        self._closing.learn_late(interval.start)
        self._intervals.closed_changed = False
        self._closing.close(interval)
        if self._state.sealed is None:  # a first interval may yet be given up
            self._closing.catch_up()
        if not self._state.was_forecast_in_silence(interval.start):
            self._note_delay(interval.start, now)

    def _revise(self, closed: Interval) -> None:
        self._intervals.closed_changed = False
        self._closing.revise(closed)

    def _seal(self) -> None:
        if self._state.closed is not None:
            self._closing.seal(self._state.closed, self._intervals.closed_changed)
            self._intervals.closed_changed = False

    def _close_silent(self, start: int, now: Moment) -> None:
        state = self._state
        self._jumps.admit_early(start, now)
        if start >= min(state.open, default=inf):
            return
        self._seal()
        state.last_silent = start
        if state.was_forecast_in_silence(start):
            return
        self._closing.catch_up()
        self._closing.learn_late((state.sealed or 0) + 1)
        state.note_silence(start, self.settings.interval)
        self._closing.forecast_in_silence(start)
        self._note_delay(start, now)

    def _note_delay(self, origin: int, now: Moment) -> None:
        if self.settings.clock == "system":
            self._cursor.delay = now.wall - origin - self.settings.interval
