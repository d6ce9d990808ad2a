"""The whole `replay` process, start-up and reading the file included."""

import shutil
import time
from functools import cache

from benchmarks.speed import first_release
from benchmarks.speed.inputs import A_DAY, counts_file
from benchmarks.speed.processes import UNIT_EDGECAST, cost_of
from benchmarks.speed.table import Line, duration, faster, megabytes
from tests.support.daemon import Daemon

DAYS, DETECTORS = 30, 12
PEER_STEPS = 150
SITES = 200


def replay(folder):
    ours = _cost(folder, DAYS, DETECTORS).seconds / (DAYS * A_DAY * DETECTORS)
    theirs = _mlforecast(counts_file(folder, DAYS, DETECTORS))
    yield faster("A reading, 12 detectors, 4 horizons", ours, "mlforecast with LightGBM", theirs, 25)


def single(folder):
    """Release 0.1.0 has no `import`, so its replay stands beside that too."""
    for days, interval, name in (42, 300, "6 weeks at 5 minutes"), (364, 3600, "a year of hours"):
        export, readings = counts_file(folder, days, 1, interval), days * 86400 // interval
        theirs = cost_of(*first_release.command(folder), "replay", export).seconds / readings
        config = Daemon(folder / f"single-{interval}", "mqtt://127.0.0.1:1", interval=interval).config
        for command, *options in ["replay"], ["import", "--config", config]:
            ours = cost_of(UNIT_EDGECAST, command, export, *options).seconds / readings
            yield faster(f"`{command}`, 1 detector, {name}: a reading", ours, first_release.NAME, theirs, 2)


def fleet(folder):
    sites, days = folder / "fleet", 7
    sites.mkdir()
    files = [
        shutil.copy(counts_file(folder, days, 4), sites / f"site-{number}.csv") for number in range(SITES)
    ]
    ours, theirs = (
        cost_of(*command, "replay", "--fleet", "--jobs", 1, *files).seconds
        for command in ([UNIT_EDGECAST], first_release.command(folder))
    )
    yield faster(f"{SITES} sites of 4 detectors, {days} days", ours, first_release.NAME, theirs, 2)


def scaling(folder):
    for what, small, large in (
        ("100 detectors, 2 days", (2, 1), (2, 100)),
        ("1,000 detectors, 2 days", (2, 100), (2, 1000)),
        ("12 detectors, 30 days", (DAYS // 10, DETECTORS), (DAYS, DETECTORS)),
    ):
        work = large[0] * large[1] // (small[0] * small[1])
        peer = f"{small[1]} detector{'s' * (small[1] > 1)}" if small[0] == large[0] else f"{small[0]} days"
        costs = zip(_cost(folder, *large), _cost(folder, *small), strict=True)
        for (more, less), name, text in zip(costs, ("time", "memory"), (duration, megabytes), strict=True):
            ratio = more / less
            yield Line(
                f"{what}: {name}",
                text(more),
                f"{peer}: {text(less)}",
                ratio,
                f"at most {work}×",
                ratio <= work,
            )


@cache
def _cost(folder, days, detectors):
    return cost_of(UNIT_EDGECAST, "replay", counts_file(folder, days, detectors), "--horizons", "1,2,3,4")


def _mlforecast(path):
    """CPU seconds a reading for `update` and `predict` alone: imports, reading and fitting are free."""
    import pandas as pd
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    table = pd.read_csv(path).rename(columns={"detector": "unique_id", "time": "ds", "count": "y"})
    table = table.assign(ds=pd.to_datetime(table.ds).dt.tz_localize(None), y=table.y.astype(float))
    past, coming = table[: -PEER_STEPS * DETECTORS], table[-PEER_STEPS * DETECTORS :]
    peer = MLForecast(
        LGBMRegressor(n_estimators=150, num_leaves=31, n_jobs=1, verbosity=-1),
        freq="5min",
        lags=[1, 2, 3, 4, A_DAY, 7 * A_DAY],
        lag_transforms={1: [RollingMean(12), RollingMean(A_DAY)]},
        date_features=["hour", "dayofweek"],
    )
    peer.fit(past, static_features=[], keep_last_n=7 * A_DAY)
    peer.predict(4)
    intervals = [rows for _, rows in coming.groupby("ds")]
    began = time.process_time()
    for rows in intervals:
        peer.update(rows)
        peer.predict(4)
    return (time.process_time() - began) / len(coming)
