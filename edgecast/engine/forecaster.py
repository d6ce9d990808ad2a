"""One step for a fixed set of series: health, profile, features, models, blend and band.

`draft` forecasts and changes nothing, so it can be done again if a straggler arrives. `learn` follows
once the interval is sealed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgecast.engine import bands
from edgecast.engine.bands import Bands
from edgecast.engine.ensemble import BLEND, OUTPUTS, Ensemble, blend_weights
from edgecast.engine.features import FEATURES, Features, View
from edgecast.engine.health import Health, Judgement, ceilings
from edgecast.engine.model import Model
from edgecast.engine.pending import Pending
from edgecast.engine.profile import Outlook, Profile, Rows
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.scale import to_model_scale, to_units
from edgecast.engine.scores import Baselines, Scores
from edgecast.engine.settings import Settings
from edgecast.engine.shift import ShiftGuard
from edgecast.models.bank import Bank, Bools, Floats

# Columns of the record that waits for each forecast's interval.
_INPUTS = slice(0, len(FEATURES))
_OUTPUTS = slice(_INPUTS.stop, _INPUTS.stop + OUTPUTS)
_BAND = slice(_OUTPUTS.stop, _OUTPUTS.stop + len(bands.INPUTS))
_ISSUED = slice(_BAND.stop, _BAND.stop + 5)  # value, low, high, last, weekly
_FORECAST, _ANCHOR, _SCALE, _WEIGHT, _WIDTH = range(_ISSUED.stop, _ISSUED.stop + 5)


class Lesson(NamedTuple):
    """The forecasts that fell due in one interval, as (series, horizon) arrays in noise units."""

    origin: int
    series: Sequence[Series]
    inputs: Floats  # a third axis follows FEATURES
    outputs: Floats  # a third axis has the members and the blend
    forecast: Floats
    target: Floats
    weight: Floats  # 0 where there is nothing to learn
    anchor: Floats
    scale: Floats


class _Due(NamedTuple):
    records: Floats
    scored: Bools  # there is a forecast, and a good reading to set against it
    target: Floats


class Draft(NamedTuple):
    origin: int
    slot: int
    values: Floats  # NaN where missing or faulty
    scaled: Floats
    raw: Floats  # as reported, even if faulty
    judgement: Judgement
    outlook: Outlook
    view: View
    weights: Floats
    band: Floats  # (series, horizon, 3): value, low and high, rounded
    record: Floats
    due: _Due
    lead: Floats

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.raw)

    @property
    def last(self) -> Floats:
        return self.record[:, :, _ISSUED.stop - 2]

    @property
    def weekly(self) -> Floats:
        return self.record[:, :, _ISSUED.stop - 1]


class Forecaster(Bank):
    def __init__(self, series: Sequence[Series], settings: Settings, model: Model) -> None:
        size = len(series)
        self.series = series
        self._settings = settings
        self._horizons = np.array(settings.horizons)
        quantities = np.array([QUANTITIES.index(one.quantity) for one in series], int)
        self._own = np.arange(size), quantities
        self._is_count = quantities == 0
        self._ceilings = ceilings(settings.interval)
        self._ceiling = self._ceilings[quantities][:, None, None]
        self._rounding = np.where(self._is_count, 10, 100)[:, None, None]
        self.origin = np.array(-1)
        self.reported = np.zeros(size, int)
        self.silent = np.zeros(size, int)
        self.health = Health(quantities, settings.interval)
        self.profile = Profile(size, settings)
        self.features = Features(self._is_count, settings, self.profile)
        self.ensemble = Ensemble(self._is_count, settings, model)
        self.shift = ShiftGuard(size)
        self.bands = Bands(
            model.band[(~self._is_count).astype(int)], len(settings.horizons), settings.interval
        )
        self.pending = Pending(size, settings.horizons, _WIDTH)
        self.baselines = Baselines(size, 7 * self.profile.slots)
        self.scores = Scores(size, settings)

    def draft(self, origin: int, measured: Floats) -> Draft:
        """`measured` has a row per series, with all of its detector's QUANTITIES; NaN where missing."""
        slot = self.profile.slot_of(origin)
        outlook = self.profile.outlook(slot)
        raw = measured[self._own]
        judgement = self._judge(raw, outlook.rows[:, slot - outlook.first])
        # The other quantities of a faulty detector are not to be believed either.
        faulty = (measured > self._ceilings) | (judgement.verdicts > 0)[:, None]
        measured = np.where(faulty, np.nan, measured)
        values = measured[self._own]
        side = to_model_scale(measured)
        scaled = side[self._own]
        side[self._own] = np.nan

        steps = (origin - int(self.origin)) // self._settings.interval
        view = self.features.look(slot, scaled, side, outlook, steps - 1 if steps > 0 else 10**6)
        weights = blend_weights(self.ensemble.preference)
        outputs = self.ensemble.predict(view.inputs, weights)
        due = self._due(origin, scaled)
        nearest = due.records[:, 0]
        lead = self.shift.weigh(
            nearest[:, _INPUTS],
            nearest[:, _OUTPUTS.start + BLEND],
            due.target[:, 0],
            nearest[:, _WEIGHT] * due.scored[:, 0] > 0,
        )
        forecast = self.shift.steer(lead, view.inputs, outputs[:, :, BLEND]) * view.known
        band_inputs = bands.band_inputs(view.inputs.reshape(forecast.size, -1), forecast.ravel())
        band_inputs = band_inputs.reshape(*forecast.shape, -1)
        band = self._band(view, forecast, self.bands.widths(view.inputs, band_inputs))

        good = values == values
        record = np.empty((*forecast.shape, _WIDTH), np.float32)
        record[:, :, _INPUTS] = view.inputs
        record[:, :, _OUTPUTS] = outputs
        record[:, :, _BAND] = band_inputs
        issued = record[:, :, _ISSUED]
        issued[:, :, :3] = band
        issued[:, :, 3] = np.where(good, values, self.baselines.last)[:, None]
        issued[:, :, 4] = self.baselines.weekly_at(slot + self._horizons)
        record[:, :, _FORECAST] = forecast
        record[:, :, _ANCHOR] = view.anchor
        record[:, :, _SCALE] = view.scale
        record[:, :, _WEIGHT] = (view.known & good[:, None]) * view.cost
        return Draft(
            origin, slot, values, scaled, raw, judgement, outlook, view, weights, band, record, due, lead
        )

    def learn(self, draft: Draft, teach: Callable[[Lesson], None] | None) -> None:
        present = draft.present
        self.reported += present
        self.silent += 1
        self.silent[present] = 0
        self.pending.store(draft.origin // self._settings.interval, draft.record)
        due, scored, target = draft.due
        inputs, outputs, issued = due[:, :, _INPUTS], due[:, :, _OUTPUTS], due[:, :, _ISSUED]
        forecast, weight = due[:, :, _FORECAST], due[:, :, _WEIGHT] * scored
        if teach is not None:
            anchor, scale = due[:, :, _ANCHOR], due[:, :, _SCALE]
            teach(Lesson(draft.origin, self.series, inputs, outputs, forecast, target, weight, anchor, scale))

        truth = np.where(scored, draft.values[:, None], np.nan).astype(np.float32)
        self.ensemble.learn(inputs, outputs, target, weight)
        self.shift.learn(draft.lead)
        missed = (issued[:, :, 1:3] - truth[:, :, None]) * bands.SIDES < 0
        self.bands.learn(inputs, due[:, :, _BAND], target - forecast, missed, weight > 0)
        self.scores.add(issued, truth)
        self.baselines.learn(draft.slot, draft.values)
        self.health.learn(draft.judgement)
        self.features.learn(draft.view)
        self.profile.learn(draft.slot, draft.scaled, draft.outlook)
        self.origin[...] = draft.origin

    def _due(self, origin: int, scaled: Floats) -> _Due:
        records, scored = self.pending.due(origin // self._settings.interval)
        scored &= (scaled == scaled)[:, None]
        target = np.zeros(scored.shape, np.float32)
        np.divide(scaled[:, None] - records[:, :, _ANCHOR], records[:, :, _SCALE], out=target, where=scored)
        return _Due(records, scored, target)

    def _band(self, view: View, forecast: Floats, widths: Floats) -> Floats:
        """Value, low and high in the quantity's unit, rounded as they are to be written."""
        if not view.known.all():  # nothing has been learned about these, so they widen with the horizon
            widths = np.where(view.known[:, :, None], widths, 1.6 * self._horizons[:, None] ** 0.75)
        edges = np.repeat(forecast[:, :, None], 3, axis=2)
        edges[:, :, 1:] += widths * bands.SIDES
        band = np.minimum(to_units(view.anchor[:, :, None] + view.scale[:, :, None] * edges), self._ceiling)
        rounded: Floats = abs(np.rint(band * self._rounding)) / self._rounding  # never -0.0
        return rounded

    def _judge(self, raw: Floats, rows: Floats) -> Judgement:
        def expected() -> Floats:
            """A low but ordinary count, less in step with the site's other detectors."""
            profile = Rows(*rows.T)
            level = profile.usual * (profile.support > 0) * self._is_count
            flowing = (raw > 0) & (level > 0) & (self.reported > 0)
            others = (raw[flowing].sum() + 5) / (np.square(level[flowing]).sum() + 5)
            low = level + np.minimum(self.features.trace.recent_residual, 0) - 1.5 * profile.spread
            counts: Floats = to_units(low) * min(others, 1)
            return counts

        return self.health.judge(raw, expected)
