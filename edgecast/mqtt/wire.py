"""The socket under paho. It handles PUBLISH and PUBACK itself, and leaves the session to paho.

This is the one place that uses a private part of paho. Its public API (2.2) cannot keep three promises:

- Bounded memory. paho reads a whole packet before any callback, so a 30 MB message takes 90 MB. Asking for
  a Maximum Packet Size is no cure: MQTT 3.1.1 has none, and Mosquitto 2.0 never frees the in-flight slot of
  a message that it withholds, so that a few of them stop all delivery.
- No message blocks the others. paho drops the connection over MQTT 5 properties that Mosquitto passes on,
  such as a user property with U+FEFF. The session then sends that message again after every reconnect.
- Speed. Receiving and publishing one message through paho takes about as long as all the daemon's other
  work for a reading.

The first two need the bytes before paho parses them, and it has no public way to be given a socket.
"""

import select
import socket
import ssl
import struct
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

import paho.mqtt.client as mqtt

from edgecast.formats.payloads import MAX_PAYLOAD_BYTES
from edgecast.mqtt.strictness import MEND, STRICT_CODES

_PUBLISH, _PUBACK, _PINGRESP = 3, 4, 13
PINGREQ = b"\xc0\0"
_REFUSALS = {0x87: "not authorized", 0x90: "topic name invalid", 0x95: "too large", 0x97: "quota exceeded"}
_LARGEST_PACKET = MAX_PAYLOAD_BYTES + (1 << 17)  # leaves room for any topic
CLOSED = "the broker closed the connection"
_MALFORMED = "the broker sent a malformed packet"
_CHUNK = 1 << 15
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class HookedClient(mqtt.Client):
    # Looked up on import, so that a paho without it fails an upgrade's check and not every connection.
    _create_plain_socket = mqtt.Client._create_socket

    def _create_socket(self) -> "PacketSocket":  # type: ignore[override]
        return PacketSocket(self._create_plain_socket(), self.protocol == mqtt.MQTTv5)


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


class PubAck(NamedTuple):
    """The broker's answer to a publish."""

    packet_id: int
    refusal: str | None


Packet = Message | PubAck | bytes  # bytes are any other packet, whole, for paho


class PacketSocket:
    """Both directions are buffered, so that a burst is one system call and one TLS record."""

    def __init__(self, inner: Any, has_properties: bool) -> None:
        self._inner = inner  # a socket, a TLS socket or paho's WebSocket
        self._has_properties = has_properties
        self._unparsed = b""
        self._to_skip = 0  # bytes of an oversized packet that are still to come
        self._for_paho = bytearray()
        self._outgoing = bytearray()
        self._pings: deque[int | None] = deque()  # unanswered, each with the id of the publish before it
        self.unacked: list[int] = []  # packet ids
        self.fault: str | None = None  # why nothing more will arrive
        self.drained = True
        with socket.socket(fileno=socket.dup(inner.fileno())) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self) -> list[Packet]:
        """What has arrived, up to a bounded amount; `drained` says if that was all."""
        packets: list[Packet] = []
        self.drained, taken = False, 0
        try:
            while taken < 2 * _CHUNK:
                data = self._inner.recv(_CHUNK)
                if not data:
                    self.fault = CLOSED
                    break
                taken += len(data)
                self._parse(self._unparsed + data, packets)
        except _WOULD_BLOCK:
            self.drained = not (hasattr(self._inner, "pending") and self._inner.pending())
        except OSError as error:
            self.fault = explain(error)
        return packets

    def publish(self, packet_id: int, topic: str, payload: bytes, retain: bool, qos: int) -> None:
        """At QoS 0 a ping follows, and its answer stands for the PUBACK: the broker has read that far."""
        name = topic.encode()
        head = len(name).to_bytes(2) + name + packet_id.to_bytes(2) * qos + bytes(self._has_properties)
        outgoing, length = self._outgoing, len(head) + len(payload)
        outgoing.append(_PUBLISH << 4 | qos << 1 | retain)
        while length >= 128:
            outgoing.append(length & 127 | 128)
            length >>= 7
        outgoing.append(length)
        outgoing += head
        outgoing += payload
        if not qos:
            outgoing += PINGREQ
            self._pings.append(packet_id)

    def acknowledge(self) -> None:
        for packet_id in self.unacked:
            self._outgoing += struct.pack("!BBH", _PUBACK << 4, 2, packet_id)
        self.unacked.clear()

    def pass_to_paho(self, packet: bytes) -> None:
        self._for_paho += packet

    def flush(self) -> None:
        try:
            while self._outgoing and (sent := self._inner.send(bytes(self._outgoing[:_CHUNK]))):
                del self._outgoing[:sent]
        except _WOULD_BLOCK:
            pass
        except OSError:
            self._outgoing.clear()  # reading will tell why, perhaps with the broker's reason

    @property
    def wants_write(self) -> bool:
        return bool(self._outgoing)

    @property
    def readable(self) -> bool:
        return not self.drained or bool(select.select([self], [], [], 0)[0])

    def shut_down(self, linger: float = 0) -> None:
        """Close, after waiting that long for the broker to close: a reset could overtake our last packets."""
        deadline = time.monotonic() + linger
        while not self.fault and (left := deadline - time.monotonic()) > 0:
            self.flush()
            select.select([self], [self] if self._outgoing else [], [], left)
            self.read()
        with suppress(OSError):
            self._inner.close()

    # What paho calls.

    def recv(self, size: int) -> bytearray:
        if not self._for_paho:
            raise BlockingIOError
        data = self._for_paho[:size]
        del self._for_paho[:size]
        return data

    def send(self, data: bytes) -> int:
        self._outgoing += data
        if data == PINGREQ:
            self._pings.append(None)
        return len(data)

    def fileno(self) -> int:
        return int(self._inner.fileno())

    def setblocking(self, flag: bool) -> None:
        self._inner.setblocking(flag)

    def close(self) -> None:
        """Left to shut_down(), as there may be packets to flush."""

    # Parsing

    def _parse(self, data: bytes, packets: list[Packet]) -> None:
        """Append the whole packets, and keep the rest for later."""
        at = self._to_skip
        while header := _read_length(data, at + 1):
            length, start = header
            truncated = length > _LARGEST_PACKET
            end = start + (_LARGEST_PACKET if truncated else length)
            if end > len(data):
                break
            kind = data[at] >> 4
            if kind == _PUBLISH:
                packets.append(self._message(data[at], data[start:end], truncated))
            elif truncated:
                raise ConnectionError(_MALFORMED)
            elif kind == _PINGRESP and self._pings and (packet_id := self._pings.popleft()):
                packets.append(PubAck(packet_id, None))
            else:
                packets.append(_puback(data[start:end]) if kind == _PUBACK else data[at:end])
            at = start + length
        self._unparsed, self._to_skip = data[at:], max(at - len(data), 0)

    def _message(self, flags: int, body: bytes, truncated: bool) -> Message:
        qos = flags >> 1 & 0b11
        topic_end = 2 + int.from_bytes(body[:2])
        payload_at = topic_end + (2 if qos else 0)
        if self._has_properties:  # they are skipped unread
            payload_at = sum(_read_length(body, payload_at) or (len(body) + 1,))
        if qos > 1 or (payload_at > len(body) and not truncated):
            raise ConnectionError(_MALFORMED)
        if qos:
            self.unacked.append(int.from_bytes(body[topic_end : topic_end + 2]))
        topic = body[2:topic_end].decode(errors="backslashreplace")
        # A truncated body is handed on whole, which is long enough to be rejected as too large.
        return Message(topic, body if truncated else body[payload_at:], bool(flags & 1))


def explain(error: BaseException) -> str:
    """A network fault in a few words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in STRICT_CODES:
            return f"its certificate is not trusted since Python 3.13 ({error.verify_message}); {MEND}"
        return (
            f"its certificate is not trusted ({error.verify_message}); check ca_file, the host and the clock"
        )
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS failed ({error.reason.lower().replace('_', ' ')}); check the port and cert_file"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _puback(body: bytes) -> PubAck:
    if len(body) < 2:
        raise ConnectionError(_MALFORMED)
    code = body[2] if len(body) > 2 else 0
    refusal = _REFUSALS.get(code, f"reason code {code}") if code >= 0x80 else None
    return PubAck(body[0] << 8 | body[1], refusal)


def _read_length(data: bytes, at: int) -> tuple[int, int] | None:
    """MQTT's variable-length integer and the place after it, or None if it is incomplete."""
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    value = 0
    for index, byte in enumerate(data[at : at + 4]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    if len(data) >= at + 4:
        raise ConnectionError(_MALFORMED)
    return None
