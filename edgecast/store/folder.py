"""The state folder: its lock, its free space, and files that are replaced whole."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgecast.errors import EdgecastError

STASH_FILE = "stash.bin"
DATABASE_FILE = "edgecast.db"
# On a full disk SQLite cannot even delete, so this much is kept to be given back.
RESERVE_BYTES = 8 << 20


def lock(folder: Path) -> int:
    """Claim the folder for as long as the descriptor returned is open. It needs no write to the disk."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise EdgecastError(f"state_dir {folder}: {error.strerror}") from None
    # A card that has turned read-only is a fault to report and outlive; wrong rights are a mistake to fix.
    if not os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_RDONLY:
        raise EdgecastError(f"state_dir {folder}: this user may not write there")
    for _ in range(10):  # is_running() may hold it for a moment
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.05)
    raise EdgecastError(f"state_dir {folder} is in use: another edgecast is already running on it")


def is_running(folder: Path) -> bool:
    """Whether a daemon holds the folder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def free_bytes(folder: Path) -> int:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return 0


def keep_reserve(folder: Path) -> None:
    path = folder / "reserve"
    with suppress(OSError):
        if not path.exists() and free_bytes(folder) > 4 * RESERVE_BYTES:
            with path.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)


def release_reserve(folder: Path) -> None:
    with suppress(OSError):
        (folder / "reserve").unlink()


def sync_folder(folder: Path) -> None:
    """So that the name of a new file outlasts a power cut."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, durable: bool) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(path.name + ".new")
    try:
        with draft.open("w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
        if durable:
            sync_folder(path.parent)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise
