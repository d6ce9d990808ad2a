"""A socket for paho that hands it only packets it can survive.

paho reads a message of any size into memory, and drops the connection over MQTT 5 properties that brokers
pass on; either message would come again after every reconnect, with all others stuck behind it. So packets
are framed here first. Both directions are buffered, which turns a burst into one system call.
"""

import select
import socket
import ssl
import time
from contextlib import suppress
from typing import Any

from edgecast.formats.payloads import MAX_PAYLOAD_BYTES

_PUBLISH, _PUBACK = 3, 4
_PACKET_TOO_LARGE, _UNSPECIFIED_ERROR = 0x95, 0x80
_LARGEST_PACKET = MAX_PAYLOAD_BYTES + (1 << 17)  # leaves room for any topic
_CHUNK = 1 << 15
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Wire:
    def __init__(self, inner: Any, has_properties: bool) -> None:
        self._inner = inner  # a socket, a TLS socket or paho's WebSocket
        self._has_properties = has_properties
        self._raw = bytearray()
        self._to_skip = 0
        self._packets = bytearray()
        self._outgoing = bytearray()
        self.fault: str | None = None  # why nothing more will arrive
        self.drained = True
        with socket.socket(fileno=socket.dup(inner.fileno())) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def fill(self) -> None:
        """Take in what has arrived, up to a bounded amount; `drained` says whether that was all."""
        self.drained = False
        try:
            for _ in range(1024):
                if len(self._packets) >= 2 * _CHUNK:
                    return
                data = self._inner.recv(_CHUNK)
                if not data:
                    self.fault = "the broker closed the connection"
                    return
                self._raw += data
                self._frame()
        except _WOULD_BLOCK:
            self.drained = not (hasattr(self._inner, "pending") and self._inner.pending())
        except OSError as error:
            self.fault = explain(error)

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
            self.fill()
            self._packets.clear()
        with suppress(OSError):
            self._inner.close()

    # What paho calls.

    def recv(self, size: int) -> bytearray:
        if not self._packets:
            raise BlockingIOError
        data = self._packets[:size]
        del self._packets[:size]
        return data

    def send(self, data: bytes) -> int:
        self._outgoing += data
        return len(data)

    def pending(self) -> int:
        return len(self._packets)

    def fileno(self) -> int:
        return int(self._inner.fileno())

    def setblocking(self, flag: bool) -> None:
        self._inner.setblocking(flag)

    def close(self) -> None:
        """Left to shut(), as there may be packets to flush."""

    def _frame(self) -> None:
        raw = self._raw
        while True:
            skipped = min(self._to_skip, len(raw))
            del raw[:skipped]
            self._to_skip -= skipped
            if (header := _read_length(raw, 1)) is None:
                return
            length, body = header
            oversized = length > _LARGEST_PACKET
            if len(raw) < body + min(length, _LARGEST_PACKET):
                return
            if raw[0] >> 4 == _PUBLISH:
                self._packets += self._plain_publish(body, body + length, oversized)
            elif oversized:
                raise ConnectionError("the other side does not speak MQTT")
            else:
                if raw[0] >> 4 == _PUBACK and length > 2 and raw[body + 2] == _PACKET_TOO_LARGE:
                    raw[body + 2] = _UNSPECIFIED_ERROR  # Mosquitto sends it here; paho knows no such code
                self._packets += raw[: body + length]
            self._to_skip = body + length

    def _plain_publish(self, body: int, end: int, oversized: bool) -> bytearray:
        """The packet without properties. An oversized payload is replaced by one that is just too large."""
        raw = self._raw
        after_id = body + 2 + int.from_bytes(raw[body : body + 2]) + (2 if raw[0] & 0b110 else 0)
        if oversized:
            payload: bytes | bytearray = bytes(MAX_PAYLOAD_BYTES + 1)
        elif self._has_properties and after_id < end and raw[after_id]:
            payload = raw[sum(_read_length(raw, after_id) or (end,)) : end]
        else:
            return raw[:end]
        content = raw[body:after_id] + bytes(self._has_properties) + payload
        return raw[:1] + _write_length(len(content)) + content


def explain(error: BaseException) -> str:
    """A network fault in a few words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); check ca_file, the host and the clock"
        )
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"TLS failed ({error.reason.lower().replace('_', ' ')}); check the port and cert_file"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _read_length(data: bytearray, at: int) -> tuple[int, int] | None:
    """MQTT's variable-length integer and the place after it, or None if it is incomplete."""
    value = 0
    for index, byte in enumerate(data[at : at + 4]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    if len(data) >= at + 4:
        raise ConnectionError("the other side does not speak MQTT")
    return None


def _write_length(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _write_length(value >> 7)
