"""The engine of one site. `run`, `replay` and `train` all drive this class."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgecast.engine.durations import DAY
from edgecast.engine.forecast.forecaster import Teach
from edgecast.engine.intake.intervals import SETTLE, Intake, IntakeState, Interval
from edgecast.engine.model import Model
from edgecast.engine.observe.health import VERDICTS
from edgecast.engine.observe.observer import Sighting
from edgecast.engine.records import (
    OK,
    QUANTITIES,
    Bin,
    DetectorHealth,
    History,
    Moment,
    Output,
    Reading,
    Score,
    Series,
)
from edgecast.engine.roster import Roster
from edgecast.engine.settings import Settings
from edgecast.models.bank import State

OFFLINE = Moment(0, 0)
REBUILT_FROM = 28 * DAY
SPANS_KEPT = 8


class Cursor(msgspec.Struct, array_like=True):
    """All that the engine holds besides what it has learned."""

    grid: tuple[int, int]
    intake: IntakeState = msgspec.field(default_factory=IntakeState)
    saved_at: Moment = OFFLINE
    # Spans of origins that were forecast with no reading at all, and must not be forecast again.
    silent_spans: list[tuple[int, int]] = []
    last_silent: int | None = None
    # Series that are new in the closed interval and have had their forecast.
    greeted: set[Series] = set()

    def was_forecast_in_silence(self, origin: int) -> bool:
        return any(first <= origin <= last for first, last in self.silent_spans)


class Engine:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        history: History | None = None,
        teach: Teach | None = None,
    ) -> None:
        """`history` lets a very late reading join its logged bin; `teach` sees what the models learn from."""
        self.settings = settings
        self.needs_snapshot = False
        self._roster = Roster(settings, model, teach)
        self._cursor = Cursor((settings.interval, settings.phase))
        self._intake = Intake(settings, self._cursor.intake, history, self._note_rewind)
        self._sighting: Sighting | None = None  # of the closed interval
        self._patient_until = -np.inf

    def add(self, reading: Reading, now: Moment | None = None) -> None:
        """A repeat changes nothing, and a new value is a correction. Raises `Rejected` past a limit."""
        intake = self._intake
        if intake.add(reading, now or OFFLINE):
            while (interval := intake.ready()) is not None:
                self._close(interval)

    def advance(self, now: Moment) -> None:
        """Do what has waited long enough."""
        while due := [task for task in self._tasks(now) if task[0] <= now.steady]:
            _, act = min(due, key=lambda task: task[0])
            act()

    def wait(self, now: Moment) -> float | None:
        """Seconds until `advance` has something to do; None if only a reading can change that."""
        return min((max(due - now.steady, 0) for due, _ in self._tasks(now)), default=None)

    def finish(self) -> None:
        """The input has ended: close and score everything."""
        state = self._intake.state
        for start in sorted(state.open):
            self._close(state.open[start])
        self._seal()

    def drain(self) -> Output:
        """What is to be logged and published since the last call. The rarer the calls, the less work."""
        output = Output(list(self._intake.changed.values()), self._roster.agenda.drain())
        self._intake.changed = {}
        return output

    @property
    def time(self) -> int | None:
        """The origin of the last closed interval that had readings."""
        state = self._intake.state
        return state.sealed if state.closed is None else state.closed.start

    @property
    def learned_until(self) -> int | None:
        return self._intake.state.sealed

    @property
    def clock_offset(self) -> float | None:
        """How far the wall clock was past the end of the newest reading when that arrived."""
        return self._intake.state.timeline.clock_offset

    @property
    def clock_trusted(self) -> bool:
        return self._intake.state.timeline.clock_trusted(self.settings.interval)

    def health(self) -> dict[str, DetectorHealth]:
        state = self._intake.state
        latest = {} if state.closed is None else state.closed.bins
        report = {}
        for detector, feed in sorted(state.feeds.items()):
            if detector in self.settings.out_of_service:
                verdict = "out_of_service"
            elif feed.has_wrong_clock(state.closes, self.settings.interval):
                verdict = "wrong_clock"
            elif bin_ := latest.get(detector):
                judged = zip(bin_.values, bin_.qualities, strict=True)
                verdict = next(
                    (quality for value, quality in judged if value is not None and quality != OK), OK
                )
            else:
                # One missed interval is a lost message; `seen` is a close behind when all is well.
                verdict = (
                    OK if state.closes - feed.seen <= 2 and self._cursor.last_silent is None else "silent"
                )
            report[detector] = DetectorHealth(verdict, feed.last_start)
        return report

    def scores(self) -> list[Score]:
        return self._roster.scores()

    def use_model(self, model: Model) -> None:
        self._roster.agenda.use_model(model)
        self.needs_snapshot = True

    def cursor(self, now: Moment) -> bytes:
        """To be committed together with the drained output."""
        self._cursor.saved_at = now
        return msgspec.msgpack.encode(self._cursor)

    def snapshot(self) -> State:
        """What has been learned, as live arrays. The log can rebuild it, so it need be saved only rarely."""
        observer = self._roster.observer
        state = self._roster.snapshot()
        if self._roster.observer is not observer:
            self._sighting = None
        self.needs_snapshot = False
        return state

    @classmethod
    def resume(
        cls,
        settings: Settings,
        model: Model,
        history: History,
        cursor: bytes | None,
        snapshot: Mapping[str, NDArray[Any]] | None,
        now: Moment,
    ) -> Self:
        """Continue exactly where the cursor was taken: the snapshot, and then the log since."""
        engine = cls(settings, model, history)
        if cursor is not None:
            engine._resume_cursor(cursor, history, now)
        state, roster = engine._intake.state, engine._roster
        restored = snapshot is not None and roster.restore(snapshot)
        learned = int(roster.observer.origin)
        # A database set aside as damaged has nothing sealed, and leaves a snapshot that is still good.
        if not restored or (state.sealed is not None and learned > state.sealed):
            engine._roster = roster = Roster(settings, model, None)
            engine.needs_snapshot = state.sealed is not None
            learned = (state.sealed or 0) - REBUILT_FROM
        if state.sealed is None:
            return engine
        for start, group in groupby(history.bins(learned, state.sealed), lambda bin_: bin_.start):
            bins = {bin_.detector: bin_ for bin_ in group if bin_.interval == settings.interval}
            if any(map(_was_fed, bins.values())) and (sighting := roster.look(start, bins)):
                roster.learn(sighting)
        return engine

    def _resume_cursor(self, saved: bytes, history: History, now: Moment) -> None:
        try:
            cursor = msgspec.msgpack.decode(saved, type=Cursor)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            cursor = None
        if cursor is None or cursor.grid != self._cursor.grid:
            bins = (bin_ for bin_ in history.bins(-1, 2**62) if bin_.interval == self.settings.interval)
            fed = (bin_.start for bin_ in bins if _was_fed(bin_))
            self._intake.state.sealed = max(fed, default=None)
            return
        # Only the wall clock can say how long we were away, and it may have gone back.
        away = max(now.wall - cursor.saved_at.wall, 0)
        shift = now.steady - away - cursor.saved_at.steady
        cursor.intake.shift_steady_clock(shift)
        self._cursor, self._intake.state = cursor, cursor.intake
        self._intake.closed_changed = True
        # The broker may be holding the very readings that seem overdue.
        self._patient_until = now.steady + self.settings.grace

    def _tasks(self, now: Moment) -> Iterator[tuple[float, Callable[[], None]]]:
        intake, state = self._intake, self._intake.state
        if state.closed is not None and intake.closed_changed:
            yield state.closed.joined_at + SETTLE, self._revise
        if state.open:
            interval = state.open[min(state.open)]
            yield intake.deadline(interval, self._patient_until), lambda: self._close(interval)
        elif self.settings.clock == "system" and self.time is not None and state.timeline.newest is not None:
            step = self.settings.interval
            start = max(self.time, self._cursor.last_silent or 0) + step
            due = intake.deadline(Interval(start), self._patient_until)
            # After a long absence only the current interval is worth a forecast.
            overdue = now.steady - intake.deadline(Interval(start), -np.inf)
            yield due, lambda: self._close_silent(start + int(max(overdue, 0) // step) * step)

    def _close(self, interval: Interval) -> None:
        self._seal()
        self._intake.close(interval)
        self._cursor.last_silent = None
        self._revise(everyone=True)

    def _revise(self, everyone: bool = False) -> None:
        """Look at the closed interval, and issue the forecasts that have not been issued."""
        roster, closed, greeted = self._roster, self._intake.state.closed, self._cursor.greeted
        assert closed is not None
        self._intake.closed_changed = False
        self._sighting = sighting = roster.look(closed.start, closed.bins)
        if sighting is None:
            return
        self._log_verdicts(closed, sighting)
        chosen = roster.observer.reported.astype(bool)
        newcomers = (~(chosen | np.isnan(sighting.values))).nonzero()[0].tolist()
        if not everyone or self._cursor.was_forecast_in_silence(closed.start):
            chosen[:] = False
        if everyone:
            greeted.clear()
        for row in newcomers:
            chosen[row] = roster.series[row] not in greeted
            greeted.add(roster.series[row])
        roster.issue(sighting, chosen)

    def _seal(self) -> None:
        state = self._intake.state
        if state.closed is None:
            return
        if self._sighting is None or self._intake.closed_changed:
            self._revise()
        if self._sighting is not None:
            self._roster.learn(self._sighting)
        state.sealed, state.closed, self._sighting = state.closed.start, None, None

    def _close_silent(self, start: int) -> None:
        self._seal()
        cursor = self._cursor
        cursor.last_silent = start
        spans = cursor.silent_spans
        if cursor.was_forecast_in_silence(start):
            return
        continued = spans and spans[-1][1] == start - self.settings.interval
        spans.append((spans.pop()[0] if continued else start, start))
        del spans[:-SPANS_KEPT]
        if sighting := self._roster.look(start, {}):
            self._roster.issue(sighting, self._roster.observer.reported > 0)

    def _log_verdicts(self, closed: Interval, sighting: Sighting) -> None:
        verdicts, series = sighting.judgement.verdicts, self._roster.series
        judged: dict[str, list[str]] = {}
        for bin_ in closed.bins.values():
            if bin_.qualities.count(OK) < len(QUANTITIES):  # an earlier verdict may no longer hold
                pairs = zip(bin_.qualities, bin_.fed, strict=True)
                judged[bin_.detector] = [quality if fed is None else OK for quality, fed in pairs]
        for row in verdicts.nonzero()[0].tolist():
            detector, quantity = series[row]
            qualities = judged.setdefault(detector, list(closed.bins[detector].qualities))
            qualities[QUANTITIES.index(quantity)] = VERDICTS[verdicts[row]]
        for detector, qualities in judged.items():
            if tuple(qualities) != closed.bins[detector].qualities:
                bin_ = msgspec.structs.replace(closed.bins[detector], qualities=tuple(qualities))
                closed.bins[detector] = bin_
                self._intake.log(bin_)

    def _note_rewind(self) -> None:
        self.needs_snapshot = True


def _was_fed(bin_: Bin) -> bool:
    return any(value is not None for value in bin_.fed)
