import json

import pytest

from edgecast.engine.records import Moment
from edgecast.monitor import fleet as fleet_module
from edgecast.monitor.fleet import FleetState
from edgecast.monitor.pages import fleet_alerts, fleet_table, unit_page
from edgecast.mqtt.wire import Message
from edgecast.text.table import clipped
from tests.monitor.messages import alert
from tests.support.daemon import T0
from tests.support.units import NOW, forecast, status, will


def later(seconds):
    return Moment(NOW + seconds, seconds)


def receive(*messages, fleet=None, retained=True, at=0):
    fleet = fleet or FleetState()
    for topic, body in messages:
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        fleet.receive(Message(topic, payload, retained), later(at))
    return fleet


def test_worst_first():
    fleet = receive(
        status("well-10"),
        status("well-9"),
        status("one-fault", faults=["silent"]),
        status("two-faults", faults=["stuck", "stuck"]),
        status("starved", problems={"no_data": "no readings arrive"}),
        will("unplugged"),
    )
    order = ["unplugged", "starved", "two-faults", "one-fault", "well-9", "well-10"]
    assert [view.site for view in fleet.views(later(0))] == order


def test_a_row():
    travel = forecast("b", "link", value=90, quantity="travel_time")
    gone = forecast("a", "gone", origin=T0 - 9000)
    fleet = receive(
        status("a", faults=["stuck"]), forecast("a", "d0"), forecast("a", "d1"), gone, status("b"), travel
    )
    _, first, second = (" ".join(line.text.split()) for line in fleet_table(fleet.views(later(130))))
    assert first == "a warning online 2 min 1/4 27% 86 stuck: d0"
    assert second == "b ok online 2 min 0/4 27% 90 s"


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ({"d0": 7, "d1": 20, "d2": 30}, "50"),
        ({"d1": 20, "d2": 30, "north": 50}, "50"),
        ({"road": 60, "road-1": 20, "road-2": 30, "road-east": 1}, "61"),
        ({"d0": 7, "d0-1": 20, "d0-2": 30}, "50"),
        ({"loop": 20, "loop-2": 30}, "50"),
    ],
)
def test_each_vehicle_counts_once(values, total):
    forecasts = [forecast("a", n, value=v, kind="group" if n == "north" else None) for n, v in values.items()]
    views = receive(status("a", faults=["out_of_service"]), *forecasts).views(later(0))
    assert fleet_table(views)[1].text.split()[-1] == total


def test_a_route_is_marked_and_is_no_part_of_the_mean():
    link = forecast("a", "d0", value=90, quantity="travel_time")
    route = forecast("a", "inbound", value=400, quantity="travel_time", kind="route")
    views = receive(status("a"), link, route).views(later(0))
    assert fleet_table(views)[1].text.endswith(" 90 s")
    assert ["inbound", "route"] in [line.text.split()[:2] for line in unit_page(views[0], 80)]


def test_data_age_follows_forecasts_between_statuses():
    fleet = receive(status("a", now=NOW - 600))
    assert fleet.views(later(0))[0].data_age == 605
    assert receive(forecast("a", "d0"), fleet=fleet).views(later(0))[0].data_age == 10
    receive(forecast("a", "d0", observed=None), fleet=fleet, retained=False, at=290)
    assert fleet.views(later(300))[0].data_age == 310
    receive(forecast("a", "d0"), fleet=fleet, retained=False, at=590)
    assert fleet.views(later(600))[0].data_age == 10


def test_an_online_status_that_outlives_its_unit_goes_stale():
    fleet = receive(status("old", now=NOW - 7200), status("new"))
    assert [view.state for view in fleet.views(later(0))] == ["stale", "online"]
    assert [view.state for view in fleet.views(later(3600))] == ["stale", "stale"]


def test_a_wrong_clock_is_not_mistaken_for_silence():
    behind = {"mode": "system", "trusted": False, "offset": -86400}
    fleet = receive(status("a", now=NOW - 86400, clock=behind))
    views = receive(status("b", now=NOW - 86400), fleet=fleet, retained=False).views(later(0))
    assert [(view.state, view.level, view.data_age) for view in views] == [
        ("online", "warning", 5),
        ("online", "ok", 5),
    ]


def test_the_will_keeps_what_was_known_and_clearing_removes_the_unit():
    fleet = receive(status("a"), forecast("a", "d0"), will("a"))
    (view,) = fleet.views(later(0))
    assert (view.state, view.level, view.status.detector_count) == ("lost", "critical", 4)
    assert receive((will("a")[0], b""), (forecast("a", "d0")[0], b""), fleet=fleet).views(later(0)) == []


def test_the_topic_names_the_site_and_patterns_choose_among_them():
    misnamed = status("cab-1")[0], will("cab-2")[1]
    fleet = receive(
        status("cab-2"), misnamed, status("other"), status("x[1]"), fleet=FleetState(["cab-*", "x[1]"])
    )
    seen = [(view.site, view.state) for view in fleet.views(later(0))]
    assert seen == [("cab-1", "lost"), ("cab-2", "online"), ("x[1]", "online")]


def test_what_cannot_be_read_is_shown_and_what_is_past_the_limits_is_counted(monkeypatch):
    monkeypatch.setattr(fleet_module, "MAX_UNITS", 3)
    monkeypatch.setattr(fleet_module, "MAX_SERIES", 1)
    fleet = receive(
        status("a", schema=2),
        (will("b")[0], b"[" * 10**5),
        *(forecast("c", name) for name in ("d0", "d1", "d0")),
        (forecast("c", "d0")[0], b"{"),
        forecast("c", "d0", quality="x" * 9000),
        status("d"),
    )
    assert [view.findings[0].kind for view in fleet.views(later(0))] == [
        "unreadable",
        "unreadable",
        "no_status",
    ]
    assert fleet.skipped == 4


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def troubled_unit():
    clock = {"mode": "system", "trusted": False, "offset": 9000}
    keys = {"faults": ["stuck"], "size": 1, "problems": {"disk": "x"}, "rejected": {"invalid": 900}}
    keys |= {"delay": 12, "detectors": status("a", faults=["stuck"], size=1)[1]["detectors"]}
    keys["detectors"]["d0"]["lag"] = 400
    return [status("a", clock=clock, last_rejection="x", **keys)[1], forecast("a", "d0")[1], alert("a")[1]]


def test_no_odd_value_anywhere_breaks_the_view_or_reaches_the_terminal():
    stamps = "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"
    for *way, last in places(troubled_unit()):
        for odd in (None, -1, 0, 10**400, -(2**63), 1.7e308, "", "\x1b[2J\x9b\u202e\n", [], {}, *stamps):
            target = bodies = troubled_unit()
            for key in way:
                target = target[key]
            target[last] = odd
            topics = [f"edgecast/\x1b[1m/{rest}" for rest in ("status", "forecast/d0/count", "alert/slow")]
            views = receive(*zip(topics, bodies, strict=True)).views(later(0))
            lines = fleet_table(views) + fleet_alerts(views) + unit_page(views[0], 80)
            assert all(clipped(line.text, 80).isprintable() for line in lines)
            assert views[0].as_json().isprintable()


def test_long_ids_are_shortened_and_stay_apart():
    fleet = receive(*(status("urn:" * 20 + side) for side in ("left", "right")))
    sites = [line.text.split()[0] for line in fleet_table(fleet.views(later(0)))[1:]]
    assert [(len(site), site[-5:]) for site in sites] == [(30, ":left"), (30, "right")]
