"""A lasting link to a broker: connections made one after another, without ever blocking the caller."""

import random
import secrets
import select
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from typing import NamedTuple

from edgecast.formats.endpoint import Endpoint
from edgecast.mqtt.access import access_of
from edgecast.mqtt.connection import DIAL_TIMEOUT, Connection, Session, Up
from edgecast.mqtt.wire import Message, Receipt, Wire

__all__ = ["Down", "Link", "Message", "Poller", "Receipt", "Session", "Up", "listen"]

STABLE = 60  # seconds; a connection that is closed sooner, again and again, is being taken over
SHORTEST_PAUSE = 0.4
LONGEST_PAUSE = 60
LONGEST_PAUSE_REFUSED = 600  # each of these attempts costs a handshake, perhaps on a metered link
_PACKET_OVERHEAD = 10


class Down(NamedTuple):
    """The connection ended, or an attempt failed."""

    reason: str
    unnoticed: float = 0  # seconds for which it may have been dead already


Event = Message | Up | Receipt | Down


class Poller:
    """Sleeps until a link has work, or until woken by a thread or a signal."""

    def __init__(self) -> None:
        self._bell, self.button = socket.socketpair()
        self.button.setblocking(False)

    def wake(self) -> None:
        with suppress(OSError):
            self.button.send(b"\0")

    def wait(self, links: Iterable["Link"], timeout: float) -> None:
        """Send what the links have buffered, then sleep."""
        poll = select.poll()
        poll.register(self._bell, select.POLLIN)
        for link in links:
            timeout = min(timeout, link.watch(poll))
        if any(ready == self._bell.fileno() for ready, _ in poll.poll(max(timeout, 0) * 1000)):
            self._bell.recv(4096)


class Link:
    def __init__(self, endpoint: Endpoint, session: Session, poller: Poller) -> None:
        self.endpoint = endpoint
        self.session = session
        self.up = False
        self._poller = poller
        self._connection: Connection | None = None
        self._in_flight: set[int] = set()
        self._tickets = cycle(range(100, 1100))  # paho numbers its subscriptions from 1
        self._next_attempt = 0.0
        self._down_since: float | None = None
        self._connected_at = 0.0
        self._waiting_since: float | None = None  # for the broker to answer
        self._short_lives = 0
        self._version5 = endpoint.protocol != "3.1.1"
        self._snubbed = False  # the last offer of MQTT 5 ended without a word
        self._older_works = False
        self._dialled_at = 0.0
        self._slowness = 0.0  # seconds that connecting has lately taken

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.accepted

    @property
    def protocol(self) -> str | None:
        return ("5" if self._version5 else "3.1.1") if self.connected else None

    @property
    def clashing(self) -> bool:
        """Whether another client seems to have this one's id."""
        return self._short_lives >= 3

    @property
    def unacked(self) -> int:
        return len(self._wire.unacked) if self._wire else 0

    @property
    def has_more(self) -> bool:
        """Whether more had arrived than the last turn took."""
        return self._wire is not None and not self._wire.drained

    @property
    def room(self) -> int:
        """How many more messages may be published now."""
        return (
            self._connection.send_window - len(self._in_flight) if self._connection and self.connected else 0
        )

    def fits(self, topic: str, payload: bytes) -> bool:
        """A packet over the broker's limit would end the connection, each time it was tried."""
        assert self._connection
        return len(topic.encode()) + len(payload) + _PACKET_OVERHEAD <= self._connection.largest_packet

    def publish(self, topic: str, payload: bytes, retain: bool) -> int:
        """The ticket comes back in a Receipt, unless a Down comes first."""
        assert self._wire
        if not self._in_flight:
            self._waiting_since = time.monotonic()
        while (ticket := next(self._tickets)) in self._in_flight:
            pass
        self._in_flight.add(ticket)
        self._wire.publish(ticket, topic, payload, retain)
        return ticket

    def acknowledge(self) -> None:
        """Every message that this connection has delivered."""
        if self._wire:
            self._wire.acknowledge()

    def flush(self) -> None:
        if self._wire:
            self._wire.flush()

    def watch(self, poll: "select.poll") -> float:
        """Register for what there is to wait for, and say how long that may take at most."""
        if self._connection is None:
            return self._next_attempt - time.monotonic()
        if wire := self._connection.wire:
            wire.flush()
            poll.register(wire, select.POLLIN | (select.POLLOUT if wire.wants_write else 0))
        return 0 if self.has_more else self.endpoint.keepalive / 4 if self.connected else 0.25

    def turn(self, now: float) -> Sequence[Event]:
        """Connect if it is time to, and take what has arrived."""
        connection = self._connection
        if connection is None:
            if now >= self._next_attempt:
                self._dialled_at = now
                self._connection = Connection(self.endpoint, self.session, self._version5, self._poller.wake)
            return ()
        was_accepted = connection.accepted
        events: list[Event] = [*connection.read(now)]
        if connection.accepted and not was_accepted:
            self._connected_at, self._waiting_since = now, None
            self._slowness = now - self._dialled_at
            if self._snubbed and not self._version5 and not self._older_works:
                # That may have been an outage that has just ended, and 3.1.1 hides refusals.
                self._older_works = True
                self._retry_at_once(version5=True)
                return ()
        for event in events:
            if type(event) is Receipt:
                self._in_flight.discard(event.ticket)
                self._waiting_since = now if self._in_flight else None
            elif type(event) is Up:
                self.up = True
        if self.connected and now - self._connected_at > STABLE:
            self._short_lives = 0
        if fault := connection.fault or self._silence(connection, now):
            events += self._lost(connection, fault, now)
        return events

    def close(self, patience: float = 0) -> None:
        if self._connection:
            self._connection.close(patience if self.connected else 0)
        self._connection, self.up, self._in_flight, self._waiting_since = None, False, set(), None

    @property
    def _wire(self) -> Wire | None:
        return self._connection.wire if self._connection else None

    def _silence(self, connection: Connection, now: float) -> str | None:
        if connection.wire and not connection.accepted and self._waiting_since is None:
            self._waiting_since = now
            self._slowness = max(self._slowness, now - self._dialled_at)
        patience: float = 2 * self.endpoint.keepalive if connection.accepted else DIAL_TIMEOUT
        if not connection.accepted and self._version5 and self.endpoint.protocol == "auto":
            patience = min(2 + 5 * self._slowness, patience)
        overdue = self._waiting_since is not None and now - self._waiting_since > patience
        return "the broker does not answer" if overdue else None

    def _retry_at_once(self, version5: bool) -> None:
        self.close(patience=1)
        self._version5, self._next_attempt = version5, 0

    def _lost(self, connection: Connection, fault: str, now: float) -> list[Down]:
        if self.endpoint.protocol == "auto":
            # Brokers without MQTT 5 should say so, but some just hang up or keep silent.
            hung_up = connection.wire and not connection.accepted and not connection.refusal
            self._snubbed = bool(hung_up) and self._version5
            if self._version5 and (self._snubbed or connection.refusal == "unsupported protocol version"):
                self._retry_at_once(version5=False)
                return []
            self._version5, self._older_works = True, False
        self.close()
        if connection.accepted or self._down_since is None:
            self._down_since = now
        if connection.accepted:
            self._short_lives += now - self._connected_at < STABLE
            pause = min(SHORTEST_PAUSE * 2 ** min(self._short_lives, 10) / 2, STABLE / 2)
        else:
            self._short_lives = 0
            pause = min(
                (now - self._down_since) / 4, LONGEST_PAUSE_REFUSED if connection.reached else LONGEST_PAUSE
            )
        # The jitter keeps a fleet from returning all at once.
        self._next_attempt = now + max(pause, SHORTEST_PAUSE) * random.uniform(0.5, 1)
        silence = now - connection.heard_at
        return [Down(fault, silence if connection.accepted and silence > self.endpoint.keepalive else 0)]


def listen(endpoint: Endpoint, filters: Sequence[str]) -> Iterator[Message | Up | Down | None]:
    """What arrives on a throw-away session, for ever. None comes about twice a second, for timers."""
    access_of(endpoint)
    poller = Poller()
    link = Link(endpoint, Session(f"edgecast-{secrets.token_hex(7)}", filters), poller)
    ticked = time.monotonic()
    try:
        while True:
            now = time.monotonic()
            yield from (event for event in link.turn(now) if not isinstance(event, Receipt))
            link.acknowledge()
            if now - ticked >= 0.5:
                ticked = now
                yield None
            poller.wait([link], ticked + 0.5 - time.monotonic())
    finally:
        link.close(patience=1)
