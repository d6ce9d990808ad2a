"""Brokers that are absent, mute, forgetful, strict or old."""

import socket
import time

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgecast.mqtt.connection import CONNECT_TIMEOUT
from tests.support.broker import Broker, Client, wait_for
from tests.support.daemon import BACKLOG, LIVE, SITE, STATUS, T0, Daemon, reading, stamp
from tests.support.site import logged_as, traffic


def keys(messages):
    return [(message["detector"], message["origin"]) for message in messages]


def all_keys(intervals, detectors=("a", "b")):
    return {(detector, stamp(T0 + 300 * n)) for n in range(intervals) for detector in detectors}


@pytest.fixture
def centre(tmp_path):
    """A centre that is down until started. What it takes is kept for `listen_at`."""
    centre = Broker(tmp_path, "persistence true")
    with centre, listen_at(centre):
        centre.stop()
    yield centre
    centre.kill()


def listen_at(centre):
    return Client(centre, LIVE, BACKLOG, STATUS, session="centre")


def test_72_hours_without_the_centre_and_a_reboot(tmp_path, broker, client, centre):
    intervals = 72 * 12
    messages = list(traffic(intervals))
    with Daemon(tmp_path, broker.url, centre={"url": centre.url}, backlog_rate=5000) as daemon:
        client.publish_all(messages[:800])
        daemon.wait_readings(800)
        daemon.kill()
        client.publish_all(messages[800:])
        daemon.start()
        daemon.wait_status(lambda s: s["backlog"]["messages"] == len(messages) and "centre" in s["problems"])
        assert daemon.count("forecasts") == 5 * len(messages)

        with listen_at(centre.start()) as heard:
            daemon.wait(lambda: len(heard.messages) > len(messages))
            heard.wait(STATUS, lambda status: not status["backlog"]["messages"] and not status["problems"])
    forecasts = [message for message in heard.messages if message.topic != STATUS]
    assert [message.retain for message in forecasts] == [True] * 2 + [False] * (len(messages) - 2)
    assert {forecast["origin"] for forecast in heard.received(LIVE)} == {stamp(T0 + 300 * (intervals - 1))}
    held_up = [(m["origin"], m["observed"]) for m in heard.received(BACKLOG)]
    assert held_up == logged_as(messages[:-2])
    assert not client.messages


def test_what_expired_during_an_outage_is_never_live(tmp_path, broker, client, centre):
    settings = {"clock": "system", "centre": {"url": centre.url}}
    with Daemon(tmp_path, broker.url, wall=T0 + 305, **settings) as daemon:
        client.publish_all(traffic(1))
        daemon.wait(lambda: daemon.count("forecasts") == 10)
        daemon.stop()
        daemon.pass_time(6 * 3600)
        with listen_at(centre.start()) as heard:
            daemon.start()
            daemon.wait(lambda: len(heard.received(BACKLOG)) == 2)
            assert set(keys(heard.received(BACKLOG))) == all_keys(1)
            assert stamp(T0) not in {forecast["origin"] for forecast in heard.received(LIVE)}


def test_the_backlog_is_throttled_and_current_forecasts_overtake_it(tmp_path, broker, client, centre):
    with Daemon(tmp_path, broker.url, centre={"url": centre.url}, backlog_rate=0.1) as daemon:
        client.publish_all(traffic(30))
        daemon.wait_status(lambda status: status["backlog"]["messages"] == 60)
        with listen_at(centre.start()) as heard:
            heard.wait(BACKLOG)
            client.publish_all(traffic(5, start=T0 + 30 * 300))
            heard.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 34 * 300))
            assert len(heard.received(BACKLOG)) < 20


def test_a_full_backlog_drops_the_oldest_and_says_so(tmp_path, broker, client, centre):
    with Daemon(tmp_path, broker.url, centre={"url": centre.url}, max_backlog_mb=0.01) as daemon:
        client.publish_all(traffic(100))
        daemon.wait(lambda: daemon.count("forecasts") == 1000)
        with listen_at(centre.start()) as heard:
            status = heard.wait(STATUS, lambda status: not status["backlog"]["messages"])
            dropped = status["backlog"]["dropped"]
            assert 0 < dropped < 190
            assert "dropped" in status["problems"]
            arrived = keys(heard.received(LIVE) + heard.received(BACKLOG))
            assert set(arrived) == all_keys(100) - all_keys(dropped // 2)


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts"])
def test_a_mute_centre_holds_up_neither_start_nor_ingest_nor_stop(tmp_path, broker, client, scheme):
    def seconds_for_a_run(site, **keys):
        began = time.monotonic()
        with Daemon(tmp_path / site, broker.url, site=site, **keys) as daemon:
            client.publish_all((topic.replace(SITE, site), body) for topic, body in traffic(20))
            daemon.wait(lambda: daemon.count("forecasts") == 200)
            daemon.stop()
        return time.monotonic() - began

    with socket.create_server(("127.0.0.1", 0)) as mute:
        with_mute = seconds_for_a_run("mute", centre={"url": f"{scheme}://127.0.0.1:{mute.getsockname()[1]}"})
        mute.setblocking(False)
        with mute.accept()[0] as attempt:
            assert attempt.recv(1)
    # Waiting for the centre would cost a whole timeout. The run without one shows how slow the machine is.
    assert with_mute < seconds_for_a_run("alone") + CONNECT_TIMEOUT / 2


def test_the_centre_hears_of_a_unit_whose_own_broker_is_down(tmp_path, broker, client):
    absent = Broker(tmp_path)
    daemon = Daemon(tmp_path, absent.url, wall=T0, centre={"url": broker.url})
    try:
        daemon.start(online=False).wait_problem("broker", "refused")
        daemon.pass_time(11)
        assert client.wait(STATUS, lambda status: "broker" in status["problems"])["state"] == "starting"
        with absent:
            client.wait(STATUS, lambda status: status["state"] == "online" and not status["problems"])
    finally:
        daemon.kill()


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_broker_that_lost_its_sessions(tmp_path, broker, protocol):
    with Daemon(tmp_path, broker={"url": broker.url, "protocol": protocol}) as daemon:
        with Client(broker) as client:
            client.publish_all([*traffic(3), reading("a", T0 + 900, 7)])
        daemon.wait(lambda: daemon.count("forecasts") == 30)
        broker.kill()  # perhaps with the last reading unacknowledged; the new broker uses its id again
        broker.start()
        assert daemon.wait_problem("session")["links"]["broker"]["protocol"] == protocol
        with Client(broker, LIVE) as client:
            client.publish_all(traffic(60, start=T0 + 900))
            client.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 62 * 300))
        daemon.wait_readings(126)
        assert set(daemon.query("SELECT detector, start FROM readings")) == all_keys(63)


def test_refused_forecasts_are_kept_until_the_acl_is_mended(tmp_path):
    acl = tmp_path / "acl"
    acl.write_text(f"topic edgecast/{SITE}/readings/#\ntopic {STATUS}\ntopic read #\n")
    with (
        Broker(tmp_path, f"acl_file {acl}") as broker,
        Client(broker, LIVE, BACKLOG, STATUS) as client,
        Daemon(tmp_path, broker.url),
    ):
        client.publish_all(traffic(2))
        status = client.wait(STATUS, lambda status: status["backlog"]["messages"] == 4)
        assert "not authorized" in status["problems"]["publish_refused"]
        acl.write_text("topic #\n")
        broker.reload()
        client.wait(STATUS, lambda status: status["accepted"] and not status["problems"])
        assert set(keys(client.received(BACKLOG))) == all_keys(2)


def test_a_forbidden_subscription_shows_as_silence(tmp_path):
    (tmp_path / "acl").write_text(f"topic {STATUS}\ntopic write edgecast/{SITE}/readings/#\n")
    with (
        Broker(tmp_path, f"acl_file {tmp_path / 'acl'}") as broker,
        Daemon(tmp_path, broker.url, wall=T0) as daemon,
    ):
        with Client(broker) as detectors:
            detectors.publish_all(traffic(1))
        daemon.pass_time(1000)
        status = daemon.wait_problem("no_data", "ACL")
        assert (status["accepted"], list(status["problems"])) == (0, ["no_data"])
        assert status["uptime"] >= 1000  # it was not reported before the silence was long


def test_a_message_over_the_brokers_limit_blocks_nothing(tmp_path):
    with (
        Broker(tmp_path, "max_packet_size 420") as broker,
        Client(broker, LIVE, STATUS) as client,
        Daemon(tmp_path, broker.url, horizons=[1]) as daemon,
    ):
        client.publish_all(traffic(3, ["a", "b" * 128]))
        client.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 600))
        daemon.wait_status(lambda status: status["backlog"] == {"messages": 0, "dropped": 3})
        assert client.wait(STATUS)["state"] == "online"
        assert "keeps dropping" not in daemon.log


def test_a_status_too_large_for_a_broker_that_does_not_say_so_gets_shorter(tmp_path):
    with Broker(tmp_path, "max_packet_size 420") as broker, Client(broker, LIVE, STATUS) as client:
        endpoint = {"url": broker.url, "protocol": "3.1.1"}
        with Daemon(tmp_path, broker=endpoint, wall=T0, horizons=[1]) as daemon:
            daemon.wait(
                lambda: daemon.pass_time(1) or "online" in [s["state"] for s in client.received(STATUS)]
            )
            client.publish_all(traffic(1))
            assert client.wait(LIVE)["origin"] == stamp(T0)
            assert "links" in daemon.status
            short = client.wait(STATUS, lambda status: status["state"] == "online")
            assert short["site"] == SITE
            assert "links" not in short


def test_a_wide_source_hears_no_echo_and_is_unsubscribed_when_removed(tmp_path, broker, client):
    source = '[[source]]\npreset = "fiware"\ntopic = "#"\n'
    flow = {"id": "a", "type": "TrafficFlowObserved", "intensity": 41, "dateObservedFrom": stamp(T0)}
    with Daemon(tmp_path, broker.url, extra=source) as daemon:
        client.publish("city/flow", flow)
        client.wait(LIVE)
        daemon.stop()
        assert daemon.status["rejected"] == {}
        daemon.extra = ""
        daemon.configure()
        before = daemon.start().status["rejected"]
        client.publish_all([("city/flow", flow), reading("a", T0 + 300, 5)])
        assert daemon.wait_status(lambda status: status["accepted"])["rejected"] == before


def test_poison_and_giant_messages_block_nothing(daemon, client):
    poison = Properties(PacketTypes.PUBLISH)
    poison.UserProperty = "note", "\ufeff"
    client.publish(*reading("a", T0, 1), properties=poison)
    before = daemon.peak_memory()
    client.publish(f"edgecast/{SITE}/readings/a", b" " * 30_000_000)
    client.publish(*reading("a", T0 + 300, 2))
    status = daemon.wait_status(lambda status: status["accepted"] == 2)
    assert (status["rejected"], status["problems"]) == ({"too_large": 1}, {})
    assert daemon.peak_memory() - before < 20e6


def test_two_units_with_one_site_name(tmp_path, broker):
    with Daemon(tmp_path / "one", broker.url) as one, Daemon(tmp_path / "two", broker.url) as two:
        wait_for(lambda: "same site name" in one.log + two.log, "the clash to be named")
        named = one if "same site name" in one.log else two
        assert (
            f"client id (edgecast-{SITE})" in named.wait_problem("broker_clash")["problems"]["broker_clash"]
        )


def test_retained_readings_are_stored_once_and_undo_no_correction(tmp_path, broker, client):
    client.publish(*reading("a", T0, 41), retain=True)
    client.publish(f"edgecast/{SITE}/readings/unstamped", {"count": 9}, retain=True)
    with Daemon(tmp_path, broker.url) as daemon:
        client.publish(*reading("a", T0, 43))
        daemon.wait(lambda: daemon.count("readings", "value = 43"))
        for _ in range(3):
            daemon.stop()
            daemon.start().wait_status(lambda status: status["rejected"] == {"invalid": 1})
        daemon.stop()
        assert daemon.query("SELECT detector, value FROM readings") == [("a", 43)]


def test_a_reading_delivered_45_times_counts_once(tmp_path, daemon, client, broker):
    first, second, third = (reading("a", T0 + 300 * n, 40 + n) for n in range(3))
    client.publish_all([first, *[second] * 22])
    daemon.wait_readings(2)
    daemon.kill()
    daemon.start()
    client.publish_all([*[second] * 23, third])
    daemon.wait(lambda: daemon.count("forecasts") == 15)

    with Daemon(tmp_path / "once", broker.url, site="once") as once:
        client.publish_all(
            (topic.replace(SITE, "once"), payload) for topic, payload in (first, second, third)
        )
        once.wait(lambda: once.count("forecasts") == 15)
    for view in ("readings", "forecasts"):
        assert daemon.query(f"SELECT * FROM {view}") == once.query(f"SELECT * FROM {view}")
