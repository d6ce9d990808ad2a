"""What `edgecast report` costs on a long log and on a wide one, and what --report adds to a replay.

python -m tests.benchmarks.report [FOLDER]    (a folder keeps the inputs for the next run)
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.command import EDGECAST, SAMPLE_COUNTS

WEEK = 2016
LOGS = [(2, 12), (26, 12), (2, 300)]  # weeks, detectors
# In a process of its own, since a child's peak memory starts from its parent's.
WRITE = """import sys, pathlib
from tests.support.logs import waves, write_log
write_log(pathlib.Path(sys.argv[1]), *waves(*map(int, sys.argv[2:])), horizons=(1, 2, 3, 6, 12))"""


def measure(what, page, *arguments):
    page.unlink(missing_ok=True)
    process = subprocess.Popen([EDGECAST, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    size = f"{page.stat().st_size / 1e6:5.1f} MB page" if page.exists() else ""
    print(
        f"{what:28}{usage.ru_utime + usage.ru_stime:6.1f} s CPU{usage.ru_maxrss / 1024:6.0f} MB peak {size}"
    )


def main(folder):
    page = folder / "report.html"
    for weeks, detectors in LOGS:
        log = folder / f"{weeks}x{detectors}.db"
        if not log.exists():
            subprocess.run([sys.executable, "-c", WRITE, log, str(weeks * WEEK), str(detectors)], check=True)
        measure(f"{weeks} weeks, {detectors} detectors", page, "report", log, "--out", page)
    measure("replay of the sample", page, "replay", SAMPLE_COUNTS)
    measure("the same with --report", page, "replay", SAMPLE_COUNTS, "--report", page)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
