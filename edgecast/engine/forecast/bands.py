"""The 80% band: an online quantile regression for the logarithm of each side's width.

A miss widens that side and a hit narrows it, in proportion to each input. At rest, one value in ten
falls beyond each side, and that holds along every input: by night and day, in calm and in unrest.
"""

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.forecast.features import FEATURES
from edgecast.models.bank import Bank

TAIL = 0.1
SIDES = np.array([-1, 1], np.float32)
LOGGED = ("spread", "unrest_short", "unrest_long", "stretch", "spread_change", "horizon")
SQUASHED = ("forecast", "residual", "slope")
PLAIN = ("persistence_1", "persistence_medium")
INPUTS = (
    *LOGGED,
    *SQUASHED,
    *(f"{name}_size" for name in (*SQUASHED, "jump")),
    *PLAIN,
    *("youth", "day_sine", "day_cosine", "half_day_sine", "half_day_cosine", "constant"),
)
RATE, FIRST_RATE = 0.0007, 0.004
SITE_SHARE = 2  # of the mean step of the site's like series, beside a series' own
USUAL_EXCESS, LARGEST_EXCESS = 0.4, 8  # the mean error to one side, over the scale
HOURLY_SHARE, HOURLY_DAYS = 0.25, 30
LATELY_SHARE, LATELY_RATE = 0.2, np.float32(0.13)
_LOGGED, _PLAIN = (np.array([FEATURES.index(name) for name in names]) for names in (LOGGED, PLAIN))
_RESIDUAL, _PREVIOUS, _SLOPE, _SUPPORT, _HOUR, _REST_DAY = map(
    FEATURES.index, ("residual", "residual_1", "slope", "support", "hour", "rest_day")
)
_TURNS = (np.pi / 12 * np.array([1, 1, 2, 2], np.float32))[:, None]
_PHASES = (np.pi / 2 * np.array([0, 1, 0, 1], np.float32))[:, None]
_SHIFTS = np.array([0] * 5 + [0.7] + [0] * 3 + [0.3] * 4 + [0.4] * 2 + [0] * 6, np.float32)[:, None]


def band_inputs(features: Floats, forecast: Floats) -> Floats:
    """(..., FEATURES) and (...) to (..., INPUTS), each of about unit size and centred on zero."""
    columns = features.reshape(-1, len(FEATURES)).T
    jump = np.maximum(columns[_RESIDUAL] - columns[_PREVIOUS], 0)
    signed = np.array([forecast.ravel(), columns[_RESIDUAL], 3 * columns[_SLOPE], jump])
    size = abs(signed)
    parts = (
        np.log(np.minimum(columns[_LOGGED], 20) * 0.8 + 0.2),
        (signed / (1 + 0.5 * size))[:3],
        np.log1p(size),
        columns[_PLAIN],
        1 / (columns[None, _SUPPORT] + 1),
        np.sin(_TURNS * columns[_HOUR] + _PHASES),
        np.ones((1, forecast.size), np.float32),
    )
    return (np.concatenate(parts, dtype=np.float32) - _SHIFTS).T.reshape(*forecast.shape, -1)


def _excess(error: Floats) -> Floats:
    excess: Floats = np.minimum(np.maximum(error[..., None] * SIDES, 0), LARGEST_EXCESS)
    return excess


class Bands(Bank):
    """The regression is scaled by how far the forecasts have erred to each side at that hour, and just now.

    So a link that jams on some mornings gets its room above before the jam begins, and more as it grows.
    """

    def __init__(self, groups: Ints, start: Floats, horizons: int, interval: int) -> None:
        """`start` is (group, side, INPUTS); `groups` gives each series' group."""
        size = len(groups)
        self._members = [np.flatnonzero(groups == group) for group in set(groups.tolist())]
        self._first_hour = 48 * np.arange(size * horizons).reshape(size, horizons, 1)
        self._longest_memory = HOURLY_DAYS * 3600 / interval
        self.coefficients = np.repeat(start[groups, None], horizons, axis=1).astype(np.float32)
        self.steps = np.zeros((size, horizons), np.float32)
        # For each hour of a workday and of a rest day: the two sides' mean excess, and its weight.
        self.hourly = np.tile(np.array([USUAL_EXCESS, USUAL_EXCESS, 6], np.float32), (size, horizons, 48, 1))
        self.lately = np.full((size, 2), USUAL_EXCESS, np.float32)

    def follow(self, error: Floats, active: Bools) -> Floats:
        """(series, interval) to (series, interval, side): the recent excess after each. Changes nothing."""
        course, rates, mean = _excess(error), active[..., None] * LATELY_RATE, self.lately
        for at in range(course.shape[1]):
            course[:, at] = mean = mean + rates[:, at] * (course[:, at] - mean)
        return course

    def widths(self, features: Floats, inputs: Floats, lately: Floats) -> Floats:
        """(series, horizon, interval, side): from the forecast to each edge, over the scale."""
        excess = self.hourly.reshape(-1, 3).take(self._hours(features), axis=0)[..., :2]
        logarithms = np.vecdot(self.coefficients[:, :, None], inputs[..., None, :])
        widths: Floats = np.exp(np.minimum(logarithms, 4))
        widths *= lately[:, None] * LATELY_SHARE + (1 - LATELY_SHARE * USUAL_EXCESS)
        return widths * (excess * (0.9 / USUAL_EXCESS) + 0.1) ** HOURLY_SHARE

    def learn(
        self, features: Floats, inputs: Floats, error: Floats, band: Floats, truth: Floats, active: Bools
    ) -> None:
        """From a batch of forecasts. `band` is their low and high as issued, in the unit of `truth`."""
        self.steps += active.sum(2)
        rate = active * np.maximum(FIRST_RATE / np.sqrt(1 + self.steps / 100), RATE)[..., None]
        missed = (band - truth[..., None]) * SIDES < 0
        pulls = (missed - np.float32(TAIL)) * rate[..., None]
        # Misses are rare, so horizons and series learn from each other. But a band at zero may be
        # impossible to miss, and an unused lane would narrow the whole site's bands without end.
        own, shared = (some.mT @ inputs for some in (pulls, pulls * (band[..., :1] >= 1)))
        for members in self._members:
            own[members] += SITE_SHARE * shared[members].mean(0)
        self.coefficients += own + own.mean(1, keepdims=True)
        # A band that is never missed, as on a road without traffic, must not shrink for ever.
        np.maximum(self.coefficients, -2, out=self.coefficients)

        table, hours = self.hourly.reshape(-1, 3), self._hours(features)[active]
        added = np.bincount(hours, minlength=len(table))
        table[:, 2] = np.minimum(table[:, 2] + added, self._longest_memory)
        for side, excess in enumerate(_excess(error[active]).T):
            table[:, side] += (np.bincount(hours, excess, len(table)) - added * table[:, side]) / table[:, 2]

    def _hours(self, features: Floats) -> Ints:
        hours: Ints = self._first_hour + (features[..., _HOUR] + 24 * features[..., _REST_DAY]).astype(int)
        return hours
