"""Running error figures, and the two baselines that they are set against."""

import numpy as np

from edgecast.engine.records import Score, Series
from edgecast.engine.settings import BATCH, Settings
from edgecast.models.bank import Bank, Floats

GOOD_GEH = 5
SUMS = 12


class Baselines(Bank):
    """The last value, and the mean at that time of week, which is NaN until there is one."""

    def __init__(self, size: int, settings: Settings) -> None:
        self._horizons = np.array(settings.horizons)
        self.last: Floats = np.zeros(size)
        self.weekly = np.full((size, 7 * settings.slots), np.nan, np.float32)
        self.weeks = np.zeros(self.weekly.shape, np.uint16)

    def forecasts(self, slot: int, values: Floats) -> tuple[Floats, Floats]:
        """(series,) and (series, horizon)."""
        places = (self._horizons + slot) % self.weekly.shape[1]
        return np.where(values == values, values, self.last), self.weekly.take(places, 1)

    def learn(self, slot: int, values: Floats, last: Floats) -> None:
        self.last = last
        mean, weeks = self.weekly[:, slot % self.weekly.shape[1]], self.weeks[:, slot % self.weekly.shape[1]]
        good = values == values
        weeks += good
        before = np.fmax(mean, 0)
        np.add(before, (values - before) / weeks, out=mean, where=good)


class Scores(Bank):
    """`forecasts` is (series, horizon, interval, 6): value, low, high, last, weekly, and truth or NaN."""

    def __init__(self, size: int, settings: Settings) -> None:
        self._hourly = 3600 / settings.interval
        half_life = settings.score_half_life
        self._decay = 0.5 ** (BATCH * settings.interval / half_life) if half_life else 1.0
        self.sums = np.zeros((size, len(settings.horizons), SUMS))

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
    )
