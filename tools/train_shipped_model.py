"""Train the model that ships in the package. docs/accuracy.md lists the data.

    python -m tools.train_shipped_model m67=m67_counts.csv m67=m67_times.csv a40=a40.csv --out MODEL

Each file is forecast in the first quantity that it holds. With --leave-out FOLDER, a model is also
trained without each road, which is the only kind that may be scored on that road.
"""

import argparse
import os
import zlib
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from joblib import Memory, Parallel, delayed

from edgecast.engine.model import PRIOR_HORIZONS, Model
from edgecast.engine.site import Engine
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import save_model
from edgecast.lab.replay import replay
from edgecast.lab.train.examples import ExampleCollector, Examples, joined
from edgecast.lab.train.fitting import Boosting, fit_band, fit_linear, fit_trees
from tools.variations import ReadingGrid, variations

REAL, VARIED = 50_000, 16_000  # examples per file and per variation, so that no road outweighs the rest
REAL_WEIGHT, RARE_WEIGHT = 2, 2  # of a file as it is, and of travel times, which few open files have
# With 16 leaves a tree's mask is two bytes, which halves the evaluator's time and memory.
BOOSTING = Boosting(trees=192, learning_rate=0.18, leaves=16)
# With few roads, these would let the trees tell which road it is.
IGNORED = ("hour", "minutes_ahead")


def examples_of(path: Path) -> Examples:
    recording = read_files([path], FileOptions())
    random = np.random.default_rng(zlib.crc32(path.name.encode()))
    real = ReadingGrid.of(recording)
    parts = []
    for table in [real, *variations(real, random)]:
        interval = table.interval * table.summed
        settings = replace(
            recording.settings,
            interval=interval,
            horizons=tuple(horizon for horizon in PRIOR_HORIZONS if horizon * interval <= 4 * 3600),
            quantities=(table.quantity,),
            events=table.events,
        )
        collector = ExampleCollector(REAL if table is real else VARIED)
        for _ in replay(Engine(settings, Model.blank(), on_due=collector), table.readings()):
            pass
        parts.append(examples := collector.examples())
        examples.weight[:] *= REAL_WEIGHT ** (table is real) * RARE_WEIGHT ** (real.quantity != "count")
    return joined(parts)


def train(parts: list[Examples], path: Path) -> None:
    examples = joined(parts)
    fit = fit_trees(fit_linear(examples, Model.blank()), examples, BOOSTING, ignored=IGNORED)
    save_model(fit_band(fit.model, examples), path)
    print(f"{path}: {len(examples.time):,} examples, {path.stat().st_size:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", metavar="ROAD=FILE")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--leave-out", type=Path, metavar="FOLDER")
    parser.add_argument("--cache", type=Path, help="keep the examples here; empty it when a feature changes")
    arguments = parser.parse_args()
    roads, paths = zip(*(word.split("=", 1) for word in arguments.files), strict=True)
    collect = Memory(arguments.cache, verbose=0).cache(examples_of)
    parts = Parallel(-1)(delayed(collect)(Path(path)) for path in paths)
    jobs = [(parts, arguments.out)]
    if arguments.leave_out:
        arguments.leave_out.mkdir(parents=True, exist_ok=True)
        for left_out in sorted(set(roads)):
            others = [part for road, part in zip(roads, parts, strict=True) if road != left_out]
            jobs.append((others, arguments.leave_out / f"without_{left_out}.json"))
    Parallel(-1)(delayed(train)(*job) for job in jobs)


if __name__ == "__main__":
    main()
