"""A unit's own database, as the real store writes it."""

import pytest

from edgecast.files import FileOptions, read_files
from edgecast.files.database import whole_database
from tests.support.daemon import T0, reading
from tests.support.site import OfflineUnit
from tests.support.tables import told


@pytest.fixture
def unit(tmp_path):
    unit = OfflineUnit(tmp_path / "state ?#%", out_of_service=("b",))
    for i in range(10):
        unit.play([reading(d, T0 + 300 * i, 20 + i, speed=50, occupancy=0.25) for d in "ab"])
    unit.play(
        [reading("a", T0 + 3000, 4, period=60), reading("a", T0 + 3300, 31), reading("a", T0 + 3600, 32)]
    )
    return unit


@pytest.mark.parametrize("how", ["running", "stopped", "sent"])
def test_whole_readings_are_replayed_and_the_folder_is_untouched(tmp_path, unit, how):
    path = next(tmp_path.glob("*/edgecast.db"))
    if how == "stopped":
        unit.store.close()
    if how == "sent":
        path = path.with_name("copy")
        path.write_bytes(whole_database(path.with_name("edgecast.db")))

    def folder():
        return {p.name: p.read_bytes() for p in path.parent.iterdir() if not p.name.endswith("-shm")}

    before = folder()
    recording = read_files([path], FileOptions())
    assert [r[:7] for r in recording] == [
        *(("a", T0 + 300 * i, 20 + i, None, 50, 0.25, 300) for i in range(10)),
        ("a", T0 + 3300, 31, None, None, None, 300),
        ("a", T0 + 3600, 32, None, None, None, 300),
    ]
    assert all(words in told(recording) for words in ("1 logged as partial", "out_of_service", "--timezone"))
    assert folder() == before


@pytest.mark.parametrize(("keys", "kept"), [({}, 0), ({"period": 300}, 20)])
def test_a_detector_that_seldom_reports_does_not_change_the_interval(tmp_path, keys, kept):
    unit = OfflineUnit(tmp_path)
    for i in range(60):
        seldom = [reading("b", T0 + 300 * i, 90 + i, **keys)] * (i % 3 == 0)
        unit.play([reading("a", T0 + 300 * i, 20 + i), *seldom])
    recording = read_files([tmp_path / "edgecast.db"], FileOptions())
    assert {(recording.interval, r.period) for r in recording} == {(300, 300)}
    assert sum(r.detector == "b" for r in recording) == kept


def test_a_unit_that_changed_its_interval_is_replayed_at_the_longer(tmp_path):
    for interval, steps in ((300, range(6)), (900, range(2, 5))):
        unit = OfflineUnit(tmp_path, interval=interval)
        unit.play([reading("a", T0 + interval * i, 20 + i) for i in steps])
        unit.store.close()
    recording = read_files([tmp_path / "edgecast.db"], FileOptions())
    assert (recording.interval, [r.period for r in recording]) == (900, [300] * 6 + [900] * 3)
