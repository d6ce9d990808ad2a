"""A lasting link to a broker: connections made one after another, without ever blocking the caller."""

import random
import secrets
import select
import signal
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from typing import NamedTuple, Protocol

from edgecast.formats.endpoint import Endpoint
from edgecast.formats.status import Lack
from edgecast.mqtt.access import access_of
from edgecast.mqtt.connection import CONNECT_TIMEOUT, MqttConnection, Session, Up
from edgecast.mqtt.window import Window
from edgecast.mqtt.wire import CLOSED, Message, PacketSocket, PubAck

__all__ = ["Down", "Link", "Message", "Poller", "PubAck", "Session", "Up", "listen"]

STABLE = 60  # seconds; a connection that is closed sooner, again and again, is being taken over
SHORTEST_BACKOFF = 0.4
LONGEST_BACKOFF = 60
LONGEST_BACKOFF_REFUSED = 600  # each of these attempts costs a handshake, perhaps on a metered link
_PACKET_OVERHEAD = 10
_LONGEST_DELAY = 2
_REFUSED_WILLS: dict[str | None, Lack] = {"retain not supported": "retain", "qos not supported": "qos_1"}


class Down(NamedTuple):
    """The connection ended, or an attempt failed."""

    reason: str
    unnoticed: float = 0  # seconds for which it may have been dead already
    refused: Sequence[str] = ()  # needed filters over which the broker has hung up more than once


Event = Message | Up | PubAck | Down


class Pollable(Protocol):
    def register(self, poll: "select.poll") -> float:
        """Register for what there is to wait for, and say how long that may take at most."""


class Poller:
    """Sleeps until a link has work, or until woken by a thread or a signal."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)

    def wake_on_signals(self) -> None:
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)

    def wake(self) -> None:
        with suppress(OSError):
            self._writer.send(b"\0")

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def wait(self, links: Iterable[Pollable], timeout: float) -> None:
        """Send what the links have buffered, then sleep."""
        poll = select.poll()
        poll.register(self._reader, select.POLLIN)
        for link in links:
            timeout = min(timeout, link.register(poll))
        if any(ready == self._reader.fileno() for ready, _ in poll.poll(max(timeout, 0) * 1000)):
            self._reader.recv(4096)


class Link:
    def __init__(self, endpoint: Endpoint, session: Session, poller: Poller) -> None:
        self.endpoint = endpoint
        self.session = session
        self.up = False
        self._poller = poller
        self._connection: MqttConnection | None = None
        self._in_flight: set[int] = set()
        self._packet_ids = cycle(range(2000, 3000))  # paho numbers its subscriptions from 1
        self._next_attempt = 0.0
        self._down_since: float | None = None
        self._connected_at = 0.0
        self._waiting_since: float | None = None  # for the broker to answer
        self._short_connections = 0
        self._version5 = endpoint.protocol != "3.1.1"
        self._version5_ignored = False  # the last offer of MQTT 5 got no answer
        self._version311_works = False
        self._will_lacks: set[Lack] = set()
        self._hang_ups: Counter[str] = Counter()  # by the filter that may have caused them
        self._filter_suspected = False  # of the last one
        self._attempted_at = 0.0
        self._connect_seconds = 0.0  # that connecting has lately taken

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.accepted

    @property
    def is_new_session(self) -> bool:
        return self._connection is not None and self.connected and not self._connection.session_present

    @property
    def protocol(self) -> str | None:
        return ("5" if self._version5 else "3.1.1") if self.connected else None

    @property
    def lacks(self) -> set[Lack]:
        """What the broker has shown that it does not offer."""
        return self._connection.lacks if self._connection and self.connected else set()

    @property
    def window(self) -> Window:
        return self._connection.window if self._connection else Window()

    @property
    def delay(self) -> float:
        """Seconds that the broker may take to answer, going by how long connecting took."""
        return min(self._connect_seconds, _LONGEST_DELAY)

    @property
    def id_taken_over(self) -> bool:
        """Whether another client seems to have this one's id."""
        return self._short_connections >= 3 and not self._filter_suspected

    @property
    def unacked(self) -> int:
        return len(self._sock.unacked) if self._sock else 0

    @property
    def has_more(self) -> bool:
        """Whether more had arrived than the last poll() took."""
        return self._sock is not None and not self._sock.drained

    @property
    def free_slots(self) -> int:
        """How many more messages may be published now."""
        return (
            self._connection.send_window - len(self._in_flight) if self._connection and self.connected else 0
        )

    def publish(self, topic: str, payload: bytes, retain: bool) -> int | None:
        """Returns the packet id, which comes back in a PubAck unless a Down comes first.

        A packet over the broker's size limit would end the connection, so it is not sent, and gives None.
        """
        connection = self._connection
        assert connection is not None
        assert connection.sock is not None
        if len(topic.encode()) + len(payload) + _PACKET_OVERHEAD > connection.largest_packet:
            return None
        if not self._in_flight:
            self._waiting_since = time.monotonic()
        while (packet_id := next(self._packet_ids)) in self._in_flight:
            pass
        self._in_flight.add(packet_id)
        retain, qos = retain and "retain" not in connection.lacks, int("qos_1" not in connection.lacks)
        connection.sock.publish(packet_id, topic, payload, retain, qos)
        return packet_id

    def acknowledge(self) -> None:
        """Every message that this connection has delivered."""
        if (sock := self._sock) and sock.unacked:
            self.window.note_acks(time.monotonic(), self.window.may_be_full and sock.readable)
            sock.acknowledge()

    def flush(self) -> None:
        if self._sock:
            self._sock.flush()

    def register(self, poll: "select.poll") -> float:
        if self._connection is None:
            return self._next_attempt - time.monotonic()
        if sock := self._connection.sock:
            sock.flush()
            poll.register(sock, select.POLLIN | (select.POLLOUT if sock.wants_write else 0))
        return 0 if self.has_more else self._connection.keepalive / 4 if self.connected else 0.25

    def poll(self, now: float) -> Sequence[Event]:
        """Connect if it is time to, and take what has arrived."""
        connection = self._connection
        if connection is None:
            if now >= self._next_attempt:
                self._attempted_at = now
                left_out = self._hung_up_over(optional=True)
                self._connection = MqttConnection(
                    self.endpoint, self.session, self._version5, self._poller.wake, self._will_lacks, left_out
                )
            return ()
        was_accepted = connection.accepted
        events: list[Event] = [*connection.read(now)]
        if connection.accepted and not was_accepted:
            self._connected_at, self._waiting_since = now, None
            self._connect_seconds = now - self._attempted_at
            self._will_lacks &= connection.lacks
            if self._version5_ignored and not self._version5 and not self._version311_works:
                # That may have been an outage that has just ended, and 3.1.1 hides refusals.
                self._version311_works = True
                self._retry_at_once(version5=True)
                return ()
        for event in events:
            if type(event) is PubAck:
                self._in_flight.discard(event.packet_id)
                self._waiting_since = now if self._in_flight else None
            elif type(event) is Up:
                self.up = True
        if self.connected and now - self._connected_at > STABLE:
            self._short_connections = 0
        if fault := connection.fault or self._timed_out(connection, now):
            events += self._lost(connection, fault, now)
        return events

    def close(self, linger: float = 0) -> None:
        if self._connection:
            self._connection.close(linger if self.connected else 0)
        self._connection, self.up, self._in_flight, self._waiting_since = None, False, set(), None

    @property
    def _sock(self) -> PacketSocket | None:
        return self._connection.sock if self._connection else None

    def _hung_up_over(self, optional: bool) -> list[str]:
        often = (one for one, count in self._hang_ups.items() if count >= 2)
        return [one for one in often if (one in self.session.optional) == optional]

    def _timed_out(self, connection: MqttConnection, now: float) -> str | None:
        if connection.sock and not connection.accepted and self._waiting_since is None:
            self._waiting_since = now
            self._connect_seconds = max(self._connect_seconds, now - self._attempted_at)
        timeout: float = 2 * self.endpoint.keepalive if connection.accepted else CONNECT_TIMEOUT
        if not connection.accepted and self._version5 and self.endpoint.protocol == "auto":
            timeout = min(2 + 5 * self._connect_seconds, timeout)
        overdue = self._waiting_since is not None and now - self._waiting_since > timeout
        return "the broker does not answer" if overdue else None

    def _retry_at_once(self, version5: bool) -> None:
        self.close(linger=1)
        self._version5, self._next_attempt = version5, 0

    def _lost(self, connection: MqttConnection, fault: str, now: float) -> list[Down]:
        # A broker says what it lacks only in answer to the CONNECT, which has the will.
        lack = None if connection.accepted else _REFUSED_WILLS.get(connection.refusal)
        if lack and lack not in self._will_lacks:
            self._will_lacks.add(lack)
            self._retry_at_once(self._version5)
            return []
        if self.endpoint.protocol == "auto":
            # Brokers without MQTT 5 should say so, but some just hang up or keep silent.
            unanswered = connection.sock and not connection.accepted and not connection.refusal
            self._version5_ignored = bool(unanswered) and self._version5
            if self._version5 and (
                self._version5_ignored or connection.refusal == "unsupported protocol version"
            ):
                self._retry_at_once(version5=False)
                return []
            self._version5, self._version311_works = True, False
        self.close()
        refused = []
        if connection.accepted or self._down_since is None:
            self._down_since = now
        if connection.accepted:
            self._short_connections += (short := now - self._connected_at < STABLE)
            # Some brokers refuse a filter by hanging up. After a connection that lasted, it is tried anew.
            suspects = connection.subscriptions.suspects
            self._hang_ups = self._hang_ups + Counter(suspects) if short else Counter()
            self._filter_suspected = bool(suspects)
            refused = [one for one in self._hung_up_over(optional=False) if one in suspects]
            backoff = min(SHORTEST_BACKOFF * 2 ** min(self._short_connections, 10) / 2, STABLE / 2)
        else:
            self._short_connections = 0
            backoff = min(
                (now - self._down_since) / 4,
                LONGEST_BACKOFF_REFUSED if connection.reached_broker else LONGEST_BACKOFF,
            )
        # The jitter keeps a fleet from returning all at once.
        self._next_attempt = now + max(backoff, SHORTEST_BACKOFF) * random.uniform(0.5, 1)
        silence = now - connection.last_packet_at
        unnoticed = silence if connection.accepted and silence > self.endpoint.keepalive else 0
        if refused:
            fault = f"the broker hangs up over the subscription to {', '.join(refused)}"
        elif (
            fault == CLOSED
            and self.session.will
            and not (connection.accepted or self.endpoint.protocol == "5")
        ):
            fault += " at once; an MQTT 3.1.1 broker does so if it lacks retain or QoS 1"
        return [Down(fault, unnoticed, refused)]


def listen(
    endpoint: Endpoint, filters: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Message | Up | Down | None]:
    """What arrives on a throw-away session, for ever. None comes about twice a second, for timers."""
    access_of(endpoint)
    poller = Poller()
    link = Link(endpoint, Session(f"edgecast-{secrets.token_hex(7)}", filters, optional=optional), poller)
    last_tick = time.monotonic()
    try:
        while True:
            now = time.monotonic()
            yield from (event for event in link.poll(now) if not isinstance(event, PubAck))
            link.acknowledge()
            if now - last_tick >= 0.5:
                last_tick = now
                yield None
            poller.wait([link], last_tick + 0.5 - time.monotonic())
    finally:
        link.close(linger=1)
