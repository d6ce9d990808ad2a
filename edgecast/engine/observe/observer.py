"""The half of a step that needs no model: what a reading is worth, and how it stands against the past.

`observe` changes nothing, so it can be done again if a straggler arrives. `learn` follows once the interval
is sealed. Each interval depends on the one before, so they are taken one at a time.
"""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple, Self

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.hierarchy import Hierarchy, are_detectors
from edgecast.engine.observe.baselines import Baselines
from edgecast.engine.observe.closures import Closure, Closures
from edgecast.engine.observe.covariates import Covariates
from edgecast.engine.observe.departures import Departures
from edgecast.engine.observe.event_effects import EventEffects, KnownEvents
from edgecast.engine.observe.faults import FaultDetector, QualityCheck, ceilings
from edgecast.engine.observe.profile import Profile, ProfileBlock, SlotStats
from edgecast.engine.observe.residuals import Residuals, ResidualUpdate, soften
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.scale import to_model_scale, to_units
from edgecast.engine.schedule import Schedule
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

_USUAL, _WEEKDAY, _SUPPORT = map(SlotStats._fields.index, ("usual", "weekday", "support"))
_PER_VEHICLE = np.isin(QUANTITIES, ("travel_time", "speed"))


class Observation(NamedTuple):
    """One interval, as the forecaster needs it. The first axis of each array is the series.

    A `step` axis has the interval itself, and then each horizon.
    """

    origin: int
    slot: int
    rest_day: bool
    raw: Floats  # as reported, even if faulty
    values: Floats  # NaN where missing or faulty
    scaled: Floats  # `values` on the model scale; NaN also on a closed road
    trend: Floats  # how far the interval's end lay above its mean, beyond the usual; 0 if unknown
    warm: Bools  # enough history stands behind the forecast
    profile: Floats  # (series, step, SlotStats)
    days: Floats  # (series, step, day), as in `ProfileBlock`
    residuals: ResidualUpdate
    covariates: Floats  # (series, quantity)
    neighbours_ahead: Floats  # in noise units: their `weekday` at each horizon, and then their trend
    last: Floats  # the two baselines
    weekly: Floats
    events: KnownEvents
    closure: Closure | None  # only if one is scheduled
    usual: Floats  # on the model scale, for an ordinary day
    least: Floats  # `values`, and for a sum that lacks a member the sum of the others
    doubtful: Bools  # as in `QualityCheck`, also for a member of a group
    departures: Floats  # `Departures.runs`
    check: QualityCheck
    block: ProfileBlock
    covariate_updates: dict[str, Floats]
    measured: Floats  # what it was made from

    def broken(self) -> Bools | None:
        """The series whose numbers are no longer finite, if there are any."""
        arrays = self.profile, self.covariates, *self.residuals.stats
        if isfinite(sum([np.vdot(array, array) for array in arrays])):
            return None
        broken: Bools = ~np.isfinite(np.hstack([array.reshape(len(array), -1) for array in arrays]).sum(1))
        return broken


class RunningState(Bank):
    """The small part of an observer that depends on the order of the intervals."""

    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        size = len(series)
        self._quantities = quantities = np.array([QUANTITIES.index(one.quantity) for one in series], int)
        self.origin = np.array(-1)
        self.reported = np.zeros(size, int)
        self.silent = np.zeros(size, int)
        self.faults = FaultDetector(quantities, settings)
        self.residuals = Residuals(quantities == 0, are_detectors(series, settings.groups), settings)
        self.covariates = Covariates(size)
        self.departures = Departures(quantities == 0, settings)
        self.closures = Closures(quantities == 0, settings)

    def step(self, observation: Observation) -> None:
        missing = np.isnan(observation.raw)
        self.reported += ~missing
        self.silent = (self.silent + 1) * missing
        self.faults.adopt(observation.check.updates)
        self.residuals.learn(observation.residuals)
        self.covariates.adopt(observation.covariate_updates)
        self.closures.sums[...] = observation.closure.sums if observation.closure else 0
        self.departures.runs[...] = observation.departures
        self.origin[...] = observation.origin

    def restore_running(self, checkpoint: "RunningState") -> None:
        state = self.state()
        for name, array in checkpoint.state().items():
            state[name][...] = array

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int]) -> None:
        super().carry_over(old, old_size, old_rows)
        self.residuals.neighbours.line_up(old.residuals.neighbours, old_rows)


class Observer(RunningState):
    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        super().__init__(series, settings)
        size, quantities = len(series), self._quantities
        self._interval, self._tuning, self._lapse = settings.interval, settings.tuning, settings.lapse
        self._steps = np.array([0, *settings.horizons])
        self._own = np.arange(size) * len(QUANTITIES) + quantities  # in a flat (series, quantity) array
        self._is_count = quantities == 0
        self._ceilings = ceilings(settings.interval)
        self.hierarchy = Hierarchy(series, settings.groups)
        detectors = [one.detector for one in series]
        self.profile = Profile(size, settings, Schedule(settings.events + settings.former_events, detectors))
        self.baselines = Baselines(size, settings)
        self.effects = EventEffects(detectors, settings, self.profile.is_rest_day)

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int]) -> None:
        super().carry_over(old, old_size, old_rows)
        self.effects.merge(old.effects.tables, old_rows)

    def observe(self, origin: int, measured: Floats, cached: ProfileBlock | None = None) -> Observation:
        """`measured` has a row per series: its detector's QUANTITIES, then its own trend; NaN if missing."""
        slot, given = self.profile.slot_of(origin), measured
        measured, trend = given[:, :-1], given[:, -1]
        block = self.profile.block(slot, cached)
        places = self._steps + (slot - block.first)
        profile = block.stats.take(places, 1)
        events = self.effects.at(origin, slot, profile)
        if events.lookups:
            profile[:, :, _USUAL] += events.effect
        now = SlotStats(*profile[:, 0].T)
        raw = measured.take(self._own)
        vehicles = measured[:, 0]
        # Unless vehicles passed, a travel time or speed of 0 means that none was measured.
        if np.count_nonzero(unmeasured := (measured == 0) & _PER_VEHICLE):
            measured = np.where(unmeasured & ~(vehicles > 0)[:, None], np.nan, measured)
        steps = (origin - self.origin.item()) // self._interval
        skipped = steps - 1 if steps > 0 else 10**6
        checked, empty = measured.take(self._own), None
        if np.count_nonzero(events.closed):
            empty = self.closures.shows_no_traffic(checked, vehicles, self.faults.previous)
            checked[empty & events.closed[:, 0]] = np.nan
        in_event = np.isfinite(events.hours_from_end[:, 0])
        check = self.faults.check(checked, vehicles, skipped, in_event, lambda: self._low_count(raw, now))
        # The other quantities of a faulty detector are not to be believed either.
        faulty = (measured > self._ceilings) | check.faulty[:, None]
        if np.count_nonzero(faulty):
            measured = np.where(faulty, np.nan, measured)
        if groups := self.hierarchy.rows:
            self.hierarchy.combine(measured := measured.copy())
            raw[groups] = measured.take(self._own[groups])
        values = measured.take(self._own)
        others = to_model_scale(measured)
        closure = None
        if empty is not None:
            ordinary = to_units(np.where(now.support > 0, now.usual, self.residuals.level))
            closure = self.closures.check(events.closed, empty, values, ordinary)
            others[self.hierarchy.any(closure.closed)] = np.nan
        scaled = others.take(self._own)
        others.put(self._own, np.nan)

        update = self.residuals.update_for(scaled, now, skipped, block)
        covariates, covariate_updates = self.covariates.compare(others, update.slow_rate)
        trend = self._trend(trend, scaled, block.stats[:, slot - block.first :])
        ahead = soften(np.hstack([profile[:, 1:, _WEEKDAY], trend[:, None]]) / update.stats.noise[:, None], 6)
        warm, doubtful = self._warm(profile, block, check), self.hierarchy.any(check.doubtful)
        usual = now.usual + now.median - events.effect[:, 0]
        watched = warm & (now.support > self._tuning.unusual_support) & ~(in_event | events.closed[:, 0])
        watched &= (update.stats.age * self._interval < self._lapse) > self.hierarchy.any(check.faulty)
        watched &= skipped * self._interval < self._lapse and not self.profile.is_holiday(slot)
        watched &= ~doubtful | (raw == 0)  # zeros may also be part of a real fall
        repeated = (check.updates["run"] > 0) & (raw > 0)
        # Among many members some count always repeats, but a frozen travel time is soon unlikely.
        suspect = doubtful | repeated | self.hierarchy.any(repeated & ~self._is_count)
        return Observation(
            origin,
            slot,
            self.profile.is_rest_day(slot),
            raw,
            values,
            scaled,
            trend,
            warm,
            profile,
            block.days.take(places, 1),
            update,
            covariates,
            self.residuals.neighbours.means(ahead)[:, 0],
            *self.baselines.forecasts(slot, values),
            events,
            closure,
            usual,
            self.hierarchy.least(values) if groups else values,
            doubtful,
            self.departures.after(scaled, usual, update.stats.noise, watched, suspect, skipped + 1),
            check,
            block,
            covariate_updates,
            given,
        )

    def learn(self, observation: Observation) -> None:
        self.step(observation)
        self.baselines.learn(observation.slot, observation.values, observation.last)
        self.profile.learn(observation.slot, observation.scaled, observation.block)
        self.effects.learn(observation.origin, observation.events, observation.profile, observation.scaled)

    def learn_again(self, observation: Observation, chosen: Bools) -> None:
        """An interval that the profile has passed. For the chosen series, its values replace those there."""
        self.step(observation)
        first_time = self.profile.put(observation.slot, observation.scaled, chosen)
        self.baselines.learn(
            observation.slot, np.where(first_time, observation.values, np.nan), observation.last
        )
        self.effects.learn(
            observation.origin,
            observation.events,
            observation.profile,
            np.where(first_time, observation.scaled, np.nan),
        )

    def _trend(self, trend: Floats, scaled: Floats, stats: Floats) -> Floats:
        """A root rises by half the share, and the profile by half its step to the next interval."""
        if not np.count_nonzero(trend == trend):
            return np.zeros(len(trend), np.float32)
        now, following = (SlotStats(*stats[:, step].T) for step in (0, 1))
        usual = (following.usual - now.usual) * (following.support * now.support > 0)
        beyond: Floats = np.nan_to_num((trend * scaled - usual) / 2).astype(np.float32)
        return beyond

    def _warm(self, profile: Floats, block: ProfileBlock, check: QualityCheck) -> Bools:
        # A count needs a profile at these times of day; a travel time's recent level is a fair forecast.
        profiled = np.logical_and.reduce(profile[:, :, _SUPPORT], 1) | ~self._is_count
        # A series that has only ever had one value has no profile, and needs none while that lasts.
        constant = check.updates["run"] >= self._tuning.warm_hours * 3600 / self._interval
        warm: Bools = (profiled & (block.hours >= self._tuning.warm_hours)) | constant
        return warm

    def _low_count(self, raw: Floats, now: SlotStats) -> Floats:
        """A low but ordinary count, less in step with the site's other detectors. NaN without a profile."""
        level = now.usual * (now.support > 0) * self._is_count
        flowing = (raw > 0) & (level > 0) & (self.reported > 0)
        others = (raw[flowing].sum() + 5) / (np.square(level[flowing]).sum() + 5)
        low = level + np.minimum(self.residuals.recent_residual, 0) - 1.5 * now.spread
        counts: Floats = np.where(now.support > 0, to_units(low) * min(others, 1), np.nan)
        return counts
