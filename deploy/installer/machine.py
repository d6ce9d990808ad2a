"""The system that is installed to: its folders, the service's user, and systemd."""

import os
import subprocess
import time
from pathlib import Path

from . import Failure

NAME = "edgecast"
SETTLING_SECONDS = 10  # for which a new version must stay up


def call(*command: str | Path, stdin: str = "", account: tuple[int, int] | None = None) -> str:
    """What a command printed. With `account`, root runs it as that user and group."""
    user, group = account if account and os.geteuid() == 0 else (None, None)
    try:
        done = subprocess.run(
            command,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            cwd="/",
            user=user,
            group=group,
            extra_groups=None if user is None else [],
            check=False,
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise Failure(done.stdout.strip() or f"{command[0]} ended with status {done.returncode}")
    return done.stdout


class OfflineSystem:
    """A system's files under a folder. Nothing runs there, so there is nothing to start or stop."""

    runs_services = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "opt" / NAME
        self.current = self.home / "current"
        self.command = root / "usr/local/bin" / NAME
        self.config = root / "etc" / NAME / "edgecast.toml"
        self.credentials = root / "etc/credstore"
        self.state = root / "var/lib" / NAME
        self.unit = root / "etc/systemd/system" / f"{NAME}.service"

    def account(self) -> tuple[int, int]:
        """The service's user and group, made if need be."""
        (self.root / "etc").mkdir(exist_ok=True)
        line = f'u {NAME} - "edgecast traffic forecasts" /var/lib/{NAME}\n'
        call("systemd-sysusers", f"--root={self.root}", "-", stdin=line)
        users = (entry.split(":") for entry in (self.root / "etc/passwd").read_text().splitlines())
        return next((int(user[2]), int(user[3])) for user in users if user[0] == NAME)

    def enable(self) -> None:
        self.systemctl("enable", self.unit.name)

    def disable(self) -> None:
        self.systemctl("disable", self.unit.name)

    def systemctl(self, *arguments: str) -> str:
        return call("systemctl", f"--root={self.root}", *arguments)

    def start(self) -> None:
        """Raises Failure unless the daemon comes up and stays up."""

    def stop(self) -> None:
        pass

    def reload(self) -> None:
        """Have systemd read the unit files again."""


class LiveSystem(OfflineSystem):
    """The system that this is running on."""

    runs_services = True

    def systemctl(self, *arguments: str) -> str:
        return call("systemctl", *arguments)

    def start(self) -> None:
        try:
            self.systemctl("start", self.unit.name)  # returns once the daemon says that it is ready
            first = self._process()
            time.sleep(SETTLING_SECONDS)
            if first == "0" or self._process() != first:
                raise Failure("the daemon ended soon after it had started")
        except Failure as failure:
            raise Failure(f"{failure}\nIts log: journalctl -u {NAME} -n 30") from None

    def stop(self) -> None:
        if self.unit.exists():
            self.systemctl("stop", self.unit.name)

    def reload(self) -> None:
        self.systemctl("daemon-reload")

    def _process(self) -> str:
        return self.systemctl("show", "--property=MainPID", "--value", self.unit.name).strip()
