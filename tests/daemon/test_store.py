"""The store, its limits and its faults, with no broker."""

import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.engine.records import ALL_OK, Bin, Output, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import EdgecastError
from edgecast.problems import Problems
from edgecast.store import folder, store
from edgecast.store.reader import DatabaseReader
from edgecast.store.snapshot import SNAPSHOT_FILE, load_snapshot
from tests.support.daemon import T0, reading, stamp
from tests.support.site import OfflineUnit, traffic

DAY = 86400
HOURLY = {"interval": 3600}
number = st.none() | st.floats(0, 1e9) | st.integers(0, 999).map(float)
values = st.tuples(number, number, number, number)


@st.composite
def bins(draw):
    detector, start = draw(st.text(st.characters(codec="utf-8"), min_size=1)), draw(st.integers(-300, 2**33))
    periods = st.none() | st.integers(1, 300)
    part = st.builds(
        Reading,
        st.just(detector),
        st.integers(0, 2**33),
        *[number] * 4,
        periods,
        st.booleans(),
        st.just(False),
        st.none(),
    )
    qualities = st.tuples(*[st.sampled_from(["ok", "late", "stuck", ""])] * 4)
    measured = draw(values)
    fed = draw(st.just(measured) | values)
    return Bin(detector, start, 300, measured, draw(qualities), fed, tuple(draw(st.lists(part, max_size=3))))


def days(unit, first, last, detectors=("a", "b")):
    for day in range(first, last):
        for quarter in range(4):
            unit.play(
                traffic(6, detectors, T0 + day * DAY + quarter * DAY // 4, 3600, seed=day * 4 + quarter)
            )
            unit.deliver()


def test_bins_come_back_as_they_went_in(tmp_path):
    log = store.Store(tmp_path, Settings(300, (1,)), Problems())

    @given(bins())
    def check(bin_):
        log.add(Output([bin_], []))
        for _ in range(2):
            assert log.bin(bin_.detector, bin_.start) == bin_
            assert list(log.bins(bin_.start - 1, bin_.start)).count(bin_) == 1
            assert log.commit()

    with closing(log):
        check()


def test_a_commit_is_synced_and_the_layout_is_versioned(tmp_path):
    unit = OfflineUnit(tmp_path)
    settings = []
    unit.store.transact(
        lambda db: settings.extend(db.execute("SELECT * FROM pragma_journal_mode, pragma_synchronous"))
    )
    assert settings == [("wal", 2)]  # 2 is FULL

    later = "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('edgecast', 'of_a_later_release')"
    unit.store.transact(lambda db: db.execute(later))
    with pytest.raises(EdgecastError, match="newer edgecast"):
        OfflineUnit(tmp_path)


def test_the_public_views_are_enough_to_read_a_database_from_outside(tmp_path):
    unit = OfflineUnit(tmp_path)
    unit.play([reading("a", T0, 41, occupancy=0.5)])
    with closing(sqlite3.connect(tmp_path / "views.db")) as db:
        db.execute("ATTACH ? AS unit", (str(unit.store.path),))
        for view in ("readings", "occupancies", "forecasts"):
            db.execute(f"CREATE TABLE {view} AS SELECT * FROM unit.{view}")
    for path, intervals in (unit.store.path, [(T0, 300)]), (tmp_path / "views.db", []):
        with DatabaseReader.open(path) as db:
            assert list(db.readings()) == [(T0, "a", "count", 41, "ok"), (T0, "a", "occupancy", 0.5, "ok")]
            assert [row[2:4] for row in db.forecasts()] == [
                (stamp(T0 + 300 * h), h) for h in (1, 2, 3, 6, 12)
            ]
            assert db.intervals() == intervals
    with pytest.raises(EdgecastError, match=r"views\.db: cannot read"), DatabaseReader.open(path) as db:
        db.latest_forecasts(T0)


def test_reading_from_outside_needs_no_numpy():
    script = "import sys, edgecast.store.reader; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_retention_follows_the_sites_time_and_no_stray_stamp(tmp_path):
    unit = OfflineUnit(tmp_path, retention_days=2, **HOURLY)
    days(unit, 0, 4)
    for view in ("readings", "forecasts"):
        assert (
            stamp(T0 + 1.5 * DAY) < unit.query(f"SELECT min(start) FROM {view}")[0][0] <= stamp(T0 + 2 * DAY)
        )
    unit.play([reading("a", T0 + 9000 * DAY, 5)])
    days(unit, 4, 5)
    assert unit.query("SELECT min(start) FROM readings")[0][0] <= stamp(T0 + 3 * DAY)


def test_a_site_that_jumps_ahead_for_a_while_keeps_its_history(tmp_path):
    unit = OfflineUnit(tmp_path, **HOURLY)
    days(unit, 0, 6)
    for hour in range(5):
        unit.play(traffic(1, start=T0 + 3000 * DAY + hour * 3600, interval=3600))
    assert unit.engine.learned_until > T0 + 3000 * DAY
    assert unit.query("SELECT min(start) FROM readings")[0][0] <= stamp(T0 + 3 * DAY)


def test_at_the_cap_future_stamps_go_first_then_forecasts_and_only_then_readings(tmp_path):
    unit = OfflineUnit(tmp_path, max_database_mb=1, horizons=tuple(range(1, 17)), **HOURLY)
    detectors = [f"d{number}" for number in range(24)]
    days(unit, 0, 1, detectors)
    unit.play([reading("d0", T0 + 9000 * DAY, 5)])
    days(unit, 1, 6, detectors)
    assert unit.query("SELECT min(start), max(start) FROM readings") == [
        (stamp(T0), stamp(T0 + 6 * DAY - 3600))
    ]
    assert unit.query("SELECT min(origin) FROM forecast")[0][0] > T0 + 3 * DAY
    older = [Bin("d0", T0 - n * 3600, 3600, (1,) * 4, ALL_OK, (1,) * 4) for n in range(1, 40_000)]
    unit.store.add(Output(older, []))
    for _ in range(3):
        unit.play([])
    assert unit.query("SELECT min(origin) FROM forecast")[0][0] >= T0 + 6 * DAY - 3 * 3600
    assert stamp(older[-1].start) < unit.query("SELECT min(start) FROM readings")[0][0] < stamp(T0)
    assert 0.5e6 < unit.query("SELECT sum(pgsize) FROM dbstat")[0][0] <= 1e6


def test_the_file_stays_under_the_cap(tmp_path):
    unit = OfflineUnit(tmp_path, max_database_mb=1, horizons=tuple(range(1, 17)), **HOURLY)
    days(unit, 0, 4, [f"d{number}" for number in range(24)])
    unit.store.close()
    assert 0.5e6 < unit.store.file_bytes() <= 1e6


def test_on_a_nearly_full_disk_a_week_is_kept_and_the_file_stops_growing(tmp_path, monkeypatch):
    unit = OfflineUnit(tmp_path, **HOURLY)
    days(unit, 0, 9)
    monkeypatch.setattr(folder, "free_bytes", lambda _: 1000)
    days(unit, 9, 10)
    assert "disk_space" in unit.problems.current()
    assert stamp(T0 + 2 * DAY) < unit.query("SELECT min(start) FROM readings")[0][0] <= stamp(T0 + 3 * DAY)


def test_a_locked_database_costs_nothing_within_the_memory_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_UNSAVED", 10)
    unit = OfflineUnit(tmp_path)
    with closing(sqlite3.connect(unit.store.path)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        assert not unit.play(traffic(7))
    assert (unit.store.unsaved_bins, unit.store.lost_bins, list(unit.problems.current())) == (10, 4, ["disk"])
    assert unit.play([])
    assert unit.query("SELECT count(*), min(start) FROM readings") == [(10, stamp(T0 + 600))]
    assert not unit.problems.current()


def test_a_database_that_opens_late_keeps_its_outbox(tmp_path, monkeypatch):
    before = OfflineUnit(tmp_path)
    before.play(traffic(3))
    before.store.close()
    with monkeypatch.context() as patch:
        patch.setattr(store, "open_database", lambda path: sqlite3.connect(path / "unreachable"))
        unit = OfflineUnit(tmp_path)
        assert not unit.play(traffic(2, start=T0 + 900))
    assert unit.play([])
    unit.outbox.recount()
    origins, last = [], -99
    while batch := unit.outbox.after(last):
        origins, last = [*origins, *[batch.origin] * batch.messages], batch.id
    assert origins == [T0 + 300 * (n // 2) for n in range(10)]
    assert unit.outbox.messages == 10


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """A state folder with three days in it, a snapshot a little older, and a backlog."""
    unit = OfflineUnit(tmp_path_factory.mktemp("aged"), **HOURLY)
    days(unit, 0, 3)
    unit.play(traffic(6, start=T0 + 3 * DAY, interval=3600))
    unit.store.close()
    (unit.config.state_path / "reserve").unlink()
    return unit.config.state_path


def carry_on(path):
    unit = OfflineUnit(path, **HOURLY)
    unit.play(traffic(4, start=T0 + 3 * DAY + 6 * 3600, interval=3600))
    assert unit.engine.time == T0 + 3 * DAY + 9 * 3600
    assert unit.play([]), unit.problems.current()
    return unit


@pytest.mark.parametrize("damage", [lambda d: d[:-999], lambda d: d[:9000] + bytes([d[9000] ^ 1]) + d[9001:]])
def test_a_damaged_snapshot_is_rebuilt_from_the_log(aged, tmp_path, damage):
    sound, hurt = (shutil.copytree(aged, tmp_path / name) for name in ("sound", "hurt"))
    (hurt / SNAPSHOT_FILE).write_bytes(damage((hurt / SNAPSHOT_FILE).read_bytes()))
    assert load_snapshot(hurt) is None
    assert carry_on(hurt).query("SELECT * FROM forecasts") == carry_on(sound).query("SELECT * FROM forecasts")
    assert load_snapshot(hurt)


def test_a_row_that_makes_no_sense_is_passed_over(aged, tmp_path):
    path = shutil.copytree(aged, tmp_path / "state")
    (path / SNAPSHOT_FILE).unlink()
    with closing(sqlite3.connect(path / "edgecast.db")) as db, db:
        for hour, change in enumerate(["count = 'x'", "count = -1e300", "detail = x'c1'", "interval = 0.5"]):
            db.execute(f"UPDATE bin SET {change} WHERE start = ?", (T0 + 3600 * hour,))
    assert "passed over" in carry_on(path).problems.current()["database"]
    assert not list(path.glob("*damaged*"))


def test_what_can_be_read_is_taken_from_a_damaged_database(aged, tmp_path):
    path = shutil.copytree(aged, tmp_path / "state")
    (path / SNAPSHOT_FILE).unlink()
    with closing(sqlite3.connect(path / "edgecast.db")) as db:
        (root,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'bin'").fetchone()
    data = bytearray((path / "edgecast.db").read_bytes())
    page = (root - 1) * 1024
    first_cell = page + int.from_bytes(data[page + 12 : page + 14])
    oldest_leaf = (int.from_bytes(data[first_cell : first_cell + 4]) - 1) * 1024
    data[oldest_leaf : oldest_leaf + 1024] = bytes(1024)
    (path / "edgecast.db").write_bytes(data)

    unit = carry_on(path)
    assert "database" in unit.problems.current()
    assert 80 < unit.query("SELECT count(*) FROM readings")[0][0] < 164
    assert unit.query("SELECT count(*) FROM forecasts") == [(328,)]
    assert unit.outbox.messages == 20


@pytest.mark.parametrize("seed", range(12))
def test_no_damage_stops_the_forecasts(aged, tmp_path, seed):
    path = shutil.copytree(aged, tmp_path / "state")
    chance = random.Random(seed)
    data = bytearray((path / "edgecast.db").read_bytes())
    for _ in range(chance.choice([1, 10, 100])):
        at, length = chance.randrange(len(data)), chance.choice([1, 1, 1, 200])
        data[at : at + length] = chance.randbytes(len(data[at : at + length]))
    (path / "edgecast.db").write_bytes(data)
    unit = carry_on(path)
    last = -99
    while batch := unit.outbox.after(last):
        unit.outbox.unpack(batch)
        last = batch.id
