"""The daemon's end of the control socket. It serves one command at a time, in slices between other work."""

import select
import socket
import time
from contextlib import suppress
from math import inf
from pathlib import Path

import msgspec

from edgecast.daemon.control.editor import Editor, Steps
from edgecast.daemon.control.protocol import (
    MAX_REQUEST_BYTES,
    Finish,
    Reply,
    Request,
    address_of,
    is_trusted,
    line_of,
)
from edgecast.problems import log

SLICE = 0.05  # seconds of work, after which messages and forecasts have their turn
SEND_TIMEOUT = 1


class ControlServer:
    def __init__(self, folder: Path, editor: Editor) -> None:
        self._folder, self._editor = folder, editor
        self._client: socket.socket | None = None
        self._received = bytearray()
        self._job: Steps[Reply] | None = None
        self._job_is_clients = self._worked = False
        self._sockets = select.poll()
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            self._listener.bind(address_of(folder))
            self._listener.listen()
            self._sockets.register(self._listener, select.POLLIN)
        except OSError as error:
            log.warning("no control socket (%s); stop the daemon to import, rename or forget", error.strerror)
            self._listener.close()
        self.finish_unasked()

    def register(self, poll: "select.poll") -> float:
        for sock in (self._listener, self._client):
            if sock and sock.fileno() >= 0:
                poll.register(sock, select.POLLIN)
        return 0 if self._job or self._worked else inf

    def step(self) -> None:
        if ready := dict(self._sockets.poll(0)):
            if self._client and self._client.fileno() in ready:
                self._receive(self._client)
            if self._listener.fileno() in ready:
                self._accept()
        if self._job is None and self._received.endswith(b"\n"):
            self._begin()
        self._worked = self._job is not None
        if self._job:
            self._work(self._job)

    def _accept(self) -> None:
        with suppress(OSError):
            client, _ = self._listener.accept()
            client.settimeout(SEND_TIMEOUT)
            if not is_trusted(client, self._folder):
                refusal = "only root and the daemon's own user may change this unit; use sudo"
            elif self._client:
                refusal = "another import, rename or forget is at work on this unit; wait until it ends"
            else:
                self._client = client
                self._sockets.register(client, select.POLLIN)
                return
            with client:
                client.sendall(line_of(Reply(error=refusal)))

    def _receive(self, client: socket.socket) -> None:
        data = b""
        with suppress(OSError):
            data = client.recv(1 << 20)
        self._received += data
        if not data or len(self._received) > MAX_REQUEST_BYTES:
            self._drop(client)

    def _begin(self) -> None:
        received, self._received = self._received, bytearray()
        try:
            request = msgspec.json.decode(received, type=Request)
        except (msgspec.DecodeError, UnicodeDecodeError):
            self._send(Reply(error="the daemon is of another version than this command; restart it"))
        else:
            self._job, self._job_is_clients = self._editor.run(request), True

    def _work(self, job: Steps[Reply]) -> None:
        deadline, steps = time.monotonic() + SLICE, 0
        try:
            while time.monotonic() < deadline:
                next(job)
                steps += 1
        except StopIteration as end:
            self._job = None
            if self._job_is_clients:
                self._send(end.value)
            elif end.value.error:
                log.warning("%s", end.value.error)
            if not (end.value.error or self._client):  # the plan may have changed meanwhile
                self.finish_unasked()
        else:
            self._send(steps)

    def _send(self, message: Reply | int) -> None:
        if client := self._client:
            try:
                client.sendall(line_of(message))
            except OSError:
                self._drop(client)

    def _drop(self, client: socket.socket) -> None:
        self._sockets.unregister(client)
        client.close()
        self._client, self._received, self._job_is_clients = None, bytearray(), False
        self.finish_unasked()

    def finish_unasked(self) -> None:
        """After a crash, a command that was killed, or a change of plan."""
        if self._job is None and self._editor.has_unfinished:
            self._job, self._job_is_clients = self._editor.run(Finish()), False
