"""One whole copy of a unit's database, whether or not its daemon is running. The unit is only read."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from edgecast.config import Config
from edgecast.errors import EdgecastError, UsageError
from edgecast.problems import Problems
from edgecast.store.folder import DATABASE_FILE, STASH_FILE, sync_folder
from edgecast.store.history import HistoryReader
from edgecast.store.reader import is_database
from edgecast.store.store import Store


def back_up(config: Config, out: Path) -> dict[str, int]:
    """Returns the number of intervals of each detector. `out` is replaced only by a whole, checked file."""
    state, out = config.state_path, out.resolve()
    if state.exists() and not os.access(state, os.R_OK | os.X_OK):
        raise EdgecastError(f"this user may not read {state}; use sudo, or join the group edgecast")
    if not (state / DATABASE_FILE).exists():
        raise EdgecastError(f"there is no {state / DATABASE_FILE} yet")
    if out.parent.samefile(state):
        raise UsageError(f"{out} is in the unit's own folder; write the backup elsewhere")
    if out.exists() and not (out.is_file() and (is_database(out) or not out.stat().st_size)):
        raise UsageError(f"{out} exists and is no earlier backup; write to another file")
    if Path(f"{out}-wal").exists():
        raise UsageError(f"{out} is a database that is in use, or has crashed; write to another file")
    with tempfile.TemporaryDirectory(prefix=".edgecast-backup-", dir=out.parent) as name:
        draft = Path(name)
        # The stash first: by the time the database is read, all that it holds is there or still follows on.
        with suppress(FileNotFoundError):
            shutil.copyfile(state / STASH_FILE, draft / STASH_FILE)
        try:
            with closing(HistoryReader(state / DATABASE_FILE)) as live:
                live.compact_to(draft / DATABASE_FILE)
        except sqlite3.Error as error:
            raise EdgecastError(f"cannot copy {state / DATABASE_FILE} to {out.parent}: {error}") from None
        with closing(Store(draft, config.settings(), Problems())) as store:  # which takes in the stash
            if not store.make_single_file():
                raise EdgecastError(f"cannot write the copy in {out.parent}")
        with HistoryReader.open(store.path, str(out)) as copy:
            groups = copy.groups()
            intervals = {name: number for name, number in copy.sizes()[0].items() if name not in groups}
        with store.path.open("rb") as file:
            os.fsync(file.fileno())
        store.path.replace(out)
    sync_folder(out.parent)
    return intervals
