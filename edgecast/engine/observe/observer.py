"""The half of a step that needs no model: what a reading is worth, and how it stands against the past.

`observe` changes nothing, so it can be done again if a straggler arrives. `learn` follows once the interval
is sealed. Both take a run of intervals, and give bit for bit what those give one by one.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from edgecast.arrays import Bools, Floats, Ints, last_present
from edgecast.engine.durations import HOUR
from edgecast.engine.hierarchy import Hierarchy, are_detectors
from edgecast.engine.observe.baselines import Baselines
from edgecast.engine.observe.closures import Closure, Closures
from edgecast.engine.observe.covariates import Covariates
from edgecast.engine.observe.departures import Departures
from edgecast.engine.observe.event_effects import EventEffects, KnownEvents
from edgecast.engine.observe.faults import FaultDetector, QualityCheck, ceilings
from edgecast.engine.observe.observation import Observation
from edgecast.engine.observe.profile import Profile, ProfileBlock, SlotStats
from edgecast.engine.observe.residuals import Residuals, ResidualUpdate, soften
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.scale import to_model_scale, to_units
from edgecast.engine.schedule import Schedule
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

MOST_OBSERVED = 1200  # series times intervals in a run: bounds the temporaries
_USUAL, _WEEKDAY, _SUPPORT = map(SlotStats._fields.index, ("usual", "weekday", "support"))
_PER_VEHICLE = np.isin(QUANTITIES, ("travel_time", "speed"))


class ObserverUpdate(NamedTuple):
    """An observation, and what the observer is to learn from it."""

    observation: Observation
    measured: Floats  # what it was made from
    block: ProfileBlock
    events: KnownEvents
    closure: Closure | None  # only if one is scheduled
    faults: Floats
    residuals: ResidualUpdate
    covariates: dict[str, Floats]
    departures: Floats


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

    def step(self, update: ObserverUpdate) -> None:
        self._note_reports(update.observation.origins, update.observation.raw)
        self.faults.memory = update.faults
        self.residuals.learn(update.residuals)
        self.covariates.adopt(update.covariates)
        self.closures.sums[...] = update.closure.sums if update.closure else 0
        self.departures.runs = update.departures

    def _note_reports(self, origins: Ints, raw: Floats) -> None:
        latest = last_present(present := raw == raw)[-1]
        self.reported += present.sum(0)
        self.silent = len(raw) - 1 - latest + self.silent * (latest < 0)
        self.origin[...] = origins[-1]

    def copy_from(self, other: "RunningState") -> None:
        for name in "origin", "reported", "silent":
            getattr(self, name)[...] = getattr(other, name)
        for name in "faults", "residuals", "covariates", "departures", "closures":
            getattr(self, name).restore(getattr(other, name).state())

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int], move: bool = False) -> None:
        super().carry_over(old, old_size, old_rows, move)
        self.residuals.neighbours.line_up(old.residuals.neighbours, old_rows)


class Observer(RunningState):
    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        super().__init__(series, settings)
        size, quantities = len(series), self._quantities
        self._interval, self._tuning, self._lapse = settings.interval, settings.tuning, settings.lapse
        self._steps = np.array([0, *settings.horizons])
        self._own = ..., np.arange(size), quantities  # in (interval, series, quantity)
        self._is_count = quantities == 0
        self._ceilings = ceilings(settings.interval)
        self.hierarchy = Hierarchy(series, settings.groups)
        detectors = [one.detector for one in series]
        self.profile = Profile(size, settings, Schedule(settings.events + settings.former_events, detectors))
        self.baselines = Baselines(size, settings)
        self.effects = EventEffects(detectors, settings, self.profile.is_rest_day)

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int], move: bool = False) -> None:
        super().carry_over(old, old_size, old_rows, move)
        self.effects.merge(old.effects.tables, old_rows)

    def longest_run(self, origin: int) -> int:
        """From this interval on. It ends with the block, and before an event or a change of the clocks."""
        slot, length = self.profile.slot_of(origin), self.profile.block_length
        most = max(min(length - slot % length, MOST_OBSERVED // len(self.reported)), 1)
        if self.profile.slot_of(origin + (most - 1) * self._interval) != slot + most - 1:
            return 1
        return max(self.effects.free_intervals(origin, most), 1)

    def observe(self, origin: int, given: Floats, cached: ProfileBlock | None = None) -> ObserverUpdate:
        """`given` is (interval, series, value): its detector's QUANTITIES, then its trend; NaN if missing."""
        length, first = len(given), self.profile.slot_of(origin)
        slots, block = np.arange(first, first + length), self.profile.block(first, cached)
        places = (slots - block.first)[:, None] + self._steps
        profile = _looked_up(block.stats, places)
        events = self.effects.at(origin, first, profile[0])  # where one applies, the run has one interval
        if events.lookups:
            profile[..., _USUAL] += events.effect
        in_event, is_closed = np.isfinite(events.hours_from_end[:, 0]), events.closed[:, 0]
        now = SlotStats(*np.ascontiguousarray(profile[:, :, 0].transpose(2, 0, 1)))
        steps = (origin - self.origin.item()) // self._interval
        skipped = steps - 1 if steps > 0 else 10**6

        raw, measured = given[self._own], _without_unmeasured(given[..., :-1])
        checked, vehicles, empty = measured[self._own], measured[..., 0], None
        if np.count_nonzero(events.closed):
            empty = self.closures.shows_no_traffic(checked[0], vehicles[0], self.faults.previous)
            checked[0, empty & is_closed] = np.nan
        check = self.faults.check([checked, vehicles, *self._expected(checked, raw, now)], skipped, in_event)
        faulty = check.flags > 0
        values = self._believed(measured, faulty, raw)
        others, closure = to_model_scale(measured), None
        if empty is not None:
            ordinary = to_units(np.where(now.support > 0, now.usual, self.residuals.level))
            closure = self.closures.check(events.closed, empty, values[0], ordinary[0])
            others[0, self.hierarchy.any(closure.closed)] = np.nan
        scaled, others[self._own] = np.ascontiguousarray(others[self._own]), np.nan

        update = self.residuals.update_for(scaled, now, skipped, block)
        noise = update.stats.noise
        covariates, covariate_updates = self.covariates.compare(others, update.slow_rate)
        trend = self._trend(given[..., -1], scaled, block.stats[:, first - block.first :])
        ahead = soften(np.dstack([profile[:, :, 1:, _WEEKDAY], trend]) / noise[..., None], 6)
        warm, doubtful = self._warm(profile, block, slots, check), self._any_member(check.doubtful)
        usual = now.usual + now.median - events.effect[:, 0]
        rest_days, holidays = self.profile.days_off(slots)

        watched = warm & (now.support > self._tuning.unusual_support) & ~(in_event | is_closed)
        watched &= (update.stats.age * self._interval < self._lapse) > self._any_member(faulty)
        watched &= (~doubtful | (raw == 0)) > holidays[:, None]  # zeros may also be part of a real fall
        watched[0] &= skipped * self._interval < self._lapse
        repeated = (check.run > 0) & (raw > 0)
        # Among many members some count always repeats, but a frozen travel time is soon unlikely.
        suspect = doubtful | repeated | self._any_member(repeated & ~self._is_count)
        runs, departures = self.departures.after(origin, skipped, scaled, usual, noise, watched, suspect)

        last, weekly = self.baselines.forecasts(slots, values)
        observation = Observation(
            residuals=update.stats,
            origins=origin + (slots - first) * self._interval,
            slots=slots,
            rest_days=rest_days,
            departures=np.array(departures),
            raw=raw,
            values=values,
            scaled=scaled,
            flags=check.flags,
            doubtful=doubtful,
            trend=trend,
            warm=warm,
            profile=profile,
            days=_looked_up(block.days, places),
            covariates=covariates,
            neighbours_ahead=update.neighbours.means(ahead)[:, :, 0],
            last=last,
            weekly=weekly,
            event_effect=events.effect[None].repeat(length, 0),
            hours_from_end=events.hours_from_end[None].repeat(length, 0),
            closure_flow=closure.flow[None] if closure else np.full(weekly.shape, np.nan),
            closure_error=closure.error[None] if closure else np.zeros(raw.shape),
            usual=usual,
            least=self.hierarchy.least(values.T).T,
        )
        parts = block, events, closure, check.memory, update, covariate_updates, runs
        return ObserverUpdate(observation, given, *parts)

    def learn(self, update: ObserverUpdate) -> None:
        seen = update.observation
        self.step(update)
        self.baselines.learn(seen.slots, seen.values, seen.last)
        self.profile.learn(seen.slots, seen.scaled)
        self.profile.keep_block(update.block)
        self.effects.learn(int(seen.origins[0]), update.events, seen.profile[0], seen.scaled[0])

    def learn_again(self, update: ObserverUpdate, chosen: Bools) -> None:
        """Intervals that the profile has passed. Where they are chosen, their values replace those there."""
        seen = update.observation
        self.step(update)
        first_time = self.profile.put(seen.slots, seen.scaled, chosen)
        self.baselines.learn(seen.slots, np.where(first_time, seen.values, np.nan), seen.last)
        new = np.where(first_time[0], seen.scaled[0], np.nan)
        self.effects.learn(int(seen.origins[0]), update.events, seen.profile[0], new)

    def take_as_history(self, origin: int, given: Floats) -> None:
        """Readings that have been judged before, and are too old to matter to anything but the profile."""
        steps, raw, measured = np.arange(len(given)), given[self._own], _without_unmeasured(given[..., :-1])
        unknown, slots = np.full(raw.shape, np.nan), self.profile.slot_of(origin) + steps
        facts = [measured[self._own], measured[..., 0], unknown, unknown, unknown]
        self.faults.memory = self.faults.check(facts, 0, np.ones(raw.shape[1], bool)).memory
        values = self._believed(measured, np.zeros(raw.shape, bool), raw)
        self._note_reports(origin + steps * self._interval, raw)
        self.baselines.learn_run(slots, values)
        self.residuals.start_from(to_model_scale(self.baselines.last), values == values)
        self.profile.learn(slots, to_model_scale(values))

    def _believed(self, measured: Floats, faulty: Bools, raw: Floats) -> Floats:
        """Each series' good values. In place, drops the others and fills in the groups."""
        # The other quantities of a faulty detector are not to be believed either.
        measured[(measured > self._ceilings) | faulty[..., None]] = np.nan
        self.hierarchy.combine(measured.swapaxes(0, 1))
        values = np.ascontiguousarray(measured[self._own])
        if groups := self.hierarchy.rows:
            raw[:, groups] = values[:, groups]
        return values

    def _any_member(self, marks: Bools) -> Bools:
        return self.hierarchy.any(marks.T).T

    def _trend(self, trend: Floats, scaled: Floats, stats: Floats) -> Floats:
        """A root rises by half the share, and the profile by half its step to the next interval."""
        if not np.count_nonzero(trend == trend):
            return np.zeros(trend.shape, np.float32)
        now, following = (SlotStats(*stats[:, step : step + len(trend)].T) for step in (0, 1))
        usual = (following.usual - now.usual) * (following.support * now.support > 0)
        beyond: Floats = np.nan_to_num((trend * scaled - usual) / 2).astype(np.float32)
        return beyond

    def _warm(self, profile: Floats, block: ProfileBlock, slots: Ints, check: QualityCheck) -> Bools:
        # A count needs a profile at these times of day; a travel time's recent level is a fair forecast.
        profiled = np.logical_and.reduce(profile[..., _SUPPORT], 2) | ~self._is_count
        # A series that has only ever had one value has no profile, and needs none while that lasts.
        constant = check.run >= self._tuning.warm_hours * HOUR / self._interval
        hours = block.hours + ((slots - block.first) * self._interval // (6 * HOUR) * 6)[:, None]
        warm: Bools = (profiled & (hours >= self._tuning.warm_hours)) | constant
        return warm

    def _expected(self, checked: Floats, raw: Floats, now: SlotStats) -> list[Floats]:
        """The last three facts of `FaultDetector.check`."""
        usual = np.where(now.support > 0, now.usual, np.nan)
        flowing = (raw > 0) & (usual > 0) & (self._is_count & (self.reported > 0))
        totals = np.where(flowing, np.array([raw, usual * usual]), 0).cumsum(2)[..., -1:] + 5
        share = np.minimum(totals[0] / totals[1], 1).repeat(raw.shape[1], 1)
        return [to_model_scale(checked) - usual, usual - 1.5 * now.spread, share]


def _looked_up(table: Floats, places: Ints) -> Floats:
    """(series, slot, ...) at (interval, step), as (interval, series, step, ...)."""
    size, slots, width = table.shape
    return table.reshape(-1, width).take(np.arange(0, size * slots, slots)[:, None] + places[:, None], 0)


def _without_unmeasured(measured: Floats) -> Floats:
    """Unless vehicles passed, a travel time or speed of 0 means that none was measured."""
    return np.where((measured == 0) & _PER_VEHICLE & ~(measured[..., :1] > 0), np.nan, measured)
