"""The learned state on disk. It is only a cache: without it, the engine learns again from the log.

The file is a checksum and a compressed `.npz` archive. Up to release 0.2.0 it had the arrays' names and the
arrays, each as a `.npy` file. The checksum is inverted since then, so that those releases refuse the archive.
"""

import weakref
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.typing import NDArray

from edgecast.problems import log
from edgecast.store.folder import replacing

SNAPSHOT_FILE = "learned.bin"
_CHECKSUM_BYTES, _INVERTED = 4, 0xFFFFFFFF


def save_snapshot(folder: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    write_snapshot(folder / SNAPSHOT_FILE, arrays)


def write_snapshot(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Raises OSError, and then leaves the previous snapshot as it was."""
    with replacing(path, durable=True) as file:
        file.write(bytes(_CHECKSUM_BYTES))
        # np.savez_compressed would take several times as long, and gain little.
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        checksum = _checksum(file) ^ _INVERTED
        file.seek(0)
        file.write(checksum.to_bytes(_CHECKSUM_BYTES))


def load_snapshot(folder: Path) -> Mapping[str, NDArray[Any]] | None:
    path = folder / SNAPSHOT_FILE
    try:
        return read_snapshot(path)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, EOFError) as error:
        log.warning("%s cannot be used (%s); learning again from the log", path, error)
        return None


def read_snapshot(path: Path) -> Mapping[str, NDArray[Any]]:
    """It reads an array when that is asked for, so that restoring does not hold the state twice."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))  # stays the same file if a newer one takes its name
        if int.from_bytes(file.read(_CHECKSUM_BYTES)) ^ _checksum(file) not in (0, _INVERTED):
            raise ValueError("its checksum does not match")
        file.seek(_CHECKSUM_BYTES)
        content = np.load(file)
        arrays = _Uncompressed(file, content.tolist()) if isinstance(content, np.ndarray) else content
        weakref.finalize(arrays, stack.pop_all().close)
    return cast(Mapping[str, NDArray[Any]], arrays)


class _Uncompressed(Mapping[str, NDArray[Any]]):
    def __init__(self, file: BinaryIO, names: list[str]) -> None:
        self._file = file
        self._offsets: dict[str, int] = {}
        for name in names:
            self._offsets[name] = file.tell()
            np.load(file)

    def __getitem__(self, name: str) -> NDArray[Any]:
        self._file.seek(self._offsets[name])
        array: NDArray[Any] = np.load(self._file)
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)


def _checksum(file: BinaryIO) -> int:
    file.seek(_CHECKSUM_BYTES)
    checksum = 0
    while chunk := file.read(1 << 16):
        checksum = zlib.crc32(chunk, checksum)
    return checksum
