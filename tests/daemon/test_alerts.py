"""Alerts and groups through a real broker."""

import json

from jsonschema import validate

from edgecast.formats.site_plan import GroupTable
from tests.support.broker import Broker, Client
from tests.support.command import ROOT, invoke
from tests.support.daemon import LIVE, SITE, T0, Daemon, reading, stamp
from tests.support.roads import DAY, HOUR, MONDAY, travel_times
from tests.support.site import OfflineUnit, traffic

ALERTS, SLOW = f"edgecast/{SITE}/alert/#", f"edgecast/{SITE}/alert/slow"
ROUTE = '[[route]]\nname = "in"\nmembers = ["link0", "link1"]\n'
ALERT = '[[alert]]\nname = "slow"\ndetector = "in"\nquantity = "travel_time"\nabove = 500\n'
THURSDAY = MONDAY + 3 * DAY


def messages(readings):
    return [reading(one.detector, one.start, travel_time=one.travel_time) for one in readings]


def states(client):
    """A message may arrive twice."""
    return [state for _, state in dict.fromkeys((m["time"], m["state"]) for m in client.received(SLOW))]


def test_a_jam_is_expected_active_and_clear_across_a_kill(tmp_path, broker):
    today = messages(travel_times(0.5, THURSDAY, seed=1))
    daemon = Daemon(tmp_path, broker.url, interval=900, timezone="UTC")
    with Client(broker, ALERTS, LIVE) as client, daemon:
        client.publish_all(messages(travel_times(3)))
        daemon.wait_readings(3 * 96 * 2)
        daemon.extra = ROUTE + ALERT
        daemon.configure()
        daemon.reload()
        daemon.wait(lambda: "have learned the log" in daemon.log)
        client.publish_all(today[:66])
        active = client.wait(SLOW, lambda message: message["state"] == "active")
        daemon.kill()
        daemon.start()
        client.publish_all(today[66:])
        daemon.wait(lambda: states(client)[-1] == "clear")

        assert states(client) == ["clear", "expected", "active", "clear"]
        expected = client.wait(SLOW, lambda message: message["state"] == "expected")
        assert expected["time"] < expected["expected_at"] <= active["time"]
        assert expected["chance"] >= 0.25
        assert expected["observed"] < expected["above"] < active["observed"]
        validate(expected, json.loads((ROOT / "docs/schemas/alert.json").read_text()))
        logged = daemon.query("SELECT state, time, observed FROM alerts WHERE alert = 'slow'")
        assert [state for state, *_ in logged] == ["expected", "active", "clear"]
        assert logged[1][1:] == (active["time"], active["observed"])

        origin = stamp(THURSDAY + 7 * HOUR)
        route = client.wait(f"edgecast/{SITE}/forecast/in/travel_time", lambda m: m["origin"] == origin)
        assert (route["kind"], route["quality"]) == ("route", "ok")
        assert abs(route["usual"] / route["observed"] - 1) < 0.15
        step = route["forecasts"][-1]
        query = "SELECT chance FROM chances WHERE start = ? AND horizon = ?"
        assert daemon.query(query, step["start"], step["horizon"]) == [(step["chances"]["slow"],)]
        assert (
            daemon.count("readings", "detector = 'in'")
            > daemon.count("detector_readings", "detector = 'in'")
            == 0
        )

        with Client(broker, ALERTS) as latecomer:
            assert latecomer.wait(SLOW)["state"] == "clear"
        daemon.extra = ROUTE
        daemon.configure()
        daemon.reload()
        daemon.wait(lambda: any(m.topic == SLOW and not m.payload for m in client.messages))


def test_the_earlier_acl_holds_up_only_the_alerts_and_they_follow_in_order(tmp_path, broker):
    shipped = (ROOT / "deploy/mosquitto/centre.acl").read_text()
    line, acl = "pattern write edgecast/%u/alert/#", tmp_path / "acl"
    acl.write_text("topic read edgecast/#\n" + shipped.replace(line, ""))
    jam = messages(travel_times(0.2, delay=lambda at: 400 * (MONDAY + HOUR <= at < MONDAY + 2 * HOUR)))
    with Broker(tmp_path, f"acl_file {acl}") as centre, Client(centre, ALERTS, LIVE) as heard:
        uplink = {"url": centre.url, "username": SITE}
        daemon = Daemon(tmp_path, broker.url, interval=900, centre=uplink, extra=ROUTE + ALERT)
        with Client(broker) as detectors, daemon:
            detectors.publish_all(jam)
            heard.wait(LIVE, lambda message: message["origin"] == jam[-1][1]["start"])
            assert list(daemon.wait_problem("alert_refused", line)["problems"]) == ["alert_refused"]
            assert "WARNING" in invoke("status", "--config", daemon.config, status=1).output
            assert heard.received(ALERTS) == []

            daemon.stop()
            acl.write_text("topic read edgecast/#\n" + shipped)
            centre.reload()
            daemon.start()
            daemon.wait(lambda: states(heard) == ["clear", "active", "clear"])
            daemon.wait_status(lambda status: not status["problems"])


def test_a_detector_named_like_a_group_is_logged_apart(tmp_path):
    unit = OfflineUnit(tmp_path, group=(GroupTable("c", ("a", "b")),))
    unit.play(
        [
            reading(name, T0 + 300 * n, count)
            for n in range(2)
            for name, count in zip("abc", (1, 2, 9), strict=True)
        ]
    )
    logged = dict(unit.query(f"SELECT detector, value FROM readings WHERE start = '{stamp(T0)}'"))
    assert logged == {"a": 1, "b": 2, "c": 3, "c-detector": 9}
    assert "c-detector" in unit.problems.current()["alias_clash"]


def test_a_member_without_readings_is_reported_until_it_has_some(tmp_path):
    unit = OfflineUnit(tmp_path, group=(GroupTable("north", ("a", "c")),))
    unit.play(traffic(6))
    assert unit.problems.current() == {"plan_unmet": "group north is not forecast: there is no reading of c"}
    unit.play(traffic(3, "abc", T0 + 6 * 300))
    assert unit.problems.current() == {}
