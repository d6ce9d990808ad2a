"""[[event]] from the config to the subscriber."""

import csv
from datetime import datetime

import pytest

from edgecast.config import load_config
from edgecast.engine.events import Event
from edgecast.errors import UsageError
from tests.support.command import invoke
from tests.support.daemon import SITE, T0, Daemon, reading, stamp
from tests.support.site import traffic

LEAST = 'site = "cab-1"\ntimezone = "Europe/Berlin"\n'


def events_of(folder, text):
    (folder / "unit.toml").write_text(LEAST + text)
    return load_config(folder / "unit.toml").settings().events


def utc(text):
    return int(datetime.fromisoformat(f"2026-{text}Z").timestamp())


@pytest.mark.parametrize(
    ("times", "start", "end"),
    [
        ("start = 2026-03-14T15:00:00\nend = 2026-03-14 16:50:00", "03-14T14:00", "03-14T15:50"),
        ('start = "2026-03-14 15:00"\nend = 2026-03-14T16:50:00-02:00', "03-14T14:00", "03-14T18:50"),
        ("start = 2026-03-29", "03-28T23:00", "03-29T22:00"),  # the clocks change
        ('start = 2026-07-01\nend = "2026-07-03"', "06-30T22:00", "07-03T22:00"),
    ],
)
def test_times_as_they_are_typed(tmp_path, times, start, end):
    text = f'[aliases]\nx = "a"\n[[event]]\nname = "match"\ndetectors = ["x", "b"]\n{times}'
    assert events_of(tmp_path, text) == (Event("match", utc(start), utc(end), ("a", "b")),)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("start = 2026-03-14T15:00:00", "the key `end` is missing"),
        ("start = 2026-03-14\nend = 2026-03-13", "`end` is not after `start`"),
        ('start = "14.03.2026"', "`start` must be a date"),
        ("start = 2026-03-14\nend = 16:50:00", "`end` must be a date"),
        ("start = 9999-12-31", "1970 to 2199"),
        ("start = 2026-03-14\ndetector = ['a']", "did you mean `detectors`"),
        ("start = 2026-03-14\ndetectors = []", "length >= 1"),
        ("start = 2026-03-14\nclosed = 'yes'", "remove the quotes"),
    ],
)
def test_a_bad_event_is_refused_with_its_number_and_the_cause(tmp_path, keys, cause):
    with pytest.raises(UsageError, match=rf"event no\. 2.*{cause}"):
        events_of(tmp_path, f'[[event]]\nname = "a"\nstart = 2026-01-01\n[[event]]\nname = "b"\n{keys}')


def test_too_many_names_are_refused(tmp_path):
    with pytest.raises(UsageError, match="over 50 names"):
        events_of(tmp_path, "".join(f'[[event]]\nname = "{n}"\nstart = 2026-01-01\n' for n in range(51)))


@pytest.mark.parametrize(("region", "weekend"), [("IL", (4, 5)), ("IR", (4,)), ("DE-NW", (5, 6))])
def test_the_weekend_comes_with_the_holidays(tmp_path, region, weekend):
    (tmp_path / "unit.toml").write_text(f'{LEAST}holidays = "{region}"')
    assert load_config(tmp_path / "unit.toml").settings().weekend == weekend


def event(name, start, end, keys=""):
    return f'[[event]]\nname = "{name}"\nstart = {stamp(start)}\nend = {stamp(end)}\n{keys}\n'


def test_a_closure_entered_after_it_began_reaches_subscribers_and_a_replay_agrees(tmp_path, broker, client):
    now, hour = T0 + 4 * 86400, 3600
    fair = event("fair", now + 3 * hour, now + 5 * hour)
    closure = event("works", now - 2 * hour, now + 3 * hour, 'detectors = ["a"]\nclosed = true')

    def closed_road(start):
        return [reading("a", start, 0), reading("b", start, 40 + start // hour % 7)]

    def forecast(detector, origin):
        topic = f"edgecast/{SITE}/forecast/{detector}/count"
        return client.wait(topic, lambda message: message["origin"] == stamp(origin))["forecasts"]

    with Daemon(tmp_path, broker.url, interval=hour, horizons=[1, 3, 12], extra=fair) as daemon:
        client.publish_all(
            [*traffic(94, interval=hour), *closed_road(now - 2 * hour), *closed_road(now - hour)]
        )
        assert [step.get("event") for step in forecast("a", now - hour)] == [None, "fair", None]
        daemon.extra += closure
        daemon.configure()
        daemon.reload()
        daemon.wait(lambda: "have learned the log" in daemon.log)
        client.publish_all(closed_road(now))
        steps = forecast("a", now)
        assert [(step["value"] > 0, step.get("event")) for step in steps] == [
            (False, "works"),
            (True, "fair"),
            (True, None),
        ]
        assert [step.get("event") for step in forecast("b", now)] == ["fair", "fair", None]
        daemon.stop()
    assert daemon.status["detectors"]["a"]["state"] == "ok"

    invoke("replay", daemon.database, "--config", daemon.config, "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        replayed = [float(row["value"]) for row in csv.DictReader(file) if row["detector"] == "a"]
    assert replayed[-3:] == [step["value"] for step in steps]

    daemon.extra += event("typo", now, now + hour, 'detectors = ["A"]')
    daemon.configure()
    checked = invoke("check", "--config", daemon.config).output
    assert "works: Sat 2026-03-14 06:00 CET to Sat 2026-03-14 11:00 CET, closes a" in checked
    assert "[[event]] names A, which this unit does not have" in checked

    daemon.extra += "[[event]]\nstart = 9:00"
    daemon.configure()
    shown = invoke("status", "--config", daemon.config, status=2)
    assert "not valid TOML" in shown.stderr
    assert "was stopped" in shown.stdout
