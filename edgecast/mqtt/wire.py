"""The socket under paho, which carries readings and forecasts past it.

paho reads a message of any size into memory, and drops the connection over MQTT 5 properties that brokers
pass on; either message would come again after every reconnect, with all others stuck behind it. So PUBLISH
and PUBACK are handled here, which also halves the daemon's work. The session itself is paho's.
Both directions are buffered, so that a burst is one system call and one TLS record.
"""

import select
import socket
import ssl
import struct
import time
from contextlib import suppress
from typing import Any, NamedTuple

from edgecast.formats.payloads import MAX_PAYLOAD_BYTES

_PUBLISH, _PUBACK = 3, 4
_REFUSALS = {0x87: "not authorized", 0x90: "topic name invalid", 0x95: "too large", 0x97: "quota exceeded"}
_LARGEST_PACKET = MAX_PAYLOAD_BYTES + (1 << 17)  # leaves room for any topic
_NOT_MQTT = "the broker sent a malformed packet"
_CHUNK = 1 << 15
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


class Receipt(NamedTuple):
    """The broker's answer to a publish."""

    ticket: int
    refusal: str | None


class Wire:
    def __init__(self, inner: Any, has_properties: bool) -> None:
        self._inner = inner  # a socket, a TLS socket or paho's WebSocket
        self._has_properties = has_properties
        self._raw = bytearray()
        self._to_skip = 0
        self._for_paho = bytearray()
        self.unacked: list[int] = []
        self._outgoing = bytearray()
        self.fault: str | None = None  # why nothing more will arrive
        self.drained = True
        with socket.socket(fileno=socket.dup(inner.fileno())) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self) -> list[Message | Receipt | bytes]:
        """What has arrived, up to a bounded amount; `drained` says if that was all. Bytes are for paho."""
        packets: list[Message | Receipt | bytes] = []
        self.drained, taken = False, 0
        try:
            while taken < 2 * _CHUNK:
                data = self._inner.recv(_CHUNK)
                if not data:
                    self.fault = "the broker closed the connection"
                    break
                taken += len(data)
                self._raw += data
                while packet := self._next_packet():
                    packets.append(packet)
        except _WOULD_BLOCK:
            self.drained = not (hasattr(self._inner, "pending") and self._inner.pending())
        except OSError as error:
            self.fault = explain(error)
        return packets

    def publish(self, ticket: int, topic: str, payload: bytes, retain: bool) -> None:
        """At QoS 1."""
        name = topic.encode()
        head = len(name).to_bytes(2) + name + ticket.to_bytes(2) + bytes(self._has_properties)
        outgoing, length = self._outgoing, len(head) + len(payload)
        outgoing.append(_PUBLISH << 4 | 0b10 | retain)
        while length >= 128:
            outgoing.append(length & 127 | 128)
            length >>= 7
        outgoing.append(length)
        outgoing += head
        outgoing += payload

    def acknowledge(self) -> None:
        for message_id in self.unacked:
            self._outgoing += struct.pack("!BBH", _PUBACK << 4, 2, message_id)
        self.unacked.clear()

    def offer_to_paho(self, packet: bytes) -> None:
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

    def shut(self, patience: float = 0) -> None:
        """Close. With patience, let the broker close first: a reset could overtake our last packets."""
        deadline = time.monotonic() + patience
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
        return len(data)

    def pending(self) -> int:
        return len(self._for_paho)

    def fileno(self) -> int:
        return int(self._inner.fileno())

    def setblocking(self, flag: bool) -> None:
        self._inner.setblocking(flag)

    def close(self) -> None:
        """Left to shut(), as there may be packets to flush."""

    def _next_packet(self) -> Message | Receipt | bytes | None:
        raw = self._raw
        if self._to_skip:
            skipped = min(self._to_skip, len(raw))
            del raw[:skipped]
            self._to_skip -= skipped
        if (header := _read_length(raw, 1)) is None:
            return None
        length, start = header
        kept = min(length, _LARGEST_PACKET)
        if len(raw) < start + kept:
            return None
        packet = bytes(raw[: start + kept])
        self._to_skip = start + length
        kind = packet[0] >> 4
        if kind == _PUBLISH:
            return self._message(packet, start, cut_short=kept < length)
        if kept < length or (kind == _PUBACK and length < 2):
            raise ConnectionError(_NOT_MQTT)
        if kind != _PUBACK:
            return packet
        code = packet[start + 2] if length > 2 else 0
        refusal = _REFUSALS.get(code, f"reason code {code}") if code >= 0x80 else None
        return Receipt(int.from_bytes(packet[start : start + 2]), refusal)

    def _message(self, packet: bytes, start: int, cut_short: bool) -> Message:
        qos = packet[0] >> 1 & 0b11
        topic_end = start + 2 + int.from_bytes(packet[start : start + 2])
        payload_at = topic_end + (2 if qos else 0)
        if self._has_properties:
            payload_at = sum(_read_length(packet, payload_at) or (len(packet) + 1,))
        if qos > 1 or (payload_at > len(packet) and not cut_short):
            raise ConnectionError(_NOT_MQTT)
        if qos:
            self.unacked.append(int.from_bytes(packet[topic_end : topic_end + 2]))
        try:
            topic = packet[start + 2 : topic_end].decode()
        except UnicodeDecodeError:
            topic = "(not UTF-8)"
        # A packet that was cut short is handed on whole, which is long enough to be rejected as too large.
        return Message(topic, packet if cut_short else packet[payload_at:], bool(packet[0] & 1))


def explain(error: BaseException) -> str:
    """A network fault in a few words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); check ca_file, the host and the clock"
        )
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS failed ({error.reason.lower().replace('_', ' ')}); check the port and cert_file"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _read_length(data: bytes | bytearray, at: int) -> tuple[int, int] | None:
    """MQTT's variable-length integer and the place after it, or None if it is incomplete."""
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    value = 0
    for index, byte in enumerate(data[at : at + 4]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    if len(data) >= at + 4:
        raise ConnectionError(_NOT_MQTT)
    return None
