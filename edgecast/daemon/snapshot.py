"""The learned state on disk. It is only a cache: without it, the engine learns again from the log."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecast.daemon.folder import replacing
from edgecast.daemon.problems import log

SNAPSHOT_FILE = "learned.npz"


def save_snapshot(folder: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Raises OSError, and then leaves the previous snapshot as it was."""
    with replacing(folder / SNAPSHOT_FILE, durable=True) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # The entry's default date stands: zip cannot hold that of a unit that woke up in 1970.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_snapshot(folder: Path) -> dict[str, NDArray[Any]] | None:
    path = folder / SNAPSHOT_FILE
    try:
        with np.load(path, allow_pickle=False) as archive:
            if archive.zip.testzip():
                raise ValueError("a checksum does not match")
            return dict(archive)
    except FileNotFoundError:
        return None
    except Exception as error:  # damage surfaces as nearly any exception in zipfile and NumPy
        log.warning("%s is damaged (%s); learning again from the log", path, type(error).__name__)
        return None
