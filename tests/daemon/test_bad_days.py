"""A cabinet's bad days, through the unit and its database. The engine's own tests have the finer cases."""

import json
import sqlite3
from contextlib import closing

import pytest

from edgecast.engine.records import Moment
from edgecast.mqtt.link import Message
from tests.support.command import edgecast
from tests.support.daemon import SITE, T0, Daemon, reading, stamp
from tests.support.feeds import FRIGATE, frigate, sources
from tests.support.site import OfflineUnit, traffic

HOUR, DAY = 3600, 86400
TOTALS = '[[source]]\ntopic = "loop/{loop}"\ndetector = "{loop}"\nperiod = 300'
EVENTS = '[[source]]\nkind = "event"\ntopic = "loop/{loop}"\ndetector = "{loop}"'


def counts(unit):
    return unit.query("SELECT start, value, quality FROM readings ORDER BY start")


def unstamped(folder, source, wall):
    unit = OfflineUnit(folder, now=Moment(wall, 20), clock="system", source=sources(source))
    unit.sources.link_up(unit.now)
    return unit


def send(unit, source, values):
    """An interval for each value: as a total at its end, or vehicle by vehicle."""
    for value in values:
        for _ in range(value if source is EVENTS else 1):
            unit.wait(300 / value if source is EVENTS else 300)
            unit.receive(Message("loop/a", b"1" if source is EVENTS else b"%d" % value, False), unit.now)
    unit.commit(unit.now)


@pytest.mark.parametrize("source", [TOTALS, EVENTS], ids=["totals", "events"])
@pytest.mark.parametrize("behind", [50 * 60, 5 * HOUR, 9000 * DAY])
def test_a_unit_that_wakes_in_the_past_replaces_nothing_and_loses_nothing(tmp_path, source, behind):
    unit = unstamped(tmp_path, source, T0 - 1)
    send(unit, source, range(10, 80))
    before, wall = counts(unit), unit.now.wall
    unit.store.close()

    unit = unstamped(tmp_path, source, wall - behind)
    send(unit, source, range(20, 32))
    assert not unit.engine.clock_trusted
    unit.now = unit.now._replace(wall=unit.now.wall + behind)  # the network has come up
    send(unit, source, range(40, 44))
    unit.wait(60)
    assert counts(unit)[: len(before)] == before
    assert sum(value for _, value, _ in counts(unit)) == sum([*range(10, 80), *range(20, 32), *range(40, 44)])
    assert counts(unit)[-1] == (stamp(T0 + 300 * 85), 43, "ok")
    assert (unit.engine.clock_trusted, unit.problems.rejected) == (True, {})


@pytest.mark.parametrize("source", [TOTALS, EVENTS], ids=["totals", "events"])
@pytest.mark.parametrize("behind", [50 * 60, 3 * HOUR])
def test_a_clock_that_is_set_back_replaces_nothing_and_says_so(tmp_path, source, behind):
    unit = unstamped(tmp_path, source, T0 - 1)
    send(unit, source, range(10, 60))
    before = counts(unit)
    unit.now = unit.now._replace(wall=unit.now.wall - behind)
    send(unit, source, [5] * (behind // 300 + 4))
    assert counts(unit)[: len(before)] == before
    assert "clock has gone back" in unit.problems.last_rejection
    assert counts(unit)[-1][1:] == (5, "ok")


@pytest.mark.parametrize(("behind", "left"), [(30 * 60, 0), (9000 * DAY, 9000 * DAY)])
def test_a_clock_that_is_never_set_loses_nothing_and_is_followed_unless_it_is_absurd(tmp_path, behind, left):
    unit = unstamped(tmp_path, TOTALS, T0 - 1)
    send(unit, TOTALS, range(10, 20))
    unit.store.close()
    unit = unstamped(tmp_path, TOTALS, unit.now.wall - behind)
    values = [20 + step % 9 for step in range(1000)]
    send(unit, TOTALS, values)
    assert sum(value for _, value, _ in counts(unit)) == sum([*range(10, 20), *values])
    assert unit.engine.time + 300 - unit.now.wall == pytest.approx(left, abs=300)


def test_a_boot_with_the_right_clock_ends_a_jump_ahead(tmp_path):
    for wall, values in (T0, range(10, 20)), (T0 + 365 * DAY, [5, 6]), (T0 + 2 * HOUR, range(20, 26)):
        unit = unstamped(tmp_path, TOTALS, wall - 1)
        send(unit, TOTALS, values)
        unit.store.close()
    assert unit.engine.time == T0 + 2 * HOUR + 5 * 300


def test_a_timer_that_runs_fast_loses_no_unstamped_total(tmp_path):
    unit = unstamped(tmp_path, TOTALS, T0)
    for value in range(30, 70):
        unit.wait(290)
        unit.receive(Message("loop/a", b"%d" % value, False), unit.now)
    unit.commit(unit.now)
    assert sum(value for _, value, _ in counts(unit)) == sum(range(30, 70))
    assert max(value for _, value, quality in counts(unit) if quality == "ok") == 69


@pytest.mark.parametrize("early", [0, 2, -2, 149])
def test_a_retained_reading_does_not_undo_its_correction(tmp_path, early):
    unit = OfflineUnit(tmp_path)
    sent = [reading("a", T0 + 300 * step - early, 40 + step) for step in range(5)]
    unit.play([*sent, reading("a", T0 + 600 - early, 99)])
    unit.receive(Message(sent[2][0], json.dumps(sent[2][1]).encode(), True), unit.now)
    unit.play([])
    assert [value for _, value, _ in counts(unit)] == [40, 41, 99, 43, 44]


def test_a_jump_ahead_deletes_no_history(tmp_path):
    unit = OfflineUnit(tmp_path, interval=3600, retention_days=10)
    for start, hours in (T0, 72), (T0 + 365 * DAY, 30), (T0 + 102 * HOUR, 5):
        for message in traffic(hours, start=start, interval=3600):
            unit.play([message])
    assert unit.query("SELECT quality, count(*) FROM readings GROUP BY 1") == [("future", 60), ("ok", 154)]
    assert "a jump in time was undone" in unit.problems.current()["relearned"]


def test_late_data_is_recovered_exactly_and_the_journal_does_not_grow(tmp_path):
    messages = list(traffic(60, interval=3600))
    # Every sixth hour, b uploads what it has.
    held = [
        m
        for first in range(0, 120, 12)
        for m in messages[first : first + 12 : 2] + messages[first + 1 : first + 12 : 2]
    ]
    calm = OfflineUnit(tmp_path / "calm", interval=3600)
    for number, message in enumerate(held):
        calm.play([message])
        if number % 7 == 0:
            killed = OfflineUnit(tmp_path / "killed", now=calm.now, interval=3600)
        killed.play([message])
        if number % 7 == 6:
            killed.store.close()
    for view in ("readings", "forecasts"):
        assert killed.query(f"SELECT * FROM {view}") == calm.query(f"SELECT * FROM {view}")
    assert killed.problems.current() == {}
    assert calm.query("SELECT count(*) FROM journal")[0][0] < 30


@pytest.mark.parametrize("damage", ["cursor", "snapshot", "interval"])
def test_the_daemon_learns_again_from_its_log_and_says_so(tmp_path, broker, client, damage):
    with Daemon(tmp_path, broker.url, interval=1800) as daemon:
        client.publish_all(traffic(144, interval=1800))
        daemon.wait_readings(288)
        daemon.stop()
        if damage == "cursor":
            with closing(sqlite3.connect(daemon.database)) as db, db:
                cursor = bytearray(db.execute("SELECT value FROM state WHERE key = 'cursor'").fetchone()[0])
                cursor[len(cursor) // 2] ^= 4
                db.execute("UPDATE state SET value = ? WHERE key = 'cursor'", (bytes(cursor),))
        elif damage == "snapshot":
            (daemon.state / "learned.bin").unlink()
        else:
            daemon.configure(interval=3600)
        daemon.start().wait_problem("relearned")
        assert "learned again from the log" in daemon.log
        client.publish_all(traffic(2, start=T0 + 3 * DAY, interval=1800))
        forecast = client.wait(
            f"edgecast/{SITE}/forecast/a/count", lambda f: f["origin"] == stamp(T0 + 3 * DAY)
        )
        assert forecast["quality"] == "ok"
        assert forecast["forecasts"][0]["value"] == pytest.approx(forecast["interval"] / 1800 * 61, rel=0.2)


def test_the_status_names_a_laggard_and_says_when_the_forecasts_leave(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url, clock="system", wall=T0, grace=2) as daemon:
        for step in range(8):
            daemon.pass_time(300)
            start = T0 + 300 * step
            client.publish_all([*traffic(1, "abc", start), reading("slow", start - 1200, 30 + step)])
            client.wait(
                f"edgecast/{SITE}/forecast/a/count", lambda f, start=start: f["origin"] == stamp(start)
            )
        status = daemon.wait_status(lambda status: status["origin"] == stamp(start))
        assert status["delay"] < 30
        assert status["detectors"]["slow"]["lag"] == pytest.approx(1200, abs=60)
        shown = edgecast("status", "--config", daemon.config, status=1).stdout
        assert "lagging: slow (20" in shown
        assert "after the end of their interval" in shown


def test_a_camera_that_is_switched_off_is_named_as_such(tmp_path):
    keys = {"clock": "system", "source": sources(FRIGATE), "aliases": {"north": "gate"}}
    unit = OfflineUnit(tmp_path, **keys)
    unit.sources.link_up(unit.now)
    unit.play([frigate(T0)])
    unit.wait(400)
    for word, state in (b"OFF", "switched_off"), (b"ON", "silent"):
        unit.play([("frigate/north/detect/state", word)])
        unit.wait(1200)
        assert (unit.health()["gate"].state, unit.problems.rejected) == (state, {})
