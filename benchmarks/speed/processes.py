"""Child processes, and what they cost."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.command import ROOT

# `make bench` installs the checkout here, without extras and compiled, as on a unit.
UNIT_PYTHON, UNIT_EDGECAST = (ROOT / ".venv" / "unit" / "bin" / name for name in ("python", "edgecast"))

# A child's peak memory starts from its parent's, so a small process has to start it.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float  # of CPU
    peak: float  # bytes resident


def run(*command, **environment):
    done = subprocess.run(
        list(map(str, command)), env=os.environ | environment, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def cost_of(*command):
    return Cost(*map(float, run(sys.executable, "-S", "-c", _LAUNCHER, *command).stdout.split()[-2:]))


def answer_of(module, *arguments, **environment):
    """Run a module of this package in a fresh process, and return the JSON that it prints."""
    command = sys.executable, "-m", f"{__package__}.{module}", *arguments
    return json.loads(run(*command, **environment).stdout)


def cpu_seconds(process):
    """So far, to the nanosecond."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
