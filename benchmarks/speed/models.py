"""The numerics beside their peers. Contenders take turns, so that a busy moment hits both."""

import json
import sys
import time

import numpy as np

from benchmarks.speed.processes import answer_of
from benchmarks.speed.table import faster
from edgecast.engine.model import TREE_INPUTS
from edgecast.models.fbkrls import FBKRLS
from edgecast.models.trees import Forest
from tests.support.textbook import TextbookFBKRLS, flows

# Without these glibc maps fresh pages for each of the textbook's temporaries.
RAISED_THRESHOLDS = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 28)}
STEPS, TURN = 5000, 500


def fbkrls(_):
    for budget, times in ((300, 15), (90, 3)):
        for label_step in (0, 0.1):
            textbook, ours = answer_of("models", budget, label_step, **RAISED_THRESHOLDS)
            what = f"Predict and update, budget {budget}, label step {label_step}"
            yield faster(what, ours, "textbook NumPy", textbook, times)


def trees(_):
    import lightgbm

    from edgecast.lab.train.export import trees_of

    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, len(TREE_INPUTS))).astype(np.float32)
    y = np.sin(x * random.uniform(0, 1, x.shape[1])).sum(1) + random.normal(size=len(x))
    settings = {"num_leaves": 31, "max_bin": 31, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, y), 150)
    forest = Forest(trees_of(booster), x.shape[1])
    assert np.allclose(forest.predict(x), booster.predict(x))
    contenders = [lambda rows: booster.predict(rows, num_threads=1), forest.predict]
    theirs, ours = _in_turns(contenders, np.split(x, len(x) // 80) * 8)
    yield faster("150 trees of 31 leaves, 80 rows", ours, "LightGBM", theirs, 1)


def _in_turns(contenders, inputs):
    """CPU seconds a call, after one turn to warm up."""
    spent = np.zeros(len(contenders))
    for first in range(0, len(inputs), TURN):
        for index, contender in enumerate(contenders):
            began = time.process_time()
            for one in inputs[first : first + TURN]:
                contender(one)
            spent[index] += (time.process_time() - began) * (first > 0)
    return (spent / (len(inputs) - TURN)).tolist()


def _time_filters(budget, label_step):
    def stepper(model):
        return lambda pair: (model.predict(pair[0]), model.update(*pair))

    pairs = flows(TURN + STEPS)
    textbook, ours = (kind(budget, 0.5, 0.1, label_step) for kind in (TextbookFBKRLS, FBKRLS))
    seconds = _in_turns([stepper(textbook), stepper(ours)], pairs)
    assert max(abs(textbook.predict(x) - ours.predict(x)) for x, _ in pairs[:100]) < 1e-8
    return seconds


if __name__ == "__main__":
    print(json.dumps(_time_filters(int(sys.argv[1]), float(sys.argv[2]))))
