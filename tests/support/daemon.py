"""The real daemon as a child process, with a config and a state folder of its own."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psutil

from tests.support.broker import wait_for
from tests.support.command import EDGECAST

SITE = "cab-1"
LIVE, BACKLOG, STATUS = (f"edgecast/{SITE}/{topic}" for topic in ("forecast/#", "backlog/#", "status"))
T0 = int(datetime(2026, 3, 10, 7, tzinfo=UTC).timestamp())

# Runs the command with both clocks moved by the two numbers in a file.
_WITH_CLOCKS = """
import os, time
def moved(clock, which, path=os.environ["CLOCK_FILE"]):
    def read():
        with open(path) as file:
            return clock() + float(file.read().split()[which])
    return read
time.time, time.monotonic = moved(time.time, 0), moved(time.monotonic, 1)
from edgecast.cli import main
main()
"""


def stamp(instant):
    return datetime.fromtimestamp(instant, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def reading(detector, start, count=None, site=SITE, **values):
    """A native message, as (topic, payload)."""
    values = values if count is None else {"count": count, **values}
    return f"edgecast/{site}/readings/{detector}", {"start": stamp(start), **values}


def toml(table):
    plain = [f"{key} = {json.dumps(value)}" for key, value in table.items() if not isinstance(value, dict)]
    tables = [f"[{key}]\n{toml(value)}" for key, value in table.items() if isinstance(value, dict)]
    return "\n".join(plain + tables) + "\n"


class Daemon:
    """`with Daemon(folder, broker.url, interval=900) as daemon` starts it and waits until it is online.

    Keywords are config keys, with dicts for tables; `extra` is TOML to append. The clock is "data" unless
    given. With `wall`, the unit's clock starts at that instant, and `set_clock` and `pass_time` move it.
    """

    def __init__(self, folder, url=None, *, extra="", env=None, wall=None, **keys):
        folder.mkdir(exist_ok=True)
        self.folder, self.extra, self.env = folder, extra, dict(env or {})
        self.config, self.state = folder / "edgecast.toml", Path(keys.get("state_dir", folder / "state"))
        self.database = self.state / "edgecast.db"
        self.keys = {"site": SITE, "timezone": "Europe/Berlin", "state_dir": str(self.state), "clock": "data"}
        self.keys |= {"broker": {"url": url}}
        self.configure(**keys)
        self.command, self.process = [EDGECAST], None
        if wall is not None:
            # So that time passing at a stroke does not look like a dead link.
            self.configure(broker={"keepalive": 3600, **self.keys["broker"]})
            self.command = [sys.executable, "-c", _WITH_CLOCKS]
            self.env["CLOCK_FILE"] = str(folder / "clocks")
            self._ahead = [0, 0]
            self.set_clock(wall)

    def configure(self, **keys):
        self.keys |= keys
        self.config.write_text(toml(self.keys) + self.extra)

    def set_clock(self, instant):
        """Step the wall clock, as NTP would."""
        self._ahead[0] = instant - datetime.now(UTC).timestamp()
        self.pass_time(0)

    def pass_time(self, seconds):
        """Move both clocks on."""
        self._ahead = [ahead + seconds for ahead in self._ahead]
        (self.folder / "clocks.new").write_text("{} {}".format(*self._ahead))
        (self.folder / "clocks.new").replace(self.folder / "clocks")

    def start(self, online=True, **options):
        (self.state / "status.json").unlink(missing_ok=True)
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "run", "--config", self.config],
                stderr=log,
                env=os.environ | self.env,
                **options,
            )
        if online:
            self.wait_status(lambda status: status["state"] == "online")
        return self

    def stop(self):
        """A clean stop."""
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def status(self):
        """The status in the state folder, or None."""
        try:
            return json.loads((self.state / "status.json").read_text())
        except FileNotFoundError:
            return None

    def peak_memory(self):
        """Bytes."""
        return 1024 * int(
            re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]
        )

    def listening_ports(self):
        sockets = psutil.Process(self.process.pid).net_connections()
        return [socket.laddr for socket in sockets if socket.status != psutil.CONN_ESTABLISHED]

    def query(self, sql, *parameters):
        with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=ro", uri=True, timeout=30)) as db:
            return db.execute(sql, parameters).fetchall()

    def count(self, view, where="1"):
        return self.query(f"SELECT count(*) FROM {view} WHERE {where}")[0][0]

    def wait(self, condition, what="the condition"):
        """Like wait_for, but it fails at once if the daemon ends, and shows its log."""

        def check():
            assert self.process.poll() is None, "the daemon ended"
            return condition()

        try:
            return wait_for(check, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\nlog:\n{self.log}\nstatus: {self.status}") from None

    def wait_status(self, where):
        return self.wait(lambda: (status := self.status) and where(status) and status, "a status")

    def wait_problem(self, kind, words=""):
        return self.wait_status(lambda s: kind in s["problems"] and words in s["problems"][kind])

    def wait_readings(self, number):
        self.wait(lambda: self.count("readings") >= number, f"{number} readings")

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        assert self.process is None or "Traceback" not in self.log, self.log
