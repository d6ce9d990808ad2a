"""Readings share a commit, but none waits long, and none is acknowledged before it."""

import json
import sqlite3
import zlib
from itertools import pairwise

import pytest
from msgspec import msgpack

from edgecast.engine.records import Moment
from edgecast.errors import EdgecastError
from edgecast.mqtt.link import Message
from edgecast.store import stash, store
from edgecast.store.folder import STASH_FILE
from edgecast.store.stash import SLOT_BYTES
from tests.support.daemon import T0, Daemon, reading
from tests.support.site import OfflineUnit, logged_as, traffic

DETECTORS = [f"d{number:02}" for number in range(16)]


def commits(unit, arrivals, number=3, late=0):
    """When the commits fall, if the first detectors report that interval at these seconds."""
    times, messages = [], traffic(1, DETECTORS, T0 + 300 * number, seed=number)
    for second in range(300):
        now = Moment(T0 + 300 * (number + 1) + late + second, 300 * number + late + second)
        if second in arrivals:
            topic, body = next(messages)
            unit.receive(Message(topic, json.dumps(body).encode(), False), now)
        unit.collect(now)
        if now.steady >= unit.schedule.due:
            assert unit.stash(now) or unit.commit(now)
            unit.deliver()
            times.append(second)
    return times


def warmed_up(folder):
    unit = OfflineUnit(folder)
    unit.play(traffic(3, DETECTORS))
    unit.deliver()
    unit.play([])
    return unit


def trickling(folder):
    """A unit that has used up its prompt commits, and has stashed five readings of a seventh interval."""
    unit = warmed_up(folder)
    for number in range(3, 6):
        commits(unit, range(0, 240, 15), number)
    assert commits(unit, (0, 15, 30, 75, 90), 6) == [60, 135]
    assert logged(unit) == 96
    return unit


def logged(unit):
    return unit.query("SELECT count(*) FROM readings")[0][0]


def restarted(unit):
    """As after a kill: nothing more is committed."""
    unit.store.close()
    return OfflineUnit(unit.config.state_path)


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
    unit = warmed_up(tmp_path)
    assert commits(unit, arrivals) == expected
    assert logged(unit) == 48 + len(arrivals)


@pytest.mark.parametrize("gap", [5, 6, 15, 18])
def test_readings_that_always_trickle_in_share_commits_and_wait_a_minute_at_most(tmp_path, gap):
    unit, arrivals = warmed_up(tmp_path), range(0, 16 * gap, gap)
    *_, times = (commits(unit, arrivals, number) for number in range(3, 6))
    assert all(any(0 <= time - arrival <= 60 for time in times) for arrival in arrivals)
    assert all(later - earlier > 60 for earlier, later in pairwise(times[:-1]))
    assert (times[-1], logged(unit)) == (arrivals[-1], 96)


def test_prompt_commits_come_back_with_time(tmp_path):
    assert commits(trickling(tmp_path), [0], 6, late=3600) == [4]


def test_stashed_readings_survive_a_crash_and_give_the_same_forecasts(tmp_path):
    steady, crashed = trickling(tmp_path / "steady"), restarted(trickling(tmp_path / "crashed"))
    assert logged(crashed) == 101
    for unit in (steady, crashed):
        unit.play(list(traffic(1, DETECTORS, T0 + 1800, seed=6))[5:])
    for view in ("readings", "forecasts"):
        assert crashed.query(f"SELECT * FROM {view}") == steady.query(f"SELECT * FROM {view}")
    assert crashed.engine.time == T0 + 1800


def test_a_torn_stash_leaves_the_one_before(tmp_path):
    counts = set()
    for slot in (0, 1):
        unit = trickling(tmp_path / str(slot))
        with (unit.config.state_path / STASH_FILE).open("r+b") as file:
            file.seek(slot * SLOT_BYTES + 300)
            file.write(bytes(100))
        counts.add(logged(restarted(unit)))
    assert counts == {99, 101}


def rewrite_stash(unit, change):
    """Apply `change` to the record in each slot, as a list of its fields. Returns the file's new content."""
    path = unit.config.state_path / STASH_FILE
    records = (msgpack.decode(zlib.decompress(path.read_bytes()[at:])) for at in (0, SLOT_BYTES))
    data = b"".join(zlib.compress(msgpack.encode(change(one))).ljust(SLOT_BYTES) for one in records)
    path.write_bytes(data)
    return data


def test_a_stash_is_as_it_was_in_0_1_0_with_the_version_appended(tmp_path):
    def as_released(fields):
        assert fields[4:] == [stash.VERSION]
        return fields[:4]

    unit = trickling(tmp_path)
    rewrite_stash(unit, as_released)
    assert logged(restarted(unit)) == 101


@pytest.mark.parametrize(
    "newer",
    [
        pytest.param(lambda fields: [*fields[:4], stash.VERSION + 1], id="looks the same"),
        pytest.param(lambda fields: [*fields[:2], {}, "?", stash.VERSION + 1, 7], id="other content"),
        pytest.param(lambda fields: {"record": fields}, id="other record"),
    ],
)
def test_a_stash_from_a_newer_release_stops_the_start_and_is_kept(tmp_path, newer):
    unit = trickling(tmp_path)
    data = rewrite_stash(unit, newer)
    for _ in range(2):
        with pytest.raises(EdgecastError, match=r"stash\.bin was written by a newer edgecast"):
            restarted(unit)
    assert ((tmp_path / STASH_FILE).read_bytes(), logged(unit)) == (data, 96)


def test_a_newer_stash_that_is_in_the_database_already_stops_nothing(tmp_path):
    unit = trickling(tmp_path)
    unit.play([])
    rewrite_stash(unit, lambda fields: [*fields[:4], stash.VERSION + 1])
    assert logged(restarted(unit)) == 101


def test_an_old_stash_undoes_no_correction_and_enters_no_other_database(tmp_path):
    unit = trickling(tmp_path)
    unit.play([reading("d00", T0 + 1800, 7)])
    unit = restarted(unit)
    assert unit.query("SELECT value FROM readings WHERE detector = 'd00'")[-1] == (7,)
    unit.store.close()
    unit.store.path.unlink()
    assert logged(restarted(unit)) == 0


def test_the_stash_waits_for_a_database_that_opens_late(tmp_path, monkeypatch):
    unit = trickling(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(store, "open_database", lambda path: sqlite3.connect(path / "unreachable"))
        unit = restarted(unit)
    assert unit.play([])
    assert logged(unit) == 101


def test_a_stash_that_cannot_be_written_gives_way_to_the_database(tmp_path):
    (tmp_path / STASH_FILE).mkdir()
    unit = warmed_up(tmp_path)
    for number in range(3, 6):
        commits(unit, range(0, 240, 15), number)
    assert commits(unit, [0], 6) == [60]
    assert logged(unit) == 97


def test_readings_that_wait_for_their_commit_survive_a_kill(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url) as daemon:
        client.publish_all(traffic(3, DETECTORS))
        daemon.wait_readings(48)
        # The junk shows in the status, and so proves that the readings before it have been taken.
        waiting = list(traffic(1, DETECTORS[:5], T0 + 900))
        client.publish_all([*waiting, (next(traffic(1))[0], b"junk")])
        daemon.wait_status(lambda status: status["rejected"])
        daemon.kill()
        daemon.start().wait_readings(53)
        assert daemon.query("SELECT start, value FROM readings")[48:] == logged_as(waiting)
