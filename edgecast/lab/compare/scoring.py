"""Forecasts into rows, and rows into a ranking."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean, geometric_mean

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.metrics import error_sums
from edgecast.lab.compare.pairs import Pairs
from edgecast.lab.compare.plan import Parameters
from edgecast.lab.compare.results import ALL, ENGINE, LAST, WEEKLY, Boosting, Row, SeriesResult, Standing
from edgecast.lab.compare.track import Track


@dataclass(frozen=True)
class Forecasts:
    """One method's, for the test pairs of one horizon."""

    values: Floats
    fit_seconds: float | None = None
    step_microseconds: float | None = None
    settings: Parameters = field(default_factory=dict)
    learning_errors: Floats | None = None  # a filter's, for all pairs from the first


@dataclass(frozen=True)
class Trial:
    """All methods at one horizon."""

    pairs: Pairs
    methods: dict[str, Forecasts]


@dataclass(frozen=True)
class Outcome:
    """A series' result, with what the figures need."""

    result: SeriesResult
    track: Track
    trials: list[Trial]


def with_references(track: Track, pairs: Pairs, methods: dict[str, Forecasts]) -> Trial:
    origins = pairs.origins[pairs.test]
    weekly = track.weekly[pairs.horizon][origins]
    references = {
        LAST: Forecasts(track.values[origins]),
        **({WEEKLY: Forecasts(weekly)} if np.isfinite(weekly).all() else {}),
        ENGINE: Forecasts(track.engine[pairs.horizon][origins], step_microseconds=track.engine_microseconds),
    }
    return Trial(pairs, methods | references)


def outcome_of(
    track: Track, trials: list[Trial], periods: Mapping[str, Bools], boosting: Boosting | None = None
) -> Outcome:
    """`periods` marks the track's readings that are also scored apart."""
    rows = []
    for trial in trials:
        targets = trial.pairs.targets[trial.pairs.test]
        for period, marked in {ALL: np.ones(len(track.times), bool), **periods}.items():
            if (chosen := marked[targets]).any():
                rows += [
                    _row(
                        method, trial.pairs.horizon, period, forecasts, chosen, track.values[targets[chosen]]
                    )
                    for method, forecasts in trial.methods.items()
                ]
    lacking = any(WEEKLY not in trial.methods for trial in trials)
    notes = ["No weekly average: most test points have no reading from an earlier week."] * lacking
    train = track.train
    first, last = (datetime.fromtimestamp(int(track.times[at]), UTC) for at in (train.stop, -1))
    sizes = train.stop - train.start, len(track.times) - train.stop
    return Outcome(
        SeriesResult(track.series.detector, *sizes, first, last, rows, notes, boosting), track, trials
    )


def _row(method: str, horizon: int, period: str, forecasts: Forecasts, chosen: Bools, true: Floats) -> Row:
    sums = error_sums(forecasts.values[chosen], true)
    return Row(
        method,
        horizon,
        period,
        len(true),
        **{metric: getattr(sums, metric) for metric in ("mape", "rmse", "nrmse", "mae")},
        fit_seconds=forecasts.fit_seconds,
        step_microseconds=forecasts.step_microseconds,
        settings=dict(forecasts.settings),
    )


def ranks(errors: Mapping[str, float]) -> dict[str, int]:
    """1 for the least; equal errors share a rank."""
    return {name: 1 + sum(other < error for other in errors.values()) for name, error in errors.items()}


def ranking(results: Iterable[SeriesResult], published_rmse: Mapping[str, float]) -> list[Standing]:
    """Errors are relative to the last value's, so that busy and quiet detectors count alike."""
    contests: dict[tuple[int, str], dict[str, list[tuple[Row, float]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for result in results:
        last = {(row.horizon, row.period): row.rmse for row in result.rows if row.method == LAST}
        for row in result.rows:
            if baseline := last[row.horizon, row.period]:
                contests[row.horizon, row.period][row.method].append((row, max(row.rmse / baseline, 1e-6)))
    published, standings = ranks(published_rmse), []
    for (horizon, period), entries in sorted(contests.items()):
        relative = {method: geometric_mean(ratio for _, ratio in rows) for method, rows in entries.items()}
        for method, rank in sorted(ranks(relative).items(), key=lambda item: item[1]):
            rows = [row for row, _ in entries[method]]
            standings.append(
                Standing(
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
    return standings


def _mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None
