"""Messages that have been acknowledged and are not yet in their site's copy.

With it one commit serves a thousand sites, and a copy that cannot be written holds up no other.
"""

import fcntl
import hashlib
import secrets
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from edgecast.errors import EdgecastError
from edgecast.mqtt.wire import Message
from edgecast.problems import Problems
from edgecast.store.database import is_damage, set_aside

_LAYOUT = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;
    CREATE TABLE IF NOT EXISTS message (
        id INTEGER PRIMARY KEY, site TEXT NOT NULL, topic TEXT NOT NULL,
        payload BLOB NOT NULL, retained INTEGER NOT NULL
    );
    CREATE INDEX IF NOT EXISTS by_site ON message (site)
"""
PAGE_MESSAGES, PAGE_BYTES = 5000, 2e6  # for one transaction of a copy


class Inbox:
    """Collectors that share a store have one each, by their patterns. Methods raise sqlite3.Error."""

    def __init__(self, store: Path, patterns: Sequence[str], problems: Problems) -> None:
        digest = hashlib.sha256("\0".join(sorted({*patterns})).encode(errors="replace")).hexdigest()[:12]
        self._path, self._problems = store / f".inbox-{digest}.db", problems
        self._id_file = self._path.with_suffix(".id").open("a+")
        try:
            fcntl.flock(self._id_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EdgecastError(
                f"another edgecast centre is already keeping these sites in {store}"
            ) from None
        if not self._id_file.tell():
            print(f"edgecast-{secrets.token_hex(7)}", file=self._id_file, flush=True)
        self._id_file.seek(0)
        self.client_id = self._id_file.read().strip()  # the broker keeps this collector's queue under it
        self._open: sqlite3.Connection | None = None

    def waiting(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT site, count(*) FROM message GROUP BY site"))

    def add(self, messages: Iterable[tuple[str, Message]]) -> None:
        with self._db as db:
            db.executemany(
                "INSERT INTO message VALUES (NULL, ?, ?, ?, ?)", ((site, *m) for site, m in messages)
            )

    def page(self, site: str) -> tuple[list[Message], int]:
        """Its oldest messages, and the id of the last."""
        query = "SELECT id, topic, payload, retained FROM message WHERE site = ? ORDER BY id LIMIT ?"
        messages, size, last = [], 0, 0
        for last, *fields in self._db.execute(query, (site, PAGE_MESSAGES)):  # noqa: B007
            messages.append(Message(*fields))
            if (size := size + len(messages[-1].payload)) > PAGE_BYTES:
                break
        return messages, last

    def remove(self, last_ids: Mapping[str, int]) -> None:
        with self._db as db:
            db.executemany("DELETE FROM message WHERE site = ? AND id <= ?", last_ids.items())

    def recover_from(self, fault: Exception) -> None:
        if self._open:
            self._open.close()
        self._open = None
        if is_damage(fault):
            text = (
                f"the inbox was damaged and is set aside as {set_aside(self._path)}, with what waited in it"
            )
            self._problems.report("inbox", text)

    @property
    def _db(self) -> sqlite3.Connection:
        if self._open is None:
            self._open = sqlite3.connect(self._path)
            self._open.executescript(_LAYOUT)
        return self._open
