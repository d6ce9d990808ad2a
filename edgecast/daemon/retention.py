"""Deleting the oldest rows: by age, at the size cap, and when the disk runs short."""

import sqlite3

from edgecast.daemon.schema import PAGE_SIZE

DAY = 86400
_TIMES = {"bin": "start", "forecast": "origin"}
_ROWS_A_STEP = 2000


def used_bytes(connection: sqlite3.Connection) -> int:
    (pages,) = connection.execute("PRAGMA page_count").fetchall()[0]
    (free,) = connection.execute("PRAGMA freelist_count").fetchall()[0]
    return int(pages - free) * PAGE_SIZE


def prune_by_age(connection: sqlite3.Connection, before: int, interval: int) -> None:
    """At most a day's intervals a call, so that a site that jumps ahead for a while keeps its history."""
    for table, time in _TIMES.items():
        step = f"SELECT DISTINCT {time} FROM {table} WHERE {time} < ?1 ORDER BY 1 LIMIT 1 OFFSET ?2"
        connection.execute(
            f"DELETE FROM {table} WHERE {time} < coalesce(({step}), ?1)", (before, DAY // interval)
        )


def prune_a_step(connection: sqlite3.Connection, site_time: int, keep_from: int) -> bool:
    """Make a little room, and say whether there was anything to delete."""
    # Stamps from the future never grow old, and must not push out the real past.
    future = "SELECT start, detector FROM bin WHERE start > ? ORDER BY start DESC LIMIT ?"
    delete = f"DELETE FROM bin WHERE (start, detector) IN ({future})"
    if connection.execute(delete, (site_time + DAY, _ROWS_A_STEP)).rowcount:
        return True
    ends = [
        row[0] + 1
        for table, time in _TIMES.items()
        for row in connection.execute(f"SELECT {time} FROM {table} ORDER BY 1 LIMIT 1 OFFSET {_ROWS_A_STEP}")
    ]
    before = min([*ends, keep_from])
    deleted = [
        connection.execute(f"DELETE FROM {table} WHERE {time} < ?", (before,)).rowcount
        for table, time in _TIMES.items()
    ]
    return any(deleted)
