"""Intervals, order, repeats and local time."""

import random
import tracemalloc
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.errors import EdgecastError, UsageError
from edgecast.files import FileOptions, disk_rows, read_files
from tests.support.tables import T0, at, counts, expected, long_form, read, table, times, told

BERLIN = ZoneInfo("Europe/Berlin")
AUTUMN, SPRING = datetime(2026, 10, 24, 22), datetime(2026, 3, 28, 23)


def local(rows, later=0):
    return [
        ((t + timedelta(minutes=later)).replace(tzinfo=UTC).astimezone(BERLIN), *rest) for t, *rest in rows
    ]


@given(st.randoms(use_true_random=False), st.sampled_from([1, 5, 15, 60]))
def test_order_and_overlap_change_nothing(tmp_path, monkeypatch, chance, minutes):
    monkeypatch.setattr(disk_rows, "CHUNK", 7)
    rows = [row for row in long_form(30, minutes, "abc", datetime(2026, 3, 17)) if chance.random() < 0.85]
    mixed = rows + chance.sample(rows, 20)
    random.Random(chance.random()).shuffle(mixed)
    recording = read(tmp_path, table(mixed[:40]), table(mixed[40:]))
    assert counts(recording) == counts(recording) == expected(rows)
    assert {reading.period for reading in recording} == {60 * minutes}


def test_a_later_value_is_a_correction(tmp_path):
    rows = long_form()
    recording = read(tmp_path, table([*rows, (T0, "a", 99)]))
    assert counts(recording) == expected([(T0, "a", 99), *rows[1:]])
    assert "skipped line 2: a later row has another value" in told(recording)


def test_finer_rows_keep_their_period_and_coarser_ones_are_refused(tmp_path):
    recording = read(tmp_path, table(long_form(minutes=5)), interval=900)
    assert (recording.interval, {reading.period for reading in recording}) == (900, {300})
    with pytest.raises(UsageError, match="15 min apart cannot make intervals of 5 min"):
        read(tmp_path, table(long_form()), interval=300)
    assert read(tmp_path, table(long_form(minutes=0.5))).interval == 60


def test_detectors_and_stretches_with_another_period(tmp_path):
    recording = read(tmp_path, table(long_form(30, 5, "a") + long_form(10, 15, "b")))
    assert {(reading.detector, reading.period) for reading in recording} == {("a", 300), ("b", 900)}
    assert recording.interval == 900
    rows = long_form(60, 15, "a") + long_form(90, 5, "a", T0 + timedelta(hours=15))
    assert [reading.period for reading in read(tmp_path, table(rows))] == [900] * 60 + [300] * 90


def test_exports_of_two_periods_count_no_vehicle_twice(tmp_path):
    recording = read(tmp_path, table(long_form(36, 5, "a")), table(long_form(8, 15, "a")))
    assert [reading.period for reading in recording] == [900] * 8 + [300] * 12


def test_a_file_per_interval(tmp_path):
    rows = long_form()
    assert counts(read(tmp_path, *(table(rows[i : i + 2]) for i in range(0, 16, 2)))) == expected(rows)
    with pytest.raises(UsageError, match="--interval"):
        read(tmp_path, table(rows[:2]))
    assert counts(read(tmp_path, table(rows[:2]), interval=900)) == expected(rows[:2])


def test_jitter_is_removed_and_the_grid_is_the_daemons(tmp_path):
    rows = long_form(20)
    shaky = [(t + timedelta(seconds=i % 7 - 3), *rest) for i, (t, *rest) in enumerate(rows)]
    assert counts(read(tmp_path, table(shaky))) == expected(rows)
    rows = long_form(20, 10)
    for seconds in (lambda i: -180, lambda i: -300 + i % 3 - 1, lambda i: -240 + i // 8 * 120):
        shifted = [(t + timedelta(seconds=seconds(i)), *rest) for i, (t, *rest) in enumerate(rows)]
        recording = read(tmp_path, table(shifted), timezone="UTC")
        assert ([c[1:] for c in counts(recording)], recording.settings.phase) == ([r[1:] for r in rows], 0)
        assert not any(reading.start % 600 for reading in recording)
    assert read(tmp_path, table(long_form(first=T0 + timedelta(minutes=7)))).settings.phase == 0
    assert read(tmp_path, table(long_form(minutes=60))).settings.phase == 1800  # as in India


@pytest.mark.parametrize("period", [12, 24, 48, 80, 90, 100, 150, 450, 480, 1080])
def test_a_rare_period_is_not_taken_for_a_usual_one(tmp_path, period):
    rows = long_form(20, period / 60, first=datetime(2026, 3, 17))
    recording = read(tmp_path, table(rows))
    assert (counts(recording), {reading.period for reading in recording}) == (expected(rows), {period})


def test_hours_follow_a_clock_that_is_off_the_utc_hour(tmp_path):
    recording = read(tmp_path, table(long_form(), form="{0}+05:30,{1},{2}"), interval=3600)
    assert recording.settings.phase == 1800


def test_days_that_run_to_24_00_are_stamped_at_the_end(tmp_path):
    text = "date,hour,count\n" + "".join(f"2026-03-17,{hour},{hour}\n" for hour in range(1, 25))
    assert counts(read(tmp_path, text)) == [(at("2026-03-17") + 3600 * h, "file", h + 1) for h in range(24)]


def test_what_is_not_intervals_is_refused(tmp_path):
    with pytest.raises(EdgecastError, match="1 day apart"):
        read(tmp_path, table(long_form(minutes=1440)))
    with pytest.raises(EdgecastError, match="no regular interval"):
        read(tmp_path, table(long_form(minutes=7)))
    chance = random.Random(1)
    vehicles = [(T0 + timedelta(seconds=s), "a", 1) for s in sorted(chance.sample(range(3600), 400))]
    with pytest.raises(EdgecastError, match="not single vehicles"):
        read(tmp_path, table(vehicles))


ORDERS = {
    "by time": lambda rows: rows,
    "by detector": lambda rows: sorted(rows, key=lambda row: row[1]),
    "by the clock": lambda rows: sorted(rows, key=lambda row: row[0].replace(tzinfo=None)),
    "newest first": lambda rows: rows[::-1],
    "pasted twice": lambda rows: rows + rows,
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("stamp", ["start", "end"])
@pytest.mark.parametrize(("first", "minutes"), [(AUTUMN, 15), (AUTUMN, 60), (SPRING, 15)])
def test_the_clock_changes(tmp_path, order, stamp, first, minutes):
    rows = long_form(24, minutes, first=first)
    text = table(ORDERS[order](local(rows, minutes * (stamp == "end"))))
    assert counts(read(tmp_path, text, timezone="Europe/Berlin", stamp=stamp)) == expected(rows)


@pytest.mark.parametrize("stamp", ["start", "end"])
@pytest.mark.parametrize("day", ["2026-03-07", "2026-10-31", "2026-04-04", "2026-09-05"])
def test_clocks_that_change_at_midnight(tmp_path, stamp, day):
    zone = "America/Havana" if day[5:7] in ("03", "10") else "America/Santiago"
    rows = long_form(96, 30, "a", datetime.fromisoformat(day))
    later = timedelta(minutes=30 * (stamp == "end"))
    shown = [((t + later).replace(tzinfo=UTC).astimezone(ZoneInfo(zone)), *rest) for t, *rest in rows]
    assert shown[0][0].utcoffset() != shown[-1][0].utcoffset()
    assert counts(read(tmp_path, table(shown), timezone=zone, stamp=stamp)) == expected(rows)


def test_gaps_in_the_repeated_hour(tmp_path):
    rows = [row for i, row in enumerate(long_form(24, 15, "a", AUTUMN)) if i not in (8, 9, 13)]
    assert counts(read(tmp_path, table(local(rows)), timezone="Europe/Berlin")) == expected(rows)


def test_a_time_that_the_clocks_skip_is_reported(tmp_path):
    text = table(long_form(5, 60, "a", datetime(2026, 3, 29)))
    assert "line 4: a time that the clocks skip" in told(read(tmp_path, text, timezone="Europe/Berlin"))


def test_the_calendar_comes_from_the_offsets_or_the_options(tmp_path):
    text = table(local(long_form(24, first=AUTUMN))[::-1], form="{0},{1},{2}")
    change = at("2026-10-25T01:00")
    offset = read(tmp_path, text).settings.utc_offset
    assert [offset(change + shift) for shift in (-(10**6), -1, 0, 10**6)] == [7200, 7200, 3600, 3600]
    settings = read(tmp_path, text, timezone="Asia/Tokyo", holidays="DE-NW").settings
    assert settings.utc_offset(change) == 9 * 3600
    assert date(2026, 11, 1) in settings.holidays


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_rows, "CHUNK", 256)

    def peak(detectors):
        path = tmp_path / "rows.csv"
        path.write_text(table((t, name, 5) for name in range(detectors) for t in times(300, 60)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_files([path], FileOptions())) == 300 * detectors
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(8) + 250_000 > peak(48)  # keeping the further 12,000 rows as bare floats would take 768 kB
