"""What the sources remember across a restart, and its form as `feed_state` rows.

A row's key is one of the letters below and then a name. Its value is MessagePack and a checksum. Structs are
stored by position, so a field may be renamed, or added at the end with a default, but never moved.
"""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import islice
from zlib import crc32

import msgspec

from edgecast.engine.records import Moment
from edgecast.engine.settings import Settings
from edgecast.sources.aggregator import Aggregator
from edgecast.sources.clocks import ArrivalClock
from edgecast.sources.counts import VehicleSums
from edgecast.sources.totals import LastTotal

# Rows sort by these prefixes, so the two that change with every vehicle share a page.
FINISHED, LINK, TOTAL, IDS, AGGREGATOR, ARRIVAL = "f", "l", "p", "s", "t", "u"

DIGEST_BYTES = 8
ROW_BYTES = 24 * DIGEST_BYTES  # larger rows spill onto further pages
ROWS_DROPPED = 64  # at a time, which touches fewer pages than one by one
MAX_IDS = 65_536
MAX_ROWS = MAX_IDS * DIGEST_BYTES // ROW_BYTES + 1 + ROWS_DROPPED


class SourceState:
    """Whoever changes a part of it adds that part's key to `changed`."""

    def __init__(self, settings: Settings, rows: Iterable[tuple[str, bytes]], now: Moment) -> None:
        self._settings = settings
        self.aggregators: dict[str, Aggregator] = {}
        self.last_totals: dict[str, LastTotal] = {}
        self.arrival = ArrivalClock()
        self.unlinked_at: float | None = None  # by the wall clock; None if linked, or after a crash
        self.changed: set[str] = set()
        ids: dict[int, bytes] = {}
        for key, row in sorted(rows, reverse=True):
            try:
                self._restore(key[:1], key[1:], _verified(key, row), ids, now)
            except (ValueError, KeyError, TypeError, msgspec.DecodeError):
                self.changed.add(key)  # damaged, or from another interval: it is deleted
        self.seen = SeenIds(ids)
        self.arrival.resume(now)

    def remember_total(self, detector: str, total: LastTotal) -> None:
        if total == self.last_totals.get(detector):
            return
        self.last_totals.pop(detector, None)
        self.last_totals[detector] = total
        self.changed.add(TOTAL + detector)
        if len(self.last_totals) > 4 * self._settings.max_detectors:
            oldest = next(iter(self.last_totals))
            del self.last_totals[oldest]
            self.changed.add(TOTAL + oldest)

    def forget(self, detector: str) -> None:
        del self.aggregators[detector]
        self.changed.update([AGGREGATOR + detector, FINISHED + detector])

    def changes(self) -> dict[str, bytes | None]:
        changed, self.changed = self.changed, set()
        rows = {key: self._row(key[:1], key[1:]) for key in changed}
        rows |= {f"{IDS}{number:012}": row for number, row in self.seen.changes().items()}
        return {key: None if row is None else _with_checksum(key, row) for key, row in rows.items()}

    def _row(self, kind: str, name: str) -> bytes | None:
        value: object = None
        if kind == LINK:
            value = self.unlinked_at
        elif kind == ARRIVAL:
            value = self.arrival
        elif kind == TOTAL:
            value = self.last_totals.get(name)
        elif kind == FINISHED and name in self.aggregators:
            value = self.aggregators[name].counts.finished
        elif kind == AGGREGATOR and name in self.aggregators:
            counts = msgspec.structs.replace(self.aggregators[name].counts, finished={})
            value = msgspec.structs.replace(self.aggregators[name], counts=counts)
        return None if value is None else msgspec.msgpack.encode(value)

    def _restore(self, kind: str, name: str, row: bytes, ids: dict[int, bytes], now: Moment) -> None:
        settings, decode = self._settings, msgspec.msgpack.decode
        if kind == AGGREGATOR:
            aggregator = decode(row, type=Aggregator)
            if (aggregator.counts.interval, aggregator.counts.phase) != (settings.interval, settings.phase):
                raise ValueError("another grid")
            aggregator.resume(now, settings)
            self.aggregators[name] = aggregator
        elif kind == FINISHED:
            self.aggregators[name].counts.finished = decode(row, type=dict[int, VehicleSums])
        elif kind == IDS:
            ids[int(name)] = row
        elif kind == TOTAL:
            self.last_totals[name] = decode(row, type=LastTotal)
        elif kind == ARRIVAL:
            self.arrival = decode(row, type=ArrivalClock)
        elif kind == LINK:
            self.unlinked_at = decode(row, type=float)


def _with_checksum(key: str, row: bytes) -> bytes:
    """SQLite does not notice a flipped bit in a value."""
    return row + crc32(key.encode() + row).to_bytes(4)


def _verified(key: str, stored: bytes) -> bytes:
    if _with_checksum(key, stored[:-4]) != stored:
        raise ValueError("a wrong checksum")
    return stored[:-4]


def digest(detector: str, vehicle: bytes) -> bytes:
    return blake2b(detector.encode() + b"\0" + vehicle, digest_size=DIGEST_BYTES).digest()


class SeenIds:
    """The ids of the latest vehicles, as short digests in small rows, so that a commit rewrites only one.

    They are plain bytes, in order of arrival and again by first byte: a set would need five times the memory.
    """

    def __init__(self, rows: dict[int, bytes]) -> None:
        self._rows = dict(sorted(rows.items()))
        self._by_first = [bytearray() for _ in range(256)]
        for row in self._rows.values():
            for at in range(0, len(row), DIGEST_BYTES):
                self._by_first[row[at]] += row[at : at + DIGEST_BYTES]
        self._changed: set[int] = set()

    def __contains__(self, one: bytes) -> bool:
        return one in self._by_first[one[0]]

    def add(self, one: bytes) -> None:
        last, row = next(reversed(self._rows.items()), (0, b""))
        if len(row) >= ROW_BYTES:
            last, row = last + 1, b""
        self._rows[last] = row + one
        self._changed.add(last)
        self._by_first[one[0]] += one
        if len(self._rows) > MAX_ROWS:
            for number in list(islice(self._rows, ROWS_DROPPED)):
                self._changed.add(number)
                for first in self._rows.pop(number)[::DIGEST_BYTES]:
                    del self._by_first[first][:DIGEST_BYTES]

    def changes(self) -> dict[int, bytes | None]:
        changed, self._changed = self._changed, set()
        return {number: self._rows.get(number) for number in changed}
