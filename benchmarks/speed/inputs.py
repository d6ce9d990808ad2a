"""Made-up roads at 5 minutes, written once a run."""

import json
from functools import cache

from tests.support.daemon import T0, stamp
from tests.support.logs import waves, write_log

A_DAY = 288


def detectors(number):
    return [f"north-{index:02}" for index in range(number)]


def _group_with_alert(name, members):
    return f"""
[[group]]
name = "{name}"
members = {json.dumps(members)}

[[alert]]
name = "{name}-busy"
detector = "{name}"
quantity = "count"
above = 640
"""


# For 16 detectors. Its alerts come and go each day. The groups' forecasts go out before the detectors'.
PLAN = _group_with_alert("inbound", detectors(16)[:8]) + _group_with_alert("exits", detectors(16)[8:])


@cache
def counts_file(folder, days, number, interval=300):
    path, names = folder / f"{days}x{number}x{interval}.csv", detectors(number)
    totals = waves(days * A_DAY, number)[0].reshape(-1, interval // 300, number).sum(1)
    with path.open("w") as file:
        file.write("time,detector,count\n")
        for at, counts in enumerate(totals.astype(int).tolist()):
            time = stamp(T0 + interval * at)
            file.writelines(f"{time},{name},{count}\n" for name, count in zip(names, counts, strict=True))
    return path


@cache
def log_file(folder, days, number):
    path = folder / f"{days}x{number}.db"
    return write_log(path, *waves(days * A_DAY, number), detectors(number), horizons=(1, 2, 3, 6, 12))
