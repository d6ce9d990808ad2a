"""Readings share a commit, but none waits long, and none is acknowledged before it."""

import json

import pytest

from edgecast.daemon.mqtt.link import Message
from edgecast.engine.records import Moment
from tests.support.daemon import T0, Daemon
from tests.support.site import OfflineUnit, traffic

DETECTORS = [f"d{number:02}" for number in range(16)]


def commits(folder, arrivals):
    """When the commits fall, if the first detectors report an interval at these seconds."""
    unit, times = OfflineUnit(folder), []
    unit.play(traffic(3, DETECTORS))
    messages = traffic(1, DETECTORS, T0 + 900)
    for second in range(100):
        now = Moment(T0 + 1200 + second, 100 + second)
        if second in arrivals:
            topic, body = next(messages)
            unit.receive(Message(topic, json.dumps(body).encode(), False), now)
        unit.collect(now)
        if now.steady >= unit.commit_at:
            assert unit.commit(now)
            times.append(second)
    assert unit.store.unsaved_bins == 0
    return times


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        pytest.param([0], [4], id="a lone reading"),
        pytest.param([0, 3, 6, 20], [10, 24], id="after a quiet spell"),
        pytest.param(range(16), [15], id="at once when the interval closes"),
        pytest.param(range(0, 48, 3), [30, 45], id="a trickle"),
    ],
)
def test_when_readings_are_committed(tmp_path, arrivals, expected):
    assert commits(tmp_path, arrivals) == expected


def test_readings_that_wait_for_their_commit_survive_a_kill(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url) as daemon:
        client.publish_all(traffic(3, DETECTORS))
        daemon.wait_readings(48)
        # The junk shows in the status, and so proves that the readings before it have been taken.
        client.publish_all([*traffic(1, DETECTORS[:5], T0 + 900), (next(traffic(1))[0], b"junk")])
        daemon.wait_status(lambda status: status["rejected"])
        daemon.kill()
        daemon.start().wait_readings(53)
