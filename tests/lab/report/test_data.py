"""The report's figures, against the scorecard, the public views and plain loops."""

import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.engine.records import Series
from edgecast.engine.settings import offsets_of
from edgecast.errors import EdgecastError
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import Backtest
from edgecast.lab.report import scope as scopes
from edgecast.lab.report.accuracy import ReportSums
from edgecast.lab.report.faults import SITE, Episode, FaultHistory
from edgecast.lab.report.from_log import read_log
from edgecast.lab.report.from_replay import ReplayRecorder
from edgecast.lab.report.scope import GOOD, MISSING, STATES, Chunk, ReportScope
from edgecast.lab.report.time_axis import ticks
from edgecast.store.snapshot import load_snapshot
from tests.support.daemon import T0, reading, stamp
from tests.support.logs import waves, write_log
from tests.support.site import OfflineUnit

BERLIN = ZoneInfo("Europe/Berlin")
OFFSETS = offsets_of(BERLIN)
HOUR, DAY = 3600, 86400


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Twelve days with a dead loop, an outage and a late newcomer, both replayed and run through a unit."""
    folder = tmp_path_factory.mktemp("site")
    counts, _ = waves(288, 3, HOUR)
    counts[100:130, 0], counts[60:70], counts[:30, 2], counts[200:204, 1] = 0, np.nan, np.nan, np.nan
    rows = [(T0 + at * HOUR, "abc"[k], count) for (at, k), count in np.ndenumerate(counts) if count == count]
    path = folder / "counts.csv"
    path.write_text("time,detector,count\n" + "".join(f"{stamp(t)},{name},{n:.0f}\n" for t, name, n in rows))
    recording = read_files([path], FileOptions(timezone="Europe/Berlin", horizons=(1, 3)))
    backtest = Backtest(recording, load_model())
    recorder = ReplayRecorder(recording, backtest.engine)
    rounds = [one for output in recorder.record(backtest.outputs()) for one in output.rounds]
    unit = OfflineUnit(folder / "unit", interval=HOUR, horizons=(1, 3))
    unit.play(reading(name, start, count) for start, name, count in rows)
    unit.tidy_up(final=True)
    unit.store.close()
    return recorder.data, backtest.scorecard(), rounds, unit


def test_a_replay_is_scored_as_its_scorecard_is(site):
    data, card, _, _ = site
    assert len(card.scores) == 6
    for score in card.scores:
        row = data.scope.series.index(Series(score.detector, "count"))
        sums = ReportSums.of(data.accuracy.by_series[row, card.horizons.index(score.horizon)])
        assert sums.points == score.points
        for figure in ("mae", "coverage", "geh", "skill_last", "skill_weekly"):
            assert getattr(sums, figure) == pytest.approx(getattr(score, figure), abs=1e-4), figure
    stuck = data.faults.totals()[0, list(STATES).index("stuck_at_zero")]
    assert stuck == card.not_learned["a"]["stuck_at_zero"] > 20


def test_a_units_log_gives_what_its_public_views_hold(site):
    *_, unit = site
    data = read_log(unit.store.path, OFFSETS)
    query = """SELECT count(*), sum(abs(f.value - r.value)), sum(r.value BETWEEN low AND high)
        FROM (SELECT * FROM forecasts LIMIT -1) f JOIN (SELECT * FROM readings LIMIT -1) r
        USING (detector, quantity, start) WHERE r.quality = 'ok' GROUP BY detector, horizon"""
    with closing(sqlite3.connect(unit.store.path)) as db:
        expected = db.execute(query).fetchall()
    sums = [ReportSums.of(terms) for series in data.accuracy.by_series for terms in series]
    np.testing.assert_allclose([(one.points, one.error, one.covered) for one in sums], expected)
    assert data.faults.longest() == site[0].faults.longest()


def test_the_weights_in_a_snapshot_are_those_of_the_forecasts(site):
    data, _, rounds, unit = site
    logged = read_log(unit.store.path, OFFSETS)
    assert logged.blend.by_horizon() is None
    logged.blend.restore(load_snapshot(unit.store.path.parent))
    expected = rounds[-1].weights.mean(0)
    np.testing.assert_allclose(logged.blend.by_horizon(), expected, atol=1e-6)
    np.testing.assert_allclose(data.blend.by_horizon(), expected, atol=1e-6)
    assert not np.allclose(expected, rounds[0].weights.mean(0), atol=1e-3)


@pytest.mark.parametrize("cells", [1, 30, 100_000])
def test_the_sums_are_those_of_a_plain_loop_however_the_log_is_cut(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(scopes, "CELLS_PER_CHUNK", cells)
    start = int(datetime(2026, 3, 20, tzinfo=BERLIN).timestamp())  # the clocks go forward on the 29th
    counts, means = waves(400, 1, HOUR, start)
    counts[[5, 6, 180]] = np.nan
    path = write_log(tmp_path / "db", counts, means, None, {(200, 0): "stuck"}, HOUR, (1, 30), start)
    data = read_log(path, OFFSETS, days=9)

    counts[200] = np.nan
    local = [datetime.fromtimestamp(start + at * HOUR, BERLIN) for at in range(400)]
    good = [at for at in range(400) if not np.isnan(counts[at, 0])]
    expected = np.zeros((24, 4))
    for at in (at for at in good if at >= 400 - 9 * 24):
        last = max(before for before in good if before <= at - 30)
        alike = [t for t in good if t < at and f"{local[t]:%a%H}" == f"{local[at]:%a%H}"]
        guesses = means[at, 0], counts[last, 0], counts[alike].mean()
        expected[local[at].hour] += [1, *(abs(guess - counts[at, 0]) for guess in guesses)]
    by_hour = [ReportSums.of(terms) for terms in data.accuracy.by_hour[:, 0, 1]]
    found = [(one.points, one.error, one.last_error, one.weekly_error) for one in by_hour]
    np.testing.assert_allclose(found, expected, atol=0.01)
    chart = data.latest_days.of_series(0)
    np.testing.assert_array_equal(chart.observed, counts[-96:, 0])
    np.testing.assert_allclose(chart.value, means[-96:, 0], atol=1e-3)


@given(
    st.lists(st.tuples(*[st.sampled_from([GOOD, MISSING, MISSING, 2])] * 2), min_size=1, max_size=10),
    st.data(),
)
def test_every_gap_and_fault_is_found_whole(rows, data):
    states, starts = np.array(rows), T0 + 300 * np.arange(len(rows))
    faults = FaultHistory(
        ReportScope((Series("a", "count"), Series("b", "count")), 300, (1,), T0, starts[-1], OFFSETS)
    )
    cut = data.draw(st.integers(0, len(rows)))
    for part in (slice(cut), slice(cut, None)):
        faults.add(Chunk(starts[part], np.ones(states[part].shape), states[part], None))

    reporting = (states != MISSING).any(1)
    timelines = [(SITE, starts, np.where(reporting, GOOD, MISSING))]
    for row in (0, 1):
        reported = states[:, row] != MISSING
        counted = reporting & (np.cumsum(reported) > 0)
        timelines.append((row, starts[counted], np.where(reported, GOOD, MISSING)[counted]))
        timelines.append((row, starts[reported], states[reported, row]))  # a gap does not end a fault
        assert Counter(dict(enumerate(faults.totals()[row]))) == Counter(states[counted, row])
    expected = set()
    for row, *timeline in timelines:
        for state, run in groupby(zip(*timeline, strict=True), lambda pair: pair[1]):
            times = [start for start, _ in run]
            expected |= {Episode(row, state, times[0], times[-1] + 300)} if state != GOOD else set()
    assert set(faults.longest()) == expected


def test_no_travel_time_is_owed_while_no_vehicle_passes():
    scope = ReportScope((Series("a", "count"), Series("a", "travel_time")), 300, (1,), T0, T0 + 600, OFFSETS)
    chunk, faults = scope.blank(scope.first), FaultHistory(scope)
    chunk.values[:] = [[4, 50], [0, np.nan], [4, np.nan]]
    chunk.states[~np.isnan(chunk.values)] = GOOD
    faults.add(chunk)
    assert faults.longest() == [Episode(1, MISSING, T0 + 600, T0 + 900)]


def test_a_wrong_clock_and_an_earlier_interval_are_left_out_and_named(tmp_path):
    path = tmp_path / "db"
    write_log(path, *waves(3, 1), start=0)
    write_log(path, *waves(2, 1), start=T0 + 3000 * DAY)
    write_log(path, *waves(7, 1), interval=900, start=T0 - DAY)
    data = read_log(write_log(path, *waves(100, 1)), OFFSETS)
    assert (data.scope.first, data.scope.intervals) == (T0, 100)
    assert [note.rpartition(" ")[2] for note in data.notes] == ["5.", "7."]


@pytest.mark.parametrize("junk", ["'x'", "x'ff00'", "-7", "1e300", "9223372036854775807"])
def test_junk_in_any_column_costs_only_its_row(tmp_path, junk):
    path = write_log(tmp_path / "db", *waves(40, 2))
    tables = {"bin": "start", "forecast": "origin"}
    with closing(sqlite3.connect(path)) as db, db:
        for table, time in tables.items():
            for at, (_, column, *_) in enumerate(db.execute(f"PRAGMA table_info({table})").fetchall(), 3):
                one = f"{time} = {T0 + 300 * at} AND detector = (SELECT id FROM name WHERE text = 'd0')"
                db.execute(f"UPDATE OR IGNORE {table} SET {column} = {junk} WHERE {one}")
    spoilt, whole = (ReportSums.of(terms[0]) for terms in read_log(path, OFFSETS).accuracy.by_series)
    assert whole.points == 39
    assert spoilt.points > 25
    assert spoilt.mae < 30


def test_a_database_without_forecasts_or_tables_is_named(tmp_path):
    with pytest.raises(EdgecastError, match="no forecast yet"):
        read_log(write_log(tmp_path / "new", *waves(0, 1)), OFFSETS)
    with closing(sqlite3.connect(tmp_path / "other")) as db:
        db.execute("CREATE TABLE other (a)")
    with pytest.raises(EdgecastError, match="other: cannot read this as a unit's"):
        read_log(tmp_path / "other", OFFSETS)


@given(
    st.sampled_from(["Europe/Berlin", "Asia/Kolkata", "America/Santiago"]),
    st.sampled_from([1774746000, 1792890000, 1788667200]),  # clock changes
    st.floats(2.5, 9),
)
def test_an_axis_has_a_few_labels_and_they_show_the_local_time(zone, middle, magnitude):
    zone, half = ZoneInfo(zone), int(10**magnitude / 2)
    labels = ticks(ReportScope((), 300, (1,), 0, 0, offsets_of(zone)), middle - half, middle + half, 9)
    assert 1 <= len(labels) <= 10
    for instant, label in labels.items():
        local = datetime.fromtimestamp(instant, zone)
        assert label in (f"{local:%H:%M}", f"{local:%a} {local.day} {local:%b}", f"{local:%b %Y}")
        assert ":" in label or (local.hour, local.minute) == (0, 0)
