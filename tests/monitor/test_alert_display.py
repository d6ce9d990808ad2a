import json

import msgspec
import pytest

from edgecast.errors import EdgecastError
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.endpoint import Endpoint
from edgecast.monitor import fleet as fleet_module
from edgecast.monitor import watcher as watcher_module
from edgecast.monitor.alerts import alert_text
from edgecast.monitor.pages import fleet_alerts, fleet_summary, fleet_table
from edgecast.monitor.watcher import Watcher, changes_of
from edgecast.mqtt.link import Message, Up
from tests.monitor.messages import alert
from tests.monitor.test_fleet import later, receive
from tests.support.daemon import T0, stamp
from tests.support.units import NOW, status, will

BLIND = {"state": "clear", "reason": "no_data"}
UNUSUAL = {"name": "unusual/a6", "above": None}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {},
            "a6 is 72% likely to go above 600 s, from 07:15; it was 540 s in the interval to 07:05, usually",
        ),
        ({"quality": "warmup"}, "still warming up"),
        ({"state": "active", "above": None, "below": 550}, "was 540 s in the interval to 07:05, below 550 s"),
        ({"state": "clear"}, "07:05, not above 600 s"),
        (BLIND | {"since": stamp(T0 - 9000)}, "slow is blind since 2026-03-10 07:05 UTC: no good reading"),
        (UNUSUAL | {"state": "active", "since": stamp(T0)}, "07:00 UTC: the travel time of a6 averaged 540"),
    ],
)
def test_the_wording(keys, words):
    assert words in alert_text(msgspec.convert(alert("a", **keys)[1], AlertMessage))


def test_alerts_are_shown_most_urgent_first_and_leave_the_level_alone():
    hidden = alert("b", "fine", state="clear"), alert("b", **UNUSUAL, **BLIND)
    shown = alert("b", "dark", **BLIND), alert("b"), alert("b", "z", state="active")
    views = receive(status("a"), status("b"), *hidden, *shown).views(later(0))
    assert fleet_summary(views).text == "2 units: 2 ok; alerts: 1 active, 1 expected, 1 blind"
    assert fleet_table(views)[1].text.endswith("z active (+2)")
    assert [line.text.split()[1] for line in fleet_alerts(views)] == ["z", "slow", "dark"]


@pytest.mark.parametrize(
    "last",
    [
        will("a"),
        status("a", state="stopped"),
        status("a", now=NOW - 7200),
        status("a", problems={"no_data": "x"}),
        status("a", problems={"alert_refused": "x"}),
        (will("a")[0], b""),
    ],
)
def test_an_alert_that_may_have_moved_on_does_not_look_current(last):
    views = receive(status("a"), alert("a", state="active"), last).views(later(0))
    assert "alerts" not in fleet_summary(views).text
    assert "slow was active" in fleet_table(views)[1].text
    assert fleet_alerts(views)[0].text.startswith("a  out of date: slow was active")


def test_each_change_is_told_once():
    fleet = receive(status("a"))
    for message, words in [
        (alert("a", state="clear"), []),
        (alert("a"), ["slow is expected"]),
        (alert("a"), []),
        (alert("a", **BLIND), ["slow is blind"]),
        (alert("a", state="clear"), ["slow is clear"]),
        (alert("a", state="active"), ["slow is active"]),
        (will("a"), ["lost", "out of date"]),
        (status("a"), ["online", "slow is active"]),
        ((alert("a")[0], b""), ["slow is removed"]),
    ]:
        (before,) = fleet.views(later(0))
        lines = changes_of(receive(message, fleet=fleet).views(later(0))[0], before)
        assert all(word in line for word, line in zip(words, lines, strict=True))


def test_alerts_have_the_limits_of_forecasts(monkeypatch):
    monkeypatch.setattr(fleet_module, "MAX_SERIES", 1)
    topic = alert("a")[0]
    bad = (topic, b"{"), (topic, b"[" * 999), alert("a", detector="x" * 9000)
    fleet = receive(*bad, (topic, alert("other")[1]), alert("a", "second"))
    assert fleet.skipped == 4
    assert [(one.site, one.name) for one in fleet.views(later(0))[0].alerts] == [("a", "slow")]
    assert receive((topic, b""), fleet=fleet).views(later(0)) == []


def refused(monkeypatch, topic_filter):
    """Mosquitto's ACL file never refuses a subscription, so the broker is made up."""
    topic, body = status("a")
    events = [Up(False, [topic_filter]), Message(topic, json.dumps(body).encode(), True), None]
    monkeypatch.setattr(watcher_module, "listen", lambda *_: events)
    monkeypatch.setattr(watcher_module, "SETTLED_AFTER", 0)
    watcher = Watcher(Endpoint("mqtt://127.0.0.1:1"), [])
    watcher.start()
    return watcher


def test_only_the_alert_filter_may_be_refused(monkeypatch):
    watcher = refused(monkeypatch, "edgecast/+/alert/#")
    assert [view.site for view in watcher.views()] == ["a"]
    assert "refuses edgecast/+/alert/#" in watcher.notice()
    with pytest.raises(EdgecastError, match="refuses a subscription"):
        refused(monkeypatch, "edgecast/+/status").views()
