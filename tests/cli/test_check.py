"""`edgecast check`, with and without --listen."""

import json
import signal
import subprocess
import time

import pytest

from edgecast.config import load_config
from edgecast.engine.records import Moment
from edgecast.monitor.explainer import Explainer
from edgecast.monitor.sizing import size_of
from edgecast.mqtt.link import Message, Up
from tests.support.broker import Broker, Client, free_port, wait_for
from tests.support.command import EDGECAST, edgecast, invoke
from tests.support.daemon import T0, Daemon, reading
from tests.support.feeds import COUNTER, FRIGATE, ONLINE, counter, frigate
from tests.support.site import OfflineUnit, traffic
from tests.support.units import status

LOOPS = '[[source]]\ntopic = "site/{loop}"\ndetector = "{loop}"\ntime = "t"\ncount = "n"\nperiod = 300\n'


def test_a_valid_config_is_summed_up_without_secrets_or_traces(tmp_path):
    centre = {"url": "mqtts://127.0.0.1", "username": "unit", "password_file": "credential:centre"}
    unit = Daemon(tmp_path, "mqtt://unit:hunter2@127.0.0.1:1", centre=centre, extra=FRIGATE)
    shown = edgecast("check", "--config", unit.config).stdout
    for words in "is valid", "mqtt://127.0.0.1:1", "frigate: event messages on frigate/events", "not checked":
        assert words in shown
    assert "hunter2" not in shown
    assert not unit.state.exists()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"extra": LOOPS + 'where = "port == 14"'}, "source no. 1 (site/{loop}): where:"),
        ({"centre": {"url": "mqtts://127.0.0.1", "ca_file": "gone.pem"}}, "centre.ca_file"),
        ({"model": "edgecast.toml"}, "model"),
    ],
)
def test_a_fault_in_the_config_or_its_files_is_status_2(tmp_path, keys, words):
    unit = Daemon(tmp_path, "mqtt://127.0.0.1:1", **keys)
    assert words in invoke("check", "--config", unit.config, status=2).stderr


PLAN = """
group = [{ name = "north", members = ["d0", "d1"] }, { name = "south", members = ["d9"] }]
route = [{ name = "inbound", members = ["d0", "d1"] }]
alert = [
    { name = "busy", detector = "north", quantity = "count", above = 90 },
    { name = "typo", detector = "nrth", quantity = "count", below = 1 },
]
event = [{ name = "fair", start = 2026-03-14, end = 2026-03-14, detectors = ["north", "d7"] }]
"""


def test_the_plan_is_summed_up_and_held_against_the_units_detectors(tmp_path):
    unit = Daemon(tmp_path, "mqtt://127.0.0.1:1", max_database_mb=50)
    plain = size_of(load_config(unit.config), 16)
    unit.config.write_text(PLAN + unit.config.read_text())
    planned = size_of(load_config(unit.config), 16)
    assert plain.memory_mb < planned.memory_mb < 1.1 * plain.memory_mb
    assert planned.forecast_days < plain.forecast_days
    shown = invoke("check", "--config", unit.config).stdout
    for words in "north: d0, d1", "inbound: d0", "busy: north above 90 vehicles", "and 3 groups or routes":
        assert words in shown
    assert "is not forecast" not in shown

    OfflineUnit(unit.state).play(traffic(2, ["d0", "d1"]))
    (unit.state / "status.json").write_text(json.dumps(status("cab-1", size=2)[1]))
    assert invoke("check", "--config", unit.config).stdout.splitlines()[-4:] == [
        "Warning: [[event]] names d7, which this unit does not have.",
        "Warning: group south is not forecast: there is no reading of d9.",
        "Warning: route inbound is not forecast: there is no travel time of d0, d1.",
        "Warning: alert typo has no count of nrth to watch.",
    ]


def test_listening_without_a_broker_fails(tmp_path):
    unit = Daemon(tmp_path, f"mqtt://127.0.0.1:{free_port()}")
    done = edgecast("check", "--config", unit.config, "--listen", "--seconds", 0.1, status=1)
    assert "no connection to the broker" in done.stderr


def test_listening_explains_messages_and_leaves_the_daemon_alone(tmp_path):
    start = int(time.time()) // 300 * 300 - 300
    output = tmp_path / "output"
    with (
        Broker(tmp_path) as broker,
        Daemon(tmp_path, broker.url, extra=LOOPS + FRIGATE) as daemon,
        Client(broker, "edgecast/+/status") as client,
        output.open("w") as file,
    ):
        check = subprocess.Popen([EDGECAST, "check", "--config", daemon.config, "--listen"], stdout=file)
        try:
            wait_for(lambda: "listening; " in output.read_text())
            client.publish_all(
                [
                    ("site/a", {"t": start, "n": 41}),
                    ("site/b", b"\x1b[2J"),
                    frigate(start, label="dog"),
                    reading("c", start, 7),
                ]
            )
            wait_for(lambda: "count 7" in output.read_text())
            check.send_signal(signal.SIGINT)
            assert check.wait(60) == 0
        finally:
            check.kill()
        daemon.wait_readings(2)
        assert {status["state"] for status in client.received("edgecast/+/status")} == {"online"}
        assert "already connected" not in broker.log
    shown = output.read_text()
    for words in (
        "for 300 s: count 41",
        "rejected: the payload is not JSON",
        "filtered: `where` is false",
        "warning: nothing on frigate/available",
        "warning: no message for the source frigate gave a value",
        "In all: messages 4, filtered 1, rejected 1",
    ):
        assert words in shown
    assert "\x1b" not in shown


def heard(tmp_path, blocks, messages, until=None):
    """The lines shown for messages that arrive at the given seconds after T0."""
    config = load_config(Daemon(tmp_path, "mqtt://127.0.0.1:1", extra=blocks, clock="system").config)
    lines = []
    explainer = Explainer(config, lines.append, Moment(T0, 0))
    explainer.handle(Up(False, []), Moment(T0, 0))
    for second, (topic, body) in messages:
        explainer.handle(Message(topic, json.dumps(body).encode(), False), Moment(T0 + second, second))
    if until:
        explainer.handle(None, Moment(T0 + until, until))
    return lines


def totals(*pairs, topic="site/a"):
    return [(arrival, (topic, {"t": T0 + start, "n": 1})) for arrival, start in pairs]


@pytest.mark.parametrize(
    ("blocks", "messages", "warning"),
    [
        (LOOPS, totals((2, -300), (303, 0), (610, 300)), None),
        (LOOPS, totals((2, -300), (2, -300)), None),
        (LOOPS, totals((2, -300), (62, -240)), "a reports every 60 s, but its period is 300 s"),
        (
            LOOPS,
            totals((2, -300), (902, 600)),
            "every 900 s, unless a message was lost, but its period is 300",
        ),
        (LOOPS, totals((2, 0)), "its stamp probably marks the end"),
        (LOOPS, totals((2, 3300)), "60 min ahead of this clock; that looks like a wrong time zone"),
        (LOOPS, totals((2, -1500)), "20 min behind this clock; one of the two clocks is wrong, or the feed"),
        (LOOPS + 'stamp = "end"', totals((3, 2), (303, 302)), None),
        (
            LOOPS.replace('"{loop}"', '"x"'),
            totals((2, -300)) + totals((3, -300), topic="site/b"),
            "from both",
        ),
        (LOOPS, [(31, reading("a", T0 - 300, 1))], "nothing on site/+ in 31 s"),
        ("", [(2, reading("a", T0 - 300, 1)), (302, reading("a", T0, 1))], None),
        (
            "",
            [(2, reading("a", T0 - 300, 1)), (122, reading("a", T0 - 180, 1))],
            "does not divide the interval",
        ),
        (FRIGATE, [(1, ONLINE), (9, frigate(T0 + 4))], None),
        (FRIGATE, [(1, ONLINE), (9, frigate(T0 + 249))], "4 min ahead of this clock"),
        (COUNTER, [(1, counter(T0, 5)), (901, counter(T0 + 900, 9))], "silent for 15 min"),
    ],
)
def test_warnings(tmp_path, blocks, messages, warning):
    warnings = [line for line in heard(tmp_path, blocks, messages) if line.startswith("warning")]
    assert [warning in line for line in warnings] == ([True] if warning else []), warnings


def test_listening_shows_a_tally_grow_and_end(tmp_path):
    lines = heard(tmp_path, FRIGATE, [(1, ONLINE), (9, frigate(T0 + 8)), (10, frigate(T0 + 8))], until=320)
    assert [line.strip() for line in lines if line.startswith(" ")][1:] == [
        "north: +1",
        "north: a vehicle already seen",
    ]
    assert lines[-1] == "07:05:20 interval over: north from 2026-03-10T07:00:00Z for 300 s: count 1"


def test_it_checks_the_units_config_by_default(tmp_path, monkeypatch):
    config = Daemon(tmp_path, "mqtt://127.0.0.1:1").config
    monkeypatch.setattr("edgecast.config.DEFAULT_CONFIG", config)
    assert invoke("check").stdout == invoke("check", "--config", config).stdout
