"""Field conditions in random combination: python -m benchmarks.field FILE... [--scenarios 1000]"""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.support.field import AGES, YOUNG, faults_of, road_of, scenario


def run(path, age, seeds):
    road, failed = road_of(path, age), []
    for seed in seeds:
        day = scenario(road, seed)
        if faults := faults_of(road, day):
            failed.append(list(faults))
            lines = [f"seed {seed}, {path.stem} after {age} days: {'; '.join(day.told)}"]
            print("\n    ".join(lines + [f"{name}: {fault}" for name, fault in faults.items()]), flush=True)
    road_of.cache_clear()
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--scenarios", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED", help="run these again")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    roads = list(product(sorted(options.files), AGES))
    seeds = options.only or range(options.first, options.first + options.scenarios)
    jobs = [(*road, [s for s in seeds if s % len(roads) == number]) for number, road in enumerate(roads)]
    with ProcessPoolExecutor(options.jobs) as pool:
        results = pool.map(run, *zip(*(job for job in jobs if job[2]), strict=True))
        failed = [faults for result in results for faults in result]
    broken = sum(faults != [YOUNG] for faults in failed)
    print(f"{len(seeds) - broken:,} of {len(seeds):,} scenarios hold")
    for name, count in Counter(name for faults in failed for name in faults).items():
        print(f"{name}: {count} fail")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
