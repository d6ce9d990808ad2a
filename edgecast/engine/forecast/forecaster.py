"""The half of a step that forecasts: inputs, models, blend and band, for a fixed set of series.

The models learn once per batch of intervals and stand still in between. So a run of intervals within a batch
is forecast at once, and gives bit for bit what they give one by one. Arrays are (series, horizon, interval).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Floats, Ints
from edgecast.engine.forecast.analogs import AnalogForecast, Analogs
from edgecast.engine.forecast.bands import BAND_INPUTS, SIDES, Bands, band_inputs, jam_room
from edgecast.engine.forecast.beat import Beat, BeatForecast
from edgecast.engine.forecast.bottom_up import BottomUp
from edgecast.engine.forecast.chances import Chances
from edgecast.engine.forecast.ensemble import OUTPUTS, Ensemble
from edgecast.engine.forecast.inputs import COLUMN, INPUTS, inputs_of
from edgecast.engine.forecast.pending import PendingForecasts
from edgecast.engine.forecast.scores import Scores
from edgecast.engine.forecast.shift import ShiftGuard
from edgecast.engine.forecast.terms import SEVERAL_DAYS, Scaling, Terms
from edgecast.engine.hierarchy import are_detectors
from edgecast.engine.model import Model, families_of
from edgecast.engine.observe.faults import ceilings
from edgecast.engine.observe.observation import Observation
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.scale import LOWEST, to_model_scale, to_units
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank, blank

# The last guard: by what factor the value, low and high may lie beyond the readings that a series has shown.
BOUND_FACTORS = np.array([1.5, 2, 2])
BOUND_MARGINS = np.array([0, 0, 5])  # vehicles on top of that
# The least distance to each edge, on the model scale. Poisson noise alone gives 0.64.
LEAST_COUNT_WIDTH, LEAST_RELATIVE_WIDTH = 0.35, 0.005
WIDTH_PER_ERROR = 1.6  # mean absolute errors from the middle to the edge of an 80% band
# A small site's time goes into NumPy's overhead for each call, and a large site's memory into its records.
SHORTEST_BATCH, LONGEST_BATCH, SERIES_INTERVALS = 12, 48, 576
_BLEND = OUTPUTS.index("blend")

# What is kept of a forecast until it has been learned from, and how many numbers each field has.
_FIELDS = {
    "inputs": len(INPUTS),
    "outputs": len(OUTPUTS),
    "band_inputs": len(BAND_INPUTS),
    "forecast": (),  # the blend after the shift guard
    # As in `Scaling`:
    **dict.fromkeys(("anchor", "scale", "weight", "typical"), ()),
    # In the quantity's unit:
    "band": 3,  # value, low and high
    **dict.fromkeys(("last", "weekly"), ()),
    # Filled in when it falls due:
    "truth": (),  # NaN without a forecast or a good reading
    "target": (),  # the truth as a model should have given it
}
_HALVED = "inputs", "band_inputs"  # learning needs no more precision, and these are most of a record
_RECORD = np.dtype(
    [(name, np.float16 if name in _HALVED else np.float32, shape) for name, shape in _FIELDS.items()],
    align=True,
)
_WIDTH = _RECORD.itemsize // 4

Records = NDArray[Any]
# Is called with the origins of a run of intervals, and the records of the forecasts that fell due in it.
OnDue = Callable[[Ints, Records], None]


def _named(rows: Ints) -> Records:
    """Records are stored as rows of words, which NumPy copies several times faster."""
    return rows.view(_RECORD)[..., 0]


def batch_length(series: Sequence[Series], settings: Settings) -> int:
    """Intervals that the models learn from together."""
    size = max(int(are_detectors(series, settings.groups).sum()), 1)
    return max(min(SERIES_INTERVALS // size, LONGEST_BATCH), SHORTEST_BATCH)


class Prediction(NamedTuple):
    run: Observation
    band: Floats  # a further axis has value, low and high, rounded
    weights: Floats  # (series, horizon, member)
    chances: Floats  # (threshold, horizon, interval)
    # For `Predictor.learn`:
    rows: Ints
    analogs: AnalogForecast
    beat: BeatForecast
    shift_gains: Floats
    recent_excess: Floats


class Predictor(Bank):
    def __init__(self, series: Sequence[Series], settings: Settings, model: Model) -> None:
        size, horizons = len(series), len(settings.horizons)
        self._settings, self._interval = settings, settings.interval
        self._horizons = np.array(settings.horizons, np.float32)[:, None]
        quantities = np.array([QUANTITIES.index(one.quantity) for one in series], int)
        is_count = quantities == 0
        families = families_of(is_count)
        self._bottom_up = BottomUp(series, settings)
        self._ceiling = ceilings(settings.interval)[quantities, None, None, None].astype(float)
        self._ceiling[self._bottom_up.rows] = np.inf
        self._is_count = is_count[:, None, None]
        self._has_jams = not is_count.all()
        self._margins = BOUND_MARGINS * self._is_count[..., None]
        self._rounding = np.where(is_count, 10.0, 100.0)[:, None, None, None]
        self._is_detector = are_detectors(series, settings.groups)
        self.analogs = Analogs(self._is_detector, settings)
        self.beat = Beat(size, settings)
        self.ensemble = Ensemble(families, settings, model)
        self.shift = ShiftGuard(size, settings.tuning)
        self.bands = Bands(families, model.band, settings)
        self.chances = Chances(series, settings)
        self.pending = PendingForecasts(size, settings.horizons, _WIDTH)
        self.scores = Scores(size, settings)
        self.filled = np.array(0)
        unscored = np.zeros(_WIDTH, np.uint32)
        _named(unscored)["truth"] = np.nan
        self.batch = blank((size, horizons, batch_length(series, settings), _WIDTH), unscored, np.uint32)

    @property
    def room(self) -> int:
        """The longest run that may come next."""
        return int(self.batch.shape[2] - self.filled)

    def predict(self, run: Observation) -> Prediction:
        """Forecast from each of these consecutive intervals. Changes nothing."""
        terms = Terms(run, self._is_count[:, 0, 0], self.analogs, self.beat, self._settings)
        scaling = terms.scaling()
        rows = np.zeros((*scaling.anchor.shape, _WIDTH), np.uint32)
        made = _named(rows)
        made["inputs"] = inputs = np.ascontiguousarray(inputs_of(terms))
        made["outputs"], weights = self.ensemble.predict(inputs)
        made["anchor"], made["scale"], made["weight"] = scaling.anchor, scaling.scale, scaling.weight
        flow = run.closure_flow.transpose(1, 2, 0)
        made["weight"] *= np.isnan(flow)
        if groups := self._bottom_up.rows:
            made["weight"][groups] *= (own := self._bottom_up.has_own_band(run))[groups]
        made["typical"] = scaling.typical

        # The shift guard and the band follow the errors at the first horizon without waiting for a batch.
        due = _named(self._due(run, rows[:, :1]))[:, 0]
        blend, scored = due["outputs"][..., _BLEND], due["weight"] > 0
        gains = self.shift.gains(due["inputs"].astype(np.float32), blend, due["target"], scored)
        excess = self.bands.recent_excess_after(due["target"] - blend, scored)
        forecast = self.shift.forecast(gains, inputs, made["outputs"][..., _BLEND]) * scaling.known
        regressors = np.ascontiguousarray(band_inputs(inputs, forecast))
        made["forecast"], made["band_inputs"] = forecast, regressors
        widths = self.bands.widths(inputs, regressors, excess)
        if self._has_jams:
            widths += jam_room(inputs, forecast, self._settings.tuning)
        band = self._band(scaling, forecast, widths)
        if np.count_nonzero(flow == flow):
            band = _thinned(band, to_units(scaling.anchor), flow, _by_series(run.closure_error))
        band = self._rounded(band)
        if groups:
            self._bottom_up.reconcile(band, own)
            band = self._rounded(band)
            made["forecast"][groups] = ((to_model_scale(band[..., 0]) - scaling.anchor) / scaling.scale)[
                groups
            ]
        made["band"] = band
        made["last"] = _by_series(run.last)
        made["weekly"] = run.weekly.transpose(1, 2, 0)
        chances = self.chances.predict(made) if self.chances.thresholds else band[:0, ..., 0]
        return Prediction(run, band, weights, chances, rows, terms.analogs, terms.beat, gains, excess)

    def learn(self, prediction: Prediction, on_due: OnDue | None) -> None:
        run, filled = prediction.run, int(self.filled)
        self.batch[:, :, filled : filled + len(run.origins)] = due = self._due(run, prediction.rows)
        self.pending.store(int(run.origins[0]) // self._interval, prediction.rows)
        self.analogs.distances = prediction.analogs.distances
        self.beat.adopt(prediction.beat.updates)
        self.shift.gain[...] = prediction.shift_gains[:, -1]
        self.bands.recent_excess[...] = prediction.recent_excess[:, -1]
        if on_due is not None:
            on_due(run.origins, _named(due))
        self.filled += len(run.origins)
        if not self.room:
            self.end_batch()

    def end_batch(self) -> None:
        if self.filled:
            self._learn_batch(_named(self.batch)[:, :, : int(self.filled)])
        self.filled[...] = 0

    def totals(self) -> Floats:
        """Those of `Scores`, up to the last interval learned."""
        return self.scores.totals(_for_scores(_named(self.batch)[:, :, : int(self.filled)]))

    def _learn_batch(self, batch: Records) -> None:
        inputs, target, weight = batch["inputs"], batch["target"], batch["weight"]
        tuning = self._settings.tuning
        self.scores.add(_for_scores(batch))
        error, edges = target - batch["forecast"], batch["band"][..., 1:]
        self.bands.learn(
            inputs, batch["band_inputs"].astype(np.float32), error, edges, batch["truth"], weight > 0
        )
        if self.chances.thresholds:
            self.chances.learn(batch)
        # Where a gross departure is from a single earlier day, that day may be the odd one.
        departure = np.maximum(abs(target), abs(inputs[..., COLUMN["residual"]])) * batch["scale"]
        gross = departure > tuning.odd_day_share * batch["anchor"] + tuning.odd_day_margin
        sound = ~gross | (inputs[..., COLUMN["support"]] > SEVERAL_DAYS)
        sound &= self._is_detector[:, None, None]
        self.ensemble.learn(inputs, batch["outputs"], target, weight * batch["typical"] * sound)

    def _due(self, run: Observation, made: Ints) -> Ints:
        """The records that fall due in the run, with their truth."""
        rows, scored = self.pending.due(int(run.origins[0]) // self._interval, made)
        due, scaled = _named(rows), _by_series(run.scaled)
        scored &= scaled == scaled
        due["truth"] = np.where(scored, _by_series(run.values), np.nan)
        due["target"] = 0
        np.divide(scaled - due["anchor"], due["scale"], out=due["target"], where=scored)
        due["weight"] *= scored
        return rows

    def _band(self, scaling: Scaling, forecast: Floats, widths: Floats) -> Floats:
        """Value, low and high in the quantity's unit."""
        lowest = to_units(scaling.lowest * ~self._is_count)[..., None] / BOUND_FACTORS
        highest = np.minimum(
            to_units(scaling.highest)[..., None] * BOUND_FACTORS + self._margins, self._ceiling
        )
        value = np.maximum(scaling.anchor + scaling.scale * forecast, to_model_scale(lowest[..., 0]))
        value = np.minimum(value, to_model_scale(highest[..., 0]))
        # Counting noise vanishes only with the count.
        counting = np.minimum(2 * (value - LOWEST), LEAST_COUNT_WIDTH)
        least = np.where(self._is_count, counting, LEAST_RELATIVE_WIDTH * value)
        edges = value[..., None].repeat(3, axis=3)
        edges[..., 1:] += np.maximum(self._widen(scaling, widths), least[..., None]) * SIDES
        band: Floats = np.minimum(np.maximum(to_units(edges), lowest), highest)
        return band

    def _rounded(self, band: Floats) -> Floats:
        rounded: Floats = abs(np.rint(band * self._rounding)) / self._rounding  # never -0.0
        return rounded

    def _widen(self, scaling: Scaling, widths: Floats) -> Floats:
        """To the model scale, with more room where a fresh reading or a profile is lacking."""
        widths = widths * scaling.scale[..., None]
        if not np.count_nonzero(scaling.age) and np.count_nonzero(scaling.known) == scaling.known.size:
            return widths
        # As the last reading ages, the error grows toward that of the profile alone.
        half_life = self._settings.tuning.stale_half_life
        stale = 1 - np.exp2(scaling.age * (-self._interval / half_life))
        widths += stale[..., None] * np.maximum(
            WIDTH_PER_ERROR * scaling.profile_error[..., None] - widths, 0
        )
        # Without a profile, it grows with the time from that reading to the target.
        steps = self._horizons + stale * (2 * half_life / self._interval)
        unprofiled = WIDTH_PER_ERROR * steps**0.75 * scaling.scale
        return np.where(scaling.known[..., None], widths, unprofiled[..., None])


def _thinned(band: Floats, usual: Floats, share: Floats, share_error: Floats) -> Floats:
    """The band of a share of the usual vehicles, with the noise of their count."""
    flow = share[..., None]
    value = usual[..., None] * flow
    error = np.maximum(usual * share_error, np.sqrt(value[..., 0] * (1 - share)))
    distances = np.maximum(abs(band[..., 1:] - band[..., :1]) * flow, WIDTH_PER_ERROR * error[..., None])
    thinned = np.concatenate([value, np.maximum(value + distances * SIDES, 0)], axis=-1)
    return np.where(flow == flow, thinned, band)


def _for_scores(records: Records) -> Floats:
    others = (records[name][..., None] for name in ("last", "weekly", "truth"))
    return np.concatenate([records["band"], *others], axis=-1)


def _by_series(array: Floats) -> Floats:
    return array.T[:, None]
