"""The learned state on disk. It is only a cache: without it, the engine learns again from the log.

The file is a checksum, the arrays' names, and the arrays, one after another in NumPy's own format.
"""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgecast.daemon.folder import replacing
from edgecast.daemon.problems import log

SNAPSHOT_FILE = "learned.bin"
_CHECKSUM_BYTES = 4


def save_snapshot(folder: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Raises OSError, and then leaves the previous snapshot as it was."""
    with replacing(folder / SNAPSHOT_FILE, durable=True) as file:
        file.write(bytes(_CHECKSUM_BYTES))
        for array in (np.array(list(arrays)), *arrays.values()):
            np.save(file, array, allow_pickle=False)
        checksum = _checksum(file)
        file.seek(0)
        file.write(checksum)


def load_snapshot(folder: Path) -> dict[str, NDArray[Any]] | None:
    path = folder / SNAPSHOT_FILE
    try:
        with path.open("rb") as file:
            if file.read(_CHECKSUM_BYTES) != _checksum(file):
                raise ValueError("its checksum does not match")
            file.seek(_CHECKSUM_BYTES)
            return {name: np.load(file) for name in np.load(file).tolist()}
    except FileNotFoundError:
        return None
    except (OSError, ValueError, EOFError) as error:
        log.warning("%s cannot be used (%s); learning again from the log", path, error)
        return None


def _checksum(file: BinaryIO) -> bytes:
    file.seek(_CHECKSUM_BYTES)
    checksum = 0
    while chunk := file.read(1 << 16):
        checksum = zlib.crc32(chunk, checksum)
    return checksum.to_bytes(_CHECKSUM_BYTES)
