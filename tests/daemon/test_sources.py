"""Vendors' feeds through Mosquitto and the real daemon. The examples are those of docs/detectors.md."""

import re
import tomllib

import pytest

from edgecast.sources import Source
from edgecast.sources.block import presets
from edgecast.store.folder import STASH_FILE
from tests.support.broker import Broker, Client
from tests.support.command import ROOT, edgecast
from tests.support.daemon import SITE, T0, Daemon, reading, stamp
from tests.support.feeds import AXIS, AXIS_DETECTOR, COUNTER, FRIGATE, ONLINE, axis, counter, frigate

PAGE = (ROOT / "docs" / "detectors.md").read_text()
EXAMPLES = re.findall(r"```toml\n(.*?)```\n```text\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path, listener=["protocol websockets"]) as broker:
        yield broker


@pytest.fixture
def client(broker):
    with Client(broker, f"edgecast/{SITE}/#") as client:
        yield client


def settle(daemon, client, start=T0):
    """Wait until all that was sent so far is committed: messages are taken in order."""
    before = daemon.count("readings", "detector LIKE 'marker%'")
    client.publish(*reading(f"marker{before}", start, 1))
    daemon.wait(lambda: daemon.count("readings", "detector LIKE 'marker%'") > before)


def logged(daemon, detector):
    rows = daemon.query("SELECT start, value, quality FROM readings WHERE detector = ? ORDER BY 1", detector)
    return {start[11:16]: value if quality == "ok" else (value, quality) for start, value, quality in rows}


def test_the_page_has_every_preset_and_key_and_no_example_that_is_not_run():
    blocks = [block for config, _ in EXAMPLES for block in tomllib.loads(config)["source"]]
    assert {block.get("preset") for block in blocks} >= set(presets())
    assert len(EXAMPLES) == PAGE.count("```toml")
    table = (ROOT / "docs" / "sources.md").read_text().partition("## Keys")[2].partition("\n## ")[0]
    assert [key for key in Source.__struct_fields__ if f"`{key}`" not in table] == []


@pytest.mark.parametrize(("config", "example"), EXAMPLES, ids=[e.partition("/")[0] for _, e in EXAMPLES])
def test_an_example_gives_the_readings_that_it_shows(tmp_path, broker, client, config, example):
    lines = [tuple(line.split(" ", 1)) for line in example.splitlines()]
    expected = sorted(rest for first, rest in lines if first == "->")
    url = f"ws://127.0.0.1:{broker.second_port}/mqtt" if "digitraffic" in config else broker.url
    interval = tomllib.loads(config).get("interval", 300)
    blocks = config[config.index("[[source]]") :]
    with Daemon(tmp_path, url, extra=blocks, interval=interval, wall=T0 + 300) as daemon:
        client.publish_all(line for line in lines if line[0] != "->")
        daemon.wait_readings(len(expected))
        daemon.stop()
        rows = daemon.query("SELECT detector, start, quantity, value, quality FROM readings")
    assert sorted(f"{row[0]} {row[1][11:16]} {row[2]} {row[3]:g}" for row in rows) == expected
    assert {(row[1][:10], row[4]) for row in rows} == {("2026-03-10", "ok")}


def test_counters_through_wraps_glitches_resets_and_gaps(tmp_path, broker, client):
    totals = {"wrap": [65530, 4], "zero": [8100, 0, 8103], "dip": [8100, 8098, 8105]}
    with Daemon(tmp_path, broker.url, extra=COUNTER) as daemon:
        client.publish_all(counter(T0, samples[0], loop) for loop, samples in totals.items())
        client.publish_all([counter(T0, 8100, "reset", boot=1), counter(T0, 100, "gap")])
        client.publish_all(counter(T0 + 100, totals[loop][1], loop) for loop in ("zero", "dip"))
        daemon.stop()
        daemon.start()
        client.publish_all(counter(T0 + 300, samples[-1], loop) for loop, samples in totals.items())
        client.publish_all([counter(T0 + 300, 3, "reset", boot=2), counter(T0 + 300, 120, "gap")])
        client.publish_all([counter(T0 + 7200, 2000, "gap"), counter(T0 + 7500, 2030, "gap")])
        daemon.wait_readings(6)
        rows = daemon.query("SELECT detector, start, value FROM readings")
    first = {"wrap": 10, "zero": 3, "dip": 5, "reset": 3, "gap": 20}
    assert set(rows) == {(loop, stamp(T0), n) for loop, n in first.items()} | {("gap", stamp(T0 + 7200), 30)}


def test_a_total_and_a_vehicle_delivered_45_times_across_a_kill_count_once(tmp_path, broker, client):
    total = "city/flow", {"id": "mill-rd", "intensity": 41, "dateObserved": f"{stamp(T0)}/{stamp(T0 + 300)}"}
    blocks = FRIGATE + '[[source]]\npreset = "fiware"\ntopic = "city/flow"\n'
    with Daemon(tmp_path, broker.url, extra=blocks) as daemon:
        client.publish_all([frigate(T0 + 8), total] * 15)
        daemon.wait_readings(1)
        daemon.kill()
        client.publish_all([frigate(T0 + 8), total] * 15)
        daemon.start()
        client.publish_all([frigate(T0 + 8), total] * 15 + [frigate(T0 + 320)])
        daemon.wait(lambda: daemon.count("forecasts", "detector = 'north'"))
        assert logged(daemon, "mill-rd") == {"07:00": 41}
        assert daemon.query("SELECT value FROM readings WHERE detector = 'north'") == [(1,)]
        assert daemon.count("forecasts", "horizon = 1") == 2


def test_a_retained_count_is_stored_once_with_a_stamp_and_never_without(tmp_path, broker, client):
    blocks = """
    [[source]]
    topic = "bare"
    detector = "bare"
    period = 300
    [[source]]
    topic = "stamped"
    detector = "stamped"
    time = "t"
    count = "n"
    """
    client.publish_all([("bare", "41"), ("stamped", {"t": T0, "n": 42})], retain=True)
    daemon = Daemon(tmp_path, broker.url, extra=blocks, clock="system", wall=T0 + 300)
    for restart in range(4):
        with daemon:
            client.publish(*reading("marker", T0 + 300 * restart, 1))
            daemon.wait_readings(restart + 2)
            daemon.stop()
        daemon.pass_time(300)
    assert (logged(daemon, "bare"), logged(daemon, "stamped")) == ({}, {"07:00": 42})


def test_parked_cars_and_updates_do_not_count_and_zeros_need_life(tmp_path, broker, client):
    client.publish(*ONLINE, retain=True)
    with Daemon(tmp_path, broker.url, extra=FRIGATE + AXIS, clock="system", wall=T0) as daemon:
        client.publish_all(frigate(T0 + number, position_changes=0) for number in range(5))
        client.publish_all(frigate(T0 + 6, "moving", kind) for kind in ("new", "update", "end"))
        client.publish(*axis(T0 + 6, 870, 42))
        settle(daemon, client, T0 - 300)
        for minute in "07:00", "07:05":
            daemon.pass_time(310)
            daemon.wait(lambda minute=minute: minute in logged(daemon, "north"))
        daemon.kill()
        daemon.pass_time(1200)
        daemon.start()
        settle(daemon, client, T0 + 1500)
        daemon.pass_time(620)
        daemon.wait(lambda: "07:35" in logged(daemon, "north"))
        counts = daemon.query("SELECT substr(start, 12, 5), value FROM readings WHERE detector = 'north'")
        assert sorted(counts) == [("07:00", 1), ("07:05", 0), ("07:35", 0)]
        assert logged(daemon, AXIS_DETECTOR) == {}


def test_vehicles_that_were_acknowledged_from_the_stash_survive_a_kill(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url, extra=FRIGATE, clock="system", wall=T0) as daemon:
        settle(daemon, client, T0 - 300)
        client.publish_all([*(frigate(T0 + number) for number in range(3)), reading("junk", T0)])
        daemon.wait_status(lambda status: status["rejected"])
        daemon.pass_time(61)
        daemon.wait(lambda: any(path.stat().st_size for path in daemon.state.glob(STASH_FILE)))
        daemon.kill()
        # Another session, so that the broker cannot send them again.
        daemon.configure(broker={**daemon.keys["broker"], "client_id": "another"})
        daemon.start().pass_time(300)
        daemon.wait(lambda: logged(daemon, "north"))
        assert daemon.query("SELECT value FROM readings WHERE detector = 'north'") == [(3,)]


def test_a_source_on_the_native_topic_hears_each_vehicle_once(tmp_path, broker, client):
    topic = f"edgecast/{SITE}/readings/gate"
    block = f'[[source]]\nkind = "event"\ntopic = "{topic}"\ndetector = "gate"\n'
    with Daemon(tmp_path, broker.url, extra=block, clock="system", wall=T0) as daemon:
        client.publish_all([(topic, "1")] * 3)
        settle(daemon, client, T0 - 300)
        daemon.pass_time(320)
        daemon.wait(lambda: logged(daemon, "gate"))
        assert daemon.query("SELECT value FROM readings WHERE detector = 'gate'") == [(3,)]


def test_status_knows_that_vehicles_arrive_before_their_first_interval_is_over(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url, extra=FRIGATE) as daemon:
        client.publish(*frigate(T0 + 5))
        assert daemon.wait_status(lambda status: "data_age" in status)["accepted"] == 0
        assert "all is well" in edgecast("status", "--config", daemon.config).stdout
