"""Layouts that the user states, those that a file proves, and tables inside other formats."""

import io
import shlex
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import click
import pytest

from edgecast.cli.file_options import file_options
from edgecast.errors import EdgecastError, UsageError
from edgecast.files import read_files
from tests.support.tables import counts, expected, long_form, read, table

DAY = datetime(2026, 3, 17)
HOURS = long_form(48, 60, "ab", DAY)
QUARTERS = long_form(96, 15, "ab", DAY)
# With the hour from 1, the quarter-hour from 0, and the minute of the day.
H, Q = (
    [(*r, r[0].hour + 1, (m := r[0].hour * 60 + r[0].minute) // 15, m) for r in rows]
    for rows in (HOURS, QUARTERS)
)
PARTS = [(*row[:4], row[4] % 4 + 1) for row in Q]  # the hour and its quarter, both from 1
WIDE = [(a[0], a[2], b[2]) for a, b in zip(HOURS[::2], HOURS[1::2], strict=True)]
DAILY = [
    (d, day, ",".join(str(n) for t, e, n in HOURS if (e, t.day) == (d, day)))
    for d in "ab"
    for day in (17, 18)
]


@click.command()
@file_options
def reading(files, options):
    click.get_current_context().obj.append(read_files(files, options))


def stated(folder, text, options):
    (path := folder / "file.csv").write_text(text)
    reading.main([str(path), *shlex.split(options)], standalone_mode=False, obj=(found := []))
    return found[0]


@pytest.mark.parametrize(
    ("rows", "text", "options"),
    [
        (
            HOURS,
            table(HOURS, "", "9,{0},{1},{2}").lstrip(),
            "--no-header --time-column 2 --detector-column 3 --value-column 4",
        ),
        (HOURS, table(HOURS, "time,x,y,z\ntime,detector,count"), "--header-line 2"),
        (HOURS, table(WIDE, "time,a,b,c", "{0},{1},{2},5"), "--value-column a --value-column B"),
        (HOURS, table(WIDE, "time,a,b,c", "{0},{1},{2},5"), "--value-column 2-4 --skip-column c"),
        (
            HOURS,
            table(WIDE, "time,a,b,c", "{0},{1},{2},5"),
            "--value-column '*'  --time-column 1 --skip-column '#4'",
        ),
        (HOURS, table(HOURS, "t,detector,count", "{0:%j/%y %H},{1},{2}"), "--time-format '%j/%y %H'"),
        (
            HOURS,
            table(H, "d,m,y,h,detector,count", "{0:%d,%m,%y},{3},{1},{2}"),
            "--time-column 1-4 --time-format '%d %m %y %H'",
        ),
        (
            HOURS,
            table(H, "d,h,detector,count", "{0:%d%m%y},{3},{1},{2}"),
            "--time-format %d%m%y --period-column h --periods 1-24 --stamp end",
        ),
        (HOURS, table(H, "Datum;Stunde;detector;count", "{0:%y%m%d};{3:02};{1};{2}"), ""),
        (HOURS, table(HOURS, "Jahr,Monat,Tag,Stunde,detector,count", "{0:%y,%m,%d,%H},{1},{2}"), ""),
        (HOURS, table(DAILY, "", "{0},2026-03-{1},{2}"), "--no-header --value-column 3-26 --periods 1-24"),
        (QUARTERS, table(Q, "Date,TimePeriod,detector,count", "{0:%F} 0:00,{4},{1},{2}"), ""),
        (
            QUARTERS,
            table(Q, "Date,n,detector,count", "{0:%F},{4},{1},{2}"),
            "--time-column Date --time-column n",
        ),
        (
            QUARTERS,
            table(Q, "Date,n,detector,count", "{0:%F},{5},{1},{2}"),
            "--period-column n --periods 0-1439",
        ),
        (QUARTERS, table(PARTS, "Date,Hour,Quarter,detector,count", "{0:%F,%H},Q{4},{1},{2}"), ""),
        (QUARTERS, table(PARTS, "Date,Hour,Quarter,detector,count", "{0:%F},{3},{0:%M},{1},{2}"), ""),
        (
            QUARTERS,
            table(
                [(*r, r[0].minute + 15) for r in QUARTERS],
                "Date,Hour,Quarter,detector,count",
                "{0:%F,%H},{3},{1},{2}",
            ),
            "",
        ),
        (HOURS, table(HOURS, "Date,Time,detector,count", "{0:%F,%-I %p},{1},{2}"), ""),
        (QUARTERS, table(Q, "Date,Hour,Slot,detector,count", "{0:%F,%H},{4},{1},{2}"), ""),
        (
            QUARTERS,
            table(PARTS, "Date,h,q,detector,count", "{0:%F},{3},{4},{1},{2}"),
            "--period-column h --periods 1-24 --period-column q --periods 1-4",
        ),
        (HOURS, table(HOURS, "time,Count Station,Volume"), ""),
        (QUARTERS, table(Q, form="{0:%H:%M},{1},{2}"), "--date 2026-03-17"),
        (
            QUARTERS,
            table(Q, form="{0:%H-%M},{1},{2}"),
            "--date 2026-03-17 --time-column 1 --time-format %H-%M",
        ),
        (
            HOURS[:48],
            table(DAILY[::2], "Day 2026_03_17," + ",".join(f"{h}:00" for h in range(24)), "{0},{2}"),
            "",
        ),
        (QUARTERS, table((t, d, 4 * n) for t, d, n in QUARTERS), "--unit veh/h"),
        (QUARTERS, table(QUARTERS, "time,detector,Flow (veh/h)"), "--unit veh"),
    ],
    ids=range(26),
)
def test_layouts(tmp_path, rows, text, options):
    assert counts(stated(tmp_path, text, options)) == expected(rows)


def test_quantities_pair_up_in_their_units(tmp_path):
    text = table(WIDE, "time,a,b,v1,v2,k1,k2", "{0},{1},{2},10,20,0.5,1")
    options = (
        "--value-column 2-3 --value-column speed=v* --value-column occupancy=k* --unit m/s --unit percent"
    )
    recording = stated(tmp_path, text, options)
    assert (counts(recording), recording.quantities) == (expected(HOURS), ("count",))
    assert {(r.detector, r.speed, r.occupancy) for r in recording} == {("a", 36, 0.005), ("b", 72, 0.01)}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--value-column 9", "no column is named '9'"),
        ("--period-column 2", "needs the numbers"),
        ("--periods 1-24", "24 columns"),
        ("--periods 1-7", "a whole day"),
        ("--unit furlongs", "none of veh/h"),
        ("--time-format %Q", "an example"),
        ("--time-column 1 --time-format %Y%m%d", "not a date and time as %Y%m%d"),
        ("--value-column count --skip-column 3", "another use"),
    ],
)
def test_a_wrong_statement_says_why(tmp_path, options, words):
    with pytest.raises((EdgecastError, click.BadParameter), match=words):
        stated(tmp_path, table(long_form()), options)


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return data.getvalue()


def test_an_archive(tmp_path):
    assert counts(read(tmp_path, zipped(a_csv=table(HOURS)))) == expected(HOURS)
    several = zipped(readme_txt="Counts", a_csv=table(HOURS[:40]), b_csv=table(HOURS[40:]))
    with pytest.raises(UsageError, match="--part") as refusal:
        read(tmp_path, several)
    assert counts(read(tmp_path, several, **refusal.value.answers[0])) == expected(HOURS)


def test_a_workbook(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.create_sheet("March")
    for row in [["Mill Road"], [], ["Date", "Time", "Site", "Count"]]:
        sheet.append(row)
    for time, name, count in HOURS:
        sheet.append([time.date(), time.time(), ord(name), count])
    rows = expected((time, str(ord(name)), count) for time, name, count in HOURS)
    book.save(data := io.BytesIO())
    assert counts(read(tmp_path, data.getvalue())) == rows
    book.active.append(["Notes"])
    book.save(data := io.BytesIO())
    with pytest.raises(UsageError, match="Sheet, March; name those") as refusal:
        read(tmp_path, data.getvalue())
    assert counts(read(tmp_path, data.getvalue(), **refusal.value.answers[0])) == rows


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_other_workbooks(tmp_path, kind):
    """Each has a title, then typed cells: a date, a time, a site's number and a count."""
    recording = read(tmp_path, Path(__file__).with_name(f"counts.{kind}").read_bytes())
    assert counts(recording) == expected(long_form(4, detectors=["7001"]))


def test_parquet(tmp_path):
    import pyarrow
    from pyarrow import parquet

    rows = [{"time": t.replace(tzinfo=UTC), "detector": d, "count": n, "speed": 1.125} for t, d, n in HOURS]
    parquet.write_table(pyarrow.Table.from_pylist(rows), data := io.BytesIO())
    recording = read(tmp_path, data.getvalue())
    assert (counts(recording), {reading.speed for reading in recording}) == (expected(HOURS), {1.125})
    with pytest.raises(EdgecastError, match="Parquet data cannot be read"):
        read(tmp_path, data.getvalue()[:-30])
