"""What reading files and writing forecasts cost beside the engine, in CPU time.

python -m tests.benchmarks.files [WEEKS]
"""

import os
import random
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from edgecast.engine.site import Engine
from edgecast.formats.files import FileOptions, read_files
from edgecast.formats.forecasts_csv import ForecastWriter
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import replay
from edgecast.lab.scorecard import Faults

DETECTORS = 12
ISO = "%Y-%m-%dT%H:%M:%S+01:00"


def report(what, readings, work):
    began = time.process_time()
    result = work()
    print(f"{what:32}{(time.process_time() - began) / readings * 1e6:7.1f} µs a reading")
    return result


def main(weeks):
    chance = random.Random(0)
    stamps = [datetime(2026, 1, 5) + timedelta(minutes=5 * i) for i in range(weeks * 2016)]
    rows = [(stamp, f"d{k}", chance.randrange(30, 60)) for stamp in stamps for k in range(DETECTORS)]
    files = {
        "read, by detector": (sorted(rows, key=lambda row: row[1]), ISO),
        "read, shuffled": (chance.sample(rows, len(rows)), ISO),
        "read, 17/01/2026 07:05": (rows, "%d/%m/%Y %H:%M"),
        "read, in order": (rows, ISO),
    }
    with tempfile.TemporaryDirectory() as folder, Path(folder, "out.csv").open("w") as out:
        path = Path(folder, "counts.csv")
        for what, (ordered, style) in files.items():
            path.write_text(
                "time,detector,count\n" + "".join(f"{t:{style}},{d},{n}\n" for t, d, n in ordered)
            )
            recording = report(
                what, len(rows), lambda: read_files([path], FileOptions(horizons=(1, 2, 3, 6)))
            )
        report("make readings", len(rows), lambda: sum(1 for _ in recording))
        week = list(recording)[: 2016 * DETECTORS]
        engine, faults = Engine(recording.settings, load_model()), Faults()
        outputs = report("engine", len(week), lambda: list(replay(engine, week)))
        writer = ForecastWriter(out, 300, recording.settings.horizons)
        report("write 4 horizons", len(week), lambda: [writer.write(output.rounds) for output in outputs])
        report("scorecard", len(week), lambda: [[faults.see(o.bins) for o in outputs], engine.scores()])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
