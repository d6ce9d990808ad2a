"""Li and Wang's study: ten kernel methods forecast a count from the last few counts."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.metrics import rmse
from edgecast.lab.compare import batch
from edgecast.lab.compare.pairs import Pairs, pairs_of
from edgecast.lab.compare.plan import FLOW_LAGS, MAX_BATCH_PAIRS, PRESETS, Parameters, Plan
from edgecast.lab.compare.scoring import Forecasts, SeriesRun, score_series, with_baselines
from edgecast.lab.compare.series_data import SeriesData
from edgecast.models import ALDKRLS, FBKRLS, KLMS
from edgecast.models.online import KernelFilter

FILTERS: dict[str, Callable[..., KernelFilter]] = {"ALD-KRLS": ALDKRLS, "KLMS": KLMS, "FB-KRLS": FBKRLS}
FOLDS = 3
# What cross-validation tries, in this order, beside the preset's value. Budgets stay as they are.
CANDIDATES = {
    "label_step": (0, 0.01, 0.1),
    "epsilon": (0.01, 0.1),
    "threshold": (1e-3, 1e-2, 0.1),
    "regularization": (0.01, 0.1, 1),
    "sigma": (0.25, 0.5, 1, 2, 4),
    "C": (0.5, 5, 50),
    "gamma": (2, 20, 200),
    "components": (5, 10, 20),
    "step": (0.03, 0.1, 0.3),
}


def describe(plan: Plan) -> str:
    preset = PRESETS[plan.preset]
    settings = f"the settings of experiment {plan.preset} ({preset.road})"
    if plan.cross_validate:
        settings = f"settings cross-validated on the training part, starting from {settings}"
    inputs = f"{plan.lags or FLOW_LAGS} lags, {plan.scaling or preset.scaling} scaling"
    return f"Li and Wang's protocol with {settings}; {inputs}."


def steps(horizons: tuple[int, ...], plan: Plan) -> int:
    return len(horizons) * len(PRESETS[plan.preset].methods)


def study(data: SeriesData, horizons: tuple[int, ...], plan: Plan, advance: Callable[[], None]) -> SeriesRun:
    preset, by_horizon = PRESETS[plan.preset], []
    for pairs in [pairs_of(data, plan.lags or FLOW_LAGS, horizon) for horizon in horizons]:
        methods = {}
        for method, settings in preset.methods.items():
            run = partial(forecast, method, data, pairs, plan.scaling or preset.scaling)
            if plan.cross_validate:
                settings = cross_validated(run, settings, data, pairs)
            methods[method] = run(settings, pairs.train, pairs.test)
            advance()
        by_horizon.append(with_baselines(data, pairs, methods))
    return score_series(data, by_horizon, {})


def scale_of(values: Floats, scaling: str) -> tuple[float, float]:
    """What to subtract, and what to divide by then."""
    low, high = values.min(), values.max()
    shift, unit = {
        "unit": (low, high - low),
        "symmetric": ((low + high) / 2, (high - low) / 2),
        "standard": (values.mean(), values.std()),
    }[scaling]
    return float(shift), float(unit) if high > low else 1.0


def forecast(
    method: str, data: SeriesData, pairs: Pairs, scaling: str, settings: Parameters, train: Ints, test: Ints
) -> Forecasts:
    """Scale and fit on the pairs `train`, and forecast the pairs `test`, which come later."""
    true = data.values[pairs.targets]
    shift, unit = scale_of(np.append(pairs.lagged[train], true[train]), scaling)
    x, y = (pairs.lagged - shift) / unit, (true - shift) / unit
    if method in FILTERS:
        began = time.process_time()
        seen = np.arange(test[-1] + 1)
        predicted = _online(FILTERS[method](**settings), x, y, pairs.known_before(seen))
        cost = (time.process_time() - began) / len(seen) * 1e6
        scaled = Forecasts(predicted[test], None, cost, settings, (predicted - y[seen]) * unit)
    else:
        latest = train[-MAX_BATCH_PAIRS:]
        scaled = batch.forecasts(method, settings, x[latest], y[latest], x[test])
    # No engineer would publish a negative count, and edgecast does not.
    return replace(scaled, values=np.maximum(scaled.values * unit + shift, 0))


def _online(model: KernelFilter, x: Floats, y: Floats, known: Ints) -> Floats:
    """Each forecast is made when only the first `known` pairs have been learned."""
    predicted, learned = np.empty(len(known)), 0
    for at, until in enumerate(known.tolist()):
        for pair in range(learned, until):
            model.update(x[pair], y[pair])
        predicted[at], learned = model.predict(x[at]), until
    return predicted


def cross_validated(
    run: Callable[[Parameters, Ints, Ints], Forecasts], start: Parameters, data: SeriesData, pairs: Pairs
) -> Parameters:
    """One setting at a time takes the candidate with the least RMSE over the folds."""
    folds = pairs.folds(pairs.train[-MAX_BATCH_PAIRS:], FOLDS)
    true = np.concatenate([data.values[pairs.targets[later]] for _, later in folds])

    @cache
    def error(**settings: float) -> float:
        return rmse(np.concatenate([run(settings, *fold).values for fold in folds]), true)

    best = dict(start)
    for name, candidates in CANDIDATES.items():
        if name in best:
            options = [best | {name: value} for value in (best[name], *candidates)]
            best = min(options, key=lambda settings: error(**settings))
    return best
