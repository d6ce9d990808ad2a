"""Rewrite the measured tables in benchmarks/README.md: python -m benchmarks.papers [--engine-only] FILE...

Of each file it studies the detector with the highest mean: its counts, or its travel times if the file has
no counts. --engine-only leaves the published methods' rows as they are, and is much quicker.
"""

import os
import re
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import msgspec

from edgecast.engine.records import Series
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.compare import flow, travel
from edgecast.lab.compare.pairs import pairs_of
from edgecast.lab.compare.plan import FLOW_LAGS, PRESETS, Plan
from edgecast.lab.compare.results import ALL, ARIMA, ENGINE, FOREST, GBRT, LAST, OFF_PEAK, PEAK, WEEKLY
from edgecast.lab.compare.scoring import ranking, ranks, score_series, with_baselines
from edgecast.lab.compare.series_data import collect_series
from tests.support.command import ROOT

DOC = ROOT / "benchmarks" / "README.md"
# By file name: the column's head, zone and holidays. Any other file goes by its own name.
ROADS = {
    "junction_counts": ("Sample", None, None),
    "travel_times": ("Sample", None, None),
    "aarhus_bt_5min": ("Aarhus", "Europe/Copenhagen", "DK"),
    "aarhus_traveltime_5min": ("Aarhus", "Europe/Copenhagen", "DK"),
    "mn_i94_hourly": ("I-94", "America/Chicago", "US-MN"),
    "muenster_junction_hourly": ("Münster", "Europe/Berlin", "DE-NW"),
    "pems_freeway_5min": ("PeMS", "America/Los_Angeles", "US-CA"),
    "uk_a40_15min": ("A40", "Europe/London", "GB"),
    "uk_m67_15min": ("M67", "Europe/London", "GB"),
    "uk_m67_traveltime_15min": ("M67", "Europe/London", "GB"),
}


def nothing(*_):
    pass


def measured(data, horizons, plan, engine_only):
    module, lags = (flow, FLOW_LAGS) if data.series.quantity == "count" else (travel, travel.LAGS)
    if not engine_only:
        return module.study(data, horizons, plan, nothing).result
    by_horizon = [with_baselines(data, pairs_of(data, lags, horizon), {}) for horizon in horizons]
    return score_series(data, by_horizon, travel.periods_of(data, plan)).result


def measure(files, engine_only):
    """By run and then road."""
    results, model = defaultdict(dict), load_model()
    for file in files:
        road, zone, holidays = ROADS.get(file.stem, (file.stem, None, None))
        recording = read_files([file], FileOptions(timezone=zone, holidays=holidays))
        quantity = "count" if "count" in recording.quantities else "travel_time"
        values = defaultdict(list)
        for reading in recording:
            if (value := getattr(reading, quantity)) is not None:
                values[reading.detector].append(value)
        series = Series(max(values, key=lambda detector: fmean(values[detector])), quantity)
        print(file.name, *series, file=sys.stderr)
        for name in "AB" if quantity == "count" else "A":
            plan = Plan(preset=name)
            (data,) = collect_series(recording, recording.settings, model, [series], plan, nothing)
            if quantity == "travel_time":
                result = measured(data, (1, 3600 // recording.interval), plan, engine_only)
                rows = [
                    row if row.horizon == 1 else msgspec.structs.replace(row, horizon=0)
                    for row in result.rows
                ]
                results["travel"][road] = msgspec.structs.replace(result, rows=rows)  # 0 stands for an hour
                continue
            results[name][road] = measured(data, (1, 2), plan, engine_only)
            if name == "A":
                results["tuned"][road] = measured(data, (1,), replace(plan, cross_validate=True), engine_only)
    return results


def column(results, horizon=1, period=ALL, ranked=()):
    """Each method's RMSE over the last value's; for those in `ranked`, with the rank among them."""
    errors = {
        one.method: one.relative_rmse
        for one in ranking(results, {})
        if (one.horizon, one.period) == (horizon, period) and one.method != LAST
    }
    rank = ranks({method: errors[method] for method in ranked if method in errors})
    return {
        name: f"{error:.3f}" + (f" ({rank[name]})" if name in rank else "") for name, error in errors.items()
    }


def tables(results):
    """By the name in the doc's marker: columns by head."""
    ten = list(PRESETS["A"].methods)
    a, b, tuned, links = (results[run].values() for run in ("A", "B", "tuned", "travel"))
    return {
        "flow-ranking": {
            "A: paper": ranks(PRESETS["A"].published_rmse),
            "A: horizon 1": column(a, ranked=ten),
            "A: horizon 2": column(a, 2, ranked=ten),
            "A: cross-validated": column(tuned, ranked=ten),
            "B: paper": ranks(PRESETS["B"].published_rmse),
            "B: horizon 1": column(b, ranked=ten),
            "B: horizon 2": column(b, 2, ranked=ten),
        },
        "flow-roads": {road: column([result]) for road, result in results["A"].items()},
        "travel": {
            **{road: column([result]) for road, result in results["travel"].items()},
            "All": column(links),
            "Peak": column(links, period=PEAK),
            "Off-peak": column(links, period=OFF_PEAK),
            "An hour ahead": column(links, 0),
        },
    }


def markdown(columns):
    order = [*PRESETS["A"].methods, GBRT, FOREST, ARIMA, WEEKLY, ENGINE]
    methods = [method for method in order if any(method in cells for cells in columns.values())]
    rows = [["Method", *columns], ["---", *["---:"] * len(columns)]]
    rows += [[method, *(str(cells.get(method, "")) for cells in columns.values())] for method in methods]
    return [f"| {' | '.join(row)} |" for row in rows]


def main(arguments):
    engine_only = "--engine-only" in arguments
    files = [Path(argument) for argument in arguments if argument != "--engine-only"]
    if not files:
        sys.exit(__doc__)
    found = tables(measure(files, engine_only))
    text = DOC.read_text("utf-8")
    for name, columns in found.items():
        if not any(ENGINE in cells for cells in columns.values()):
            continue  # no file of this kind was given
        old, lines = re.search(rf"<!-- {name} -->\n(.*?)\n\n", text, re.DOTALL), markdown(columns)
        if engine_only:
            *kept, _ = old[1].splitlines()
            if kept[0] != lines[0]:
                sys.exit(f"the table {name} was made from other files: {kept[0]}")
            lines = [*kept, lines[-1]]
        print(*lines, "", sep="\n")
        text = text[: old.start(1)] + "\n".join(lines) + text[old.end(1) :]
    DOC.write_text(text, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
