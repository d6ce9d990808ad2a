"""Every speed and size target beside its peer, on one core: make bench [ROWS="latency memory"]

Scratch files must be on a real disk (see TMPDIR), or nothing is counted as written.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

from benchmarks.speed import centre, commands, daemon, days, library, models, replay, state
from benchmarks.speed.table import markdown

ROWS = {
    measure.__name__: measure
    for measure in (
        *(models.fbkrls, models.trees, replay.replay, replay.single, replay.fleet, replay.scaling),
        *(state.start, state.large),
        *(daemon.memory, daemon.throughput, daemon.latency, daemon.idle, days.writes, days.uplink),
        *(commands.status, commands.history, commands.train, commands.compare, commands.report),
        *(library.library, centre.centre),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)), help="default: the last")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; the rows are {', '.join(ROWS)}")
    os.sched_setaffinity(0, {options.core})  # the brokers, the peers and every other child inherit it
    lines = {}
    try:
        with tempfile.TemporaryDirectory() as folder:
            for name in options.rows or ROWS:
                began = time.monotonic()
                print(f"{name} ...", end=" ", file=sys.stderr, flush=True)
                lines[name] = list(ROWS[name](Path(folder)))
                print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
    finally:
        print(markdown(lines))


if __name__ == "__main__":
    main()
