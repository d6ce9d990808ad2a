"""What each part of the engine adds, whether accuracy lasts, and how the band holds by time of day.

    python -m benchmarks.accuracy [--set NAME=VALUE ...] FILE=MODEL ...

Each file is replayed from a cold start in the first quantity that it holds, at horizons 1, 2 and 4, and
scored from day 15. Give a model that was trained without that road. --set changes a constant of
`engine/tuning.py`.
"""

import argparse
import os
from ast import literal_eval
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

from edgecast.engine.forecast.ensemble import OUTPUTS
from edgecast.engine.forecast.members import MEMBERS
from edgecast.engine.model import Model
from edgecast.engine.scale import to_units
from edgecast.engine.site import Engine
from edgecast.engine.tuning import Tuning
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import replay

DAY, HORIZONS = 86400, (1, 2, 4)


def run(recording, model, tuning):
    """The MAE of the profile, the members, the blend and the forecast; and the rounds."""
    rows = []

    def on_due(origins, due):
        members = np.moveaxis(due["outputs"][..., : OUTPUTS.index("blend") + 1], -1, 0)
        outputs = np.array([due["target"], 0 * due["target"], *members, due["forecast"]])
        scored = (due["weight"] > 0) & (origins >= recording.first + 14 * DAY)
        rows.append(to_units(due["anchor"] + due["scale"] * outputs)[:, scored].T)

    engine = Engine(replace(recording.settings, tuning=tuning), model, on_due=on_due)
    rounds = [round_ for output in replay(engine, recording) for round_ in output.rounds]
    table = np.concatenate(rows)
    return abs(table[:, 1:] - table[:, :1]).mean(0), rounds


def points(recording, rounds):
    """Columns: target time, truth, value, low, high, last, weekly. Origin and target were both observed."""
    truth = {
        (series, round_.origin): observed
        for round_ in rounds
        for series, observed, quality in zip(round_.series, round_.observed, round_.quality, strict=True)
        if quality != "estimated"
    }
    rows = []
    for round_ in rounds:
        arrays = np.dstack([round_.value, round_.low, round_.high, round_.last, round_.weekly]).tolist()
        for series, forecasts in zip(round_.series, arrays, strict=True):
            for horizon, forecast in zip(HORIZONS, forecasts, strict=True):
                target = round_.origin + horizon * recording.interval
                if (series, target) in truth and (series, round_.origin) in truth:
                    rows.append([target, truth[series, target], *forecast])
    table = np.array(rows)
    return table[table[:, 0] >= recording.first + 14 * DAY].T


def study(tuning, path, model_path):
    quantity = read_files([path], FileOptions()).quantities[0]
    recording = read_files([path], FileOptions(horizons=HORIZONS, quantity=quantity))
    model = load_model(model_path)
    (*alone, blend), rounds = run(recording, model, tuning)
    no_kernel = replace(tuning, first_log_weights={**tuning.first_log_weights, "kernel": -60})
    no_trees = replace(model, forest=Model.blank().forest)
    # The kernel member is the linear one plus FB-KRLS, so without the ridge only the trees are left.
    without = [run(recording, model, no_kernel)[0][-1], run(recording, no_trees, tuning)[0][-1]]
    ablation = [blend, *(error / blend for error in (*alone, *without))]

    time, truth, value, low, high, last, weekly = points(recording, rounds)
    hour = np.array([(t + recording.settings.utc_offset(int(t))) % DAY / 3600 for t in time])
    covered = (low <= truth) & (truth <= high)
    peak = ((hour >= 7) & (hour < 9)) | ((hour >= 16) & (hour < 18))
    coverage = [covered.mean(), covered[hour < 5].mean(), covered[peak].mean()]

    day, ratios = (time - recording.first) / DAY, []
    if day.max() > 150:
        for baseline in (last, weekly):
            for month in ((day >= 30) & (day < 60), day >= day.max() - 30):
                some = month & ~np.isnan(baseline)
                ratios.append(abs(value - truth)[some].mean() / abs(baseline - truth)[some].mean())
    return ablation, coverage, ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("pairs", nargs="+", metavar="FILE=MODEL")
    options = parser.parse_args()
    tuning = Tuning(
        **{name: literal_eval(value) for name, value in (word.split("=") for word in options.set)}
    )
    pairs = [[Path(part) for part in word.split("=")] for word in options.pairs]
    studies = Parallel(-1)(delayed(study)(tuning, *pair) for pair in pairs)
    ablations, coverages, months = zip(*studies, strict=True)
    names = [path.stem for path, _ in pairs]
    mean = ["geometric mean", *np.exp(np.log(ablations).mean(0))]
    for headers, figures, more in [
        (
            [
                "the engine's MAE; the others' over it",
                "engine",
                "profile",
                *MEMBERS,
                "no shift guard",
                "no FB-KRLS",
                "no trees",
            ],
            ablations,
            [mean],
        ),
        (["coverage", "all", "0-5 h", "7-9 and 16-18 h"], coverages, []),
        (["MAE /", "last, month 2", "last, last month", "weekly, month 2", "weekly, last month"], months, []),
    ]:
        rows = [[name, *row] for name, row in zip(names, figures, strict=True) if row]
        print(tabulate(rows + more, headers, "github", ".3f"), end="\n\n")


if __name__ == "__main__":
    main()
