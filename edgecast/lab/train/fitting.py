"""Fit a model's parts to examples: the linear weights, the trees on what those leave, and the band."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.forecast import bands
from edgecast.engine.forecast.inputs import SIGNED
from edgecast.engine.model import PRIOR_HORIZONS, TREE_INPUTS, Model, families_of
from edgecast.engine.tuning import Tuning
from edgecast.lab.train.examples import Examples
from edgecast.lab.train.export import trees_of
from edgecast.models.trees import Forest, Tree

PULL = 200  # toward the earlier weights, in examples
ERROR_FLOOR = 0.5  # errors below it count as squared, above it as absolute
PATIENCE = 20  # trees without a gain before boosting stops
BLOCK = 4096  # examples worked on at a time, which bounds the copies
BINNED_TOGETHER = 8  # inputs


@dataclass(frozen=True)
class Boosting:
    trees: int = 150
    learning_rate: float = 0.1
    leaves: int = 31


class Fit(NamedTuple):
    model: Model
    boosting: Boosting  # with the number of trees that were kept
    error: float  # on the held-out examples, if there were any
    influence: dict[str, float]  # each input's share of the trees' gain


def fit_linear(examples: Examples, earlier: Model) -> Model:
    """Least absolute error by reweighting. Where there are no examples, the earlier weights stay."""
    linear = earlier.linear.copy()
    nearest = abs(np.log(examples.horizon[:, None] / PRIOR_HORIZONS)).argmin(1)
    for family, place in np.ndindex(linear.shape[:2]):
        chosen = np.flatnonzero((families_of(examples.is_count) == family) & (nearest == place))
        for _ in range(5):
            gram, moment = PULL * np.eye(len(SIGNED)), PULL * earlier.linear[family, place]
            for rows, signed in _signed_inputs(examples, chosen):
                x, target = signed.astype(float), examples.target[rows]
                weight = examples.weight[rows] / np.maximum(
                    abs(target - x @ linear[family, place]), ERROR_FLOOR
                )
                gram += (x.T * weight) @ x
                moment += x.T @ (weight * target)
            linear[family, place] = np.linalg.solve(gram, moment)
    return replace(Model.blank(), linear=linear.round(5), band=earlier.band)


def fit_trees(
    linear: Model,
    examples: Examples,
    boosting: Boosting,
    held_out: Examples | None = None,
    ignored: tuple[str, ...] = (),
    advance: Callable[[], None] = lambda: None,
) -> Fit:
    """Boosting stops when the error on any held-out examples no longer falls. `advance` counts trees."""
    settings = {
        "objective": "huber",
        "alpha": ERROR_FLOOR,
        "metric": "l1",
        "learning_rate": boosting.learning_rate,
        "num_leaves": boosting.leaves,
        "max_bin": 31,  # the evaluator's table, and so the unit's memory, grows with it
        "min_data_in_leaf": min(max(len(examples.target) // 1000, 20), 400),
        "feature_fraction": 0.3,
        "lambda_l2": 50,
        "boost_from_average": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }
    training = _training_set(_tree_inputs(linear, examples, ignored), examples, settings)
    validation = []
    if held_out is not None:
        rows = np.column_stack(_tree_inputs(linear, held_out, ignored))
        validation.append(training.create_valid(rows, held_out.target - rows[:, -1], held_out.weight))
    stopping = [lightgbm.early_stopping(PATIENCE, verbose=False)] if validation else []
    booster = lightgbm.train(
        settings, training, boosting.trees, validation, callbacks=[lambda state: advance(), *stopping]
    )
    trees = [_shortened(tree) for tree in trees_of(booster)]
    gains = booster.feature_importance("gain")
    return Fit(
        replace(linear, forest=Forest(trees, len(TREE_INPUTS))),
        Boosting(len(trees), boosting.learning_rate, boosting.leaves),
        np.nan if held_out is None else booster.best_score["valid_0"]["l1"],
        dict(zip(TREE_INPUTS, (gains / max(gains.sum(), 1e-12)).tolist(), strict=True)),
    )


def fit_band(model: Model, examples: Examples) -> Model:
    """Where a new series' band starts: the quantile regression that the engine then carries on online."""
    rows = np.column_stack(_tree_inputs(model, examples))
    forecast = rows[:, -1] + model.forest.predict(rows)
    inputs, band = bands.band_inputs(examples.inputs, forecast), np.zeros_like(model.band)
    excesses = (examples.target - forecast)[:, None] * bands.SIDES
    excesses -= bands.jam_room(examples.inputs, forecast, Tuning())
    for family, side in np.ndindex(band.shape[:2]):
        chosen = families_of(examples.is_count) == family
        x, excess = inputs[chosen], excesses[chosen, side]
        for _ in range(30):  # Newton steps on the pinball loss, with its usual curvature
            width = np.exp(x @ band[family, side])
            weight = width * examples.weight[chosen]
            slope = x.T @ (((excess > width) - bands.TAIL) * weight) - 10 * band[family, side]
            band[family, side] += np.linalg.solve(0.4 * (x.T * weight) @ x + 10 * np.eye(x.shape[1]), slope)
    return replace(model, band=band.round(4))


def _signed_inputs(examples: Examples, chosen: Ints) -> Iterator[tuple[Ints, Floats]]:
    """The chosen examples in blocks: their numbers, and what the linear weights apply to."""
    for first in range(0, len(chosen), BLOCK):
        rows = chosen[first : first + BLOCK]
        yield rows, examples.inputs[rows, : len(SIGNED)]


def _tree_inputs(linear: Model, examples: Examples, ignored: tuple[str, ...] = ()) -> list[Floats]:
    """As columns. The last is the linear forecast."""
    horizons, places = np.unique(examples.horizon, return_inverse=True)
    priors, families = linear.priors([int(horizon) for horizon in horizons]), families_of(examples.is_count)
    forecast = np.empty(len(places), priors.dtype)
    for rows, x in _signed_inputs(examples, np.arange(len(places))):
        forecast[rows] = np.vecdot(x, priors[families[rows], places[rows]])
    columns = zip(TREE_INPUTS, [*examples.inputs.T, forecast], strict=True)
    return [np.zeros_like(column) if name in ignored else column for name, column in columns]


def _training_set(columns: list[Floats], examples: Examples, settings: dict[str, Any]) -> lightgbm.Dataset:
    """Binned a few inputs at a time, because LightGBM's copies for that take thrice the inputs' memory."""
    first, *others = (
        lightgbm.Dataset(
            np.column_stack(columns[at : at + BINNED_TOGETHER]),
            examples.target - columns[-1],
            weight=examples.weight,
            feature_name=list(TREE_INPUTS[at : at + BINNED_TOGETHER]),
            params=settings,
        ).construct()
        for at in range(0, len(columns), BINNED_TOGETHER)
    )
    # Neither the raw data nor categories are needed.
    warnings.filterwarnings("ignore", "Cannot add features from|Resetting categorical", module="lightgbm")
    for other in others:
        first.add_features_from(other)
    return first


def _shortened(tree: Tree) -> Tree:
    """Six digits halve the file and change no forecast that matters."""
    thresholds, leaves = (
        [float(f"{number:.6g}") for number in part] for part in (tree.thresholds, tree.leaves)
    )
    return Tree(tree.features, thresholds, tree.nan_left, tree.left_sizes, leaves)
