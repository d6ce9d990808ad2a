"""Running error figures, and the two baselines that they are set against."""

import numpy as np

from edgecast.engine.records import Score, Series
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank, Floats, Ints

GOOD_GEH = 5
SUMS = 12
BATCH = 16  # intervals held back, so that the arithmetic is paid for once


class Baselines(Bank):
    def __init__(self, size: int, slots_a_week: int) -> None:
        self.last = np.zeros(size)
        self.weekly = np.zeros((size, slots_a_week), np.float32)
        self.weeks = np.zeros((size, slots_a_week), np.uint16)

    def weekly_at(self, slots: Ints) -> Floats:
        places = slots % self.weekly.shape[1]
        return np.where(self.weeks.take(places, 1), self.weekly.take(places, 1), np.nan)

    def learn(self, slot: int, values: Floats) -> None:
        good = values == values
        np.copyto(self.last, values, where=good)
        mean, weeks = self.weekly[:, slot % self.weekly.shape[1]], self.weeks[:, slot % self.weekly.shape[1]]
        weeks += good
        mean += good * (self.last - mean) / np.maximum(weeks, 1)


class Scores(Bank):
    def __init__(self, size: int, settings: Settings) -> None:
        self._settings = settings
        half_life = settings.score_half_life
        self._decay = 0.5 ** (BATCH * settings.interval / half_life) if half_life else 1.0
        self.filled = np.array(0)
        # Per forecast: value, low, high, last, weekly and the truth, which is NaN if there is none.
        self.held = np.full((size, BATCH, len(settings.horizons), 6), np.nan, np.float32)
        self.sums = np.zeros((size, len(settings.horizons), SUMS))

    def add(self, issued: Floats, truth: Floats) -> None:
        row = self.held[:, int(self.filled)]
        row[:, :, :5], row[:, :, 5] = issued, truth
        self.filled += 1
        if self.filled == BATCH:
            self.sums[...] = self.totals() * self._decay
            self.filled[...] = 0

    def totals(self) -> Floats:
        """(series, horizon, SUMS), for `score_of`. Totals of different spans add up."""
        held = self.held[:, : int(self.filled)].astype(float)
        value, low, high, last, weekly, truth = np.moveaxis(held, 3, 0)
        error = abs(value - truth)
        hourly = 3600 / self._settings.interval
        terms = [
            truth == truth,
            error,
            error * error,
            truth,
            truth * truth,
            truth > 0,
            error / np.where(truth > 0, truth, np.nan),
            2 * hourly * error * error < GOOD_GEH**2 * np.maximum(value + truth, 1e-9),
            (low <= truth) & (truth <= high),
            abs(last - truth),
            abs(weekly - truth),
            error + 0 * weekly,
        ]
        totals: Floats = self.sums + np.nansum(np.stack(terms, axis=-1), axis=1)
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
