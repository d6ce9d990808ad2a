"""Groups, routes, chances and unusual traffic against their targets.

    python -m benchmarks.alerts [--events FILE.csv] FILE ...

Each file is replayed from a cold start in the first quantity that it holds, and scored from day 15. Its
detectors make one group, or one route. That and its first detectors get alerts at quantiles of their values.
--events has the columns start and end, and is for the first file; the engine is not told of them.
Without any file, it counts the alarms on pure counting noise.
"""

import argparse
import csv
import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.plan import Alert, Group, Threshold
from edgecast.engine.records import Reading
from edgecast.engine.settings import Settings
from edgecast.engine.site import Engine
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import replay

ALL, WATCHED = "all of them", 6
QUANTILES = {"count": [(0.75, True), (0.95, True), (0.25, False)], "travel_time": [(0.9, True), (0.97, True)]}


def planned(recording, quantity):
    detectors, by_start = recording.detectors, {}
    for reading in recording:
        if (value := getattr(reading, quantity)) is not None:
            by_start.setdefault(reading.start, {})[reading.detector] = value
    values = {name: [own[name] for own in by_start.values() if name in own] for name in detectors[:WATCHED]}
    groups = (Group(ALL, detectors, quantity != "count"),) * (len(detectors) > 1)
    if groups:
        values[ALL] = [sum(own.values()) for own in by_start.values() if len(own) == len(detectors)]
    alerts = tuple(
        Alert(f"{name} {share}", Threshold(name, quantity, float(np.quantile(own, share)), above))
        for name, own in values.items()
        for share, above in QUANTILES[quantity]
    )
    return replace(recording.settings, groups=groups, alerts=alerts)


def alarms_of(outputs):
    reports = (report for output in outputs for report in output.alerts)
    return [one for one in reports if one.threshold is None and one.state == "active" and one.detector != ALL]


def study(path):
    quantity = read_files([path], FileOptions()).quantities[0]
    recording = read_files([path], FileOptions(quantity=quantity))
    settings = planned(recording, quantity)
    outputs = list(replay(Engine(settings, load_model()), recording))
    rounds = [round_ for output in outputs for round_ in output.rounds]
    truth = {
        (series.detector, round_.origin): observed
        for round_ in rounds
        for series, observed, quality in zip(round_.series, round_.observed, round_.quality, strict=True)
        if quality != "estimated"
    }
    chances, covered = [], []
    for round_ in (one for one in rounds if one.origin >= recording.first + 14 * DAY):
        row = {series.detector: row for row, series in enumerate(round_.series)}
        for at, horizon in enumerate(settings.horizons):
            target = round_.origin + horizon * settings.interval
            scored = {name for name in row if (name, target) in truth and (name, round_.origin) in truth}
            if ALL in scored:
                low, high = round_.low[:, at], round_.high[:, at]
                bands = (
                    (low[row[ALL]], high[row[ALL]]),
                    (low.sum() - low[row[ALL]], high.sum() - high[row[ALL]]),
                )
                covered.append([low <= truth[ALL, target] <= high for low, high in bands])
            for (_, threshold, _), own in round_.chances.items():
                if (name := threshold.detector) in scored:
                    pair = truth[name, target], round_.value[row[name], at]
                    chances.append([own[at], *map(threshold.is_past, pair)])
    chance, past, point = np.array(chances).T
    fifths = np.minimum(5 * chance, 4).astype(int)
    gap = max(abs((past - chance)[fifths == fifth].mean()) for fifth in np.unique(fifths))
    brier = np.square(past - chance).sum() / np.square(past - point).sum()
    alarms = alarms_of(outputs)
    months = sum(name != ALL for name, _ in truth) * settings.interval / (30 * DAY)
    coverage = np.mean(covered, 0) if covered else [None, None]
    return [path.stem, *coverage, brier, gap, len(alarms) / months], alarms, {time for _, time in truth}


def noise(interval, mean, detectors=12, days=60):
    """Alarms in a detector-month of Poisson counts with a daily wave."""
    starts, random = np.arange(0, days * DAY, interval) + 20_000 * DAY, np.random.default_rng(interval)
    rates = mean * (1 - 0.8 * np.cos(2 * np.pi * starts / DAY))
    readings = (
        Reading(f"d{number}", start, float(count))
        for start, rate in zip(starts.tolist(), rates, strict=True)
        for number, count in enumerate(random.poisson(rate, detectors))
    )
    alarms = alarms_of(replay(Engine(Settings(interval, (1,)), load_model()), readings))
    return interval, mean, len(alarms) / (detectors * days / 30)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=Path)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    studies = Parallel(-1)(map(delayed(study), options.files))
    headers = ["", "group's band", "added bands", "Brier / yes or no", "worst fifth", "unusual a month"]
    print(tabulate([row for row, *_ in studies], headers, "github", ".3f"), end="\n\n")
    if options.events:
        _, alarms, measured = studies[0]
        rows = csv.DictReader(options.events.read_text().splitlines())
        spans = [[datetime.fromisoformat(row[key]).timestamp() for key in ("start", "end")] for row in rows]
        found = [any(start <= one.time <= end + 2 * HOUR for one in alarms) for start, end in spans]
        missed = [datetime.fromtimestamp(end) for (_, end), hit in zip(spans, found, strict=True) if not hit]
        seen = sum(any(abs(time - end) < HOUR for time in measured) for _, end in spans)
        print(f"{sum(found)} of {len(spans)} events found ({seen} have readings), with {len(alarms)} alarms")
        print("missed:", *missed, sep="\n")
    if not options.files:
        cases = [(60, 0.5, 12, 20), (60, 10, 12, 20), (300, 2), (300, 30), (900, 5), (900, 300), (3600, 20)]
        rows = Parallel(-1)(delayed(noise)(*case) for case in cases)
        print(tabulate(rows, ["interval", "mean count", "alarms a detector-month"], "github", ".2f"))


if __name__ == "__main__":
    main()
