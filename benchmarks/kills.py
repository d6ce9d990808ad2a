"""The long crash test: python -m benchmarks.kills [--kills 200] [--seed 1]"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.support.crashes import run_with_kills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    size = {"intervals": 10 * options.kills, "detectors": 16, "seed": options.seed}
    with tempfile.TemporaryDirectory() as folder:
        calm = run_with_kills(Path(folder, "calm"), 0, **size)
        killed = run_with_kills(Path(folder, "killed"), options.kills, **size)
    equal = {
        name: getattr(calm, name) == getattr(killed, name) for name in ("readings", "forecasts", "delivered")
    }
    for name, same in equal.items():
        verdict = "equal to" if same else "NOT AS IN"
        print(f"{name}: {len(getattr(killed, name)):,}, {verdict} the uninterrupted run")
    print(f"{options.kills} kills, {killed.repeats:,} repeats, slowest start {killed.slowest_start:.1f} s")
    return 0 if all(equal.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
