"""A simulated year of 16 detectors through engine and store: python -m benchmarks.year"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

from tests.support.daemon import T0
from tests.support.site import OfflineUnit, traffic

DAY = 86400
DETECTORS = [f"north-{number}" for number in range(16)]
SETTLED = 120  # days: the 90 of retention, and a month more


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    days = parser.parse_args().days
    sizes = {}
    with tempfile.TemporaryDirectory() as folder:
        unit = OfflineUnit(Path(folder))
        print("day  peak memory MB  database MB   (memory includes this harness)")
        for day in range(1, days + 1):
            for hour in range(24 * (day - 1), 24 * day):
                assert unit.play(traffic(12, DETECTORS, T0 + hour * 3600, seed=hour))
                unit.deliver()
            if day % 30 == 0 or day == days:
                memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
                sizes[day] = memory, unit.store.file_bytes() / 1e6
                print(f"{day:3}  {sizes[day][0]:14.1f}  {sizes[day][1]:11.1f}", flush=True)
    if days <= SETTLED:
        return 0
    growth = [last / settled - 1 for last, settled in zip(sizes[days], sizes[SETTLED], strict=True)]
    print(f"growth since day {SETTLED}: memory {growth[0]:+.1%}, database {growth[1]:+.1%}")
    return 0 if max(growth) < 0.03 else 1


if __name__ == "__main__":
    sys.exit(main())
