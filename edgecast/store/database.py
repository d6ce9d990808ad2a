"""The database file: opening it, and setting it aside when it is damaged."""

import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from sqlite_utils import Database, Migrations

from edgecast.errors import EdgecastError
from edgecast.store.reader import connect_read_only
from edgecast.store.schema import KEY_VALUE_TABLES, MIGRATIONS, PAGE_SIZE, TIME_COLUMNS

_SALVAGE_SECONDS = 2
_SALVAGE_ROWS = 500


class DamagedDatabase(sqlite3.DatabaseError):
    """Damage that SQLite itself does not notice."""


def is_damage(error: Exception) -> bool:
    """As opposed to a disk that is full, failing or locked. A plain ERROR is a table gone missing."""
    name = getattr(error, "sqlite_errorname", "")
    return (
        isinstance(error, DamagedDatabase | UnicodeDecodeError)
        or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_CONSTRAINT"))
        or name == "SQLITE_ERROR"
    )


def open_database(path: Path, single_file: bool = False) -> Database:
    """A `single_file` has no write-ahead log, which suits one that is open only for moments."""
    connection = sqlite3.connect(path, timeout=0.5, isolation_level=None)
    connection.text_factory = bytes.decode  # so that damaged text raises UnicodeDecodeError
    try:
        db = Database(connection, execute_plugins=False)
        for pragma in (
            f"page_size = {PAGE_SIZE}",
            f"journal_mode = {'TRUNCATE' if single_file else 'WAL'}",
            "synchronous = FULL",
            "journal_size_limit = 2097152",
            "cache_size = -128",
            "secure_delete = OFF",  # Debian's default would write every pruned page once more
        ):
            connection.execute(f"PRAGMA {pragma}").fetchall()
        _migrate(db, path)
    except BaseException:
        connection.close()
        raise
    return db


def _migrate(db: Database, path: Path) -> None:
    migrations = Migrations("edgecast")
    for migration in MIGRATIONS:
        migrations()(migration)
    if {applied.name for applied in migrations.applied(db)} - {known.__name__ for known in MIGRATIONS}:
        raise EdgecastError(f"{path} was written by a newer edgecast; upgrade, or move the file away")
    if migrations.pending(db):
        migrations.apply(db)


def set_aside(path: Path) -> Path:
    """Rename a closed database, with its write-ahead log, and return the new name."""
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    target = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{target}{suffix}")
    return target


def salvage(damaged: Path, db: Database) -> None:
    """Copy what can still be read into a new database: the most needed first, and only for a moment."""
    deadline = time.monotonic() + _SALVAGE_SECONDS
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(connect_read_only(damaged)) as old:
        old.execute("PRAGMA writable_schema = ON")  # lets SQLite read a truncated file
        old.execute("SELECT * FROM name").fetchall()  # without all of these, no row can be understood
        keys = {"name": "id", **dict.fromkeys(KEY_VALUE_TABLES, "key"), "outbox": "id", **TIME_COLUMNS}
        for table, key in keys.items():
            for direction in ("DESC", "ASC"):  # from both ends, up to the damage
                with suppress(sqlite3.DatabaseError):
                    rows = old.execute(f"SELECT * FROM {table} ORDER BY {key} {direction}")
                    _copy(rows, db, table, deadline if table in TIME_COLUMNS else float("inf"))
                    break


def _copy(rows: sqlite3.Cursor, db: Database, table: str, deadline: float) -> None:
    columns = [column for column, *_ in rows.description]  # fewer, in a file of an earlier release
    insert = f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    failure = None
    with db.atomic():
        try:
            for number, row in enumerate(rows):
                db.conn.execute(insert, row)
                if number % _SALVAGE_ROWS == 0 and time.monotonic() > deadline:
                    break
        except sqlite3.DatabaseError as error:
            failure = error  # what was copied up to here is kept
    if failure:
        raise failure
