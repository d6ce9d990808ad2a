"""Wrong clocks and faulty detectors, end to end. The engine's own tests have the finer cases."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.daemon import LIVE, SITE, STATUS, T0, Daemon, reading, stamp
from tests.support.site import traffic

DAY = 86400


def forecast_of(client, origin, detector="a"):
    return client.wait(f"edgecast/{SITE}/forecast/{detector}/count", lambda f: f["origin"] == stamp(origin))


def test_a_boot_in_the_past_and_a_clock_that_then_steps(tmp_path, broker, client):
    eight = T0 + 3600
    with Daemon(tmp_path, broker.url, clock="system", wall=eight + 305) as daemon:
        client.publish_all(traffic(13))
        forecast_of(client, eight, "b")
        daemon.stop()
        history = daemon.query("SELECT * FROM readings"), daemon.query("SELECT * FROM forecasts")
        client.messages.clear()

        daemon.set_clock(T0 + 17 * 60)
        daemon.start()
        real = T0 + 4 * 3600 + 30 * 60
        client.publish_all(traffic(1, start=real))
        daemon.wait_status(lambda status: status["accepted"] == 2 and not status["clock"]["trusted"])
        daemon.pass_time(90)
        daemon.set_clock(real + 605)
        client.publish_all(traffic(1, start=real + 300))
        forecast_of(client, real + 300)
        daemon.wait_status(lambda status: status["clock"]["trusted"])

        readings = daemon.query("SELECT * FROM readings")
        assert readings[:26] == history[0]
        assert [(row[2], row[4]) for row in readings[26:]] == [
            (stamp(real + n), "ok") for n in (0, 0, 300, 300)
        ]
        assert set(history[1]) <= set(daemon.query("SELECT * FROM forecasts"))
        assert len(client.received(LIVE)) <= 6


@pytest.mark.parametrize("step", [-3 * DAY, 400 * DAY])
def test_a_clock_step_or_an_absurd_stamp_disturbs_nothing(tmp_path, broker, client, step):
    with Daemon(tmp_path, broker.url, clock="system", wall=T0 + 905) as daemon:
        client.publish_all([*traffic(3), reading("a", T0 + step, 5)])
        forecast_of(client, T0 + 600)
        daemon.set_clock(T0 + 905 + step)
        client.publish_all(traffic(3, start=T0 + 900))
        forecast_of(client, T0 + 1500, "b")
        daemon.wait_status(lambda status: not status["clock"]["trusted"])
        assert daemon.count("readings", "quality = 'ok'") == 12
        assert [f["origin"] for f in client.received(LIVE)] == [stamp(T0 + 300 * (n // 2)) for n in range(12)]


def test_silence_is_estimated_after_the_grace_and_never_zero(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url, clock="system", wall=T0 + 905) as daemon:
        client.publish_all(traffic(3))
        daemon.wait_readings(6)
        daemon.pass_time(300)
        client.publish_all([reading("a", T0 + 900, 30)])
        daemon.wait_readings(7)
        daemon.pass_time(70)
        missing = forecast_of(client, T0 + 900, "b")
        assert (missing["observed"], missing["quality"]) == (None, "estimated")
        daemon.pass_time(300)
        assert forecast_of(client, T0 + 1200)["quality"] == "estimated"
        assert daemon.count("readings") == 7


def test_late_corrected_and_absurd_readings_and_a_gap_of_days(daemon, client):
    messages = list(traffic(12))
    late = messages.pop(5)
    after = T0 + 5 * DAY
    client.publish_all([*messages, late, reading("a", T0, 99), reading("a", T0 + 9000 * DAY, 5)])
    client.publish_all(traffic(4, start=after))
    forecast_of(client, after + 900, "b")
    assert daemon.query("SELECT detector, start, value, quality FROM readings WHERE quality != 'ok'") == [
        ("a", stamp(T0 + 9000 * DAY), 5, "future"),
    ]
    assert daemon.count("readings") == 33
    assert daemon.query("SELECT value FROM readings WHERE detector = 'a' AND start = ?", stamp(T0)) == [(99,)]
    assert len({forecast["origin"] for forecast in client.received(LIVE)}) == 16


@pytest.mark.parametrize(("day", "intervals"), [("2026-10-25", 300), ("2026-03-29", 276)])
def test_the_days_on_which_the_clocks_change(daemon, client, day, intervals):
    zone = ZoneInfo("Europe/Berlin")
    midnight = int(datetime.fromisoformat(day).replace(tzinfo=zone).timestamp())
    times = (datetime.fromtimestamp(midnight + 300 * n, zone).isoformat() for n in range(310))
    messages = [
        (f"edgecast/{SITE}/readings/a", {"start": time, "count": 20 + n % 7})
        for n, time in enumerate(times)
        if day in time
    ]
    client.publish_all(messages)
    forecast_of(client, midnight + 300 * (intervals - 1))
    assert daemon.count("readings", "quality = 'ok'") == len(client.received(LIVE)) == intervals


def test_faulty_detectors_are_named_estimated_and_recover(tmp_path, broker, client):
    detectors = ["dead", "mute", "sound", "stuck", "wild", "works"]
    onset = T0 + DAY + 3 * 3600
    faults = {"dead": 0, "stuck": 61, "wild": 9999}
    faulty = [
        (topic, payload | {"count": faults.get(topic.split("/")[-1], payload["count"])})
        for topic, payload in traffic(12, detectors, start=onset, seed=1)
        if not topic.endswith("mute")
    ]
    with Daemon(tmp_path, broker.url, out_of_service=["works"]) as daemon:
        client.publish_all([*traffic((onset - T0) // 300, detectors), *faulty])
        states = ["stuck_at_zero", "silent", "ok", "stuck", "impossible", "out_of_service"]
        client.wait(STATUS, lambda s: [s["detectors"].get(d, {}).get("state") for d in detectors] == states)
        for detector in ("dead", "mute", "stuck", "wild"):
            forecast = forecast_of(client, onset + 11 * 300, detector)
            assert (forecast["quality"], forecast["forecasts"][0]["value"] // 100) == ("estimated", 0)
            assert forecast["forecasts"][0]["value"] > 40
        assert daemon.count("readings", f"start = '{stamp(onset + 1500)}' AND quality = 'stuck_at_zero'") == 1
        assert "'dead': stuck_at_zero" in daemon.log

        client.publish_all(traffic(6, detectors, start=onset + 3600, seed=2))
        last = stamp(onset + 3600 + 1500)
        status = client.wait(STATUS, lambda status: status.get("origin") == last)
        assert [name for name, detector in status["detectors"].items() if detector["state"] != "ok"] == [
            "works"
        ]
