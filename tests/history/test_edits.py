"""Rename, forget and a change of plan, with crashes at every step."""

import shutil
from itertools import count, islice

import msgspec
import pytest

from edgecast.daemon.control.editor import Editor
from edgecast.daemon.control.protocol import Finish, Forget, Rename
from edgecast.store import edits
from tests.support import feeds
from tests.support.daemon import T0, reading, stamp
from tests.support.site import OfflineUnit, traffic

HOUR = 3600
SENT = list(traffic(60, interval=HOUR))


def played(folder, sent=SENT[:100]):
    unit = OfflineUnit(folder, interval=HOUR)
    unit.play(sent)
    unit.save_snapshot()
    return unit


def carry_out(unit, request, steps=None):
    """Says whether it ended within the steps."""
    job = Editor(unit, lambda: unit.now).run(request)
    return len(list(islice(job, steps))) != steps


def crashed(unit, copy):
    return OfflineUnit(shutil.copytree(unit.config.state_path, copy), unit.now, interval=HOUR)


def latest(unit):
    query = "SELECT detector, value, quality FROM forecasts WHERE horizon = 1 AND start = '{}' ORDER BY 1"
    return unit.query(query.format(stamp(T0 + 60 * HOUR)))


def as_c(sent):
    return [(topic.replace("readings/a", "readings/c"), payload) for topic, payload in sent]


@pytest.mark.parametrize("request_", [Rename("a", "c"), Forget("a"), Forget("a", "all")], ids=str)
def test_the_next_start_completes_an_edit_that_a_crash_cut_short(tmp_path, monkeypatch, request_):
    monkeypatch.setattr(edits, "_ROWS_A_STEP", 50)
    later = as_c(SENT[100:]) if isinstance(request_, Rename) else SENT[101::2]
    whole = played(tmp_path / "whole")
    carry_out(whole, request_)
    whole.play(later)
    for steps in count(1):
        unit = played(tmp_path / f"{steps}")
        ended = carry_out(unit, request_, steps)
        unit = crashed(unit, tmp_path / f"{steps}-crashed")
        carry_out(unit, Finish())
        assert "a" not in unit.engine.detectors
        unit.play(later)
        assert unit.query("SELECT * FROM readings") == whole.query("SELECT * FROM readings")
        assert [(d, pytest.approx(v, rel=0.05), q) for d, v, q in latest(unit)] == latest(whole)
        if ended:
            break
    assert steps > 2
    assert latest(unit) == latest(whole)


def test_a_rename_changes_no_forecast(tmp_path):
    same, renamed = played(tmp_path / "same"), played(tmp_path / "renamed")
    carry_out(renamed, Rename("a", "aa"))
    same.play(SENT[100:])
    renamed.play([(topic.replace("readings/a", "readings/aa"), payload) for topic, payload in SENT[100:]])
    assert [row[1:] for row in latest(renamed)] == [row[1:] for row in latest(same)]


def test_where_both_names_have_an_interval_no_reading_is_lost(tmp_path):
    unit = played(tmp_path)
    before = unit.query("SELECT start, value FROM readings")
    carry_out(unit, Rename("a", "b"))
    assert unit.engine.detectors == {"a", "b"}  # they differ too often
    carry_out(unit, Rename("a", "b", force=True))
    assert set(unit.query("SELECT start, value FROM readings")) == set(before)
    values = [value for (value,) in unit.query("SELECT value FROM readings WHERE detector = 'b'")]
    assert (values, unit.engine.detectors) == ([payload["count"] for _, payload in SENT[1:100:2]], {"b"})


@pytest.mark.parametrize(("old", "new"), ["ab", "ba"])
def test_the_zeros_of_an_unwired_id_give_way_in_either_direction(tmp_path, old, new):
    counts = [("a", 7 * (n < 30)) for n in range(60)] + [("b", 9 * (n >= 30)) for n in range(60)]
    sent = [
        reading(name, T0 + n % 60 * HOUR, value + n % 2 * bool(value))
        for n, (name, value) in enumerate(counts)
    ]
    unit = played(tmp_path, sorted(sent, key=lambda message: message[1]["start"]))
    carry_out(unit, Rename(old, new))
    totals = unit.query("SELECT detector, total(value), count(*) FROM readings GROUP BY 1 ORDER BY 2")
    assert totals == [(old, 0, 60), (new, 30 * 7.5 + 30 * 9.5, 60)]


def test_a_released_camera_gives_no_zeros_and_one_that_goes_on_loses_no_vehicle():
    unit = feeds.Unit(feeds.FRIGATE)
    unit.send(feeds.ONLINE)
    for second in range(10, 1500, 20):
        unit.run_until(T0 + second)
        for camera in ("goes-on", "gone")[: 1 + (second < 450)]:
            unit.send(feeds.frigate(T0 + second, f"{camera}{second}", camera=camera))
        if second == 450:
            for name in {one.detector for one in unit.readings}:
                unit.reader.release(name)
    counted = [(one.detector.startswith("gone"), one.count) for one in unit.readings]
    assert sorted(counted) == [(False, 15)] * 4 + [(True, 15)]


def test_a_device_that_comes_on_during_an_interval_has_counted_only_part_of_it():
    unit = feeds.Unit(feeds.FRIGATE)
    unit.run_until(T0 + 450)
    unit.send(feeds.ONLINE)
    unit.send(feeds.frigate(T0 + 450))
    unit.run_until(T0 + 920)
    assert [(one.count, one.partial) for one in unit.readings] == [(1, True), (0, False)]


def test_recovery_is_exact_across_changes_of_plan(tmp_path):
    unit = played(tmp_path / "unit", SENT[:80])
    for first, plan in (80, {"out_of_service": ("a",)}), (90, {"aliases": {"a": "b", "b": "a"}}), (100, {}):
        unit.use_plan(msgspec.structs.replace(unit.config, **plan), unit.now)
        unit.play(SENT[first : first + 10])
    recovered = crashed(unit, tmp_path / "crashed")
    for one in (unit, recovered):
        one.play(SENT[110:])
    assert recovered.query("SELECT * FROM forecasts") == unit.query("SELECT * FROM forecasts")
    assert not recovered.problems.current()


def test_two_ids_under_one_name_are_reported_only_if_they_differ(tmp_path):
    unit = OfflineUnit(tmp_path, aliases={"new": "old"})
    unit.play([reading("old", T0, 5), reading("new", T0, 5), reading("new", T0 + 300, 6)])
    assert (unit.query("SELECT DISTINCT detector FROM readings"), unit.problems.current()) == ([("old",)], {})
    unit.play([reading("old", T0 + 300, 0)])
    assert "new and old are both logged as old" in unit.problems.current()["alias_clash"]
