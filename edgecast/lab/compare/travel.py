"""The gradient boosting study: boosted trees, a random forest and ARIMA forecast a travel time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.lab.compare import boosting
from edgecast.lab.compare.arima import ORDERS, Arima
from edgecast.lab.compare.batch import Predictor, timed
from edgecast.lab.compare.pairs import Pairs, pairs_of
from edgecast.lab.compare.plan import MAX_TREE_PAIRS, Parameters, Plan
from edgecast.lab.compare.results import (
    ARIMA,
    FOREST,
    GBRT,
    OFF_PEAK,
    PEAK,
    BoostingAnalysis,
)
from edgecast.lab.compare.scoring import Forecasts, SeriesRun, score_series, with_baselines
from edgecast.lab.compare.series_data import SeriesData

LAGS = 3
FOREST_SETTINGS = {"n_estimators": 200, "max_features": 1 / 3, "min_samples_leaf": 5}


def describe(plan: Plan) -> str:
    hours = " and ".join(f"{start:02}:00–{end:02}:00" for start, end in plan.peak_hours)
    lags = plan.lags or LAGS
    return f"Boosted trees against a random forest and ARIMA; {lags} lags. Peak is {hours} on workdays."


def steps(horizons: tuple[int, ...], plan: Plan) -> int:
    return len(ORDERS) + len(boosting.LEARNING_RATES) * len(boosting.LEAVES) + 2 * len(horizons) - 1


def study(data: SeriesData, horizons: tuple[int, ...], plan: Plan, advance: Callable[[], None]) -> SeriesRun:
    all_pairs = [pairs_of(data, plan.lags or LAGS, horizon) for horizon in horizons]
    arima, trees, by_horizon = Arima(data, advance), _BoostedTrees(advance), []
    for pairs in all_pairs:
        inputs, y, train = inputs_of(data, pairs), data.values[pairs.targets], pairs.train[-MAX_TREE_PAIRS:]
        x = np.column_stack(list(inputs.values()))
        methods = {
            GBRT: trees.forecasts(pairs, list(inputs), x, y, train),
            FOREST: _forest(x[train], y[train], x[pairs.test]),
            ARIMA: arima.forecasts(pairs),
        }
        by_horizon.append(with_baselines(data, pairs, methods))
        advance()
    return score_series(data, by_horizon, periods_of(data, plan), trees.analysis)


def periods_of(data: SeriesData, plan: Plan) -> dict[str, Bools]:
    hour = data.local_times % DAY / 3600
    peak = data.workday & np.any([(start <= hour) & (hour < end) for start, end in plan.peak_hours], 0)
    return {PEAK: peak, OFF_PEAK: ~peak}


def inputs_of(data: SeriesData, pairs: Pairs) -> dict[str, Floats]:
    """What is known at the origin t, and the target's place in the calendar."""
    recent, local = pairs.lagged.T[::-1], data.local_times[pairs.targets]
    ago = ["t", *(f"t-{back}" for back in range(1, len(recent)))]
    others = {f"{name} t": values[pairs.origins] for name, values in data.others.items()}
    return {
        **{f"travel time {when}": values for when, values in zip(ago, recent, strict=True)},
        **{f"change {when}": values for when, values in zip(ago, recent[:-1] - recent[1:], strict=False)},
        **{
            name: values
            for name, values in others.items()
            if np.isfinite(values[pairs.train[-MAX_TREE_PAIRS:]]).mean() > 0.5
        },
        "hour of day": local % DAY / 3600,
        "day of week": (local // DAY + 3) % 7 + 1.0,  # Monday is 1
    }


def _forest(x: Floats, y: Floats, test: Floats) -> Forecasts:
    forest = RandomForestRegressor(**FOREST_SETTINGS, random_state=0)
    return replace(timed(lambda: forest.fit(x, y).predict, test), settings=FOREST_SETTINGS)


class _BoostedTrees:
    """The first horizon settles J and C, and each horizon its own M, on the training part's last fifth."""

    def __init__(self, advance: Callable[[], None]) -> None:
        self._advance = advance
        self._settings: Parameters | None = None
        self._model: Any = None
        self.analysis = BoostingAnalysis([], {}, {})

    def forecasts(self, pairs: Pairs, names: list[str], x: Floats, y: Floats, train: Ints) -> Forecasts:
        ((earlier, later),) = pairs.folds(train, 1)
        curves = boosting.trade_off(
            (x[earlier], y[earlier]), (x[later], y[later]), self._settings, self._advance
        )
        self._settings = settings = boosting.best_of(curves)

        def fit() -> Predictor:
            self._model = boosting.fit(settings, x[train], y[train])
            return lambda new: np.maximum(self._model.predict(new, num_threads=1), 0)

        forecasts = timed(fit, x[pairs.test])
        self.analysis.influence[pairs.horizon] = boosting.influence(self._model, names)
        if not self.analysis.trade_off:
            self.analysis.trade_off.extend(curves)
            self.analysis.partial_dependence.update(boosting.partial_dependence(self._model, x[train], names))
        return replace(forecasts, settings=settings)
