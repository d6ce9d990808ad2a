"""What an import takes and leaves, and what a backup holds, with no daemon running."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.records import Reading
from tests.support.command import invoke
from tests.support.daemon import T0, Daemon, reading, stamp
from tests.support.history import messages, write_export
from tests.support.roads import DAY, MONDAY, counts
from tests.support.site import OfflineUnit, traffic


def unit_in(folder, **keys):
    return Daemon(folder, "mqtt://127.0.0.1:1", timezone="UTC", **keys)


def take(unit, *arguments, status=0):
    return invoke("import", *arguments, "--config", unit.config, status=status).output


def log_itself(unit, sent, **keys):
    running = OfflineUnit(unit.state, timezone="UTC", **keys)
    running.play(sent)
    running.store.close()


VALUES = st.dictionaries(st.tuples(st.sampled_from("ab"), st.integers(2, 9)), st.integers(1, 50))


@settings(max_examples=12)
@given(VALUES, VALUES, VALUES)
def test_the_units_own_values_count_and_then_the_latest_import(tmp_path_factory, own, first, second):
    folder = tmp_path_factory.mktemp("unit")
    unit, spacing = unit_in(folder), {("a", 0): 1, ("a", 1): 2, ("b", 0): 3, ("b", 1): 4}

    def readings(values):
        return sorted(
            (Reading(name, T0 + 300 * n, count) for (name, n), count in values.items()), key=lambda r: r.start
        )

    log_itself(unit, [reading(r.detector, r.start, r.count, period=300) for r in readings(own)])
    for values in (first, second, second):
        rows = [(name, n) for name in "ab" for n in range(10, 30)]
        said = take(unit, write_export(folder / "x.csv", readings(spacing | dict.fromkeys(rows, 9) | values)))
    assert "Took 0 intervals" in said
    logged = unit.query("SELECT detector, start, value FROM readings WHERE start < ?", stamp(T0 + 3000))
    assert sorted(logged) == sorted(
        (r.detector, stamp(r.start), r.count) for r in readings(spacing | first | second | own)
    )


@pytest.mark.parametrize("period", [300, 900, 3600])
def test_rows_of_any_period_lose_no_vehicle_and_teach_the_morning_peak(tmp_path, period):
    unit, past = unit_in(tmp_path, interval=900), counts(3, period)
    take(unit, write_export(tmp_path / "past.csv", past))
    assert unit.query("SELECT total(value), max(quality) FROM readings") == [
        (sum(r.count for r in past), "ok")
    ]
    today = counts(0.5, first=MONDAY + 3 * DAY)
    log_itself(unit, messages(today[: 2 * 26]), interval=900)  # to 06:30
    query = "SELECT value FROM forecasts WHERE detector = 'd0' AND horizon = 4 ORDER BY start DESC LIMIT 1"
    assert unit.query(query)[0][0] == pytest.approx(today[2 * 29].count, rel=0.25)


def test_no_vehicle_is_counted_twice_by_a_coarser_export(tmp_path):
    unit = unit_in(tmp_path)
    log_itself(unit, traffic(3, ["d0"], MONDAY + 7200))
    said = take(unit, write_export(tmp_path / "hours.csv", counts(1, 3600, [900])))
    assert "Took 23 intervals.\nLeft 1: the log has that time in intervals of another length" in said


@pytest.mark.parametrize("minutes", [0, 10])
def test_a_late_reading_is_not_added_to_a_coarser_row_that_has_its_vehicles(tmp_path, minutes):
    unit, past = unit_in(tmp_path), counts(1, 900, [900])
    take(unit, write_export(tmp_path / "past.csv", past))
    log_itself(unit, [reading("d0", past[-1].start + 60 * minutes, 3), reading("d0", MONDAY + DAY, 4)])
    assert unit.query("SELECT total(value), max(quality) FROM readings") == [
        (sum(r.count for r in past) + 4, "ok")
    ]


def test_an_interval_that_two_exports_share_is_joined(tmp_path):
    unit, past = unit_in(tmp_path, interval=900), counts(0.5, 300, [900])
    first, second = write_export(tmp_path / "1.csv", past[:53]), write_export(tmp_path / "2.csv", past[53:])
    for file in (first, second, second, first):
        said = take(unit, file)
    assert "Took 0" in said
    assert unit.query("SELECT total(value), max(quality) FROM readings") == [
        (sum(r.count for r in past), "ok")
    ]


def test_fine_rows_stay_fine_beside_coarse_ones(tmp_path):
    unit = unit_in(tmp_path)
    coarse = write_export(tmp_path / "1.csv", counts(1, 900, [900]))
    take(unit, coarse, write_export(tmp_path / "2.csv", counts(1, 300, [900], MONDAY + DAY)))
    assert unit.query("SELECT interval, count(*) FROM bin GROUP BY 1") == [(300, 288), (900, 96)]


def test_a_wrong_import_is_undone_without_the_units_own_readings(tmp_path):
    unit, clean = (unit_in(tmp_path / name, interval=900) for name in ("unit", "clean"))
    wrong = [r._replace(start=r.start + 6 * 3600) for r in counts(2)]
    for one in (unit, clean):
        log_itself(one, messages(counts(0.3, first=MONDAY + 3 * DAY)), interval=900)
    take(unit, write_export(tmp_path / "wrong.csv", wrong))
    assert (
        "192 imported intervals of d1"
        in invoke("forget", "d0", "d1", "--imported", "--config", unit.config).output
    )
    assert unit.query("SELECT * FROM readings") == clean.query("SELECT * FROM readings")
    later = counts(0.05, first=MONDAY + 3 * DAY + 8 * 3600)
    for one in (unit, clean):
        log_itself(one, messages(later), interval=900)
    query = "SELECT value FROM forecasts ORDER BY start DESC, detector LIMIT 2"
    assert unit.query(query) == [(pytest.approx(value, rel=0.05),) for (value,) in clean.query(query)]


def test_a_restore_is_exact_under_an_alias_and_two_ids_never_replace_each_other_unseen(tmp_path):
    old = unit_in(tmp_path / "old")
    log_itself(old, traffic(20, ["a", "b"]))
    restored = unit_in(tmp_path / "restored", aliases={"b": "a"})
    take(restored, old.database)
    assert sorted(restored.query("SELECT * FROM readings")) == sorted(old.query("SELECT * FROM readings"))
    said = take(unit_in(tmp_path / "joined", aliases={"a": "c", "b": "c"}), old.database)
    assert "Took 20 intervals" in said
    assert "logged another value" in said


def test_faults_in_an_export_are_flagged_and_the_plan_is_honoured(tmp_path):
    unit = unit_in(tmp_path, interval=900, out_of_service=["d1"], aliases={"d0": "north"})
    past = [r._replace(count=65535) if r.start == MONDAY + DAY + 36_000 else r for r in counts(2)]
    assert "read d0 as north" in take(unit, write_export(tmp_path / "past.csv", past))
    flags = unit.query("SELECT detector, quality, count(*) FROM readings GROUP BY 1, 2")
    assert flags == [("d1", "out_of_service", 192), ("north", "impossible", 1), ("north", "ok", 191)]


def test_ids_that_match_no_live_detector_are_named(tmp_path):
    unit = unit_in(tmp_path, interval=900)
    log_itself(unit, traffic(2, ["d0", "D1"], interval=900), interval=900)
    said = take(unit, write_export(tmp_path / "past.csv", counts(1)))
    for words in "Matched live detectors: d0.", "match no live detector: d1.", "not in these files: D1.":
        assert words in said
    assert "not for d0, d1" in take(unit, tmp_path / "past.csv", "--detector", "x", status=2)


def test_files_that_name_no_detector_take_the_name_given(tmp_path):
    unit = unit_in(tmp_path)
    for day in (1, 2):
        (tmp_path / f"{day}.csv").write_text(f"Time;Flow\n2026-03-0{day} 08:00;4\n2026-03-0{day} 08:05;5\n")
    take(unit, tmp_path / "1.csv", tmp_path / "2.csv", "--detector", "north")
    assert unit.query("SELECT detector, total(value) FROM readings GROUP BY 1") == [("north", 18)]


def test_a_forget_lasts_through_a_backup_and_is_undone_by_importing_the_export(tmp_path):
    old, new = (unit_in(tmp_path / name, interval=900) for name in ("old", "new"))
    take(old, export := write_export(tmp_path / "past.csv", counts(1)))
    invoke("forget", "d1", "--config", old.config)
    invoke("backup", "--config", old.config, "--out", tmp_path / "copy.db")
    for file, taken, learned in (tmp_path / "copy.db", 192, {"d0"}), (export, 96, {"d0", "d1"}):
        assert f"Took {taken} intervals" in take(new, file)
        assert OfflineUnit(new.state, interval=900, timezone="UTC").engine.detectors == learned


@pytest.mark.parametrize(("key", "value"), [("retention_days", 1), ("max_database_mb", 1)])
def test_history_that_will_not_be_kept_is_warned_of(tmp_path, key, value):
    sparse = counts(0.1, 300) + counts(0.1, 300, first=MONDAY + 60 * DAY)
    assert f"raise `{key}`" in take(
        unit_in(tmp_path, **{key: value}), write_export(tmp_path / "x.csv", sparse)
    )


def test_what_cannot_be_imported_changes_nothing(tmp_path):
    unit, export = unit_in(tmp_path, max_detectors=1), write_export(tmp_path / "past.csv", counts(1))
    assert "`max_detectors` is 1" in take(unit, export, status=1)
    assert "own database" in take(unit, unit.database, status=2)
    (tmp_path / "cut.db").write_bytes(unit.database.read_bytes()[:1500])
    assert "cut.db: cannot read" in take(unit, tmp_path / "cut.db", status=1)
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE other (x)")
    assert "other.db: cannot read" in take(unit, export, tmp_path / "other.db", status=1)
    assert unit.count("readings") == 0


def test_a_backup_holds_what_is_only_in_the_stash(tmp_path):
    unit, out = unit_in(tmp_path / "unit"), tmp_path / "copy.db"
    running = OfflineUnit(unit.state)
    running.play(traffic(3))
    running.engine.add(Reading("a", T0 + 900, 5), running.now)
    running.store.add(running.engine.drain())
    assert running.store.stash()
    assert "7 intervals" in invoke("backup", "--config", unit.config, "--out", out).output
    assert unit.count("readings") == 6
    with closing(sqlite3.connect(out)) as copy:
        assert copy.execute("SELECT count(*) FROM readings").fetchall() == [(7,)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.db", "unit"]


def test_a_backup_overwrites_nothing_of_the_unit_and_a_failed_one_keeps_the_last(tmp_path):
    unit, out = unit_in(tmp_path / "unit"), tmp_path / "copy.db"
    assert "there is no" in invoke("backup", "--config", unit.config, "--out", out, status=1).output
    log_itself(unit, traffic(50))
    for target in (
        unit.database,
        unit.config,
        unit.state / "stash.bin",
        write_export(tmp_path / "x.csv", []),
    ):
        invoke("backup", "--config", unit.config, "--out", target, status=2)
    invoke("backup", "--config", unit.config, "--out", out)
    good, whole = out.read_bytes(), unit.database.read_bytes()
    unit.database.write_bytes(whole[:12_000] + bytes(len(whole) - 12_000))
    assert "cannot copy" in invoke("backup", "--config", unit.config, "--out", out, status=1).output
    assert out.read_bytes() == good
