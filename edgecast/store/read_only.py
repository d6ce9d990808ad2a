"""Open a unit's database without changing anything in its folder."""

import sqlite3
from pathlib import Path


def connect_read_only(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    # Without a write-ahead log no daemon has it open, and a plain read-only open would leave one behind.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=2)
