"""What a copy has taken already. A rename is not the same when it is done twice, or before an old message."""

import sqlite3
from contextlib import suppress
from typing import Self

import msgspec

_SPANS_KEPT = 100


class Applied(msgspec.Struct):
    spans: list[tuple[int, int]] = []  # of the corrections' serial numbers
    edited_before: dict[str, int] = {}  # by name: all forecasts before that time came before its edit

    @classmethod
    def load(cls, db: sqlite3.Connection) -> Self:
        for (saved,) in db.execute("SELECT CAST(value AS BLOB) FROM state WHERE key = 'applied'").fetchall():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return msgspec.json.decode(saved, type=cls)
        return cls()

    def save(self, db: sqlite3.Connection) -> None:
        db.execute("INSERT OR REPLACE INTO state VALUES ('applied', ?)", (msgspec.json.encode(self),))

    def add(self, serial: int) -> bool:
        """Says whether it is new."""
        if any(first <= serial <= last for first, last in self.spans):
            return False
        before = next((span for span in self.spans if span[1] == serial - 1), (serial, serial))
        self.spans = [*(span for span in self.spans if span != before), (before[0], serial)][-_SPANS_KEPT:]
        return True
