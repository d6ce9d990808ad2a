"""The 80% band: an online quantile regression for the logarithm of each side's width.

A miss widens that side and a hit narrows it, in proportion to each input. At rest, one value in ten
falls beyond each side, and that holds along every input: by night and day, in steady and in volatile traffic.
"""

from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np

from edgecast.arrays import Bools, Floats, Ints, moving_means
from edgecast.engine.durations import HOUR
from edgecast.engine.forecast.inputs import COLUMN, INPUTS
from edgecast.engine.forecast.terms import SLOPE_FACTOR
from edgecast.engine.settings import Settings
from edgecast.engine.tuning import Tuning
from edgecast.models.bank import Bank

TAIL = 0.1
SIDES = np.array([-1, 1], np.float32)
USUAL_EXCESS, LARGEST_EXCESS = 0.4, 8  # the mean error to one side, over the scale

Transform = Callable[[Floats], Floats]
Lookup = Callable[[str], Floats]  # gives one of INPUTS, or "forecast"


def _log(values: Floats) -> Floats:
    logarithms: Floats = np.log(np.minimum(values, 20) * 0.8 + 0.2)
    return logarithms


def _squash(values: Floats) -> Floats:
    return values / (1 + 0.5 * abs(values))


def _size(values: Floats) -> Floats:
    sizes: Floats = np.log1p(abs(values))
    return sizes


# The regression's inputs: a value, how it is brought to about unit size, and the centre that is taken off.
# As with INPUTS, a changed definition needs a new name.
BAND_INPUTS: Mapping[str, tuple[Callable[[Lookup], Floats], Transform, float]] = {
    "spread": (lambda x: x("spread"), _log, 0),
    "volatility_short": (lambda x: x("volatility_short"), _log, 0),
    "volatility_long": (lambda x: x("volatility_long"), _log, 0),
    "expected_error": (lambda x: x("expected_error"), _log, 0),
    "spread_change": (lambda x: x("spread_change"), _log, 0),
    "horizon": (lambda x: x("horizon"), _log, 0.7),
    "forecast": (lambda x: x("forecast"), _squash, 0),
    "residual": (lambda x: x("residual"), _squash, 0),
    "slope": (lambda x: 3 * x("slope"), _squash, 0),
    "forecast_size": (lambda x: x("forecast"), _size, 0.3),
    "residual_size": (lambda x: x("residual"), _size, 0.3),
    "slope_size": (lambda x: 3 * x("slope"), _size, 0.3),
    "jump_size": (lambda x: np.maximum(x("residual") - x("residual_1"), 0), _size, 0.3),
    "persistence_1": (lambda x: x("persistence_1"), np.asarray, 0.4),
    "persistence_medium": (lambda x: x("persistence_medium"), np.asarray, 0.4),
    "youth": (lambda x: 1 / (x("support") + 1), np.asarray, 0),
    "beat_match": (lambda x: x("beat_match"), np.asarray, 0),
    "event_share": (lambda x: x("event_share"), np.asarray, 0),
    "day_sine": (lambda x: np.pi / 12 * x("hour"), np.sin, 0),
    "day_cosine": (lambda x: np.pi / 12 * x("hour") + np.pi / 2, np.sin, 0),
    "half_day_sine": (lambda x: np.pi / 6 * x("hour"), np.sin, 0),
    "half_day_cosine": (lambda x: np.pi / 6 * x("hour") + np.pi / 2, np.sin, 0),
    "constant": (lambda x: np.ones_like(x("hour")), np.asarray, 0),
}
_CENTRES = np.array([[centre] for _, _, centre in BAND_INPUTS.values()], np.float32)
# Each transform is applied to several inputs in one call.
_BY_TRANSFORM = [
    (transform, [value for value, _, _ in rows])
    for transform, rows in groupby(BAND_INPUTS.values(), lambda row: row[1])
]


def band_inputs(inputs: Floats, forecast: Floats) -> Floats:
    """(..., INPUTS) and (...) to (..., BAND_INPUTS)."""
    columns = inputs.reshape(-1, len(INPUTS)).T

    def lookup(name: str) -> Floats:
        return forecast.ravel() if name == "forecast" else columns[COLUMN[name]]

    parts = [transform(np.array([value(lookup) for value in values])) for transform, values in _BY_TRANSFORM]
    return (np.concatenate(parts, dtype=np.float32) - _CENTRES).T.reshape(*forecast.shape, -1)


def jam_room(inputs: Floats, forecast: Floats, tuning: Tuning) -> Floats:
    """(..., side): added to the widths of travel times and speeds, over the scale.

    The forecast of a jam is a middle course. The jam may as well last, grow as it just has, or clear.
    """

    def column(name: str) -> Floats:
        return inputs[..., COLUMN[name], None]

    forecast = forecast[..., None]
    lasting = column("residual") - column("slope") / SLOPE_FACTOR - forecast
    growing = column("residual") - column("residual_1")
    room: Floats = (
        tuning.band_lasting * np.maximum(lasting * SIDES, 0)
        + tuning.band_growing * np.maximum(growing * SIDES, 0) * (column("residual") * SIDES > 0)
        + tuning.band_clearing * np.maximum(-forecast * SIDES, 0) * np.log(column("horizon"))
    )
    return room * (1 - column("is_count"))


def _excess(error: Floats) -> Floats:
    excess: Floats = np.minimum(np.maximum(error[..., None] * SIDES, 0), LARGEST_EXCESS)
    return excess


class Bands(Bank):
    """The regression is scaled by how far the forecasts have erred to each side at that hour, and just now.

    So a link that jams on some mornings gets its room above before the jam begins, and more as it grows.
    """

    def __init__(self, families: Ints, start: Floats, settings: Settings) -> None:
        """`start` is (family, side, BAND_INPUTS); `families` gives each series' family."""
        size, horizons, self._tuning = len(families), len(settings.horizons), settings.tuning
        self._families = [np.flatnonzero(families == family) for family in set(families.tolist())]
        self._first_hour = 48 * np.arange(size * horizons).reshape(size, horizons, 1)
        self._longest_memory = settings.tuning.band_hourly_days * HOUR / settings.interval
        self.coefficients = np.repeat(start[families, None], horizons, axis=1).astype(np.float32)
        self.steps = np.zeros((size, horizons), np.float32)
        # For each hour of a workday and of a rest day: the two sides' mean excess, and its weight.
        self.hourly = np.tile(np.array([USUAL_EXCESS, USUAL_EXCESS, 6], np.float32), (size, horizons, 48, 1))
        self.recent_excess = np.full((size, 2), USUAL_EXCESS, np.float32)

    def recent_excess_after(self, error: Floats, active: Bools) -> Floats:
        """(series, interval) to (series, interval, side). Changes nothing."""
        rates = active[..., None] * np.float32(self._tuning.band_recent_rate)
        course = moving_means(self.recent_excess, rates.swapaxes(0, 1), _excess(error.T))
        return course.swapaxes(0, 1)

    def widths(self, inputs: Floats, regressors: Floats, recent_excess: Floats) -> Floats:
        """(series, horizon, interval, side): from the forecast to each edge, over the scale."""
        excess = self.hourly.reshape(-1, 3).take(self._hours(inputs), axis=0)[..., :2]
        logarithms = np.vecdot(self.coefficients[:, :, None], regressors[..., None, :])
        widths: Floats = np.exp(np.minimum(logarithms, 4))
        share = self._tuning.band_recent_share
        widths *= recent_excess[:, None] * share + (1 - share * USUAL_EXCESS)
        return widths * (excess * (0.9 / USUAL_EXCESS) + 0.1) ** self._tuning.band_hourly_power

    def learn(
        self, inputs: Floats, regressors: Floats, error: Floats, band: Floats, truth: Floats, active: Bools
    ) -> None:
        """From a batch of forecasts. `band` is their low and high as issued, in the unit of `truth`."""
        tuning = self._tuning
        self.steps += active.sum(2)
        rate = (
            active
            * np.maximum(tuning.band_first_rate / np.sqrt(1 + self.steps / 100), tuning.band_rate)[..., None]
        )
        missed = (band - truth[..., None]) * SIDES < 0
        pulls = (missed - np.float32(TAIL)) * rate[..., None]
        # Misses are rare, so horizons and series learn from each other. But a band at zero may be
        # impossible to miss, and an unused lane would narrow the whole site's bands without end.
        own, shared = (some.mT @ regressors for some in (pulls, pulls * (band[..., :1] >= 1)))
        for rows in self._families:
            own[rows] += tuning.band_site_share * shared[rows].mean(0)
        self.coefficients += own + own.mean(1, keepdims=True)
        # A band that is never missed, as on a road without traffic, must not shrink for ever.
        np.maximum(self.coefficients, -2, out=self.coefficients)

        table, hours = self.hourly.reshape(-1, 3), self._hours(inputs)[active]
        added = np.bincount(hours, minlength=len(table))
        table[:, 2] = np.minimum(table[:, 2] + added, self._longest_memory)
        for side, excess in enumerate(_excess(error[active]).T):
            table[:, side] += (np.bincount(hours, excess, len(table)) - added * table[:, side]) / table[:, 2]

    def _hours(self, inputs: Floats) -> Ints:
        hour, rest_day = inputs[..., COLUMN["hour"]], inputs[..., COLUMN["rest_day"]]
        hours: Ints = self._first_hour + hour.astype(int) + 24 * (rest_day > 0)
        return hours
