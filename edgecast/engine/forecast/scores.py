"""Running error figures."""

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.records import Score, Series
from edgecast.engine.settings import BATCH, Settings
from edgecast.models.bank import Bank

GOOD_GEH = 5
SUMS = 12


class Scores(Bank):
    """`forecasts` is (series, horizon, interval, 6): value, low, high, last, weekly, and truth or NaN."""

    def __init__(self, size: int, settings: Settings) -> None:
        self._hourly = 3600 / settings.interval
        half_life = settings.score_half_life
        self._decay = 0.5 ** (BATCH * settings.interval / half_life) if half_life else 1.0
        self.sums: Floats = np.zeros((size, len(settings.horizons), SUMS))

    def add(self, forecasts: Floats) -> None:
        self.sums = self.totals(forecasts) * self._decay

    def totals(self, forecasts: Floats) -> Floats:
        """(series, horizon, SUMS) with these added, for `score_of`. Totals of different spans add up."""
        value, low, high, last, weekly, truth = forecasts.transpose(3, 2, 0, 1).astype(float, "C")
        error = abs(value - truth)
        terms = [
            truth == truth,
            error,
            error * error,
            truth,
            truth * truth,
            truth > 0,
            error / np.where(truth > 0, truth, np.nan),
            2 * self._hourly * error * error < GOOD_GEH**2 * np.maximum(value + truth, 1e-9),
            (low <= truth) & (truth <= high),
            abs(last - truth),
            abs(weekly - truth),
            error + 0 * weekly,
        ]
        totals: Floats = self.sums + np.fmax(terms, 0).sum(1).transpose(1, 2, 0)  # none is negative
        return totals


def score_of(series: Series, horizon: int, sums: list[float]) -> Score:
    points, errors, squares, truths, truth_squares, positive, relative, geh, covered, last, weekly, beside = (
        sums
    )

    def share(part: float, whole: float) -> float | None:
        return part / whole if whole > 1e-9 else None

    def root(square: float | None) -> float | None:
        return None if square is None else square**0.5

    variation = truth_squares - truths * truths / points if points else 0
    return Score(
        *series,
        horizon=horizon,
        points=round(points),
        mae=share(errors, points),
        rmse=root(share(squares, points)),
        nrmse=root(share(squares, variation - 1e-12 * truth_squares)),
        mape=share(100 * relative, positive),
        geh=share(geh, points) if series.quantity == "count" else None,
        coverage=share(covered, points),
        skill_last=share(last - errors, last),
        skill_weekly=share(weekly - beside, weekly),
        last_error=last,
        weekly_error=weekly,
        paired_error=beside,
    )
