"""What Mosquitto will not do, done by a scripted broker."""

import socket
import time
from contextlib import suppress

import pytest

from edgecast.formats.endpoint import Endpoint
from edgecast.formats.payloads import MAX_PAYLOAD_BYTES
from edgecast.mqtt import connection
from edgecast.mqtt.link import Down, Link, Message, Poller, Session, Up
from tests.support.daemon import SITE, T0, Daemon, stamp

CONNECT, PUBLISH, PUBACK, SUBSCRIBE = 1, 3, 4, 8


class Peer:
    """The broker's side of one connection."""

    def __init__(self, server):
        self.socket, _ = server.accept()
        self.socket.settimeout(60)
        self.file = self.socket.makefile("rb")

    def expect(self, kind):
        """The body of the next packet of that kind."""
        while True:
            first, length, shift = self.file.read(1)[0], 0, 0
            while (byte := self.file.read(1)[0]) >= 128:
                length, shift = length | (byte & 127) << shift, shift + 7
            body = self.file.read(length | byte << shift)
            if first >> 4 == kind:
                return body

    def send(self, first, body):
        self.socket.sendall(bytes([first, len(body)]) + body)

    def offered_version(self):
        return self.expect(CONNECT)[6]

    def welcome(self, version=5):
        properties = b"\0" if version == 5 else b""
        self.send(0x20, b"\0\0" + properties)
        self.send(0x90, self.expect(SUBSCRIBE)[:2] + properties + b"\1")

    def deliver(self, number, topic, payload):
        self.send(0x32, len(topic).to_bytes(2) + topic + number.to_bytes(2) + b"\0" + payload)

    def close(self):
        self.file.close()
        self.socket.close()


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


def url_of(server):
    return f"mqtt://127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def daemon(tmp_path, server):
    daemon = Daemon(tmp_path, url_of(server)).start(online=False)
    yield daemon
    daemon.__exit__()


def test_acks_follow_the_commit_in_order_and_never_cross_connections(server, daemon):
    topic = f"edgecast/{SITE}/readings/a".encode()
    peer = Peer(server)
    assert peer.offered_version() == 5
    peer.welcome()
    for number in (1, 2, 3):
        peer.deliver(number, topic, f'{{"start":"{stamp(T0 + 60 * number)}","count":5,"period":60}}'.encode())
    peer.deliver(4, b"\xff\xfe", b"not even the topic is text")
    assert peer.expect(PUBACK) == b"\0\1"
    assert daemon.count("readings") == 1
    assert [peer.expect(PUBACK)[1] for _ in range(3)] == [2, 3, 4]
    assert daemon.query("SELECT value FROM readings") == [(15,)]

    peer.deliver(5, topic, f'{{"start":"{stamp(T0 + 240)}","count":5,"period":60}}'.encode())
    peer.socket.shutdown(socket.SHUT_WR)
    peer = Peer(server)
    peer.offered_version()
    peer.welcome()
    peer.deliver(6, topic, b"junk")
    assert peer.expect(PUBACK) == b"\0\6"
    assert daemon.query("SELECT value FROM readings") == [(20,)]


def test_a_broker_without_mqtt_5_that_says_so_or_just_hangs_up(server, daemon):
    peer = Peer(server)
    assert peer.offered_version() == 5
    peer.send(0x20, b"\0\1")
    peer = Peer(server)
    assert peer.offered_version() == 4
    peer.welcome(4)
    daemon.wait_status(lambda status: status["links"]["broker"] and status["state"] == "online")

    peer.close()
    for last in (False, True):  # one hang-up might be an outage, so 5 gets a second chance
        peer = Peer(server)
        assert peer.offered_version() == 5
        peer.close()
        peer = Peer(server)
        assert peer.offered_version() == 4
        if not last:
            peer.send(0x20, b"\0\0")
    peer.welcome(4)
    assert b'"protocol":"3.1.1"' in peer.expect(PUBLISH)


def test_a_broker_that_meets_mqtt_5_with_silence(server, daemon):
    peers, offered_at = [], []
    for version in (5, 4, 5, 4):
        peers.append(Peer(server))
        assert peers[-1].offered_version() == version
        offered_at.append(time.monotonic())
        if version == 4:
            peers[-1].send(0x20, b"\0\0")
    assert offered_at[1] - offered_at[0] < 0.75 * connection.CONNECT_TIMEOUT
    assert peers[-1].expect(SUBSCRIBE)


def until(link, poller, kind, ahead=0):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for event in link.poll(time.monotonic() + ahead):
            if isinstance(event, kind):
                return event
        poller.wait([link], 0.02)
    raise AssertionError(f"no {kind.__name__}")


def connected(server, **keys):
    poller = Poller()
    link = Link(Endpoint(url_of(server), protocol="5", **keys), Session("test"), poller)
    link.poll(time.monotonic())
    return link, poller, Peer(server)


@pytest.mark.parametrize(
    "junk", [b"HTTP/1.1 400 Bad Request\r\n" * 9, b"\x30\xff\xff\xff\xff\xff", b"\x32\x01\x00"]
)
def test_a_malformed_packet_ends_only_the_connection(server, junk):
    link, poller, peer = connected(server)
    peer.send(0x20, b"\0\0\0")
    until(link, poller, Up)
    peer.socket.sendall(junk)
    assert "malformed packet" in until(link, poller, Down).reason
    link.poll(time.monotonic() + 60)  # past the backoff
    peer = Peer(server)
    peer.send(0x20, b"\0\0\0")
    assert until(link, poller, Up) == (False, [])


def test_a_packet_that_arrives_byte_by_byte_with_bad_properties(server):
    link, poller, peer = connected(server)
    peer.send(0x20, b"\0\0\0")
    until(link, poller, Up)
    packet = b"\x32\x0a\0\1t\0\7\x02\x01\x02hi"  # a payload format indicator of 2
    for byte in packet[:-1]:
        peer.socket.send(bytes([byte]))
        assert not link.poll(time.monotonic())
    peer.socket.send(packet[-1:])
    assert until(link, poller, Message) == ("t", b"hi", False)


@pytest.mark.parametrize("chunk", [1000, 1 << 20])
def test_an_oversized_packet_is_cut_short_and_what_follows_it_is_whole(server, chunk):
    link, poller, peer = connected(server)
    peer.send(0x20, b"\0\0\0")
    until(link, poller, Up)
    giant = b"\x30\x80\x80\x20" + b"\0\1t\0".ljust(1 << 19, b"\x30")
    data, messages = (giant + b"\x30\x06\0\1t\0hi") * 2, []
    peer.socket.setblocking(False)
    deadline = time.monotonic() + 60
    while len(messages) < 4 and time.monotonic() < deadline:
        with suppress(BlockingIOError):
            data = data[peer.socket.send(data[:chunk]) :]
        messages += link.poll(time.monotonic())
    assert [message.payload for message in messages[1::2]] == [b"hi", b"hi"]
    assert all(MAX_PAYLOAD_BYTES < len(message.payload) < 400_000 for message in messages[::2])


def test_the_brokers_window_is_kept_and_its_silence_noticed(server):
    link, poller, peer = connected(server)
    peer.send(0x20, b"\0\0\3\x21\0\2")  # Receive Maximum 2
    until(link, poller, Up)
    link.publish("t", b"1", retain=False)
    assert link.free_slots == 1
    assert until(link, poller, Down, ahead=200).reason == "the broker does not answer"


def test_whatever_ends_the_connecting_thread_is_heard_of(server, monkeypatch):
    def fail(endpoint):
        raise RuntimeError("out of the blue")

    monkeypatch.setattr(connection, "access_of", fail)
    poller = Poller()
    link = Link(Endpoint(url_of(server)), Session("test"), poller)
    assert [until(link, poller, Down).reason for _ in range(2)] == ["out of the blue"] * 2
