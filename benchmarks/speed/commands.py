"""The other commands, as whole processes."""

import re
import shutil
from statistics import median

from benchmarks.speed.daemon import site
from benchmarks.speed.inputs import A_DAY, counts_file, detectors, log_file
from benchmarks.speed.processes import UNIT_EDGECAST, UNIT_PYTHON, cost_of, run
from benchmarks.speed.table import Line, duration, megabytes
from edgecast.cli import COMMANDS
from tests.support.broker import Client
from tests.support.command import EDGECAST
from tests.support.daemon import T0, Daemon, stamp
from tests.support.site import traffic

HALF_A_YEAR = 26 * 7, 12  # days and detectors
BASE_IMPORTS = "import click, numpy, paho.mqtt.client, sqlite_utils"


def status(folder):
    helps = [[], *([name] for name in COMMANDS)]
    logs = [run(UNIT_EDGECAST, *name, "--help", PYTHONPROFILEIMPORTTIME="1").stderr for name in helps]
    assert all("click" in log for log in logs)
    heavy = sum(bool(re.search(r"\| +numpy$", log, re.MULTILINE)) for log in logs)
    yield Line("`--help` pages that import NumPy", f"{heavy} of {len(logs)}", target="none", met=not heavy)

    state, end = folder / "full", T0 + 300 * A_DAY * HALF_A_YEAR[0]
    state.mkdir(exist_ok=True)
    size = shutil.copy(log_file(folder, *HALF_A_YEAR), state / "edgecast.db").stat().st_size
    with site(folder, state_dir=str(state)) as (broker, daemon), Client(broker) as client:
        # The made-up log comes without models, and `status` warns until the restart that they were relearned.
        daemon.stop()
        daemon.start()
        client.publish_all(traffic(3, detectors(12), end))
        daemon.wait_status(lambda status: status.get("origin") == stamp(end + 600))
        commands = (UNIT_EDGECAST, "status", "--config", daemon.config), (UNIT_PYTHON, "-c", BASE_IMPORTS)
        turns = [[cost_of(*command).seconds for command in commands] for _ in range(7)]
    ours, base = map(median, zip(*turns, strict=True))
    what, peer = f"`status`, {size / 1e6:.0f} MB database", f"the base imports: {duration(base)}"
    yield Line(what, duration(ours), peer, ours / base, "under 2×", ours < 2 * base)


def history(folder):
    """With the daemon stopped, so that all the work is the command's."""
    days, number = 6 * 7, 12
    export, backup = counts_file(folder, days, number), folder / "backup.db"
    replayed = cost_of(UNIT_EDGECAST, "replay", export).seconds
    first, second = (Daemon(folder / name, "mqtt://127.0.0.1:1").config for name in ("first", "second"))
    for what, *arguments in (
        (f"`import`, {days // 7} weeks of {number} detectors", "import", export, "--config", first),
        ("`backup` of that", "backup", "--out", backup, "--config", first),
        ("`import` of the backup", "import", backup, "--config", second),
        ("`rename`", "rename", detectors(1)[0], "other", "--config", second),
    ):
        cost = cost_of(UNIT_EDGECAST, *arguments)
        measured = f"{duration(cost.seconds)}, {megabytes(cost.peak)}"
        yield Line(what, measured, f"`replay` of it: {duration(replayed)}", cost.seconds / replayed)


def train(folder):
    yield _timed("train", counts_file(folder, *HALF_A_YEAR), "--out", folder / "site.model")


def compare(folder):
    yield _timed("compare", counts_file(folder, *HALF_A_YEAR), "--jobs", 1)


def report(folder):
    yield _timed("report", log_file(folder, *HALF_A_YEAR), "--out", folder / "report.html")


def _timed(*arguments):
    cost = cost_of(EDGECAST, *arguments)
    return Line("26 weeks of 12 detectors", f"{duration(cost.seconds)}, {megabytes(cost.peak)}")
