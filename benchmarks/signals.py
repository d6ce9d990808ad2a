"""What the beat and FB-KRLS add at simulated stop-line loops: python -m benchmarks.signals [FILE]

The demand has the shape of the file's mean count, by default the sample's. The second week is scored.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

from edgecast.engine.durations import DAY
from edgecast.engine.records import Reading
from edgecast.engine.settings import Settings
from edgecast.engine.site import Engine
from edgecast.engine.tuning import Tuning
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import replay
from tests.support.command import SAMPLE_COUNTS
from tests.support.signals import CONTROLS, stop_line_counts
from tools.variations import COUNT, ReadingGrid

DAYS, LOOPS, INTERVALS = 14, 5, (60, 120, 300)
WHOLE = Tuning()
WITHOUT = {
    "beat": replace(WHOLE, beat_largest_swing=1e-6),
    "FB-KRLS": replace(WHOLE, first_log_weights={**WHOLE.first_log_weights, "kernel": -60}),
}


def errors(road, interval, tuning):
    """By control, at horizons 1, 2 and 4."""
    random, counts = np.random.default_rng(0), road.values[: DAYS * DAY // road.interval, :, COUNT]
    demand = np.convolve(np.ma.masked_invalid(counts).mean(1).filled(0), [0.25, 0.5, 0.25], "same")
    demand *= road.interval / 3600 / np.quantile(demand, 0.995)
    loops = [
        stop_line_counts(demand * random.uniform(600, 1800), road.interval, interval, control, random)
        for control in CONTROLS
        for _ in range(LOOPS)
    ]
    sums = np.zeros(len(loops))

    def on_due(origins, due):
        sums[:] += np.nansum(
            abs(due["band"][..., 0] - due["truth"]) * (origins >= road.first + 7 * DAY), (1, 2)
        )

    readings = (
        Reading(f"{number:02}", road.first + at * interval, count, period=interval)
        for at, counts in enumerate(np.transpose(loops).tolist())
        for number, count in enumerate(counts)
    )
    for _ in replay(
        Engine(Settings(interval, (1, 2, 4), tuning=tuning), load_model(), on_due=on_due), readings
    ):
        pass
    return sums.reshape(len(CONTROLS), LOOPS).sum(1)


def main():
    road = ReadingGrid.of(read_files([Path(*sys.argv[1:2] or [SAMPLE_COUNTS])], FileOptions()))
    runs = [(interval, tuning) for interval in INTERVALS for tuning in (WHOLE, *WITHOUT.values())]
    found = np.reshape(
        Parallel(-1)(delayed(errors)(road, *run) for run in runs), (len(INTERVALS), -1, len(CONTROLS))
    )
    rows = [
        [f"{interval} s, no {part}", *own[place] / own[0]]
        for place, part in enumerate(WITHOUT, 1)
        for interval, own in zip(INTERVALS, found, strict=True)
    ]
    print(tabulate(rows, ["MAE over the whole engine's", *CONTROLS], "github", ".3f"))


if __name__ == "__main__":
    main()
