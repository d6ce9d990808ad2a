"""Deleting the oldest rows: by age, at the size cap, and when the disk runs short."""

import sqlite3
from pathlib import Path

from edgecast.config import Config
from edgecast.engine.durations import DAY, HOUR
from edgecast.problems import Problems
from edgecast.store import folder
from edgecast.store.schema import PAGE_SIZE, TIME_COLUMNS
from edgecast.store.store import Store

KEPT_ON_A_FULL_DISK = 7 * DAY  # others may have filled it, and may clear it again
_ROWS_A_STEP = 2000
_STEPS_A_CALL = 20


def size_limit(max_database_mb: float) -> float:
    """Bytes. The margin is for the write-ahead log and the next commit."""
    cap = max_database_mb * 1e6
    return cap - min(cap / 5, 4e6)


class Retention:
    def __init__(self, config: Config, store: Store, problems: Problems, aged_until: int | None) -> None:
        self._config, self._store, self._problems = config, store, problems
        self._last_pass = aged_until
        self._limit = size_limit(config.max_database_mb)
        folder.keep_reserve(config.state_path)

    def run(self, site_time: int | None, aged_until: int | None) -> None:
        """To be called after each commit, whether or not it worked. Rows grow old by `aged_until`."""
        config, before = self._config, self._last_pass
        if aged_until is not None and (before is None or aged_until // HOUR != before // HOUR):
            self._last_pass = aged_until
            folder.keep_reserve(config.state_path)
            if before is not None:
                cutoff = min(before, aged_until) - config.retention_days * DAY
                self._store.transact(lambda connection: prune_by_age(connection, cutoff, config.interval))
        if short := _is_short(config.state_path):
            self._problems.report(
                "disk_space",
                "the disk is nearly full; logged forecasts, and then readings beyond a week, are giving way",
            )
        else:
            self._problems.clear("disk_space", "there is room on the disk again")
        if site_time is not None and (short or self._store.file_bytes() > self._limit):
            self._store.transact(
                lambda db: make_room(db, self._store.path, self._limit, site_time, config.interval)
            )


def make_room(
    connection: sqlite3.Connection, path: Path, limit: float, site_time: int, interval: int
) -> None:
    """Bring the file nearer to `limit`, or keep it from growing if the disk is short."""
    keep_from = site_time - interval
    if _is_short(path.parent) and _used_bytes(connection) <= limit:
        # Pages freed inside the file are used again, so it need not grow.
        limit, keep_from = path.stat().st_size - 1e6, site_time - KEPT_ON_A_FULL_DISK
    for _ in range(_STEPS_A_CALL):
        if _used_bytes(connection) <= limit or not _prune_a_step(connection, site_time, keep_from, interval):
            return


def _is_short(disk: Path) -> bool:
    return folder.free_bytes(disk) < 2 * folder.RESERVE_BYTES


def _used_bytes(connection: sqlite3.Connection) -> int:
    (pages,) = connection.execute("PRAGMA page_count").fetchall()[0]
    (free,) = connection.execute("PRAGMA freelist_count").fetchall()[0]
    return int(pages - free) * PAGE_SIZE


def prune_by_age(connection: sqlite3.Connection, before: int, interval: int) -> None:
    """At most a day's intervals a call, so that no call holds up the daemon."""
    for table, time in TIME_COLUMNS.items():
        step = f"SELECT DISTINCT {time} FROM {table} WHERE {time} < ?1 ORDER BY 1 LIMIT 1 OFFSET ?2"
        connection.execute(
            f"DELETE FROM {table} WHERE {time} < coalesce(({step}), ?1)", (before, DAY // interval)
        )


def _prune_a_step(connection: sqlite3.Connection, site_time: int, keep_from: int, interval: int) -> bool:
    """Make a little room, and say whether there was anything to delete."""
    # Stamps from the future never grow old, and must not push out the real past.
    for table, time in TIME_COLUMNS.items():
        step = f"SELECT {time} FROM {table} WHERE {time} > ?1 ORDER BY 1 DESC LIMIT 1 OFFSET {_ROWS_A_STEP}"
        delete = f"DELETE FROM {table} WHERE {time} > coalesce(({step}) - 1, ?1)"
        if connection.execute(delete, (site_time + DAY,)).rowcount:
            return True
    # Readings cannot be made again, so they go last.
    for table in ("chance", "forecast", "event", "alert", "bin"):
        time, before = TIME_COLUMNS[table], keep_from if table in ("alert", "bin") else site_time - interval
        step = f"SELECT {time} FROM {table} ORDER BY 1 LIMIT 1 OFFSET {_ROWS_A_STEP}"
        delete = f"DELETE FROM {table} WHERE {time} < min(coalesce(({step}) + 1, ?1), ?1)"
        if connection.execute(delete, (before,)).rowcount:
            return True
    return False
