"""All that is learned, for whichever series the site has now: they appear and vanish."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from edgecast.arrays import Bools, Floats, State, preceded
from edgecast.engine.events import Event
from edgecast.engine.forecast.forecaster import OnDue
from edgecast.engine.forecast.queue import ForecastQueue
from edgecast.engine.forecast.scores import score_of
from edgecast.engine.hierarchy import group_series
from edgecast.engine.intake.feeds import SHORTEST_SILENCE, silence_allowed
from edgecast.engine.learned_plan import LearnedPlan
from edgecast.engine.model import Model
from edgecast.engine.observe.checkpoints import Checkpoints
from edgecast.engine.observe.observation import Observation
from edgecast.engine.observe.observer import Observer, ObserverUpdate, RunningState
from edgecast.engine.plan import redefined
from edgecast.engine.records import Binned, Score, Series, Values, ValuesByStart
from edgecast.engine.series_rows import SeriesRows
from edgecast.engine.settings import LONGEST_BLOCK, Settings
from edgecast.engine.snapshot import (
    SavedPlan,
    SavedProfile,
    Snapshot,
    as_array,
    effects_of,
    events_of,
    events_part,
    header,
    models_fit,
    plan_of,
    series_of,
)

# In these, NaN means that nothing is known.
MAY_HOLD_NAN = "profile.history.", "profile.earlier", "covariates.means", "baselines.weekly", "measured"


class SeriesModels:
    def __init__(self, settings: Settings, model: Model, on_due: OnDue | None) -> None:
        self.plan = LearnedPlan(settings)
        self._scores_of_departed: dict[Series, Floats] = {}
        self.rows = SeriesRows([], settings)
        self.observer = Observer([], settings)
        self._checkpoints = Checkpoints([], settings)
        self.queue = ForecastQueue(settings, model, on_due)

    @property
    def series(self) -> list[Series]:
        return self.rows.series

    @property
    def learned_until(self) -> int:
        return int(self.observer.origin)

    @property
    def _settings(self) -> Settings:
        return self.plan.settings

    def use_plan(self, plan: Settings) -> None:
        """Take its events, groups and alerts."""
        self._use_plan(plan, self.plan.known_events(self.learned_until))

    def active(self, raw: Floats, excluded: Set[str] = frozenset()) -> Bools:
        """(interval, series): those that are forecast even without a reading, if not `excluded`.

        `raw` has the readings of the run that comes next.
        """
        active = np.logical_or.accumulate(preceded(self._recently_reported(), raw == raw))
        if excluded:
            active &= np.array([one.detector not in excluded for one in self.series], bool)
        return self.observer.hierarchy.any(active.T).T

    def observe(self, run: Sequence[Binned]) -> ObserverUpdate | None:
        """None if there is no series. A new one gets its row here, but counts only once it is learned."""
        if not self._make_rows([run[0].values]):
            return None
        measured = self.rows.measured([one.values for one in run])
        update = self.observer.observe(run[0].origin, measured)
        if np.count_nonzero(broken := update.observation.broken()):
            self._restart(broken)
            update = self.observer.observe(run[0].origin, measured)
        return update

    def runs(self, intervals: Iterable[Binned], most: int = LONGEST_BLOCK) -> Iterator[list[Binned]]:
        """Those that can be observed together. Each run must be learned before the next is asked for."""
        run: list[Binned] = []
        longest, step = 0, self._settings.interval
        for one in intervals:
            plain = self.rows.is_plain(one)
            if run and not (plain and len(run) < longest and one.origin == run[-1].origin + step):
                yield run
                run, plain = [], self.rows.is_plain(one)
            if not run:
                longest = (
                    min(self.observer.longest_run(one.origin), self._time_to_depart(), most) if plain else 1
                )
            run.append(one)
        if run:
            yield run

    def forecastable(self, observation: Observation, chosen: Bools) -> Bools:
        """A series whose every reading was faulty has nothing to forecast from."""
        known = (observation.residuals.count > 0) | (observation.scaled == observation.scaled)
        known |= np.isfinite(observation.closure_flow).all(2)
        return chosen & self.observer.hierarchy.all(known.T).T

    def learn(self, update: ObserverUpdate | None, owed: Bools | None = None, forecast: bool = True) -> None:
        """`owed` is as for `ForecastQueue`. Without `forecast`, the models do not see it."""
        if update is None:
            return
        observation = update.observation
        if not np.count_nonzero(observation.raw == observation.raw):
            if owed is not None:
                self.queue.issue(observation, owed)
            return
        self._checkpoints.learn(self.observer, update)
        if forecast:
            self.queue.learn(observation, np.zeros(observation.raw.shape, bool) if owed is None else owed)
        self._drop_departed()

    def take_as_history(self, run: Sequence[Binned]) -> None:
        """As `Observer.take_as_history`."""
        if self._make_rows([run[0].values]) and any(map(self.rows.is_plain, run)):
            self._checkpoints.discard()
            self.observer.take_as_history(run[0].origin, self.rows.measured([one.values for one in run]))
            self._drop_departed()

    def learn_late(self, late: ValuesByStart) -> tuple[dict[tuple[int, str], dict[str, str]], ValuesByStart]:
        """Values for intervals that have passed. Returns the flags by start and detector, and the groups'."""
        if not (self._make_rows(late.values()) and late):
            return {}, {}
        self.queue.flush()
        measured = zip(self.rows.measured([*late.values()]), map(self._given, late.values()), strict=True)
        readings = dict(zip(late, measured, strict=True))
        checked = self._checkpoints.learn_late(self.observer, readings)
        flagged = {
            (start, detector): flags
            for start, values in late.items()
            for detector, flags in self.rows.flags(checked[start][0]).items()
            if detector in values
        }
        return flagged, {start: self.rows.group_values(checked[start][1]) for start in late}

    def clear(self) -> None:
        self._rearrange([], [])
        self.plan.start_afresh()

    def rename(self, old: str, new: str | None) -> None:
        """None drops the detector. Where both names have a series, the one with more readings goes on."""
        rows = {}
        for row in self.observer.reported.argsort(stable=True).tolist():
            detector, quantity = self.series[row]
            if (name := new if detector == old else detector) is not None:
                rows[Series(name, quantity)] = row
        self._take_rows(rows)

    def scores(self) -> list[Score]:
        return [
            score_of(series, horizon, sums)
            for series, totals in sorted(self._score_totals().items())
            for horizon, sums in zip(self._settings.horizons, totals.tolist(), strict=True)
        ]

    def snapshot(self) -> State:
        size = len(self.series)
        broken = np.zeros(size, bool)
        for name, array in self._state().items():
            if (
                size
                and array.ndim
                and array.dtype.kind == "f"
                and not any(map(name.__contains__, MAY_HOLD_NAN))
            ):
                broken |= np.isnan(array).reshape(size, -1).any(1)
        if broken.any():
            self._restart(broken)
        settings, chances = self._settings, self.queue.flush().chances.tables()
        events = events_part(self.plan.known_events(self.learned_until), self.observer.effects.tables)
        tables = [(threshold, table.tolist()) for threshold, table in chances.items()]
        plan = SavedPlan(settings.groups, settings.alerts, self.plan.is_partly_learned, tables)
        return self._state() | events | {"plan": as_array(plan)} | header(self.series, settings)

    def restore(self, snapshot: Snapshot) -> bool:
        """False if it was saved by another version or under other settings."""
        if not models_fit(snapshot, self._settings):
            return False
        wanted, saved = self._settings, plan_of(snapshot)
        self.plan = LearnedPlan(replace(wanted, groups=saved.groups, alerts=saved.alerts))
        self._rearrange([], series_of(snapshot))
        try:
            self.observer.restore(snapshot)
            self._checkpoints.restore(snapshot)
            self.queue.flush().restore(snapshot)
        except ValueError:
            self.plan = LearnedPlan(wanted)
            self.clear()
            return False
        self.observer.effects.tables = {key: table.copy() for key, table in effects_of(snapshot).items()}
        self.queue.flush().chances.adopt({threshold: np.array(table) for threshold, table in saved.chances})
        self.plan.is_partly_learned = saved.is_partly_learned
        self._use_plan(wanted, events_of(snapshot))
        return True

    def fill_profile(self, saved: SavedProfile) -> None:
        """Take the weeks, and the series, that the log no longer holds."""
        if self.series and saved.newest > self.observer.profile.newest:
            return  # the site's time has gone back since
        since = int(self.observer.profile.newest) - saved.newest if self.series else 0
        changed = redefined(saved.groups, self._settings.groups)
        saved_row = {one: row for row, one in enumerate(saved.series) if one.detector not in changed}
        absent = saved_row.keys() - {*self.series}
        self._rearrange(self.series, absent)
        profile, row_of = self.observer.profile, {one: row for row, one in enumerate(self.series)}
        profile.newest[...] = saved.newest + since
        self.observer.effects.merge(saved.effects, [saved_row.get(one, -1) for one in self.series])
        for one, was in saved_row.items():
            row, ring = row_of[one], np.hstack([part[was] for part in saved.history])
            profile.fill(slice(row, row + 1), np.roll(ring, -saved.newest - 1)[None], saved.newest)
            for running in self._running_states():
                running.reported[row] = max(running.reported[row], saved.reported[was])
                running.silent[row] += (saved.silent[was] + since) * (one in absent)
        self._use_plan(self._settings, self.plan.known_events(self.learned_until) | saved.events)

    def _use_plan(self, plan: Settings, known: Set[Event]) -> None:
        """`known` are the events that were in the plan when their time was learned."""
        before = self._settings
        self.plan.change_to(plan, known, self.learned_until)
        if self._settings != before:
            changed = redefined(before.groups, plan.groups)
            self._rearrange([one for one in self.series if one.detector not in changed], [])

    def _running_states(self) -> tuple[RunningState, ...]:
        return self.observer, self._checkpoints.older, self._checkpoints.newer

    def _state(self) -> State:
        return self.observer.state() | self._checkpoints.state() | self.queue.flush().state()

    def _make_rows(self, intervals: Iterable[Mapping[str, Values]]) -> bool:
        """For series that are new. Says whether there is any series."""
        if new := self.rows.new_series(intervals):
            self._rearrange(self.series, new)
        return bool(self.series)

    def _given(self, values: Mapping[str, Values]) -> Bools:
        return self.observer.hierarchy.all(np.array([detector in values for detector, _ in self.series]))

    def _recently_reported(self) -> Bools:
        reported, silent = self.observer.reported, self.observer.silent
        recent: Bools = reported > 0
        for row in (silent > SHORTEST_SILENCE).nonzero()[0].tolist():
            recent[row] &= silent[row] <= silence_allowed(reported[row], self._settings.interval)
        return recent

    def _time_to_depart(self) -> int:
        """Intervals after which a series may stop being forecast, or be dropped."""
        settings, observer, left = self._settings, self.observer, list[int]()
        for row, reported in enumerate(observer.reported.tolist()):
            silent, dropped_at = int(observer.silent[row]), settings.days_kept * settings.slots
            allowed = silence_allowed(reported, settings.interval) if reported else silent
            if row not in observer.hierarchy.rows:
                left.append((allowed + 1 if silent <= allowed else dropped_at) - silent)
        return min(left)

    def _drop_departed(self) -> None:
        """A series with a day of history keeps it for as long as the profile does, in case it returns."""
        if all(self.observer.reported.tolist()) and max(self.observer.silent.tolist()) <= SHORTEST_SILENCE:
            return
        settings, observer, kept = self._settings, self.observer, self._recently_reported()
        worth_keeping = (observer.reported >= settings.slots) & (
            observer.silent < settings.days_kept * settings.slots
        )
        (dormant,) = (worth_keeping & ~kept).nonzero()
        kept[dormant[observer.silent[dormant].argsort(stable=True)[: settings.max_detectors]]] = True
        kept[observer.hierarchy.rows] = True  # they leave with a member
        if kept.all():
            return
        staying = [self.series[row] for row in kept.nonzero()[0]]
        if settings.score_half_life is None:  # a whole run's scorecard keeps them
            totals = self._score_totals()
            self._scores_of_departed |= {one: totals[one] for one in totals.keys() - set(staying)}
        self._rearrange(staying, [])

    def _score_totals(self) -> dict[Series, Floats]:
        totals = dict(self._scores_of_departed)
        # Recent scores are those of the series that are still forecast.
        listed = self.observer.reported > 0
        if self._settings.score_half_life is not None:
            listed = self.observer.hierarchy.any(self._recently_reported())
        for series, wanted, sums in zip(self.series, listed, self.queue.flush().totals(), strict=True):
            if wanted:
                totals[series] = sums + totals.get(series, 0)
        return totals

    def _restart(self, broken: Bools) -> None:
        """Learn these series afresh. Their history is kept: it is data, not a result."""
        old, (rows,) = self.observer, broken.nonzero()
        history = old.profile.past(rows)
        self._rearrange(
            [one for one, bad in zip(self.series, broken, strict=True) if not bad],
            [one for one, bad in zip(self.series, broken, strict=True) if bad],
        )
        for running in self._running_states():
            running.reported[...] = old.reported
        self.observer.profile.newest[...] = old.profile.newest
        self.observer.profile.fill(
            rows, np.where(np.isfinite(history), history, np.nan), int(old.profile.newest)
        )

    def _rearrange(self, kept: Iterable[Series], new: Iterable[Series]) -> None:
        staying = set(kept)
        self._take_rows(
            dict.fromkeys(new, -1) | {one: row for row, one in enumerate(self.series) if one in staying}
        )

    def _take_rows(self, row_of: Mapping[Series, int]) -> None:
        """Go on with these series, each with what a present row has learned, or afresh for -1."""
        # Sorted, so that the forecasts do not depend on which detector spoke first.
        group_names = {group.name for group in self._settings.groups}
        series = [one for one in row_of if one.detector not in group_names]
        series = sorted(series + group_series(self._settings.groups, series))
        old_rows = [row_of.get(one, -1) for one in series]
        self.queue.flush()
        self.queue.rearrange(series, old_rows, self._settings)
        observer = Observer(series, self._settings)
        observer.carry_over(self.observer, len(self.series), old_rows, move=True)
        checkpoints = Checkpoints(series, self._settings)
        checkpoints.carry_over(self._checkpoints, len(self.series), old_rows)
        self.rows = SeriesRows(series, self._settings)
        self.observer, self._checkpoints = observer, checkpoints
