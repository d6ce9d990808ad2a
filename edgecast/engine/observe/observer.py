"""The half of a step that needs no model: what a reading is worth, and how it stands against the past.

`look` changes nothing, so it can be done again if a straggler arrives. `learn` follows once the interval
is sealed. Each interval depends on the one before, so they are taken one at a time.
"""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple, Self

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.observe.baselines import Baselines
from edgecast.engine.observe.health import Health, Judgement, ceilings
from edgecast.engine.observe.profile import Outlook, Profile, Rows
from edgecast.engine.observe.sides import Sides
from edgecast.engine.observe.trace import Glance, Trace, soften
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.scale import to_model_scale, to_units
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

WARM_HOURS = 45  # with readings: two days, less a few that a night of zeros may cost
_WEEKDAY, _SUPPORT = map(Rows._fields.index, ("weekday", "support"))
_PER_VEHICLE = np.isin(QUANTITIES, ("travel_time", "speed"))


class Sighting(NamedTuple):
    """One interval, as the forecaster needs it. The first axis of each array is the series.

    A `step` axis has the interval itself, and then each horizon.
    """

    origin: int
    slot: int
    rest_day: bool
    raw: Floats  # as reported, even if faulty
    values: Floats  # NaN where missing or faulty
    scaled: Floats  # `values` on the model scale
    warm: Bools  # enough history stands behind the forecast
    rows: Floats  # (series, step, Rows)
    days: Floats  # (series, step, day), as in `Outlook`
    glance: Glance
    sides: Floats  # (series, quantity)
    neighbours_weekday: Floats  # (series, horizon), in noise units
    last: Floats  # the two baselines
    weekly: Floats
    judgement: Judgement
    outlook: Outlook
    side_updates: dict[str, Floats]
    measured: Floats  # what it was made from

    def broken(self) -> Bools | None:
        """The series whose numbers are no longer finite, if there are any."""
        arrays = self.rows, self.sides, *self.glance.standing
        if isfinite(sum([np.vdot(array, array) for array in arrays])):
            return None
        broken: Bools = ~np.isfinite(np.hstack([array.reshape(len(array), -1) for array in arrays]).sum(1))
        return broken


class Running(Bank):
    """The small part of an observer that depends on the order of the intervals."""

    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        size = len(series)
        self._quantities = quantities = np.array([QUANTITIES.index(one.quantity) for one in series], int)
        self.origin = np.array(-1)
        self.reported = np.zeros(size, int)
        self.silent = np.zeros(size, int)
        self.health = Health(quantities, settings.interval)
        self.trace = Trace(quantities == 0, settings.interval)
        self.sides = Sides(size)

    def step(self, sighting: Sighting) -> None:
        missing = np.isnan(sighting.raw)
        self.reported += ~missing
        self.silent = (self.silent + 1) * missing
        self.health.adopt(sighting.judgement.updates)
        self.trace.learn(sighting.glance)
        self.sides.adopt(sighting.side_updates)
        self.origin[...] = sighting.origin

    def restore_running(self, checkpoint: "Running") -> None:
        state = self.state()
        for name, array in checkpoint.state().items():
            state[name][...] = array

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int]) -> None:
        super().carry_over(old, old_size, old_rows)
        self.trace.neighbours.line_up(old.trace.neighbours, old_rows)


class Observer(Running):
    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        super().__init__(series, settings)
        size, quantities = len(series), self._quantities
        self._interval = settings.interval
        self._steps = np.array([0, *settings.horizons])
        self._own = np.arange(size) * len(QUANTITIES) + quantities  # in a flat (series, quantity) array
        self._is_count = quantities == 0
        self._ceilings = ceilings(settings.interval)
        self.profile = Profile(size, settings)
        self.baselines = Baselines(size, settings)

    def look(self, origin: int, measured: Floats, at_hand: Outlook | None = None) -> Sighting:
        """`measured` has a row per series, with all of its detector's QUANTITIES; NaN where missing."""
        slot, given = self.profile.slot_of(origin), measured
        outlook = self.profile.outlook(slot, at_hand)
        places = self._steps + (slot - outlook.first)
        rows = outlook.rows.take(places, 1)
        now = Rows(*rows[:, 0].T)
        raw = measured.take(self._own)
        vehicles = measured[:, 0]
        # Unless vehicles passed, a travel time or speed of 0 means that none was measured.
        if np.count_nonzero(unmeasured := (measured == 0) & _PER_VEHICLE):
            measured = np.where(unmeasured & ~(vehicles > 0)[:, None], np.nan, measured)
        steps = (origin - self.origin.item()) // self._interval
        skipped = steps - 1 if steps > 0 else 10**6
        judgement = self.health.judge(
            measured.take(self._own), vehicles, skipped, lambda: self._low_count(raw, now)
        )
        # The other quantities of a faulty detector are not to be believed either.
        faulty = (measured > self._ceilings) | judgement.faulty[:, None]
        if np.count_nonzero(faulty):
            measured = np.where(faulty, np.nan, measured)
        values = measured.take(self._own)
        others = to_model_scale(measured)
        scaled = others.take(self._own)
        others.put(self._own, np.nan)

        glance = self.trace.glance(scaled, now, skipped, outlook)
        sides, side_updates = self.sides.compare(others, glance.slow_rate)
        weekday = soften(rows[:, 1:, _WEEKDAY] / glance.standing.noise[:, None], 6)
        return Sighting(
            origin,
            slot,
            self.profile.is_rest_day(slot),
            raw,
            values,
            scaled,
            self._warm(rows, outlook, judgement),
            rows,
            outlook.days.take(places, 1),
            glance,
            sides,
            self.trace.neighbours.means(weekday)[:, 0],
            *self.baselines.forecasts(slot, values),
            judgement,
            outlook,
            side_updates,
            given,
        )

    def learn(self, sighting: Sighting) -> None:
        self.step(sighting)
        self.baselines.learn(sighting.slot, sighting.values, sighting.last)
        self.profile.learn(sighting.slot, sighting.scaled, sighting.outlook)

    def learn_again(self, sighting: Sighting, chosen: Bools) -> None:
        """An interval that the profile has passed. For the chosen series, its values replace those there."""
        self.step(sighting)
        first_time = self.profile.put(sighting.slot, sighting.scaled, chosen)
        self.baselines.learn(sighting.slot, np.where(first_time, sighting.values, np.nan), sighting.last)

    def _warm(self, rows: Floats, outlook: Outlook, judgement: Judgement) -> Bools:
        # A count needs a profile at these times of day; a travel time's recent level is a fair forecast.
        profiled = np.logical_and.reduce(rows[:, :, _SUPPORT], 1) | ~self._is_count
        # A series that has only ever had one value has no profile, and needs none while that lasts.
        constant = judgement.updates["run"] >= WARM_HOURS * 3600 / self._interval
        warm: Bools = (profiled & (outlook.hours >= WARM_HOURS)) | constant
        return warm

    def _low_count(self, raw: Floats, now: Rows) -> Floats:
        """A low but ordinary count, less in step with the site's other detectors. NaN without a profile."""
        level = now.usual * (now.support > 0) * self._is_count
        flowing = (raw > 0) & (level > 0) & (self.reported > 0)
        others = (raw[flowing].sum() + 5) / (np.square(level[flowing]).sum() + 5)
        low = level + np.minimum(self.trace.recent_residual, 0) - 1.5 * now.spread
        counts: Floats = np.where(now.support > 0, to_units(low) * min(others, 1), np.nan)
        return counts
