"""What a released version stored opens whole. `make_state.py` made the archives, and `train` the model."""

import json
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edgecast.engine.model import TREE_INPUTS
from edgecast.formats.model_file import FORMER_NAMES, load_model
from tests.releases.make_state import HOUR, quarters
from tests.support.command import invoke
from tests.support.daemon import T0, Daemon, stamp
from tests.support.roads import profile_history
from tests.support.site import OfflineUnit, traffic

HERE = Path(__file__).parent
each_release = pytest.mark.parametrize(
    "archive", sorted(HERE.glob("state-*.tar.gz")), ids=lambda path: path.name
)


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # bookworm's Python has none
        tar.extractall(folder)


def test_a_model_file_of_0_1_0():
    model, stored = (
        load_model(HERE / "model-1.json"),
        json.loads((HERE / "model-1.json").read_text())["model"],
    )
    columns = [TREE_INPUTS.index(FORMER_NAMES.get(name, name)) for name in stored["features"]]
    rows = np.zeros((3, len(TREE_INPUTS)), np.float32)
    rows[:, columns] = np.sin(np.arange(3 * len(columns), dtype=np.float32)).reshape(3, -1)
    assert model.name == "bcfd69fe49a8"
    # As 0.1.0 itself computes them.
    assert model.forest.predict(rows) == pytest.approx([-0.0047367, 0.00808844, -0.00353314], rel=1e-4)
    np.testing.assert_array_equal(model.linear[..., columns[:49]], stored["linear"])
    assert sorted(model.band[model.band != 0]) == sorted(filter(None, np.ravel(stored["band"])))


@each_release
def test_an_upgrade_keeps_the_weeks_that_the_log_no_longer_holds(tmp_path, archive):
    for name in ("whole", "pruned"):
        unpack(archive, tmp_path / name)
    with closing(sqlite3.connect(tmp_path / "pruned" / "edgecast.db")) as db, db:
        db.execute("DELETE FROM bin WHERE start < ?", (T0 + 60 * HOUR,))
    whole, pruned = (
        OfflineUnit(tmp_path / name, interval=HOUR).engine.snapshot() for name in ("whole", "pruned")
    )
    assert np.isfinite(profile_history(whole)).sum() >= 3 * 79  # the last hour may not be sealed
    np.testing.assert_array_equal(profile_history(pruned), profile_history(whole))


@each_release
def test_a_crashed_card_is_imported_whole(tmp_path, archive):
    unpack(archive, tmp_path / "old")
    new = Daemon(tmp_path / "new", "mqtt://127.0.0.1:1", interval=HOUR)
    invoke("import", tmp_path / "old" / "edgecast.db", "--config", new.config)
    upgraded = OfflineUnit(tmp_path / "old", interval=HOUR)
    for view in ("readings", "forecasts"):
        assert sorted(new.query(f"SELECT * FROM {view}")) == sorted(upgraded.query(f"SELECT * FROM {view}"))


@each_release
def test_a_state_folder_after_a_crash(tmp_path, archive):
    unpack(archive, tmp_path / "old")
    unit, fresh = (OfflineUnit(tmp_path / name, interval=HOUR) for name in ("old", "fresh"))
    unit.play([])
    assert re.search("upgraded|this version", unit.problems.current()["relearned"])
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
