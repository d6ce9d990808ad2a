"""A saved Forecaster: a unit's snapshot file, with two more arrays for what a unit has in its database."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edgecast.engine.records import Bin
from edgecast.engine.snapshot import Snapshot
from edgecast.store.snapshot import read_snapshot, write_snapshot

VERSION = 1  # of `SavedStream`; the cursor, the model and the snapshot have their own
_VERSION_KEY, _KEY = "stream.version", "stream"


class SavedStream(msgspec.Struct):
    config: dict[str, Any]  # keys of a unit's config
    model: bytes | None  # a model file; None for the shipped one
    cursor: bytes
    bins: list[Bin]


def write_state(path: Path, saved: SavedStream, snapshot: Snapshot) -> None:
    packed = np.frombuffer(msgspec.msgpack.encode(saved, enc_hook=np.generic.item), np.uint8)
    write_snapshot(path, {**snapshot, _VERSION_KEY: np.array(VERSION), _KEY: packed})


def read_state(path: Path) -> tuple[SavedStream, Snapshot]:
    try:
        snapshot = read_snapshot(path)
        if int(snapshot[_VERSION_KEY]) <= VERSION:
            return msgspec.msgpack.decode(snapshot[_KEY].tobytes(), type=SavedStream), snapshot
    except (KeyError, ValueError, EOFError, msgspec.MsgspecError):
        raise ValueError(f"{path} is damaged, or is not a saved Forecaster") from None
    raise ValueError(f"{path} was saved by a newer edgecast; upgrade this one")
