"""The gradient boosting study: boosted trees, a random forest and ARIMA forecast a travel time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from edgecast.arrays import Bools, Floats
from edgecast.engine.durations import DAY
from edgecast.engine.observe.profile import EPOCH_WEEKDAY
from edgecast.lab.compare import boosting
from edgecast.lab.compare.arima import ORDERS, Arima
from edgecast.lab.compare.batch import timed
from edgecast.lab.compare.pairs import Pairs, pairs_of
from edgecast.lab.compare.plan import MAX_TREE_PAIRS, Plan
from edgecast.lab.compare.results import ARIMA, FOREST, GBRT, OFF_PEAK, PEAK, BoostingAnalysis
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
    arima, analysis, by_horizon = Arima(data, advance), BoostingAnalysis([], {}, {}), []
    for pairs in all_pairs:
        inputs, y, train = inputs_of(data, pairs), data.values[pairs.targets], pairs.train[-MAX_TREE_PAIRS:]
        x = np.column_stack(list(inputs.values()))
        methods = {
            GBRT: _boosted_trees(pairs, list(inputs), x, y, analysis, advance),
            FOREST: _forest(x[train], y[train], x[pairs.test]),
            ARIMA: arima.forecasts(pairs),
        }
        by_horizon.append(with_baselines(data, pairs, methods))
        advance()
    return score_series(data, by_horizon, periods_of(data, plan), analysis)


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
        "day of week": (local // DAY + EPOCH_WEEKDAY) % 7 + 1.0,  # Monday is 1
    }


def _forest(x: Floats, y: Floats, test: Floats) -> Forecasts:
    began = time.process_time()
    forest = RandomForestRegressor(**FOREST_SETTINGS, random_state=0).fit(x, y)
    return timed(forest.predict, FOREST_SETTINGS, began, test)


def _boosted_trees(
    pairs: Pairs,
    names: list[str],
    x: Floats,
    y: Floats,
    analysis: BoostingAnalysis,
    advance: Callable[[], None],
) -> Forecasts:
    """The first horizon settles J and C, and each horizon its own M, on the training part's last fifth.

    What the trees learned is added to `analysis`.
    """
    train = pairs.train[-MAX_TREE_PAIRS:]
    ((earlier, later),) = pairs.folds(train, 1)
    settled = boosting.best_of(analysis.trade_off) if analysis.trade_off else None
    curves = boosting.trade_off((x[earlier], y[earlier]), (x[later], y[later]), settled, advance)
    settings, began = boosting.best_of(curves), time.process_time()
    model: Any = boosting.fit(settings, x[train], y[train])
    forecasts = timed(
        lambda new: np.maximum(model.predict(new, num_threads=1), 0), settings, began, x[pairs.test]
    )
    analysis.influence[pairs.horizon] = boosting.influence(model, names)
    if not settled:
        analysis.trade_off.extend(curves)
        analysis.partial_dependence.update(boosting.partial_dependence(model, x[train], names))
    return forecasts
