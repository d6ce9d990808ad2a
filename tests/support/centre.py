"""The real `edgecast centre` as a child process, and what a copy must have in common with its unit."""

import sqlite3
import subprocess
from contextlib import closing

from tests.support.broker import free_port, wait_for
from tests.support.command import EDGECAST

VIEWS = "readings", "occupancies", "forecasts", "alerts", "chances"


def rows(database, view):
    if not database.exists():
        return []
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=30)) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (view,)).fetchall():
            return []
        return sorted(db.execute(f"SELECT * FROM {view}"), key=repr)


def views(database):
    return {view: rows(database, view) for view in VIEWS}


class CentreProcess:
    """`with CentreProcess(folder, "--url", url) as centre` starts it and waits until it has subscribed."""

    def __init__(self, folder, *options):
        self.store, self.port, self.process = folder / "store", free_port(), None
        self._options, self._log = options, folder / f"centre-{self.port}.log"

    @property
    def log(self):
        return self._log.read_text()

    def copy(self, site):
        return self.store / site / "edgecast.db"

    def start(self):
        command = [
            EDGECAST,
            "centre",
            "--store",
            self.store,
            "--listen",
            f"127.0.0.1:{self.port}",
            *self._options,
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        self.wait(lambda: "connected to" in self.log)
        return self

    def wait(self, condition, what="the condition"):
        def check():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(check, what)

    def wait_equal(self, site, database):
        try:
            wait_for(lambda: views(self.copy(site)) == views(database), timeout=60)
        finally:
            assert views(self.copy(site)) == views(database), self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log, self.log
