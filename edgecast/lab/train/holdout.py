"""Train on a site's own readings, and try the result as the site would meet it.

The engine runs through the first part with the shipped model and gives the examples. Their last part
stops the boosting and decides a search. Then a copy of the engine takes the new model, as the daemon
would on SIGHUP, and both forecast the rest, which the fit has never seen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product
from statistics import geometric_mean

import numpy as np
from joblib import Parallel, delayed

from edgecast.engine.cursor import OFFLINE
from edgecast.engine.metrics import pooled
from edgecast.engine.model import Model
from edgecast.engine.records import Reading
from edgecast.engine.site import Engine
from edgecast.errors import EdgecastError
from edgecast.files import Recording
from edgecast.lab.replay import detectors_only, feed, replay
from edgecast.lab.train.examples import ExampleCollector, Examples
from edgecast.lab.train.fitting import Boosting, Fit, fit_linear, fit_trees
from edgecast.progress import Progress
from edgecast.text import counted

HOLDOUT_SHARE = 0.25  # of the readings
VALIDATION_SHARE = 0.2  # of the examples before those
MAX_EXAMPLES, MIN_EXAMPLES = 300_000, 300
MIN_GAIN = 0.003  # below it, a gain is luck as often as not
SEARCHED_RATES, SEARCHED_LEAVES = (0.03, 0.1, 0.3), (7, 15, 31)


@dataclass(frozen=True)
class HoldoutScore:
    quantity: str
    horizon: int
    points: int
    shipped: float  # MAE
    trained: float


@dataclass(frozen=True)
class TrainingResult:
    fit: Fit  # on all the readings, with the settings that were tried
    candidates: list[Fit]
    holdout_from: int
    scores: list[HoldoutScore]

    @property
    def gain(self) -> float:
        """The share by which the error fell, over all quantities and horizons."""
        return 1 - geometric_mean((row.trained + 1e-9) / (row.shipped + 1e-9) for row in self.scores)

    @property
    def is_better(self) -> bool:
        return self.gain >= MIN_GAIN


def settings_to_try(
    trees: int, learning_rate: float | None, leaves: int | None, search: bool
) -> list[Boosting]:
    """A search leaves alone what the user has set. Early stopping finds the tree count."""
    rates = [learning_rate] if learning_rate else SEARCHED_RATES if search else [Boosting.learning_rate]
    sizes = [leaves] if leaves else SEARCHED_LEAVES if search else [Boosting.leaves]
    return [Boosting(trees, rate, size) for rate, size in product(rates, sizes)]


def train(recording: Recording, shipped: Model, settings: Sequence[Boosting]) -> TrainingResult:
    examples, candidates, holdout_from, scores = _evaluate(detectors_only(recording), shipped, settings)
    boosting = _best(candidates).boosting
    with Progress("Fitting to all readings", boosting.trees, "trees") as progress:
        fit = fit_trees(fit_linear(examples, shipped), examples, boosting, advance=progress.advance)
    return TrainingResult(fit, candidates, holdout_from, scores)


def _best(candidates: list[Fit]) -> Fit:
    return min(candidates, key=lambda fit: fit.error)


def _evaluate(
    recording: Recording, shipped: Model, settings: Sequence[Boosting]
) -> tuple[Examples, list[Fit], int, list[HoldoutScore]]:
    """Apart from the last fit, so that the engines have given back their memory by then."""
    collector = ExampleCollector(MAX_EXAMPLES)
    engine = Engine(recording.settings, shipped, on_due=collector)
    readings, early = iter(recording), round(len(recording) * (1 - HOLDOUT_SHARE))
    with Progress("Collecting examples", early, "readings") as progress:
        for _ in feed(engine, islice(readings, early), progress.advance):
            pass

    candidates = _candidates(*_split(collector.examples()), shipped, settings)
    model = _best(candidates).model
    retrained = Engine.resume(
        recording.settings, model, None, engine.cursor(OFFLINE), engine.snapshot(), OFFLINE
    )
    holdout_from, before = engine.time or recording.first, [_errors(engine), _errors(retrained)]
    with Progress("Trying both models", 2 * (len(recording) - early), "readings") as progress:
        rests: list[Iterable[Reading]] = [readings, islice(recording, early, None)]
        for runner, rest in zip((engine, retrained), rests, strict=True):
            for _ in replay(runner, rest, progress.advance):
                pass
    old, new = (
        {key: sums - earlier.get(key, 0) for key, sums in _errors(one).items()}
        for one, earlier in zip((engine, retrained), before, strict=True)
    )
    scores = [
        HoldoutScore(*key, round(points), float(total / points), float(new[key][1] / points))
        for key, (points, total) in sorted(old.items())
        if points
    ]
    if not scores:
        raise EdgecastError(
            "the last quarter of the readings has nothing to score, so a model cannot be tried"
        )
    return collector.examples(), candidates, holdout_from, scores


def _split(examples: Examples) -> tuple[Examples, Examples]:
    """Those to fit, and the later ones that stop the boosting."""
    split = np.quantile(examples.time, 1 - VALIDATION_SHARE) if len(examples.time) else 0
    return examples.where(examples.time < split), examples.where(examples.time >= split)


def _candidates(early: Examples, late: Examples, shipped: Model, settings: Sequence[Boosting]) -> list[Fit]:
    if len(early.time) < MIN_EXAMPLES:
        raise EdgecastError(
            f"too little data to train on: {len(early.time)} examples, and {MIN_EXAMPLES} are needed. "
            "The first day gives none; four weeks or more is a good amount"
        )
    linear = fit_linear(early, shipped)
    with Progress(f"Fitting {counted(len(settings), 'model')}", unit="trees") as progress:
        # LightGBM lets go of the interpreter lock, so threads are enough.
        fits: list[Fit] = Parallel(-1, prefer="threads")(
            delayed(fit_trees)(linear, early, boosting, late, advance=progress.advance)
            for boosting in settings
        )
    return fits


def _errors(engine: Engine) -> dict[tuple[str, int], np.ndarray]:
    """Points and summed absolute error by quantity and horizon."""
    scores = pooled(engine.scores())
    return {(one.quantity, one.horizon): one.points * np.array([1, one.mae or 0]) for one in scores}
