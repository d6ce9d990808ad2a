"""One MQTT connection, from the first attempt to its end, driven by the caller's loop.

Each has a paho client of its own. No message id, pending ack or queued publish can then outlive the
connection that it belongs to, and nothing but connecting runs on another thread.
"""

import ssl
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgecast.formats.endpoint import Endpoint
from edgecast.formats.status import Lack
from edgecast.mqtt.access import access_of
from edgecast.mqtt.subscriptions import Subscriptions
from edgecast.mqtt.window import Window
from edgecast.mqtt.wire import PINGREQ, HookedClient, Message, PacketSocket, PubAck, explain

RECEIVE_WINDOW = 1000
SEND_WINDOW = 100
CONNECT_TIMEOUT = 20
_NEVER_EXPIRES = 0xFFFFFFFF
# A broker lacks these if CONNACK gives the property as 0.
_ANNOUNCED: dict[Lack, str] = {
    "retain": "RetainAvailable",
    "qos_1": "MaximumQoS",
    "wildcards": "WildcardSubscriptionAvailable",
    "sessions": "SessionExpiryInterval",
}


class Up(NamedTuple):
    """Connected, and subscribed if there is anything to subscribe to."""

    session_present: bool
    refused: list[str]  # filters


class Session(NamedTuple):
    """What to ask of the broker."""

    client_id: str
    filters: Sequence[str] = ()
    persistent: bool = False
    will: tuple[str, bytes] | None = None
    obsolete_filters: Sequence[str] = ()
    optional: Sequence[str] = ()  # those of the filters that are not worth the connection


class MqttConnection:
    def __init__(
        self,
        endpoint: Endpoint,
        session: Session,
        version5: bool,
        wake: Callable[[], None],
        lacks: Collection[Lack],
        left_out: Collection[str],
    ) -> None:
        """The will must do without what the broker `lacks`. Filters that are `left_out` count as refused."""
        self._version5 = version5
        self.lacks = set(lacks)  # once accepted, as the broker says
        self.window = Window(version5)
        self.subscriptions = Subscriptions(session.filters, session.optional, left_out)
        self.keepalive = self._asked_keepalive = endpoint.keepalive
        self._pinged_at = 0.0
        self.sock: PacketSocket | None = None  # once the transport is up
        self.reached_broker = False  # whether bytes were exchanged
        self.accepted = False
        self.last_packet_at = 0.0  # steady clock, at the broker's last packet
        self.refusal: str | None = None  # the broker's reason for not accepting, or for hanging up
        self.fault: str | None = None  # why it is over
        self.send_window = SEND_WINDOW
        self.largest_packet = 1 << 28
        self._session = session
        self.session_present = False
        self._events: list[Message | Up | PubAck] = []
        self._client = self._new_client(endpoint)
        threading.Thread(target=self._connect, args=(endpoint, wake), daemon=True).start()

    def read(self, now: float) -> list[Message | Up | PubAck]:
        """What has arrived. Afterwards `fault` says if the connection is over."""
        if self.sock is None or self.fault:
            return []
        client = self._client
        packets = self.sock.read()
        try:
            for packet in packets:
                self.last_packet_at = now
                if isinstance(packet, bytes):
                    self.sock.pass_to_paho(packet)
                    client.loop_read()
                    client.loop_write()  # what the callbacks have queued
                elif isinstance(packet, Message):
                    topic = self.subscriptions.as_sent(packet.topic)
                    self._events.append(packet if topic is packet.topic else packet._replace(topic=topic))
                else:
                    self._events.append(packet)
            client.loop_misc()
        except Exception as error:  # paho's parsers raise what they happen to; the callbacks only take notes
            self.fault = f"the broker sent a malformed packet ({type(error).__name__})"
        self.window.note_messages(len(self.sock.unacked), now)
        # paho keeps to the keep-alive that it asked for, whatever the broker answers.
        if self.keepalive < self._asked_keepalive and now - self._pinged_at >= self.keepalive / 2:
            self._pinged_at = now
            self.sock.send(PINGREQ)
        self.fault = self.fault or self.sock.fault
        events, self._events = self._events, []
        return events

    def close(self, linger: float = 0) -> None:
        """With `linger` seconds, send DISCONNECT, so that the broker drops the will."""
        if self.sock:
            if linger:
                self._client.disconnect()
            self.sock.shut_down(linger)

    def _new_client(self, endpoint: Endpoint) -> mqtt.Client:
        client = HookedClient(
            CallbackAPIVersion.VERSION2,
            self._session.client_id,
            clean_session=None if self._version5 else not self._session.persistent,
            protocol=mqtt.MQTTv5 if self._version5 else mqtt.MQTTv311,
            transport="websockets" if endpoint.address.websocket else "tcp",
            reconnect_on_failure=False,
        )
        client.connect_timeout = CONNECT_TIMEOUT
        client.ws_set_options(endpoint.address.path)
        if self._session.will:
            qos, retain = int("qos_1" not in self.lacks), "retain" not in self.lacks
            client.will_set(*self._session.will, qos=qos, retain=retain)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        return client

    def _connect(self, endpoint: Endpoint, wake: Callable[[], None]) -> None:
        """Name lookup and handshakes block. However this thread ends, the loop hears of it."""
        client, address = self._client, endpoint.address
        try:
            username, password, tls = access_of(endpoint)
            client.username_pw_set(username, password)
            if tls:
                client.tls_set_context(tls)
            options: dict[str, Any] = {}
            if self._version5:
                properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
                properties.ReceiveMaximum = RECEIVE_WINDOW
                properties.SessionExpiryInterval = _NEVER_EXPIRES if self._session.persistent else 0
                options = {"clean_start": not self._session.persistent, "properties": properties}
            client.connect(address.host, address.port, endpoint.keepalive, **options)
            sock = client.socket()
            assert isinstance(sock, PacketSocket)
            self.reached_broker, self.sock = True, sock
        except Exception as error:
            self.reached_broker = isinstance(error, ssl.SSLError | mqtt.WebsocketConnectionError)
            self.fault = explain(error)
        finally:
            wake()

    def _on_connect(
        self, client: mqtt.Client, _: Any, flags: mqtt.ConnectFlags, reason: ReasonCode, properties: Any
    ) -> None:
        if reason.is_failure:
            self.refusal = str(reason).lower()
            self.fault = f"the broker refused the connection: {self.refusal}"
            return
        self.accepted = True
        self.session_present = flags.session_present
        self.send_window = min(getattr(properties, "ReceiveMaximum", SEND_WINDOW), SEND_WINDOW)
        self.largest_packet = getattr(properties, "MaximumPacketSize", self.largest_packet)
        self.keepalive = min(getattr(properties, "ServerKeepAlive", 0) or self.keepalive, self.keepalive)
        self.lacks = {lack for lack, name in _ANNOUNCED.items() if getattr(properties, name, None) == 0}
        if not self._session.persistent:
            self.lacks.discard("sessions")
        if self._session.obsolete_filters:
            client.unsubscribe(list(self._session.obsolete_filters))
        # Always: a session that is said to be present may still have lost its subscriptions.
        self.subscriptions.ask(client, wildcards="wildcards" not in self.lacks)
        self._note_if_up()

    def _on_subscribe(self, _client: Any, _: Any, id_: int, reasons: list[ReasonCode], _props: Any) -> None:
        if not self.subscriptions.answered:
            self.subscriptions.note_answer(id_, reasons)
            self._note_if_up()

    def _note_if_up(self) -> None:
        if self.subscriptions.answered:
            if self.subscriptions.downgraded and self._session.persistent:
                self.lacks.add("queue")
            self._events.append(Up(self.session_present, self.subscriptions.refused))

    def _on_disconnect(self, _client: Any, _: Any, flags: Any, reason: ReasonCode, _props: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self.refusal = str(reason).lower()
        elif reason == "Protocol error":  # paho's own verdict, where it does not raise
            self.fault = self.fault or "the broker sent a malformed packet (protocol error)"
        self.fault = self.fault or f"the connection ended: {str(reason).lower()}"
