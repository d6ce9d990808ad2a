"""Requests and replies: a line of JSON each, on a Unix socket. Step counts come before a slow reply."""

import os
import socket
import struct
from pathlib import Path

import msgspec

from edgecast.formats.corrections import Deletion
from edgecast.store.rows import AlertRow, ChanceRow, ForecastRow, MarkedBin

MAX_REQUEST_BYTES = 16 << 20


class AddBins(msgspec.Struct, tag=True):
    bins: list[MarkedBin]


class AddForecasts(msgspec.Struct, tag=True):
    forecasts: list[ForecastRow]


class AddAlerts(msgspec.Struct, tag=True):
    alerts: list[AlertRow] = []
    chances: list[ChanceRow] = []


class Rename(msgspec.Struct, tag=True):
    old: str
    new: str
    force: bool = False


class Forget(msgspec.Struct, tag=True):
    old: str
    delete: Deletion = "nothing"


class Finish(msgspec.Struct, tag=True):
    """Complete what earlier requests have begun, so that the models agree with the log."""


Request = AddBins | AddForecasts | AddAlerts | Rename | Forget | Finish


class Reply(msgspec.Struct):
    error: str | None = None
    rows: dict[str, int] = {}  # by what became of them
    # The rest answers `Finish`.
    live: list[str] = []  # detectors that have reported to this unit
    interval: int = 0
    site_time: int | None = None
    wall: float = 0


def address_of(folder: Path) -> str:
    """It is no file, so it works on a full disk and leaves nothing behind."""
    facts = folder.stat()
    return f"\0edgecast-{facts.st_dev}-{facts.st_ino}"


def is_trusted(peer: socket.socket, folder: Path) -> bool:
    """Such an address has no permissions, so each side asks the kernel who the other is."""
    _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user in (0, os.geteuid(), folder.stat().st_uid)


def line_of(message: Request | Reply | int) -> bytes:
    return msgspec.json.encode(message) + b"\n"
