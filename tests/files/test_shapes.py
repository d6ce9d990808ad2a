"""Which column is which, in the shapes that agencies export."""

from datetime import datetime, timedelta

import pytest

from edgecast.errors import EdgecastError, UsageError
from tests.support.tables import at, counts, expected, long_form, read, table, times, told

ROWS = long_form()
ONE = long_form(detectors=["file"])


def test_a_column_per_detector(tmp_path):
    wide = [
        (a[0], a[2], b[2] if i else "") for i, (a, b) in enumerate(zip(ROWS[::2], ROWS[1::2], strict=True))
    ]
    assert counts(read(tmp_path, table(wide, "time,a,b"))) == expected([ROWS[0], *ROWS[2:]])
    assert read(tmp_path, table(wide, "time,101,102"), quantity="travel_time").quantities == ("travel_time",)
    assert read(tmp_path, table(wide, "time,Lane 1 Flow,Lane 2 Flow")).detectors == (
        "Lane 1 Flow",
        "Lane 2 Flow",
    )
    assert read(tmp_path, table(wide, "time,North Station,Mill Rd")).detectors == ("Mill Rd", "North Station")
    with pytest.raises(UsageError, match="line 10: a new header has other columns"):
        read(tmp_path, table(wide, "time,a,b") + table(wide, "time,a,c"))


@pytest.mark.parametrize("clock_row", [True, False])
def test_a_row_per_approach_and_day(tmp_path, clock_row):
    above = ",,,Start Time," + ",".join(f"{i // 4}:{i % 4 * 15:02}" for i in range(96)) + ",,\n"
    header = "SCATS Number,Location,NB_LATITUDE,Date," + ",".join(f"V{i:02}" for i in range(96)) + ",,\n"
    body = [
        f"0120,MILL_RD {arm} of HILL_ST,-37.8,{day}/5/2026,"
        + ",".join(str(day + i) for i in range(96))
        + ",,\n"
        for arm in "NE"
        for day in (12, 13)
    ]
    recording = read(tmp_path, above * clock_row + header + "".join(body))
    assert counts(recording) == [
        (at(f"2026-05-{day}") + 900 * i, f"0120 MILL_RD {arm} of HILL_ST", day + i)
        for day in (12, 13)
        for i in range(96)
        for arm in "EN"
    ]


@pytest.mark.parametrize(
    "titles",
    [[f"{h}:00" for h in range(24)], [f"{h}:00" for h in range(1, 25)], [f"H{h}" for h in range(1, 25)]],
)
def test_a_row_per_day_by_the_hour(tmp_path, titles):
    text = f"Station,Date,{','.join(titles)},Total\n7,2026-05-12,{','.join(map(str, range(24)))},276\n"
    assert counts(read(tmp_path, text)) == [(at("2026-05-12") + 3600 * h, "7", h) for h in range(24)]


def test_own_names_among_other_columns(tmp_path):
    header = "status,avgMeasuredTime,avgSpeed,extID,TIMESTAMP,vehicleCount,_id,REPORT_ID"
    rows = [(*row, 9000 + i) for i, row in enumerate(long_form(detectors=["77"], minutes=5)) if i != 1]
    recording = read(tmp_path, table(rows, header, "OK,75,112,5,{0},{2},{3},{1}"))
    assert counts(recording) == expected(row[:3] for row in rows)
    assert {(reading.speed, reading.period) for reading in recording} == {(112, 300)}
    assert "detector from 'REPORT_ID'; count from 'vehicleCount'" in told(recording)


def test_repeated_hours_among_the_weather(tmp_path):
    rows = long_form(minutes=60, detectors=["file"], first=datetime(2026, 3, 17))
    text = table(
        [*rows[:4], *rows[3:]], "holiday,temp,weather,date_time,traffic_volume", "None,288.2,Rain,{0},{2}"
    )
    assert counts(read(tmp_path, text)) == expected(rows)


def test_a_site_report_with_classes(tmp_path):
    header = (
        "Legacy ID, Site Name\n3001,Site A1 near X; GPS Ref: 3556;2183 - 3587:2243; E\n\nLocal Date, "
        "Local Time, Day Type ID, Total Carriageway Flow, Total Flow vehicles less than 5.2m, Speed Value,"
    )
    assert counts(
        read(tmp_path, table(ONE, header, "{0:%d/%m/%Y,%H:%M:%S},14,{2}.00,1.00,96.29"))
    ) == expected(ONE)


@pytest.mark.parametrize("stamp", [None, "end"])
def test_a_link_report_stamped_just_before_the_end(tmp_path, stamp):
    header = (
        "Local Date, Local Time, NTIS Link Number, NTIS Link Description, Link Length, Total Traffic Flow, "
        "Profile Traffic Flow, Traffic Flow %value1, Flow Quality, Fused Travel Time, Profile Travel Time"
    )
    rows = [(t + timedelta(seconds=840 + 7 * i), "12", n) for i, (t, _, n) in enumerate(ONE)]
    text = table(rows, header, "{0:%Y-%m-%d,%H:%M:%S},{1},M1 north,2334.5,{2},85,93.00,15,79.33,85.67")
    recording = read(tmp_path, text, stamp=stamp)
    assert counts(recording) == expected((t, "12", n) for t, _, n in ONE)
    assert recording.quantities == ("count", "travel_time")
    assert read(tmp_path, text, value_columns=("fused travel time",)).quantities == ("travel_time",)


def test_a_station_whose_time_column_is_named_after_the_interval(tmp_path):
    header = "5 Minutes\tFlow (Veh/5 Minutes)\t# Lane Points\t% Observed"
    assert counts(read(tmp_path, table(ONE, header, "{0:%m/%d/%Y %H:%M}\t{2}.0\t4\t100.0"))) == expected(ONE)


def test_all_quantities_go_into_one_reading_in_our_units(tmp_path):
    text = table(ONE, "time,Flow,Speed (mph),Occupancy,travel_time", "{0},{2},50,12.5,61")
    recording = read(tmp_path, text, quantity="speed")
    assert next(iter(recording))[2:6] == (10, 61, pytest.approx(80.4672), 0.125)
    assert recording.quantities == ("speed",)


def test_a_speeds_spread_is_not_the_speed(tmp_path):
    text = table(ONE, "time,Volume,Speed Average (Miles Per Hour),Speed StdDev", "{0},{2},50,3")
    assert next(iter(read(tmp_path, text))).speed == pytest.approx(80.4672)


def test_quantities_from_separate_files_or_rows_are_joined(tmp_path):
    times_ = table(ROWS, "time,detector,travel_time", "{0},{1},61")
    named = table(ROWS, "detector,quantity,start,value", "{1},count,{0},{2}\n{1},travel_time,{0},61")
    for recording in (read(tmp_path, table(ROWS), times_), read(tmp_path, named)):
        assert counts(recording) == expected(ROWS)
        assert {reading.travel_time for reading in recording} == {61}


def test_a_file_without_a_detector_column_is_one_detector(tmp_path):
    text = table(ONE, "time,count", "{0},{2}")
    assert read(tmp_path, text, text).detectors == ("file", "file1")


def test_a_site_and_a_lane_make_one_id(tmp_path):
    assert read(tmp_path, table(ROWS, "time,Station,Lane,Volume", "{0},400,{1},{2}")).detectors == (
        "400 a",
        "400 b",
    )


@pytest.mark.parametrize(
    ("header", "form", "option", "answer"),
    [
        ("time,detector,cars,lorries", "{0},{1},{2},3", "--value-column", {"value_columns": ("CARS",)}),
        ("time,detector,flow,volume", "{0},{1},{2},3", "--value-column", {"value_columns": ("flow",)}),
        (
            "seen,sent,detector,count",
            "{0},{0:%Y-%m-%d %H}:59,{1},{2}",
            "--time-column",
            {"time_columns": ("seen",)},
        ),
        ("time,arm,sky,count", "{0},{1},clear,{2}", "--detector-column", {"detector_columns": ("arm",)}),
    ],
)
def test_an_unclear_column_is_settled_by_the_option_named(tmp_path, header, form, option, answer):
    with pytest.raises(UsageError, match=option):
        read(tmp_path, table(ROWS, header, form))
    assert counts(read(tmp_path, table(ROWS, header, form), **answer)) == expected(ROWS)


def test_a_wrong_name_lists_the_columns(tmp_path):
    with pytest.raises(
        UsageError, match="no column is named 'flow'; the columns are 'time', 'detector', 'count'"
    ):
        read(tmp_path, table(ROWS), value_columns=("flow",))


def test_a_quantity_is_never_taken_for_another(tmp_path):
    with pytest.raises(UsageError, match="no column for the travel_time"):
        read(tmp_path, table(ROWS), quantity="travel_time")
    with pytest.raises(UsageError, match="--quantity speed"):
        read(tmp_path, table(ROWS, "time,detector,speed"))


def test_too_many_detectors_are_refused(tmp_path):
    with pytest.raises(EdgecastError, match="more than 10,000 detectors"):
        read(tmp_path, table((times(1)[0], f"d{i}", 1) for i in range(10_001)))
