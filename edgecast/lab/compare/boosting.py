"""Friedman's gradient boosting with squared error, on LightGBM: M trees of C leaves, shrunk by J."""

from collections.abc import Callable, Sequence
from itertools import product

import lightgbm
import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.metrics import rmse
from edgecast.lab.compare.plan import Parameters
from edgecast.lab.compare.results import PartialDependence, TradeOff

LEARNING_RATES = (0.5, 0.1, 0.05, 0.01)
ADVISED_RATE = 0.1  # the paper advises against higher ones, so they are shown but never chosen
LEAVES = (2, 4, 8, 16)
TREES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000)
FIXED = {"objective": "l2", "num_threads": 1, "force_col_wise": True, "verbosity": -1}
# Friedman's trees may split anywhere. LightGBM's defaults would lump all rare, long travel times together.
FIXED |= {"min_data_in_leaf": 1, "min_data_in_bin": 1, "max_bin": 1023}
DEPENDENCE_ROWS, DEPENDENCE_POINTS = 200, 25

Part = tuple[Floats, Floats]  # inputs and targets


def fit(settings: Parameters, x: Floats, y: Floats) -> lightgbm.Booster:
    shape = {"learning_rate": settings["learning_rate"], "num_leaves": int(settings["leaves"])}
    return lightgbm.train(FIXED | shape, lightgbm.Dataset(x, y), int(settings["trees"]))


def trade_off(
    train: Part, validation: Part, like: Parameters | None, advance: Callable[[], None]
) -> list[TradeOff]:
    """The error of every learning rate and tree size, or only of those in `like`, as trees are added."""
    shapes = [(like["learning_rate"], int(like["leaves"]))] if like else product(LEARNING_RATES, LEAVES)
    curves = []
    for rate, leaves in shapes:
        model = fit({"learning_rate": rate, "leaves": leaves, "trees": TREES[-1]}, *train)
        predicted, errors = np.zeros(len(validation[1])), []
        for done, until in zip((0, *TREES), TREES, strict=False):
            if done < model.num_trees():  # boosting ends early when no split is left
                predicted += model.predict(validation[0], done, until - done, num_threads=1)
            errors.append(rmse(predicted, validation[1]))
        curves.append(TradeOff(rate, leaves, list(TREES), errors))
        advance()
    return curves


def best_of(curves: Sequence[TradeOff]) -> Parameters:
    advised = (curve for curve in curves if curve.learning_rate <= ADVISED_RATE)
    curve = min(advised, key=lambda curve: min(curve.rmse))
    trees = curve.trees[int(np.argmin(curve.rmse))]
    return {"trees": trees, "learning_rate": curve.learning_rate, "leaves": curve.leaves}


def influence(model: lightgbm.Booster, names: Sequence[str]) -> dict[str, float]:
    gains = model.feature_importance("gain")
    return dict(zip(names, (100 * gains / (gains.sum() or 1)).tolist(), strict=True))


def partial_dependence(
    model: lightgbm.Booster, x: Floats, names: Sequence[str]
) -> dict[str, PartialDependence]:
    rows = np.random.default_rng(0).permutation(x)[:DEPENDENCE_ROWS]
    curves = {}
    for column, name in enumerate(names):
        values = np.unique(
            np.nanquantile(x[:, column], np.linspace(0.01, 0.99, DEPENDENCE_POINTS), method="nearest")
        )
        varied = np.tile(rows, (len(values), 1))
        varied[:, column] = values.repeat(len(rows))
        predicted = np.reshape(model.predict(varied, num_threads=1), (len(values), -1))
        curves[name] = PartialDependence(values.tolist(), predicted.mean(1).tolist())
    return curves
