"""The daemon's access to its database.

Changes gather in memory, where reads see them, until commit() writes them in one transaction. Meanwhile
stash() can make them safe from a crash.

No fault of the disk reaches the caller. What cannot be written stays in memory, within bounds, and goes
into the first commit that works; a damaged file is set aside for a new one.
"""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlite_utils import Database

from edgecast.engine.durations import DAY
from edgecast.engine.intake.log import overlaid
from edgecast.engine.records import Bin, Output, Round
from edgecast.engine.settings import Settings
from edgecast.problems import Problems
from edgecast.store import folder, rows
from edgecast.store.database import DamagedDatabase, is_damage, open_database, salvage, set_aside
from edgecast.store.schema import KEY_VALUE_TABLES
from edgecast.store.stash import Stash, StateChanges

T = TypeVar("T")
MAX_UNSAVED = 20_000  # bins, and as many series' forecasts
_FAULTS = (sqlite3.Error, OSError, UnicodeDecodeError)
# The casts keep the types right even in a damaged row.
_NEXT_BATCH = """
    SELECT id, ifnull(CAST(origin AS INTEGER), 0), ifnull(CAST(messages AS INTEGER), 0),
        ifnull(CAST(body AS BLOB), x'')
    FROM outbox WHERE id > ? ORDER BY id LIMIT 1
"""


class OutboxBatch(NamedTuple):
    """One round's messages in the outbox."""

    id: int
    origin: int
    messages: int
    body: bytes


class Store:
    def __init__(
        self,
        state_dir: Path,
        settings: Settings,
        problems: Problems,
        used_before: bool = False,
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        self.path = state_dir / folder.DATABASE_FILE
        self._files = self.path, Path(f"{self.path}-wal")
        self.failing = False
        self.lost_bins = 0
        self.generation = 0  # counts the files opened; what was read from an earlier one may be gone
        self._settings, self._problems, self._progress = settings, problems, progress
        self._db: Database | None = None
        self._names: rows.NameIds
        self._bins: dict[tuple[int, str], Bin] = {}
        self._rounds: deque[Round] = deque()
        self._alerts: deque[rows.AlertRow] = deque(maxlen=MAX_UNSAVED)
        self._batches: dict[int, OutboxBatch] = {}
        self._delivered: set[int] = set()
        self._state: StateChanges = {table: {} for table in KEY_VALUE_TABLES}
        self._stash = Stash(state_dir)
        self._transaction_id: bytes | None = None  # of this run's last transaction in the open file
        self._opened_late = False  # the first open failed, and no commit has worked since

        def first_open() -> None:
            if used_before and self.path.exists() and not self.path.stat().st_size:
                raise DamagedDatabase("the file is empty")
            self._recover_stash(self._connected().conn)

        if not self._try(first_open):
            self.close()
            self._opened_late = True
        elif self._bins or any(self._state.values()):
            self.commit()

    # Reading

    def bin(self, detector: str, start: int) -> Bin | None:
        if found := self._bins.get((start, detector)):
            return found
        return next(iter(self._select_bins("WHERE start = ? AND name.text = ?", start, detector)), None)

    def bins(self, after: int, until: int) -> Iterator[Bin]:
        return overlaid(self._saved_bins(after, until), self._bins, after, until)

    def state(self, table: str = "state") -> dict[str, bytes]:
        found = dict(self._select(f"SELECT key, value FROM {table}")) | self._state[table]
        return {key: value for key, value in found.items() if isinstance(value, bytes)}

    def journal(self) -> dict[int, bytes]:
        return {int(key): entry for key, entry in self.state("journal").items()}

    def queue_entry(self, table: str, after: int) -> tuple[int, bytes] | None:
        """The next one, with its serial number. All up to `after` must have been deleted."""
        query = f"SELECT key, CAST(value AS BLOB) FROM {table} WHERE key > ? ORDER BY key LIMIT 1"
        unsaved = [
            (int(key), entry) for key, entry in self._state[table].items() if entry and int(key) > after
        ]
        return min([*self._select(query, after), *unsaved[:1]], default=None)

    def queue_totals(self, table: str) -> tuple[int, float]:
        """The last serial number, and the bytes."""
        found = self._select(f"SELECT ifnull(max(key), 0), total(length(value)) FROM {table}")
        return found[0] if found else (0, 0)

    def unsaved(self, table: str) -> int:
        return sum(entry is not None for entry in self._state[table].values())

    def batch_after(self, after: int) -> OutboxBatch | None:
        unsaved = min((batch for batch in self._batches.values() if batch.id > after), default=None)
        while (found := self._select(_NEXT_BATCH, after)) and found[0][0] > after:
            after = found[0][0]
            if unsaved and unsaved.id <= after:
                break
            if after not in self._delivered:
                return OutboxBatch(*found[0])
        return unsaved

    def outbox_totals(self) -> tuple[int, int]:
        """Messages and bytes."""
        saved = self._select(
            "SELECT total(messages), total(length(body)) FROM outbox "
            f"WHERE id NOT IN ({', '.join(map(str, self._delivered | self._batches.keys()))})"
        )
        parts = saved + [(batch.messages, len(batch.body)) for batch in self._batches.values()]
        return int(sum(part[0] for part in parts)), int(sum(part[1] for part in parts))

    @property
    def unsaved_bins(self) -> int:
        return len(self._bins)

    @property
    def unsaved_batch_bytes(self) -> int:
        return sum(len(batch.body) for batch in self._batches.values())

    @property
    def first_unsaved_batch(self) -> int:
        return min(self._batches)

    @property
    def delivered_batches(self) -> int:
        """Those whose rows are still to be deleted."""
        return len(self._delivered)

    def file_bytes(self) -> int:
        size = 0
        for path in self._files:
            with suppress(OSError):
                size += path.stat().st_size
        return size

    # Writing

    def add(self, output: Output) -> None:
        for bin_ in output.bins:
            self._bins[bin_.start, bin_.detector] = bin_
        self._rounds += output.rounds
        self.put_state({str(serial): entry for serial, entry in output.journal.items()}, "journal")

    def add_alert(self, row: rows.AlertRow) -> None:
        self._alerts.append(row)

    def delete_journal(self, until: int) -> None:
        self.transact(lambda db: db.execute("DELETE FROM journal WHERE key <= ?", (until,)))

    def put_state(self, changes: Mapping[str, bytes | None], table: str = "state") -> None:
        """None deletes."""
        self._state[table].update(changes)

    def put_batch(self, batch: OutboxBatch) -> None:
        self._batches[batch.id] = batch

    def remove_batch(self, batch: OutboxBatch) -> None:
        self._batches.pop(batch.id, None)
        self._delivered.add(batch.id)

    def commit(self, delete_delivered: bool = True) -> bool:
        """Say whether all is now on disk. Deleting the delivered batches can be left for a later commit."""
        if saved := self._try(lambda: self._write(delete_delivered)):
            self.failing = False
            self._problems.clear("disk", "the database can be written again")
        else:
            for key in list(islice(self._bins, max(len(self._bins) - MAX_UNSAVED, 0))):
                del self._bins[key]
                self.lost_bins += 1
            while self._rounds and len(self._rounds) * len(self._rounds[-1].series) > MAX_UNSAVED:
                self._rounds.popleft()
        return saved

    def stash(self) -> bool:
        """Put the changes on disk but not yet in the database, if that is possible. Says whether it was."""
        if self._transaction_id is None or self.failing or self._rounds or self._alerts or self._batches:
            return False
        return self._stash.write(self._transaction_id, list(self._bins.values()), self._state)

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `work` in a transaction of its own. None if that fails."""
        results: list[T] = []

        def transaction() -> None:
            if self._db is not None:
                with self._db.atomic():
                    result = work(self._db.conn)
                results.append(result)

        self._try(transaction)
        return results[0] if results else None

    def make_single_file(self) -> bool:
        """For a copy: without a write-ahead log it can be read anywhere. Says whether all is in the file."""
        return self.commit() and self._select("PRAGMA journal_mode = DELETE") == [("delete",)]

    def close(self) -> None:
        if self._db is not None:
            with suppress(sqlite3.Error):
                self._db.close()
            self._db = self._transaction_id = None

    def _write(self, delete_delivered: bool) -> None:
        db = self._connected()
        connection, names = db.conn, self._names
        # Inside another transaction, atomic() would commit nothing, and the acks would be lies.
        assert not connection.in_transaction
        if self._opened_late:
            self._recover_stash(connection)
        transaction_id = self._state["state"]["mark"] = os.urandom(8)
        try:
            with db.atomic():
                if self._opened_late:  # this run has given out its ids anew
                    connection.execute(
                        "UPDATE outbox SET id = id - (SELECT max(id) - min(min(id), 0) + 1 FROM outbox)"
                    )
                connection.executemany(rows.INSERT_BIN, [rows.bin_row(b, names) for b in self._bins.values()])
                for round_ in self._rounds:
                    forecasts = rows.forecast_rows(round_, self._settings, names)
                    connection.executemany(rows.INSERT_FORECAST, forecasts)
                    chances = rows.chance_rows(round_, self._settings)
                    connection.executemany(rows.INSERT_CHANCE, [row.with_ids(names) for row in chances])
                connection.executemany(rows.INSERT_ALERT, self._alerts)
                if delete_delivered:
                    connection.executemany("DELETE FROM outbox WHERE id = ?", zip(self._delivered))
                connection.executemany(
                    "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?)", self._batches.values()
                )
                for table, changes in self._state.items():
                    _write_state(connection, table, changes)
        except BaseException:
            names.clear()
            raise
        self._transaction_id, self._opened_late = transaction_id, False
        self._bins, self._rounds, self._batches = {}, deque(), {}
        self._state = {table: {} for table in self._state}
        self._alerts.clear()
        if delete_delivered:
            self._delivered.clear()

    def _recover_stash(self, connection: sqlite3.Connection) -> None:
        """What an earlier run stashed after its last transaction goes under this run's changes."""
        for (transaction_id,) in connection.execute("SELECT value FROM state WHERE key = 'mark'").fetchall():
            bins, state = self._stash.read(transaction_id)
            self._bins = {(bin_.start, bin_.detector): bin_ for bin_ in bins} | self._bins
            self._state = {table: state.get(table, {}) | own for table, own in self._state.items()}

    # Faults

    def _connected(self) -> Database:
        if self._db is None:
            self._db = open_database(self.path)
            self._names = rows.NameIds(self._db.conn)
            self.generation += 1
        return self._db

    def _try(self, action: Callable[[], object]) -> bool:
        """Try, and once more after whatever can be done about a fault."""
        for last_try in (False, True):
            try:
                action()
            except _FAULTS as error:
                fault: Exception = error
            else:
                return True
            if not last_try:
                try:
                    self._repair(fault)
                except _FAULTS as error:
                    fault = error
                    break
        self.failing = True
        self._problems.report("disk", f"cannot write {self.path}: {fault}; new data is held in memory")
        return False

    def _repair(self, fault: Exception) -> None:
        if is_damage(fault):
            self.close()
            damaged = set_aside(self.path)
            self._problems.report(
                "database", f"the database was damaged ({fault}) and is set aside as {damaged}", DAY
            )
            salvage(damaged, self._connected())
        elif folder.free_bytes(self.path.parent) < folder.RESERVE_BYTES:
            folder.release_reserve(self.path.parent)
        elif "locked" in str(fault):
            raise fault  # it has been waited for once

    def _select(self, sql: str, *parameters: object) -> list[Any]:
        found: list[Any] = []

        def query() -> None:
            if self._db is not None:
                # Read to the end: an open cursor would keep the write-ahead log growing.
                found[:] = self._db.conn.execute(sql, parameters).fetchall()

        self._try(query)
        return found

    def _select_bins(self, condition: str, *parameters: object) -> list[Bin]:
        query = f"SELECT {rows.BIN_COLUMNS} {rows.FROM_BINS} {condition}"
        found = [rows.bin_of(row) for row in self._select(query, *parameters)]
        if not all(found):
            self._problems.report("database", "some logged readings are damaged and were passed over", DAY)
        return [bin_ for bin_ in found if bin_]

    def _saved_bins(self, after: int, until: int) -> Iterator[Bin]:
        wanted = "WHERE start > ?1 AND forgotten ISNULL"
        page_end = f"SELECT start FROM bin {wanted} ORDER BY start LIMIT 1 OFFSET 500"
        condition = f"{wanted} AND start <= min(?2, coalesce(({page_end}), ?2)) ORDER BY start"
        # Only in a damaged file can a page hold rows from outside its range.
        while page := [b for b in self._select_bins(condition, after, until) if after < b.start <= until]:
            yield from page
            after = page[-1].start
            self._progress()


def _write_state(connection: sqlite3.Connection, table: str, changes: Mapping[str, bytes | None]) -> None:
    upsert = f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
    for key, value in changes.items():
        if value is None:
            connection.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
        else:
            connection.execute(upsert, (key, value))
