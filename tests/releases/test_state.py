"""What a released version stored opens whole. `make_state.py` made the archive."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.releases.make_state import HOUR, quarters
from tests.support.daemon import T0, stamp
from tests.support.site import OfflineUnit, traffic


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("state-0.1.0.tar.gz")) as tar:
        tar.extractall(folder, filter="data")


def test_an_upgrade_keeps_the_weeks_that_the_log_no_longer_holds(tmp_path):
    for name in ("whole", "pruned"):
        unpack(tmp_path / name)
    with closing(sqlite3.connect(tmp_path / "pruned" / "edgecast.db")) as db, db:
        db.execute("DELETE FROM bin WHERE start < ?", (T0 + 60 * HOUR,))
    whole, pruned = (
        OfflineUnit(tmp_path / name, interval=HOUR).engine.snapshot() for name in ("whole", "pruned")
    )
    assert np.isfinite(whole["profile.history"]).sum() == 3 * 80
    np.testing.assert_array_equal(pruned["profile.history"], whole["profile.history"])


def test_the_state_folder_of_0_1_0_after_a_crash(tmp_path):
    unpack(tmp_path / "old")
    unit, fresh = (OfflineUnit(tmp_path / name, interval=HOUR) for name in ("old", "fresh"))
    unit.play([])
    assert "upgraded" in unit.problems.current()["relearned"]
    assert unit.outbox.messages == 6
    issued = unit.query("SELECT * FROM forecasts")
    assert len(issued) == 80 * 3 * 2

    messages = list(traffic(82, interval=HOUR))
    unit.play([messages[161], *quarters(322, 324)])
    for hour in range(81):
        fresh.play(messages[2 * hour : 2 * hour + 2] + quarters(4 * hour, 4 * hour + 4))
    values = "SELECT detector, start, value FROM readings WHERE quality != 'future'"
    assert sorted(unit.query(values)) == sorted(fresh.query(values))
    assert set(issued) < set(unit.query("SELECT * FROM forecasts"))
    start = stamp(T0 + 81 * HOUR)
    latest = f"SELECT value FROM forecasts WHERE start = '{start}' AND horizon = 1 ORDER BY detector"
    assert [value for (value,) in unit.query(latest)] == pytest.approx(
        [value for (value,) in fresh.query(latest)], rel=0.01
    )

    unit.store.close()
    assert OfflineUnit(tmp_path / "old", interval=HOUR).problems.current() == {}
