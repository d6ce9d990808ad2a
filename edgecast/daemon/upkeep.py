"""Keeping the database within its age, its cap and the disk."""

import sqlite3

from edgecast.daemon import folder
from edgecast.daemon.problems import Problems
from edgecast.daemon.retention import DAY, prune_a_step, prune_by_age, used_bytes
from edgecast.daemon.store import Store
from edgecast.formats.config import Config

HOUR = 3600
KEPT_ON_A_FULL_DISK = 7 * DAY  # others may have filled it, and may clear it again
_STEPS_A_CALL = 20


class Upkeep:
    def __init__(self, config: Config, store: Store, problems: Problems, site_time: int | None) -> None:
        self._config, self._store, self._problems = config, store, problems
        self._last_pass = site_time
        folder.keep_reserve(config.state_path)

    def run(self, site_time: int | None) -> None:
        """To be called after each commit, whether or not it worked."""
        config, before = self._config, self._last_pass
        if site_time is not None and (before is None or site_time // HOUR != before // HOUR):
            self._last_pass = site_time
            folder.keep_reserve(config.state_path)
            if before is not None:
                cutoff = min(before, site_time) - config.retention_days * DAY
                self._store.maintain(lambda connection: prune_by_age(connection, cutoff, config.interval))
        self._store.maintain(lambda connection: self._make_room(connection, site_time or 0))

    def _make_room(self, connection: sqlite3.Connection, site_time: int) -> None:
        config = self._config
        # The margin is for the write-ahead log and the next commit.
        cap = config.max_database_mb * 1e6
        limit, keep_from = cap - min(cap / 5, 4e6), site_time - config.interval
        if folder.free_bytes(config.state_path) >= 2 * folder.RESERVE_BYTES:
            self._problems.clear("disk_space", "there is room on the disk again")
        else:
            self._problems.report(
                "disk_space", "the disk is nearly full; history beyond a week is giving way"
            )
            if used_bytes(connection) <= limit:
                # Pages freed inside the file are used again, so it need not grow.
                limit, keep_from = self._store.path.stat().st_size - 1e6, site_time - KEPT_ON_A_FULL_DISK
        for _ in range(_STEPS_A_CALL):
            if used_bytes(connection) <= limit or not prune_a_step(connection, site_time, keep_from):
                return
