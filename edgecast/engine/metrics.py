"""Error metrics, for the engine's running scores and for the lab's reports and studies.

Every metric is made from sums, so that series and spans of time add up. A new metric is a property of
`ErrorSums`, and any sum that it needs is a field there and a term in `error_terms`. To score a subset,
such as the peak hours, make the other true values NaN.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from math import sqrt
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.durations import HOUR
from edgecast.engine.records import Score, Series

GOOD_GEH = 5


class ErrorSums(NamedTuple):
    """Over some forecasts. Errors are absolute. A metric is None while there is nothing to score."""

    points: float
    error: float
    squared_error: float
    truth: float
    squared_truth: float
    nonzero_points: float
    relative_error: float  # of the points whose true value is not zero
    good_geh: float
    covered: float
    last_error: float
    # These are over the paired points: those for which there was a weekly average.
    weekly_error: float
    paired_error: float
    paired_points: float = 0
    paired_last_error: float = 0

    @classmethod
    def of(cls, terms: Floats) -> Self:
        """Adds up an array whose last axis follows the fields."""
        return cls(*terms.reshape(-1, len(cls._fields)).sum(0).tolist())

    @property
    def mean(self) -> float | None:
        return ratio(self.truth, self.points)

    @property
    def mae(self) -> float | None:
        return ratio(self.error, self.points)

    @property
    def rmse(self) -> float | None:
        return _root(ratio(self.squared_error, self.points))

    @property
    def nrmse(self) -> float | None:
        variation = self.squared_truth - self.truth * self.truth / self.points if self.points else 0
        # Less what rounding may leave of a constant series.
        return _root(ratio(self.squared_error, variation - 1e-12 * self.squared_truth))

    @property
    def mape(self) -> float | None:
        return ratio(100 * self.relative_error, self.nonzero_points)

    @property
    def wape(self) -> float | None:
        """The MAE as a share of the mean."""
        return ratio(self.error, self.truth)

    @property
    def geh(self) -> float | None:
        return ratio(self.good_geh, self.points)

    @property
    def coverage(self) -> float | None:
        return ratio(self.covered, self.points)

    @property
    def skill_last(self) -> float | None:
        return skill(self.error, self.last_error)

    @property
    def skill_weekly(self) -> float | None:
        return skill(self.paired_error, self.weekly_error)


def error_terms(
    value: Floats, low: Floats, high: Floats, last: Floats, weekly: Floats, truth: Floats, interval: int
) -> Floats:
    """What each point adds to each of the ErrorSums, which become the first axis. NaN adds nothing."""
    error, last_error, weekly_error = abs(value - truth), abs(last - truth), abs(weekly - truth)
    terms = {
        "points": truth == truth,
        "error": error,
        "squared_error": error * error,
        "truth": truth,
        "squared_truth": truth * truth,
        "nonzero_points": truth > 0,
        "relative_error": error / np.where(truth > 0, truth, np.nan),
        "good_geh": 2 * (HOUR / interval) * error * error < GOOD_GEH**2 * np.maximum(value + truth, 1e-9),
        "covered": (low <= truth) & (truth <= high),
        "last_error": last_error,
        "weekly_error": weekly_error,
        "paired_error": error + 0 * weekly,
        "paired_points": weekly_error == weekly_error,
        "paired_last_error": last_error + 0 * weekly,
    }
    stacked: Floats = np.array([terms[name] for name in ErrorSums._fields])
    np.fmax(stacked, 0, out=stacked)  # no term is negative, so this changes only NaN
    return stacked


def error_sums(value: Floats, truth: Floats) -> ErrorSums:
    """Of forecasts with no band and no baselines. A forecast that is NaN is infinitely wrong."""
    value, unknown = np.where(np.isnan(value), np.inf, value), np.full(len(truth), np.nan)
    return ErrorSums(*error_terms(value, unknown, unknown, unknown, unknown, truth, HOUR).sum(1).tolist())


def rmse(value: Floats, truth: Floats) -> float:
    return error_sums(value, truth).rmse or 0.0


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 1e-9 else None


def skill(error: float, baseline_error: float) -> float | None:
    """The share by which an error is lower than a baseline's."""
    return ratio(baseline_error - error, baseline_error)


def _root(square: float | None) -> float | None:
    return None if square is None else sqrt(square)


# What a Score takes from the ErrorSums, by name.
_FIGURES = [name for name in Score.__struct_fields__ if hasattr(ErrorSums, name)]


def score_of(series: Series, horizon: int, totals: Sequence[float]) -> Score:
    sums = ErrorSums(*totals)
    figures = {name: getattr(sums, name) for name in _FIGURES}
    figures.update(points=round(sums.points), geh=sums.geh if series.quantity == "count" else None)
    return Score(*series, horizon, **figures)


def pooled(scores: Iterable[Score], name: str = "all") -> list[Score]:
    """One score per quantity and horizon, in which each point weighs alike."""
    key = attrgetter("quantity", "horizon")
    return [Score(name, *shared, **_pool(list(own))) for shared, own in groupby(sorted(scores, key=key), key)]


def _pool(scores: Sequence[Score]) -> dict[str, Any]:
    def mean(name: str, power: int = 1) -> float | None:
        known = [(value, s.points) for s in scores if (value := getattr(s, name)) is not None and s.points]
        return ratio(sum(v**power * n for v, n in known), sum(n for _, n in known))

    sums = {name: sum(getattr(s, name) for s in scores) for name in _FIGURES if name in ErrorSums._fields}
    return (
        {name: mean(name) for name in _FIGURES}
        | sums
        | {
            "rmse": _root(mean("rmse", 2)),
            "skill_last": skill(sum((s.mae or 0) * s.points for s in scores), sums["last_error"]),
            "skill_weekly": skill(sums["paired_error"], sums["weekly_error"]),
        }
    )
