"""False alarms on files as they are, and how soon faults put into them are flagged.

    python -m benchmarks.health FILE ...

From day 15, one detector gets a fault every third day, at a random time from 08:00 to 17:00 and for four
hours: zeros, its last count repeated, or half the flow. The delay runs from the fault's start to the end
of the first interval that is flagged.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

from edgecast.engine.observe.faults import FLAGS
from edgecast.engine.site import Engine
from edgecast.files import FileOptions, read_files
from edgecast.formats.forecasts_csv import stamp
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import replay

HOUR, DAY = 3600, 86400
KINDS = ("dead", "stuck", "halved")


def run(recording, readings):
    """Flagged intervals, and horizon-1 forecasts, by (detector, start)."""
    flagged, forecasts = {}, {}
    for output in replay(Engine(recording.settings, load_model()), readings):
        for bin_ in output.bins:
            for quality in set(bin_.qualities) & set(FLAGS[1:]):
                flagged[bin_.detector, bin_.start] = quality
        for round_ in output.rounds:
            for series, value in zip(round_.series, round_.value[:, 0], strict=True):
                forecasts[series.detector, round_.origin + recording.interval] = value
    return flagged, forecasts


def alarms(flagged):
    """One per run of flags less than six hours apart: detector, start, verdict and flagged intervals."""
    runs, previous = [], None
    for (detector, start), verdict in sorted(flagged.items()):
        if previous is None or previous[0] != detector or start - previous[1] > 6 * HOUR:
            runs.append([detector, stamp(start), verdict, 0])
        runs[-1][3] += 1
        previous = detector, start
    return runs


def with_faults(recording):
    random, step = np.random.default_rng(0), recording.interval
    readings = {(reading.detector, reading.start): reading for reading in recording}
    faults = []
    for number, day in enumerate(range(recording.first + 14 * DAY, recording.last - 2 * DAY, DAY)):
        midnight = day - (day + recording.settings.utc_offset(day)) % DAY
        for place, detector in enumerate(recording.detectors):
            start = midnight + int(random.integers(8 * HOUR, 17 * HOUR)) // step * step
            keys = [key for t in range(start, start + 4 * HOUR, step) if (key := (detector, t)) in readings]
            if (number + place) % 3 or len(keys) < 3 * HOUR / step or not readings[keys[0]].count:
                continue
            kind, first = KINDS[random.integers(3)], readings[keys[0]].count
            for key in keys:
                halved = float(random.binomial(int(readings[key].count), 0.5))
                readings[key] = readings[key]._replace(
                    count={"dead": 0, "stuck": first, "halved": halved}[kind]
                )
            faults.append((kind, keys))
    return readings, faults


def study(path):
    quantity = read_files([path], FileOptions()).quantities[0]
    recording = read_files([path], FileOptions(quantity=quantity, horizons=(1,)))
    found = alarms(run(recording, recording)[0])
    months = len(recording) * recording.interval / (30 * DAY)
    row = [path.stem, len(found), len(found) / months]
    if quantity == "count":
        readings, faults = with_faults(recording)
        flagged, forecasts = run(recording, readings.values())
        results = defaultdict(list)
        for kind, keys in faults:
            start = keys[0][1]
            if kind == "halved":
                third_hour = [
                    key for key in keys if 2 * HOUR <= key[1] - start < 3 * HOUR and key in forecasts
                ]
                actual = sum(readings[key].count for key in third_hour)
                results[kind].append(sum(forecasts[key] for key in third_hour) / max(actual, 1))
            else:
                flag = next((key[1] for key in keys if key in flagged), start + DAY)
                results[kind].append((flag + recording.interval - start) / 60)
        for kind in KINDS[:2]:
            delays = np.quantile(results[kind], [0.5, 0.9], method="higher")
            row.append(" / ".join("over 240" if delay > 240 else f"{delay:.0f}" for delay in delays))
        row += [np.median(results["halved"]), len(faults)]
    return row, [[path.stem, *alarm] for alarm in found]


def main():
    rows, found = zip(*Parallel(-1)(delayed(study)(Path(word)) for word in sys.argv[1:]), strict=True)
    headers = [
        "",
        "alarms",
        "a detector-month",
        "dead, min p50 / p90",
        "stuck",
        "halved: forecast / actual",
        "faults",
    ]
    print(tabulate(rows, headers, "github", ".2f"), end="\n\n")
    print(
        tabulate(
            [alarm for some in found for alarm in some], ["", "detector", "from", "verdict", "intervals"]
        )
    )


if __name__ == "__main__":
    main()
