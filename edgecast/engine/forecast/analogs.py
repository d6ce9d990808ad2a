"""What came next on the earlier days that went most like today.

This is how a holiday that nobody announced comes to be forecast as a Sunday, and the second day of
roadworks as the first.
"""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, moving_means
from edgecast.engine.observe.residuals import LONG, MEDIUM, rates_of
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

WORST_MISFIT = 6  # spreads; also the misfit of a day with no data


class AnalogForecast(NamedTuple):
    """Each is (step, interval × series): the difference from the profile, now and then at each horizon."""

    own: Floats  # by the series' own last hours
    site: Floats  # by the last hour or so of the whole site
    distances: Floats  # after the last interval


class Analogs(Bank):
    def __init__(self, is_detector: Bools, settings: Settings) -> None:
        size, self._is_detector = len(is_detector), is_detector[:, None]
        self._tuning, days = settings.tuning, settings.days_kept
        self._rates = rates_of(settings)[
            [MEDIUM, LONG], None
        ]  # of the site's moving distance, and the series'
        self.distances: Floats = np.zeros((size, 2, days), np.float32)

    def compare(self, days: Floats, residual: Floats, spread: Floats, established: Bools) -> AnalogForecast:
        """Changes nothing. The first axis of each argument has every series, for one interval after another.

        `days` goes on with (step, day): how each earlier day differed from the profile; NaN if unknown.
        """
        days = days.astype(np.float32)
        misfits = np.fmin(abs(days[:, 0] - residual[:, None]) / spread[:, None], WORST_MISFIT)
        pooled = moving_means(
            self.distances, self._rates, misfits.reshape(-1, len(self.distances), 1, days.shape[2])
        )
        distances = pooled[-1].copy()
        members = (established.reshape(*pooled.shape[:2], 1) & self._is_detector).astype(np.float32)
        pooled[:, :, 0] = ((pooled[:, :, 0] * members).sum(1) / np.maximum(members.sum(1), 1))[:, None]
        pooled -= pooled.min(3, keepdims=True)
        weights = np.exp(pooled * -self._tuning.analog_sharpness).reshape(len(days), 2, -1)
        # One product gives both the weighted sum of the days and the sum of their weights.
        known = days == days
        sums = weights @ np.concatenate([np.where(known, days, 0), known], axis=1).mT
        steps = days.shape[1]
        site, own = (sums[:, :, :steps] / (sums[:, :, steps:] + self._tuning.analog_shrink)).transpose(
            1, 2, 0
        )
        return AnalogForecast(own, site, distances)
