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
from msgspec import msgpack

from edgecast.engine.records import Bin
from edgecast.errors import EdgecastError
from edgecast.store.folder import STASH_FILE, sync_folder

# Of a record's `bins` and `state`. When `Bin` changes, raise it, and go on reading the older ones.
VERSION = 2
SLOT_BYTES = 1 << 14  # a larger record would cost as much as a transaction

StateChanges = dict[str, dict[str, bytes | None]]  # by table and key; None deletes


class _StashRecord(msgspec.Struct, array_like=True):
    """The same in every version, so that any release can tell whether a record concerns it."""

    after: bytes  # the id of the transaction that it follows
    serial: int
    bins: msgspec.Raw
    state: msgspec.Raw
    version: int = 1  # last, since 0.1.0 writes none and ignores what follows `state`


class Stash:
    def __init__(self, folder: Path) -> None:
        self._path = folder / STASH_FILE
        self._serial = 0

    def write(self, after: bytes, bins: list[Bin], state: StateChanges) -> bool:
        """Say whether it is on disk."""
        content = msgspec.Raw(msgpack.encode(bins)), msgspec.Raw(msgpack.encode(state))
        data = zlib.compress(msgpack.encode(_StashRecord(after, self._serial, *content, VERSION)), 1)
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

    def read(self, after: bytes) -> tuple[list[Bin], StateChanges]:
        """What was stashed after this transaction. Raises EdgecastError if a newer release stashed it."""
        records = [record for slot in (0, 1) if (record := self._record(slot)) and record.after == after]
        for record in sorted(records, key=lambda record: -record.serial):
            if record.version > VERSION:
                raise self._too_new()
            with suppress(msgspec.DecodeError):
                bins = msgpack.decode(record.bins, type=list[Bin])
                return bins, msgpack.decode(record.state, type=StateChanges)
        return [], {}

    def _record(self, slot: int) -> _StashRecord | None:
        """None if the slot is empty or torn."""
        try:
            with self._path.open("rb", 0) as file:
                file.seek(slot * SLOT_BYTES)
                return msgpack.decode(zlib.decompress(file.read(SLOT_BYTES)), type=_StashRecord)
        except (OSError, zlib.error):
            return None
        except msgspec.DecodeError:  # its checksum is right, so it is no damage
            raise self._too_new() from None

    def _too_new(self) -> EdgecastError:
        return EdgecastError(
            f"{self._path} was written by a newer edgecast, and may hold messages that are not in the "
            "database; upgrade, or move the file away to give them up"
        )
