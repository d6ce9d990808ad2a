"""A synced copy of the changes that are still to go into the database, for a fraction of a commit's wear.

The smallest transaction writes about 18 kB, most of it SQLite's index of the write-ahead log; this writes
one block. Each record holds all that has changed since the last transaction. Records take turns in two
slots, so one that a power cut tears leaves the one before it. zlib supplies the length and the checksum.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from edgecast.engine.records import Bin
from edgecast.store.folder import STASH_FILE, sync_folder

SLOT_BYTES = 1 << 14  # a larger record would cost as much as a transaction

State = dict[str, dict[str, bytes | None]]  # by table and key


class Record(msgspec.Struct, array_like=True):
    after: bytes  # the mark of the transaction that it follows
    serial: int
    bins: list[Bin]
    state: State


class Stash:
    def __init__(self, folder: Path) -> None:
        self._path = folder / STASH_FILE
        self._serial = 0

    def write(self, after: bytes, bins: list[Bin], state: State) -> bool:
        """Say whether it is on disk."""
        data = zlib.compress(msgspec.msgpack.encode(Record(after, self._serial, bins, state)), 1)
        if len(data) > SLOT_BYTES:
            return False
        try:
            with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC, 0o644), "wb") as file:
                file.seek(self._serial % 2 * SLOT_BYTES)
                file.write(data)
            if not self._serial:  # the file may be new
                sync_folder(self._path.parent)
        except OSError:
            return False
        self._serial += 1
        return True

    def read(self, after: bytes) -> Record | None:
        """The latest whole record that follows this transaction."""
        records = []
        for offset in (0, SLOT_BYTES):
            with suppress(OSError, zlib.error, msgspec.DecodeError), self._path.open("rb", 0) as file:
                file.seek(offset)
                records.append(msgspec.msgpack.decode(zlib.decompress(file.read(SLOT_BYTES)), type=Record))
        following = (record for record in records if record.after == after)
        return max(following, key=lambda record: record.serial, default=None)
