"""Brokers that offer less than Mosquitto does as it comes. benchmarks/rabbitmq.py has a real one."""

import json
import socket
import time
from contextlib import closing

import pytest

from edgecast.errors import EdgecastError, Rejected
from edgecast.formats.endpoint import Endpoint
from edgecast.formats.site_plan import SitePlan
from edgecast.formats.topics import Topics
from edgecast.monitor import push
from edgecast.mqtt.dots import DotProbe
from edgecast.mqtt.link import Down, Link, Message, Poller, Session, Up
from edgecast.mqtt.subscriptions import Subscriptions
from tests.daemon.test_protocol import PUBACK, SUBSCRIBE, Peer, until, url_of
from tests.support.broker import Broker
from tests.support.daemon import SITE, Daemon
from tests.support.site import traffic

SOURCE = '[[source]]\nkind = "event"\ntopic = "v3/{device}"\ndetector = "{device}"\n'


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


def answer(peer, code):
    peer.send(0x90, peer.expect(SUBSCRIBE)[:2] + bytes([0, code]))


def test_a_small_window_a_late_queue_a_refused_filter_and_no_sessions(tmp_path, server):
    def connect(session_present, asks_for_native=True):
        peer = Peer(server)
        peer.offered_version()
        peer.send(0x20, bytes([session_present, 0, 0]))
        answer(peer, 1)
        if asks_for_native:
            answer(peer, 0x87)
        return peer

    daemon = Daemon(tmp_path, url_of(server), extra=SOURCE, clock="system").start(online=False)
    try:
        peer = connect(session_present=True)
        for first in range(1, 16, 3):
            for number in range(first, first + 3):
                peer.deliver(number, b"v3/a", b"{}")
            assert [peer.expect(PUBACK)[1] for _ in range(3)] == [first, first + 1, first + 2]
        status = daemon.wait_status(lambda status: status["state"] == "online")
        assert (status["rejected"], status["problems"], status.get("data_age")) == ({"no_time": 15}, {}, None)
        peer.deliver(16, b"v3/a", b"{}")
        daemon.wait_status(lambda status: status.get("data_age") is not None)
        for asks_for_native in (True, False):  # not after two hang-ups
            peer.close()
            peer = connect(False, asks_for_native)
        daemon.wait_status(lambda status: status["links"]["broker"].get("lacks") == ["sessions"])
    finally:
        daemon.__exit__()


def test_a_new_session_has_no_queue_even_before_its_last_suback(tmp_path, server):
    daemon = Daemon(tmp_path, url_of(server), extra=SOURCE, clock="system").start(online=False)
    try:
        peer = Peer(server)
        peer.send(0x20, b"\0\0\0")
        answer(peer, 1)
        peer.deliver(1, b"v3/a", b"{}")
        answer(peer, 1)
        status = daemon.wait_status(lambda status: status["state"] == "online")
        assert (status["rejected"], status.get("data_age")) == ({}, 0)
    finally:
        daemon.__exit__()


def test_an_optional_filter_is_left_out_if_the_broker_hangs_up_over_it(server):
    poller = Poller()
    link = Link(Endpoint(url_of(server), protocol="5"), Session("t", ["b", "a"], optional=["b"]), poller)
    for last in (False, False, True):
        link.poll(time.monotonic() + 60)  # past the backoff
        peer = Peer(server)
        peer.send(0x20, b"\0\0\0")
        peer.send(0x90, b"\0\1\0\1")
        if not last:
            peer.socket.shutdown(socket.SHUT_WR)
            until(link, poller, Down)
    assert until(link, poller, Up).refused == ["b"]


def test_hang_ups_over_a_needed_filter_are_not_blamed_on_the_client_id(server):
    poller = Poller()
    link = Link(Endpoint(url_of(server), protocol="5"), Session("t", ["a"]), poller)
    for _ in range(3):
        link.poll(time.monotonic() + 60)
        peer = Peer(server)
        peer.send(0x20, b"\0\0\0")
        peer.socket.shutdown(socket.SHUT_WR)
        down = until(link, poller, Down)
    assert (down.refused, link.id_taken_over) == (["a"], False)
    assert down.reason == "the broker hangs up over the subscription to a"


def test_an_old_broker_without_retain_is_explained(tmp_path):
    with Broker(tmp_path, "retain_available false") as broker:
        poller = Poller()
        link = Link(Endpoint(broker.url, protocol="3.1.1"), Session("t", will=("t", b"lost")), poller)
        assert "lacks retain" in until(link, poller, Down).reason


def test_connack_can_rule_out_wildcards_and_shorten_the_keep_alive(server):
    poller = Poller()
    link = Link(Endpoint(url_of(server), protocol="5"), Session("t", ["a/#"]), poller)
    link.poll(time.monotonic())
    peer = Peer(server)
    peer.send(0x20, b"\0\0\5\x28\0\x13\0\x0a")
    assert (until(link, poller, Up).refused, link.lacks) == (["a/#"], {"wildcards"})
    link.flush()
    assert peer.expect(12) == b""  # PINGREQ


def test_forecasts_leave_without_retain_and_qos_1(tmp_path):
    with (
        Broker(tmp_path, "retain_available false", "max_qos 0") as broker,
        Daemon(tmp_path, broker.url) as daemon,
    ):
        assert daemon.status["links"]["broker"]["lacks"] == ["qos_1", "queue", "retain"]
        poller, topics = Poller(), Topics(SITE)
        link = Link(Endpoint(broker.url), Session("t", [topics.forecasts]), poller)
        until(link, poller, Up)
        for topic, body in traffic(3):
            link.publish(topic, json.dumps(body).encode(), retain=False)
        assert until(link, poller, Message).topic.startswith(topics.forecasts[:-1])
        daemon.stop()
        assert (daemon.count("readings"), daemon.status["backlog"]["messages"]) == (6, 0)


def test_a_push_by_pattern_needs_retained_statuses(broker, monkeypatch):
    monkeypatch.setattr(push, "SETTLED_AFTER", 0)
    with (
        closing(push.Push(Endpoint(broker.url), ["cab-*"], SitePlan(), b"")) as pushing,
        pytest.raises(EdgecastError, match="name each unit in full"),
    ):
        pushing.find()


def test_a_slash_is_a_dot_only_where_the_broker_makes_it_so(broker):
    topics = Topics("s")
    topic = topics.reading("K1/2")
    assert DotProbe(Endpoint(broker.url), topics.probe)() is False
    assert topics.detector_of(topic, lambda: True) == "K1.2"
    with pytest.raises(Rejected, match="edgecast/s/probe/#"):
        topics.detector_of(topic, lambda: None)
    as_sent = Subscriptions(["v1.0/+/a.b.c/#", "x.y", "x/y"], (), ()).as_sent
    assert [as_sent("v1/0/k/a/b/c/d"), as_sent("x/y")] == ["v1.0/k/a.b.c/d", "x/y"]
