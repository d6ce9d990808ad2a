"""Each series' running error sums."""

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.metrics import ErrorSums, error_terms
from edgecast.engine.metrics import score_of as score_of
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

# The engine keeps the sums that have no default. One more changes the snapshot, so units would relearn.
KEPT_SUMS = len(ErrorSums._fields) - len(ErrorSums._field_defaults)


class Scores(Bank):
    """`forecasts` is (series, horizon, interval, 6): value, low, high, last, weekly, and truth or NaN."""

    def __init__(self, size: int, settings: Settings) -> None:
        self._interval = settings.interval
        half_life = settings.score_half_life
        self._decay = 0.5 ** (settings.interval / half_life) if half_life else 1.0
        self.sums: Floats = np.zeros((size, len(settings.horizons), KEPT_SUMS))

    def add(self, forecasts: Floats) -> None:
        self.sums = self.totals(forecasts) * self._decay ** forecasts.shape[2]

    def totals(self, forecasts: Floats) -> Floats:
        """(series, horizon, sum) with these added, for `score_of`. Totals of different spans add up."""
        value, low, high, last, weekly, truth = forecasts.transpose(3, 2, 0, 1).astype(float, "C")
        terms = error_terms(value, low, high, last, weekly, truth, self._interval)[:KEPT_SUMS]
        totals: Floats = self.sums + terms.sum(1).transpose(1, 2, 0)
        return totals
