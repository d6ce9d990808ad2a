"""Forecasts into rows, and rows into a ranking."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean, geometric_mean

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.metrics import error_sums
from edgecast.lab.compare.pairs import Pairs
from edgecast.lab.compare.plan import Parameters
from edgecast.lab.compare.results import (
    ALL,
    ENGINE,
    LAST,
    WEEKLY,
    BoostingAnalysis,
    MethodScore,
    RankingRow,
    SeriesResult,
)
from edgecast.lab.compare.series_data import SeriesData


@dataclass(frozen=True)
class Forecasts:
    """One method's, for the test pairs of one horizon."""

    values: Floats
    fit_seconds: float | None = None
    step_microseconds: float | None = None
    settings: Parameters = field(default_factory=dict)
    learning_errors: Floats | None = None  # a filter's, for all pairs from the first


@dataclass(frozen=True)
class HorizonForecasts:
    """All methods at one horizon."""

    pairs: Pairs
    methods: dict[str, Forecasts]


@dataclass(frozen=True)
class SeriesRun:
    """A series' result, with what the figures need."""

    result: SeriesResult
    data: SeriesData
    by_horizon: list[HorizonForecasts]


def with_baselines(data: SeriesData, pairs: Pairs, methods: dict[str, Forecasts]) -> HorizonForecasts:
    origins = pairs.origins[pairs.test]
    weekly = data.weekly[pairs.horizon][origins]
    baselines = {
        LAST: Forecasts(data.values[origins]),
        **({WEEKLY: Forecasts(weekly)} if np.isfinite(weekly).all() else {}),
        ENGINE: Forecasts(data.engine[pairs.horizon][origins], step_microseconds=data.engine_microseconds),
    }
    return HorizonForecasts(pairs, methods | baselines)


def score_series(
    data: SeriesData,
    by_horizon: list[HorizonForecasts],
    periods: Mapping[str, Bools],
    boosting: BoostingAnalysis | None = None,
) -> SeriesRun:
    """`periods` marks the readings that are also scored apart."""
    periods = {ALL: np.ones(len(data.times), bool), **periods}
    rows = [row for at_horizon in by_horizon for row in _scores(data, at_horizon, periods)]
    lacking = any(WEEKLY not in at_horizon.methods for at_horizon in by_horizon)
    notes = ["No weekly average: most test points have no reading from an earlier week."] * lacking
    train = data.train
    first, last = (datetime.fromtimestamp(int(data.times[at]), UTC) for at in (train.stop, -1))
    sizes = train.stop - train.start, len(data.times) - train.stop
    return SeriesRun(
        SeriesResult(data.series.detector, *sizes, first, last, rows, notes, boosting), data, by_horizon
    )


def _scores(
    data: SeriesData, at_horizon: HorizonForecasts, periods: Mapping[str, Bools]
) -> Iterator[MethodScore]:
    pairs = at_horizon.pairs
    targets = pairs.targets[pairs.test]
    for period, marked in periods.items():
        chosen = marked[targets]
        if not chosen.any():
            continue
        for method, forecasts in at_horizon.methods.items():
            sums = error_sums(forecasts.values[chosen], data.values[targets[chosen]])
            yield MethodScore(
                method,
                pairs.horizon,
                period,
                round(sums.points),
                **{metric: getattr(sums, metric) for metric in ("mape", "rmse", "nrmse", "mae")},
                fit_seconds=forecasts.fit_seconds,
                step_microseconds=forecasts.step_microseconds,
                settings=dict(forecasts.settings),
            )


def ranks(errors: Mapping[str, float]) -> dict[str, int]:
    """1 for the least; equal errors share a rank."""
    return {name: 1 + sum(other < error for other in errors.values()) for name, error in errors.items()}


def ranking(results: Iterable[SeriesResult], published_rmse: Mapping[str, float]) -> list[RankingRow]:
    """Errors are relative to the last value's, so that busy and quiet detectors count alike."""
    groups: dict[tuple[int, str], dict[str, list[tuple[MethodScore, float]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for result in results:
        last = {(row.horizon, row.period): row.rmse for row in result.rows if row.method == LAST}
        for row in result.rows:
            if baseline := last[row.horizon, row.period]:
                groups[row.horizon, row.period][row.method].append((row, max(row.rmse / baseline, 1e-6)))
    published, ranked = ranks(published_rmse), []
    for (horizon, period), entries in sorted(groups.items()):
        relative = {method: geometric_mean(ratio for _, ratio in rows) for method, rows in entries.items()}
        for method, rank in sorted(ranks(relative).items(), key=lambda item: item[1]):
            rows = [row for row, _ in entries[method]]
            ranked.append(
                RankingRow(
                    method,
                    horizon,
                    period,
                    len(rows),
                    rank,
                    relative[method],
                    mape=_mean([row.mape for row in rows]),
                    nrmse=_mean([row.nrmse for row in rows]),
                    step_microseconds=_mean([row.step_microseconds for row in rows]),
                    published_rank=published.get(method) if horizon == 1 else None,
                )
            )
    return ranked


def _mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None
