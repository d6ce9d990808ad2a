"""The schemas and the examples, against what the daemon really sends through Mosquitto."""

import json
import subprocess
import sys
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, FormatChecker
from paho.mqtt import client as mqtt

from edgecast.errors import Rejected
from edgecast.formats.payloads import decode_reading
from tests.support.broker import Broker, Client, wait_for
from tests.support.command import ROOT
from tests.support.daemon import T0, Daemon, reading, stamp
from tests.support.site import traffic

SUBSCRIBER = ROOT / "examples" / "subscriber.py"
FORMATS = FormatChecker([])


@FORMATS.checks("date-time", ValueError)
def is_instant(value):
    return not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None


def validator(name):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema, format_checker=FORMATS)


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    """The centre's broker, and a client that heard a unit through an outage, a clean stop and a crash."""
    folder = tmp_path_factory.mktemp("centre")
    far = Broker(folder)
    with (
        Broker(folder) as near,
        Client(near) as detectors,
        Daemon(folder / "unit", near.url, centre={"url": far.url}) as daemon,
    ):
        detectors.publish_all(traffic(4))
        daemon.wait(lambda: daemon.count("forecasts") == 4 * 2 * 5)
        daemon.stop()
        with far, Client(far, "edgecast/#") as client:
            daemon.start()
            client.wait("edgecast/+/backlog/#")
            detectors.publish_all(reading("a", T0 + 300 * at, 9, travel_time=41.5) for at in range(4, 20))
            client.wait("edgecast/+/forecast/#", lambda sent: sent["observed"] is None)
            daemon.stop()
            client.wait("edgecast/+/status", lambda status: status["state"] == "stopped")
            daemon.start()
            wait_for(lambda: client.received("edgecast/+/status")[-1]["state"] == "online")
            daemon.kill()
            client.wait("edgecast/+/status", lambda status: status["state"] == "lost")
            yield far, client


def test_every_message_fits_its_schema_and_a_spoilt_one_does_not(centre):
    _, client = centre
    forecasts = client.received("edgecast/+/forecast/#") + client.received("edgecast/+/backlog/#")
    statuses = client.received("edgecast/+/status")
    assert len(forecasts) + len(statuses) == len(client.messages)
    assert {sent["quantity"] for sent in forecasts} == {"count", "travel_time"}
    for name, messages in (("forecast", forecasts), ("status", statuses)):
        check = validator(name)
        for message in messages:
            check.validate(message)
            assert message.keys() <= check.schema["properties"].keys()
        for key in check.schema["properties"]:
            assert not check.is_valid(messages[0] | {key: [[]]}), key
    assert not validator("forecast").is_valid(forecasts[0] | {"origin": "2026-03-10T07:00:00"})


@given(
    st.sampled_from([stamp(T0), "2026-03-10T08:00:00+01:00", "2026-03-10T07:00:00", None]),
    st.dictionaries(
        st.sampled_from(["count", "travel_time", "speed", "occupancy", "period", "lane"]),
        st.sampled_from([None, 0, 1, 0.5, 300, -1, 2e9, "7", True]),
        max_size=2,
    ),
)
def test_the_reading_schema_accepts_what_the_daemon_does(start, values):
    message = {"start": start, **values}
    try:
        accepted = bool(decode_reading("a", json.dumps(message).encode()))
    except Rejected:
        accepted = False
    assert validator("reading").is_valid(message) == accepted


def test_the_subscriber_prints_the_retained_forecasts(centre, tmp_path):
    broker, client = centre
    sent = client.received("edgecast/cab-1/forecast/a/count")[-1]
    lines = [f"cab-1 a count {step['start']} {step['value']}\n" for step in sent["forecasts"]]
    printed = tmp_path / "out"
    command = [sys.executable, SUBSCRIBER, "127.0.0.1", str(broker.port)]
    with printed.open("w") as out, subprocess.Popen(command, stdout=out) as process:
        try:
            wait_for(lambda: "".join(lines) in printed.read_text() or process.poll() is not None)
            assert process.poll() is None
        finally:
            process.kill()
    code = SUBSCRIBER.read_text()
    assert len([line for line in code.splitlines() if line]) <= 10
    assert code in (ROOT / "docs" / "mqtt.md").read_text()


def test_the_centres_window_feeds_a_subscriber_that_acknowledges_late(tmp_path):
    shipped = (ROOT / "deploy" / "mosquitto" / "centre.conf").read_text().splitlines()
    lines = [line for line in shipped if line.startswith(("max_", "persistent_"))]
    taken, subscribed = [], []
    late = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "late", clean_session=False, manual_ack=True)
    late.on_message = lambda *event: taken.append(event)
    late.on_subscribe = lambda *event: subscribed.append(event)
    with Broker(tmp_path, *lines) as broker, Client(broker) as units:
        late.connect("127.0.0.1", broker.port)
        late.subscribe("edgecast/#", 1)
        wait_for(lambda: late.loop(0.1) or subscribed)
        late.disconnect()
        units.publish_all(("edgecast/cab-1/backlog/a/count", {}) for _ in range(1000))
        late.reconnect()
        late.loop_start()
        try:
            wait_for(lambda: len(taken) == 1000, "1,000 messages without an acknowledgement", timeout=20)
        finally:
            late.disconnect()
            late.loop_stop()
