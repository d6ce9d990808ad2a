"""Made-up roads at 5 minutes, written once a run."""

from functools import cache

from tests.support.daemon import T0, stamp
from tests.support.logs import waves, write_log

A_DAY = 288


def detectors(number):
    return [f"north-{index:02}" for index in range(number)]


@cache
def counts_file(folder, days, number):
    path, names = folder / f"{days}x{number}.csv", detectors(number)
    with path.open("w") as file:
        file.write("time,detector,count\n")
        for at, counts in enumerate(waves(days * A_DAY, number)[0].astype(int).tolist()):
            time = stamp(T0 + 300 * at)
            file.writelines(f"{time},{name},{count}\n" for name, count in zip(names, counts, strict=True))
    return path


@cache
def log_file(folder, days, number):
    path = folder / f"{days}x{number}.db"
    return write_log(path, *waves(days * A_DAY, number), detectors(number), horizons=(1, 2, 3, 6, 12))
