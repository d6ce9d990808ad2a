"""Reaching a unit: through its daemon if that is running, or else by opening its state folder."""

import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from edgecast.config import Config
from edgecast.daemon.control.editor import Editor
from edgecast.daemon.control.protocol import (
    Finish,
    Forget,
    Rename,
    Reply,
    Request,
    address_of,
    is_trusted,
    line_of,
)
from edgecast.daemon.unit import Unit
from edgecast.errors import EdgecastError
from edgecast.problems import Problems
from edgecast.progress import Progress
from edgecast.store import folder

START_TIMEOUT, ANSWER_TIMEOUT = 5, 120  # seconds
_WHAT_THEN = "What was done is kept. Run this again, with the daemon running or stopped."

Advance = Callable[[int], None]
_Send = Callable[[Request, Advance], Reply]


class UnitAccess:
    """`with UnitAccess(config) as unit: unit.ask(request)`."""

    def __init__(self, config: Config) -> None:
        self._config, self._folder, self._open = config, config.state_path, ExitStack()

    def __enter__(self) -> "UnitAccess":
        with ExitStack() as stack:
            if self._folder.exists() and not os.access(self._folder, os.R_OK):
                raise EdgecastError(f"this user may not read {self._folder}; use sudo")
            daemon = self._connect()
            self._send = stack.enter_context(self._through(daemon) if daemon else self._directly())
            self._open = stack.pop_all()
        return self

    def __exit__(self, *details: object) -> None:
        self._open.close()

    def ask(self, request: Request, advance: Advance = lambda steps: None) -> Reply:
        reply = self._send(request, advance)
        if reply.error:
            raise EdgecastError(reply.error)
        return reply

    def _connect(self) -> socket.socket | None:
        deadline = time.monotonic() + START_TIMEOUT
        while self._folder.is_dir() and folder.is_running(self._folder):
            daemon = socket.socket(socket.AF_UNIX)
            daemon.settimeout(ANSWER_TIMEOUT)
            if daemon.connect_ex(address_of(self._folder)) == 0 and is_trusted(daemon, self._folder):
                return daemon
            daemon.close()
            if time.monotonic() > deadline:
                raise EdgecastError(
                    f"{self._folder} is in use by another command, or by a daemon that is still starting or "
                    "does not answer; try again, or stop the daemon first"
                )
            time.sleep(0.1)
        return None

    @contextmanager
    def _through(self, daemon: socket.socket) -> Iterator[_Send]:
        def send(request: Request, advance: Advance) -> Reply:
            with suppress(OSError):  # a refusal may be waiting all the same
                daemon.sendall(line_of(request))
            with suppress(OSError, msgspec.DecodeError):
                for line in lines:
                    if isinstance(answer := msgspec.json.decode(line, type=Reply | int), Reply):
                        return answer
                    advance(answer)
            raise EdgecastError(f"the daemon has stopped answering. {_WHAT_THEN}")

        with daemon, daemon.makefile("rb") as lines:
            yield send

    @contextmanager
    def _directly(self) -> Iterator[_Send]:
        def send(request: Request, advance: Advance) -> Reply:
            with _as_owner_of(self._folder):
                job = editor.run(request)
                try:
                    while True:
                        next(job)
                        advance(1)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]

        lock = folder.lock(self._folder)
        try:
            with _as_owner_of(self._folder):
                unit = Unit(self._config, Problems(), None)
            editor = Editor(unit, lambda: unit.started)
            with closing(unit.store):
                yield send
        finally:
            os.close(lock)


def edit_detector(config: Config, edit: Rename | Forget) -> Counter[str]:
    """Returns the number of its intervals, by what became of them."""
    if not config.state_path.exists():
        raise EdgecastError(f"there is no unit in {config.state_path} yet")
    with UnitAccess(config) as unit, Progress("Working", unit="steps") as progress:
        unit.ask(Finish(), progress.advance)
        return Counter(unit.ask(edit, progress.advance).rows)


@contextmanager
def _as_owner_of(path: Path) -> Iterator[None]:
    """Under sudo, so that the daemon can write the files that are made."""
    facts, group = path.stat(), os.getegid()
    if os.geteuid() != 0 or facts.st_uid == 0:
        yield
        return
    os.setegid(facts.st_gid)
    os.seteuid(facts.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
