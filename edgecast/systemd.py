"""Telling systemd how the service is doing, and logging in the journal's manner."""

import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress

_SYSLOG_PRIORITY = {logging.INFO: 6, logging.WARNING: 4}


class SystemdNotifier:
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        microseconds = os.environ.get("WATCHDOG_USEC", "")
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        watched = address and ours and microseconds.isdecimal() and int(microseconds)
        self.period = int(microseconds) / 4e6 if watched else float("inf")
        self._fed = -float("inf")
        self._extended = time.monotonic()

    def send(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, self._address)

    def still_starting(self) -> None:
        """Learning from the log can take a Pi longer than systemd waits, at the start or later."""
        if time.monotonic() - self._extended > 10:
            self._extended = time.monotonic()
            self.send("EXTEND_TIMEOUT_USEC=90000000", "WATCHDOG=1", "STATUS=learning from the log")

    def feed_watchdog(self, now: float) -> None:
        """To be called only by a loop that has just finished a step."""
        if self.period < float("inf") and now - self._fed >= self.period:
            self._fed = now
            self.send("WATCHDOG=1")


def caught_signals() -> set[int]:
    """A set that gathers those that ask a service to stop or reload."""
    signals: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.add(received))
    return signals


class _JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_PRIORITY.get(record.levelno, 3)}>{super().format(record)}"


def log_to_stderr() -> None:
    """The journal adds the time itself, and takes the level from a prefix."""
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        handler.setFormatter(_JournalFormatter())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.raiseExceptions = False  # a log on a full disk is no reason for more noise
    logging.basicConfig(level=logging.INFO, handlers=[handler])
