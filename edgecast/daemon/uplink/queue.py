"""Messages that must arrive in order, kept on disk until the broker has acknowledged them.

Each queue is apart from the forecasts and from the others, so that a refusal holds up only itself.
"""

import zlib
from collections.abc import Callable
from math import inf
from typing import NamedTuple

import msgspec

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Moment
from edgecast.mqtt.link import Link, PubAck
from edgecast.problems import Problems
from edgecast.store.store import Store

LONGEST_BACKOFF = 600  # seconds between tries while the broker refuses
# Some brokers refuse by hanging up, which costs the forecasts their link too.
FIRST_HANG_UP_BACKOFF, LONGEST_HANG_UP_BACKOFF = 15, 6 * HOUR
MAX_UNSAVED = 2000  # messages that wait in memory while the disk fails


class QueueKind(NamedTuple):
    name: str  # of what it carries; its table is <name>_queue, and its problem <name>_refused
    acl_topic: str
    retained: bool


class MessageQueue:
    def __init__(self, kind: QueueKind, store: Store, problems: Problems, max_bytes: float) -> None:
        self.kind, self._store, self._problems, self._max_bytes = kind, store, problems, max_bytes
        self._table = f"{kind.name}_queue"
        self.last, self._bytes = store.queue_totals(self._table)
        self._done = 0  # the serial number up to which all have been removed

    def __bool__(self) -> bool:
        return self._done < self.last

    def append(self, topic: str, payload: bytes) -> None:
        entry = zlib.compress(msgspec.msgpack.encode((topic, payload)), 2)
        self.last, self._bytes = self.last + 1, self._bytes + len(entry)
        self._store.put_state({str(self.last): entry}, self._table)
        while self._is_full() and (first := self.first()) and first[0] < self.last:
            self.remove(first[0])
            self.report_dropped("the backlog is full")

    def first(self) -> tuple[int, str, bytes] | None:
        """Its serial number, topic and payload."""
        while self and (found := self._store.queue_entry(self._table, self._done)):
            try:
                return found[0], *msgspec.msgpack.decode(zlib.decompress(found[1]), type=tuple[str, bytes])
            except (zlib.error, msgspec.DecodeError, UnicodeDecodeError):
                self.remove(found[0])
                self.report_dropped("they were damaged on disk")
        self._done, self._bytes = self.last, 0
        return None

    def remove(self, serial: int) -> None:
        if serial > self._done and (found := self._store.queue_entry(self._table, serial - 1)):
            self._done, self._bytes = serial, self._bytes - len(found[1])
            self._store.put_state({str(serial): None}, self._table)

    def report_dropped(self, why: str) -> None:
        self._problems.report("dropped", f"{self.kind.name} messages were dropped: {why}", DAY)

    def _is_full(self) -> bool:
        return self._bytes > self._max_bytes or (
            self._store.failing and self._store.unsaved(self._table) > MAX_UNSAVED
        )


class QueuePublisher:
    """One message is in flight at a time, so an older one can never overtake a newer."""

    def __init__(
        self,
        queue: MessageQueue,
        link: Link,
        problems: Problems,
        must_wait: Callable[[], bool] = lambda: False,
    ) -> None:
        self._must_wait = must_wait
        self._queue, self._link, self._problems = queue, link, problems
        self._problem = f"{queue.kind.name}_refused"
        self.packet_id: int | None = None
        self._serial = self._refusals = self._hang_ups = 0
        self._next_try = 0.0

    @property
    def busy(self) -> bool:
        return self._link.connected and bool(self._queue) and not (self._next_try or self._must_wait())

    def send(self, now: Moment) -> float:
        """Returns the seconds until more may be due unprompted."""
        queue, link = self._queue, self._link
        if now.steady < self._next_try:
            return self._next_try - now.steady
        while (
            self.packet_id is None
            and link.free_slots > 0
            and not self._must_wait()
            and (first := queue.first())
        ):
            self._serial, topic, payload = first
            self.packet_id = link.publish(topic, payload, retain=queue.kind.retained)
            if self.packet_id is None:
                queue.remove(self._serial)
                queue.report_dropped("they are over the broker's packet size limit")
        return inf

    def on_puback(self, puback: PubAck, now: Moment) -> None:
        self.packet_id, self._hang_ups = None, 0
        if puback.refusal:
            self._refusals += 1
            self._next_try = now.steady + min(2 ** min(self._refusals - 1, 20), LONGEST_BACKOFF)
            self._report(f"refuses {self._queue.kind.name} messages ({puback.refusal})")
        else:
            self._refusals, self._next_try = 0, 0
            self._queue.remove(self._serial)
            self._problems.clear(self._problem, f"the broker takes {self._queue.kind.name} messages again")

    def link_lost(self, now: Moment) -> None:
        self._hang_ups += self.packet_id is not None
        if self._hang_ups < 2:  # a new connection may well bring a new ACL
            self._next_try = 0
        elif self.packet_id is not None:
            backoff = FIRST_HANG_UP_BACKOFF * 4 ** min(self._hang_ups - 2, 10)
            self._next_try = now.steady + min(backoff, LONGEST_HANG_UP_BACKOFF)
            self._report(f"hangs up at {self._queue.kind.name} messages")
        self.packet_id = None

    def _report(self, what: str) -> None:
        line = f"pattern write edgecast/%u/{self._queue.kind.acl_topic}"
        self._problems.report(self._problem, f"the broker {what}; they are kept. Add to its ACL: {line}")
