"""All tallies of a site, and their state as rows for the caller to keep."""

from collections.abc import Iterable
from math import inf
from zlib import crc32

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import Rejected
from edgecast.sources.arrival import ArrivalClock
from edgecast.sources.ledger import Sums
from edgecast.sources.presence import NEVER, Presence
from edgecast.sources.sample import Sample
from edgecast.sources.seen import SeenIds
from edgecast.sources.slots import Placed, placed, sampled
from edgecast.sources.tally import Tally

FORGET_AFTER = 7 * DAY
LAST_WILL_DELAY = 90  # seconds until a broker misses a device that has the usual keep-alive

# Rows sort by these prefixes, so the two that change with every vehicle share a page.
_FINISHED, _LINK, _SLOT, _IDS, _TALLY, _ARRIVAL = "f", "l", "p", "s", "t", "u"


class Book:
    def __init__(self, settings: Settings, rows: Iterable[tuple[str, bytes]], now: Moment) -> None:
        self._settings = settings
        self._patience = min(10, settings.interval / 12)  # for vehicles that are reported a little late
        self._presence = Presence(4 * settings.max_detectors)
        self._tallies: dict[str, Tally] = {}
        self._slots: dict[str, Placed] = {}
        self._arrival = ArrivalClock()
        self._changed: set[str] = set()
        self._due = inf
        self.unlinked_at: float | None = None  # by the wall clock; None if linked, or after a crash
        ids: dict[int, bytes] = {}
        for key, row in sorted(rows, reverse=True):
            try:
                self._restore(key[:1], key[1:], _opened(key, row), ids, now)
            except (ValueError, KeyError, TypeError, msgspec.DecodeError):
                self._changed.add(key)  # damaged, or from another interval: it is deleted
        self._seen = SeenIds(ids)
        self._arrival.resume(now)

    def link_up(self, now: Moment) -> None:
        self.link_down(now)
        self._presence.linked_since = now.steady
        self.unlinked_at = None
        self._due = now.steady if self._tallies else inf

    def link_down(self, now: Moment, unnoticed: float = 0) -> None:
        if self._presence.linked_since == NEVER:
            self._changed.update([_LINK] if self.unlinked_at is not None else [])
            return
        self._tick(self._tallies, now)
        self._retract(self._tallies, unnoticed, now)
        self._changed.add(_LINK)
        self._presence.link_down()
        self.unlinked_at = now.wall

    def report(self, topic: str, alive: bool, lasts: float | None, now: Moment) -> None:
        """A device says that it is alive, for `lasts` seconds or until further notice, or that it is not."""
        own = [name for name, tally in self._tallies.items() if tally.alive_topic == topic]
        self._tick(own, now)
        if not alive and self._presence.contact(topic).heard_since != NEVER:
            self._retract(own, LAST_WILL_DELAY, now)
        self._presence.report(topic, alive, now.steady, lasts)

    def admit(self, detectors: set[str]) -> None:
        """Make room for these or refuse them all. Only detectors heard once and since finished give way."""
        excess = len(detectors - self._tallies.keys()) + len(self._tallies) - self._settings.max_detectors
        if excess <= 0:
            return
        spare = [
            name
            for name, tally in self._tallies.items()
            if tally.messages < 2 and tally.idle > self._settings.interval and not tally.ledger.open
            if name not in detectors
        ]
        if len(spare) < excess:
            limit = self._settings.max_detectors
            raise Rejected("too_many_detectors", f"a new detector is past the limit of {limit} detectors")
        for name in spare[:excess]:
            self._forget(name)

    def add(self, sample: Sample, now: Moment) -> tuple[str, Rejected | None]:
        if sample.id is not None:
            if sample.id in self._seen:
                return "a vehicle already seen", None
            self._seen.add(sample.id)
        contact = self._presence.contact(sample.alive_topic)
        tally = self._tallies.get(sample.detector)
        if tally is None:
            tally = self._tallies[sample.detector] = Tally.started(sample, contact, now, self._settings)
        result = tally.add(sample, contact, now, self._settings)
        self._changed.add(_TALLY + sample.detector)
        self._due = min(self._due, now.steady + tally.wait(self._patience))
        return result

    def stamp(self, now: Moment, period: int) -> float:
        """The time of a message that has none."""
        self._changed.add(_ARRIVAL)
        return self._arrival.stamp(now, period)

    def place(self, detector: str, stamp: float, period: int, sliding: bool) -> int | None:
        """The start of the period that a total ending at `stamp` stands for; None if another does."""
        last = self._slots.get(detector)
        slot = (sampled if sliding else placed)(stamp, period, self._settings.phase, last)
        if slot is not None and slot != last:
            self._slots.pop(detector, None)
            self._slots[detector] = slot
            self._changed.add(_SLOT + detector)
            if len(self._slots) > 4 * self._settings.max_detectors:
                oldest = next(iter(self._slots))
                del self._slots[oldest]
                self._changed.add(_SLOT + oldest)
        # A second total in one period gets a start of its own there, so that it is added to the first.
        return None if slot is None else slot.end - period + slot.second * period // 3

    def wait(self, now: Moment) -> float | None:
        if self._due == inf or self._presence.linked_since == NEVER:
            return None  # while the link is down, the broker may be holding vehicles
        return max(self._due - now.steady, 0)

    def advance(self, now: Moment) -> list[Reading]:
        if self.wait(now) != 0:
            return []
        self._tick(self._tallies, now)
        self._due = inf
        readings = []
        for detector, tally in list(self._tallies.items()):
            # Those that are nearly due go along, so that a site's intervals cost one commit.
            if finished := tally.finish(detector, self._patience / 2):
                readings += finished
                self._changed.update([_TALLY + detector, _FINISHED + detector])
            if tally.idle > FORGET_AFTER:
                self._forget(detector)
            else:
                self._due = min(self._due, now.steady + tally.wait(self._patience / 2) + self._patience / 2)
        return sorted(readings, key=lambda reading: reading.start)

    @property
    def dirty(self) -> bool:
        return bool(self._changed)

    def changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed, set()
        rows = {key: self._row(key[:1], key[1:]) for key in changed}
        rows |= {f"{_IDS}{number:012}": row for number, row in self._seen.changes().items()}
        return {key: None if row is None else _sealed(key, row) for key, row in rows.items()}

    def _tick(self, detectors: Iterable[str], now: Moment) -> None:
        for detector in detectors:
            tally = self._tallies[detector]
            tally.tick(self._presence.contact(tally.alive_topic), now, self._settings)

    def _retract(self, detectors: Iterable[str], seconds: float, now: Moment) -> None:
        for detector in detectors:
            self._tallies[detector].retract(seconds)
            self._changed.add(_TALLY + detector)
            self._due = now.steady

    def _forget(self, detector: str) -> None:
        del self._tallies[detector]
        self._changed.update([_TALLY + detector, _FINISHED + detector])

    def _row(self, kind: str, name: str) -> bytes | None:
        value: object = None
        if kind == _LINK:
            value = self.unlinked_at
        elif kind == _ARRIVAL:
            value = self._arrival
        elif kind == _SLOT:
            value = self._slots.get(name)
        elif kind == _FINISHED and name in self._tallies:
            value = self._tallies[name].ledger.finished
        elif kind == _TALLY and name in self._tallies:
            tally = self._tallies[name]
            value = msgspec.structs.replace(tally, ledger=msgspec.structs.replace(tally.ledger, finished={}))
        return None if value is None else msgspec.msgpack.encode(value)

    def _restore(self, kind: str, name: str, row: bytes, ids: dict[int, bytes], now: Moment) -> None:
        if kind == _TALLY:
            tally = msgspec.msgpack.decode(row, type=Tally)
            if (tally.ledger.interval, tally.ledger.phase) != (self._settings.interval, self._settings.phase):
                raise ValueError("another grid")
            tally.resume(now, self._settings)
            self._tallies[name] = tally
        elif kind == _FINISHED:
            self._tallies[name].ledger.finished = msgspec.msgpack.decode(row, type=dict[int, Sums])
        elif kind == _IDS:
            ids[int(name)] = row
        elif kind == _SLOT:
            self._slots[name] = msgspec.msgpack.decode(row, type=Placed)
        elif kind == _ARRIVAL:
            self._arrival = msgspec.msgpack.decode(row, type=ArrivalClock)
        elif kind == _LINK:
            self.unlinked_at = msgspec.msgpack.decode(row, type=float)


def _sealed(key: str, row: bytes) -> bytes:
    """SQLite does not notice a flipped bit in a value."""
    return row + crc32(key.encode() + row).to_bytes(4)


def _opened(key: str, sealed: bytes) -> bytes:
    if _sealed(key, sealed[:-4]) != sealed:
        raise ValueError("a wrong checksum")
    return sealed[:-4]
