"""Junk, floods and awkward ids, under the real daemon."""

import random

from tests.support.daemon import LIVE, SITE, STATUS, T0, Daemon, reading, stamp
from tests.support.site import traffic

TOPIC = f"edgecast/{SITE}/readings/a"


def test_junk_is_counted_logged_sparingly_and_blocks_nothing(daemon, client):
    junk = [
        *[(TOPIC, b"\x00\xff")] * 1200,  # more than the window, so each must be acknowledged
        (TOPIC, "[" * 5000),
        (TOPIC, " " * 300_000),
        reading("a", T0, -1),
        reading("a", T0, 2**63),
        reading("a", T0, 5, speed="fast"),
        reading("a", T0, 5, period=7200),
        reading("x" * 129, T0, 5),
        reading("a/b", T0, 5),
    ]
    client.publish_all([*junk, reading("a", T0, 41)])
    assert client.wait(LIVE)["observed"] == 41
    assert client.wait(STATUS, lambda status: status["accepted"])["rejected"] == {
        "not_json": 1200,
        "too_deep": 1,
        "too_large": 1,
        "invalid": 3,
        "period": 1,
        "bad_id": 1,
        "bad_topic": 1,
    }
    assert daemon.query("SELECT detector, value FROM readings") == [("a", 41)]
    assert len(daemon.log.splitlines()) < 20


def test_made_up_ids_do_not_push_out_the_real_ones(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url, max_detectors=8) as daemon:
        client.publish_all(traffic(3))
        for n in range(3, 13):
            fakes = [reading(f"fake-{n}-{number}", T0 + 300 * n, 1) for number in range(100)]
            client.publish_all([*fakes, *traffic(1, start=T0 + 300 * n)])
        client.publish_all(traffic(2, start=T0 + 300 * 13))
        client.wait(LIVE, lambda forecast: forecast["origin"] >= stamp(T0 + 300 * 13))
        status = daemon.wait_status(lambda status: status["rejected"].get("too_many_detectors", 0) > 900)
        assert status["detector_count"] <= 8
        daemon.wait(lambda: daemon.count("readings", "detector IN ('a', 'b') AND quality = 'ok'") == 30)


def test_ids_stay_text(daemon, client):
    ids = ["'; DROP TABLE bin; --", "007", "1e3", "Straße 7 → Nord", "%s{0}%2F", "$SYS", "ok", "count"]
    client.publish_all(traffic(2, ids))
    daemon.wait(lambda: len(client.received(LIVE)) == 2 * len(ids))
    assert {m.topic for m in client.messages} - {STATUS} == {
        f"edgecast/{SITE}/forecast/{d}/count" for d in ids
    }
    for view in ("readings", "forecasts"):
        assert {row[0] for row in daemon.query(f"SELECT detector FROM {view}")} == set(ids)


def test_valid_but_wild_readings_leave_the_forecasts_sound(daemon, client):
    chance = random.Random(0)
    wild = []
    for n in range(600):
        start = chance.choice([T0 + 30 * n] * 12 + [0, 1, 7_258_118_399, chance.randrange(7_258_118_399)])
        quantities = chance.sample(["count", "travel_time", "speed"], chance.randint(1, 3))
        values = {name: chance.choice([0, 1e-300, 0.5, 7, 300, 65535, 1e9]) for name in quantities}
        wild.append(reading(chance.choice("abcd"), start, period=chance.choice([None, 1, 60, 300]), **values))
    client.publish_all([*wild, *traffic(8, "abcd", start=T0 + 18_300)])
    client.wait(LIVE, lambda forecast: forecast["origin"] >= stamp(T0 + 18_300 + 6 * 300))
    daemon.stop()
    steps = [step for forecast in client.received(LIVE) for step in forecast["forecasts"]]
    assert all(0 <= step["low"] <= step["value"] <= step["high"] < 1e15 for step in steps)
    assert daemon.start().status["problems"] == {}
