"""The half of a step that forecasts: features, models, blend and band, for a fixed set of series.

The models learn once per BATCH intervals and stand still in between. So a run of intervals within a batch
is forecast at once, and gives bit for bit what they give one by one. Arrays are (series, horizon, interval).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.forecast import bands
from edgecast.engine.forecast.bands import Bands
from edgecast.engine.forecast.ensemble import BLEND, OUTPUTS, Ensemble, blend_weights
from edgecast.engine.forecast.features import FEATURES, SEVERAL_DAYS, Features, View
from edgecast.engine.forecast.pending import Pending
from edgecast.engine.forecast.scores import Scores
from edgecast.engine.forecast.shift import ShiftGuard
from edgecast.engine.model import Model, groups_of
from edgecast.engine.observe.health import ceilings
from edgecast.engine.observe.observer import Sighting
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.scale import LOWEST, to_model_scale, to_units
from edgecast.engine.settings import BATCH, Settings
from edgecast.models.bank import Bank

# The last guard: by what factor the value, low and high may lie beyond the readings that a series has shown.
REACH = np.array([1.5, 2, 2])
ALLOWANCE = np.array([0, 0, 5])  # vehicles on top of that
# The least distance to each edge, on the model scale. Poisson noise alone gives 0.64.
LEAST_COUNT_WIDTH, LEAST_RELATIVE_WIDTH = 0.35, 0.005
WIDTH_PER_ERROR = 1.6  # mean absolute errors from the middle to the edge of an 80% band
STALE_AFTER = 3600  # seconds in which the last reading loses half its worth
ODD_SHARE, ODD_MARGIN = 0.25, 2  # of the profile, and on the model scale
_RESIDUAL, _SUPPORT = map(FEATURES.index, ("residual", "support"))

# Columns of a forecast's record. The last two are filled in when it falls due.
_INPUTS = slice(0, len(FEATURES))
_OUTPUTS = slice(_INPUTS.stop, _INPUTS.stop + OUTPUTS)
_BAND_INPUTS = slice(_OUTPUTS.stop, _OUTPUTS.stop + len(bands.INPUTS))
_FORECAST, _ANCHOR, _SCALE, _WEIGHT, _TYPICAL = range(_BAND_INPUTS.stop, _BAND_INPUTS.stop + 5)
_VALUE, _LOW, _HIGH, _LAST, _WEEKLY, _TRUTH, _TARGET, _WIDTH = range(_TYPICAL + 1, _TYPICAL + 9)
_BLEND, _SCORED = _OUTPUTS.start + BLEND, slice(_VALUE, _TRUTH + 1)


class Lesson(NamedTuple):
    """The forecasts that fell due in a run of intervals, in noise units."""

    origins: Ints
    inputs: Floats  # a further axis follows FEATURES
    outputs: Floats  # a further axis has the members and the blend
    forecast: Floats
    target: Floats
    weight: Floats  # 0 where there is nothing to learn
    anchor: Floats
    scale: Floats


Teach = Callable[[Lesson], None]


class Draft(NamedTuple):
    run: Sequence[Sighting]
    band: Floats  # a further axis has value, low and high, rounded
    weights: Floats  # (series, horizon, member)
    record: Floats
    view: View
    leads: Floats
    lately: Floats


class Forecaster(Bank):
    def __init__(self, series: Sequence[Series], settings: Settings, model: Model) -> None:
        size, horizons = len(series), len(settings.horizons)
        self._interval = settings.interval
        self._horizons = np.array(settings.horizons, np.float32)[:, None]
        quantities = np.array([QUANTITIES.index(one.quantity) for one in series], int)
        is_count = quantities == 0
        groups = groups_of(is_count)
        self._ceiling = ceilings(settings.interval)[quantities][:, None, None, None]
        self._is_count = is_count[:, None, None]
        self._allowance = ALLOWANCE * self._is_count[..., None]
        self._rounding = np.where(is_count, 10.0, 100.0)[:, None, None, None]
        self.features = Features(is_count, settings)
        self.ensemble = Ensemble(groups, settings, model)
        self.shift = ShiftGuard(size)
        self.bands = Bands(groups, model.band, horizons, settings.interval)
        self.pending = Pending(size, settings.horizons, _WIDTH)
        self.scores = Scores(size, settings)
        self.filled = np.array(0)
        self.batch = np.zeros((size, horizons, BATCH, _WIDTH), np.float32)
        self.batch[..., _TRUTH] = np.nan

    @property
    def room(self) -> int:
        """The longest run that may come next."""
        return BATCH - int(self.filled)

    def draft(self, run: Sequence[Sighting]) -> Draft:
        """Forecast from each of these consecutive intervals. Changes nothing."""
        view = self.features.look(run)
        record = np.zeros((*view.anchor.shape, _WIDTH), np.float32)
        inputs = record[..., _INPUTS]
        inputs[...] = view.inputs
        weights = blend_weights(self.ensemble.preference)
        record[..., _OUTPUTS] = self.ensemble.predict(inputs, weights)
        record[..., _ANCHOR], record[..., _SCALE], record[..., _WEIGHT] = view.anchor, view.scale, view.weight
        record[..., _TYPICAL] = view.typical

        nearest = self._due(run, record[:, :1])[:, 0]
        blend, target, scored = nearest[..., _BLEND], nearest[..., _TARGET], nearest[..., _WEIGHT] > 0
        leads = self.shift.weigh(nearest[..., _INPUTS], blend, target, scored)
        lately = self.bands.follow(target - blend, scored)
        record[..., _FORECAST] = forecast = self.shift.steer(leads, inputs, record[..., _BLEND]) * view.known
        record[..., _BAND_INPUTS] = bands.band_inputs(inputs, forecast)
        band = self._band(view, forecast, self.bands.widths(inputs, record[..., _BAND_INPUTS], lately))
        record[..., _VALUE : _HIGH + 1] = band
        record[..., _LAST] = _by_interval([one.last for one in run])
        record[..., _WEEKLY] = np.array([one.weekly for one in run]).transpose(1, 2, 0)
        return Draft(run, band, weights, record, view, leads, lately)

    def learn(self, draft: Draft, teach: Teach | None) -> None:
        run, filled = draft.run, int(self.filled)
        self.batch[:, :, filled : filled + len(run)] = due = self._due(run, draft.record)
        self.pending.store(run[0].origin // self._interval, draft.record)
        self.features.learn(draft.view)
        self.shift.lead[...], self.bands.lately[...] = draft.leads[:, -1], draft.lately[:, -1]
        if teach is not None:
            columns = _INPUTS, _OUTPUTS, _FORECAST, _TARGET, _WEIGHT, _ANCHOR, _SCALE
            teach(Lesson(np.array([one.origin for one in run]), *(due[..., column] for column in columns)))
        self.filled[...] = (filled + len(run)) % BATCH
        if not self.filled:
            self._learn_batch()

    def totals(self) -> Floats:
        """Those of `Scores`, up to the last interval learned."""
        return self.scores.totals(self.batch[:, :, : int(self.filled), _SCORED])

    def _learn_batch(self) -> None:
        batch = self.batch
        inputs, target, weight = batch[..., _INPUTS], batch[..., _TARGET], batch[..., _WEIGHT]
        self.scores.add(batch[..., _SCORED])
        error, band = target - batch[..., _FORECAST], batch[..., _LOW : _HIGH + 1]
        self.bands.learn(inputs, batch[..., _BAND_INPUTS], error, band, batch[..., _TRUTH], weight > 0)
        # Where a gross departure is from a single earlier day, that day may be the odd one.
        departure = np.maximum(abs(target), abs(inputs[..., _RESIDUAL])) * batch[..., _SCALE]
        gross = departure > ODD_SHARE * batch[..., _ANCHOR] + ODD_MARGIN
        sound = ~gross | (inputs[..., _SUPPORT] > SEVERAL_DAYS)
        self.ensemble.learn(inputs, batch[..., _OUTPUTS], target, weight * batch[..., _TYPICAL] * sound)

    def _due(self, run: Sequence[Sighting], made: Floats) -> Floats:
        """The records that fall due in the run. Without a record or a good reading, the truth is NaN."""
        due, scored = self.pending.due(run[0].origin // self._interval, made)
        scaled = _by_interval([one.scaled for one in run])
        scored &= scaled == scaled
        due[..., _TRUTH] = np.where(scored, _by_interval([one.values for one in run]), np.nan)
        due[..., _TARGET] = 0
        np.divide(scaled - due[..., _ANCHOR], due[..., _SCALE], out=due[..., _TARGET], where=scored)
        due[..., _WEIGHT] *= scored
        return due

    def _band(self, view: View, forecast: Floats, widths: Floats) -> Floats:
        """Value, low and high in the quantity's unit, rounded as they are to be written."""
        lowest = to_units(view.lowest * ~self._is_count)[..., None] / REACH
        highest = np.minimum(to_units(view.highest)[..., None] * REACH + self._allowance, self._ceiling)
        value = np.maximum(view.anchor + view.scale * forecast, to_model_scale(lowest[..., 0]))
        value = np.minimum(value, to_model_scale(highest[..., 0]))
        # Counting noise vanishes only with the count.
        counting = np.minimum(2 * (value - LOWEST), LEAST_COUNT_WIDTH)
        least = np.where(self._is_count, counting, LEAST_RELATIVE_WIDTH * value)
        edges = value[..., None].repeat(3, axis=3)
        edges[..., 1:] += np.maximum(self._widen(view, widths), least[..., None]) * bands.SIDES
        band = np.minimum(np.maximum(to_units(edges), lowest), highest)
        rounded: Floats = abs(np.rint(band * self._rounding)) / self._rounding  # never -0.0
        return rounded

    def _widen(self, view: View, widths: Floats) -> Floats:
        """To the model scale, with more room where a fresh reading or a profile is lacking."""
        widths = widths * view.scale[..., None]
        if not np.count_nonzero(view.age) and np.count_nonzero(view.known) == view.known.size:
            return widths
        # As the last reading ages, the error grows toward that of the profile alone.
        stale = 1 - np.exp2(view.age * (-self._interval / STALE_AFTER))
        widths += stale[..., None] * np.maximum(WIDTH_PER_ERROR * view.profile_error[..., None] - widths, 0)
        # Without a profile, it grows with the time from that reading to the target.
        steps = self._horizons + stale * (2 * STALE_AFTER / self._interval)
        unprofiled = WIDTH_PER_ERROR * steps**0.75 * view.scale
        return np.where(view.known[..., None], widths, unprofiled[..., None])


def _by_interval(arrays: list[Floats]) -> Floats:
    return np.array(arrays).T[:, None]
