"""However a table is saved or typed, it gives the same readings, or a message that names the cause."""

import gzip
import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.errors import EdgecastError, UsageError
from tests.support.tables import counts, expected, long_form, read, table, told

ROWS = long_form()
SPANS = [(*row, row[0] + timedelta(minutes=15)) for row in ROWS]
CLEAN = table(ROWS)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)

SAVED = {
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", " ", ", ", " , ")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "no header": BODY,
    "capitals": HEADER.upper() + BODY,
    "quoted": table(ROWS, '"time","detector","count"', '"{0}","{1}","{2}"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Counts; north, south\nExported,2026-04-01 09:00\nDate,Site\n2026-04-01,A40\n\n" + CLEAN,
    "units row": HEADER + "UTC,,vehicles\n" + BODY,
    "footer": CLEAN + "Total,,345\n# end\n",
    "row numbers": table(
        [(*row, i) for i, row in enumerate(ROWS)], ",time,detector,count", "{3},{0},{1},{2}"
    ),
    "other names": table(ROWS, "Volume;Sensor ID;TimeStamp", "{2};{1};{0}"),
    "unknown names": table(ROWS, "when,where,howmany"),
    "decimal comma": table(ROWS, "time;detector;count", "{0};{1};{2},00"),
    "newest first": table(ROWS[::-1]),
    "by detector": table(sorted(ROWS, key=lambda row: row[1])),
    "pasted with overlap": table(ROWS[:10]) + "\ufeff" + table(ROWS[6:]),
    "pasted, columns moved": table(ROWS[:10]) + table(ROWS[10:], "count,time,detector", "{2},{0},{1}"),
    "date and time": table(ROWS, "Date,Time,detector,count", "{0:%d/%m/%Y},{0:%H:%M},{1},{2}"),
    "time and date": table(ROWS, "Time,Date,detector,count", "{0:%I:%M %p},{0:%Y-%m-%d} 00:00:00,{1},{2}"),
    "time with a dot": table(ROWS, "Dato;Tid;detector;count", "{0:%d-%m-%Y};{0:%H.%M};{1};{2}"),
    "date and hhmm": table(ROWS, "Date,Time,detector,count", "{0:%Y%m%d},{0:%H%M},{1},{2}"),
    "date and span": table(
        SPANS,
        "Date,Period,detector,count",
        "{0:%d.%m.%Y},{0:%H:%M}-{3:%H:%M},{1},{2}",
    ),
    "span": table(SPANS, form="{0:%Y-%m-%d %H:%M}-{3:%H:%M},{1},{2}"),
    "iso span": table(SPANS, form="{0:%Y-%m-%dT%H:%M}Z/{3:%Y-%m-%dT%H:%M}Z,{1},{2}"),
    "time on no day": table(ROWS, "Date,Time,detector,count", "{0:%Y-%m-%d},1899-12-30 {0:%H:%M:%S},{1},{2}"),
    "five parts": table(ROWS, "year,month,day,hour,minute,detector,count", "{0:%Y,%m,%d,%H,%M},{1},{2}"),
    "parts by initials": table(ROWS, "Yr,M,D,HH,MM,detector,count", "{0:%Y,%m,%d,%H,%M},{1},{2}"),
    "parts of a record": table(
        ROWS, "Year_Record,Month_Record,Day_Record,time,detector,count", "{0:%y,%m,%d,%H:%M},{1},{2}"
    ),
    "van and tot": table(SPANS, "tot,van,detector,count", "{3},{0},{1},{2}"),
    "start and end": table(
        SPANS,
        "End,Start,detector,count",
        "{3},{0},{1},{2}",
    ),
    "only the end": table(
        [(t + timedelta(minutes=15), *rest) for t, *rest in ROWS], "End time,detector,count"
    ),
    "vehicles per hour": table([(t, d, 4 * n) for t, d, n in ROWS], "time,detector,Flow (veh/h)"),
}


@pytest.mark.parametrize("name", SAVED)
def test_ways_to_save(tmp_path, name):
    recording = read(tmp_path, SAVED[name])
    assert counts(recording) == expected(ROWS)
    assert recording.interval == 900


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dt%H:%M:%Sz",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S +0000",
        "%Y-%m-%d %H.%M",
        "%Y-%m-%d %I:%M %p",
        "%Y/%m/%d %H:%M:%S",
        "%Y.%m.%d %H:%M",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
        "%d.%m.%Y %H:%M",
        "%d.%m.%y, %H:%M Uhr",
        "%d/%m/%Y %Hh%M",
        "%d-%m-%Y %H:%M:%S",
        "%-m/%-d/%y %-I:%M:%S %p",
        "%d-%b-%y %H:%M",
        "%d%b%Y:%H:%M:%S",
        "%B %d, %Y %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%H:%M %d/%m/%Y",
    ],
)
def test_ways_to_write_a_time(tmp_path, style):
    assert counts(read(tmp_path, table(ROWS, form='"{0:' + style + '}",{1},{2}'))) == expected(ROWS)


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: int(t.replace(tzinfo=UTC).timestamp()),
        lambda t: t.replace(tzinfo=UTC).timestamp(),
        lambda t: int(t.replace(tzinfo=UTC).timestamp() * 1000),
        lambda t: f"{(t - datetime(1899, 12, 30)) / timedelta(days=1):.5f}",
        lambda t: f"{t + timedelta(hours=2):%d/%m/%Y %H:%M} UTC+2",
        lambda t: f"{t - timedelta(hours=4):%m/%d/%Y %H:%M} EDT",
    ],
)
def test_numeric_stamps_and_offsets(tmp_path, spell):
    assert counts(
        read(tmp_path, table([(spell(t), *rest) for t, *rest in ROWS], form="{0},{1},{2}"))
    ) == expected(ROWS)


@pytest.mark.parametrize("year", [1995, 2026])
@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_epoch_time_in_every_unit(tmp_path, year, per_second):
    rows = long_form(first=datetime(year, 3, 17))
    numbered = [(int(t.replace(tzinfo=UTC).timestamp()) * per_second, *rest) for t, *rest in rows]
    assert counts(read(tmp_path, table(numbered, form="{0},{1},{2}"))) == expected(rows)


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("count", ["950", "1,234", "1,020"], [950, 1234, 1020]),
        ("count", ["950", "1.234", "1.020"], [950, 1234, 1020]),
        ("count", ["9", "1 234", "1'020"], [9, 1234, 1020]),
        ("count", ["12.000", "13.000", "7.000"], [12, 13, 7]),
        ("count", ["0", "\uff11\uff12", "1.2E2"], [0, 12, 120]),
        ("travel_time", ["56,125", "57,5", "1.234,5"], [56.125, 57.5, 1234.5]),
        ("travel_time", ["1,234", "57.5", "60"], [1234, 57.5, 60]),
        ("travel_time", ["0:01:15", "00:00:59.5", "1:00:00"], [75, 59.5, 3600]),
        ("Travel time (min)", ["1,5", "2", "3"], [90, 120, 180]),
    ],
)
def test_ways_to_write_a_number(tmp_path, name, cells, values):
    rows = [(time, "a", cell) for (time, _, _), cell in zip(long_form(3, detectors="a"), cells, strict=True)]
    recording = read(tmp_path, table(rows, f"time;detector;{name}", "{0};{1};{2}"))
    assert [reading.travel_time or reading.count for reading in recording] == values


def test_a_number_that_could_be_either_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"line 2: '1\.234' may have decimals or a thousands"):
        read(tmp_path, "time;count\n2026-03-17 07:00;1.234\n2026-03-17 08:00;1.567\n")


@pytest.mark.parametrize("blank", ["", " ", "-1", "-1.0", "NaN", "n/a", "NULL", "-"])
def test_missing_is_not_zero_and_no_fault(tmp_path, blank):
    recording = read(tmp_path, table([(*ROWS[0][:2], blank), *ROWS[1:]]))
    assert counts(recording) == expected(ROWS[1:])
    assert not recording.notes


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("yesterday,a,5", "not a date and time ('yesterday')"),
        ("2026-02-30T07:00,a,5", "not a date and time"),
        ("2026-17-03 09:00,a,5", "not a date and time"),
        ("07:00,a,5", "not a date and time"),
        ("1900-01-01T00:00,a,5", "a date outside"),
        ("2026-03-17T09:00,,5", "the detector id is empty"),
        ("2026-03-17T09:00,a,5,5", "more cells"),
        ("2026-03-17T09:00,a,inf", "the count is not a number ('inf')"),
        ("2026-03-17T09:00,a,1_0", "the count is not a number"),
        ("2026-03-17T09:00,a,-5", "the count is a negative value"),
        ("2026-03-17T09:00,a,1e99", "the count is a value over a billion"),
    ],
)
def test_bad_rows_are_skipped_by_line(tmp_path, row, words):
    recording = read(tmp_path, "".join([HEADER, row + "\n", *LINES[:3], "\n", row + "\n", *LINES[3:]]))
    assert counts(recording) == expected(ROWS)
    assert f"file.csv: skipped lines 2, 7: {words}" in told(recording)
    assert recording.skipped == 2


def test_day_and_month_are_never_guessed(tmp_path):
    rows = long_form(first=datetime(2026, 1, 4, 7))
    text = table(rows, form="{0:%d/%m/%Y %H:%M},{1},{2}")
    with pytest.raises(UsageError, match=r"line 2: '04/01/2026'.*--day-first or --month-first"):
        read(tmp_path, text)
    assert counts(read(tmp_path, text, day_first=True)) == expected(rows)
    assert counts(read(tmp_path, text, day_first=False)) == expected(long_form(first=datetime(2026, 4, 1, 7)))
    later = table(ROWS, form="{0:%d/%m/%Y %H:%M},{1},{2}")
    assert counts(read(tmp_path, text, later)) == expected(rows + ROWS)
    with pytest.raises(EdgecastError, match="most rows cannot be read; see lines 2, 3"):
        read(tmp_path, later, day_first=False)
    with pytest.raises(UsageError, match="line 2 has the day first, but '03/18/2026' on line 18"):
        read(tmp_path, later + "03/18/2026 07:00,a,5\n")


def test_a_bare_15_is_a_quarter_past_midnight_among_130_and_145(tmp_path):
    rows = long_form(first=datetime(2026, 3, 17))
    text = table([(*r, int(f"{r[0]:%H%M}")) for r in rows], "date,time,detector,count", "{0:%F},{3},{1},{2}")
    assert counts(read(tmp_path, text)) == expected(rows)


def test_a_two_digit_year_in_front_is_not_taken_for_the_day(tmp_path):
    with pytest.raises(EdgecastError, match="two-digit year"):
        read(tmp_path, table(long_form(60), form="{0:%y-%m-%d %H:%M},{1},{2}"))


def test_other_encodings_are_named_by_the_user(tmp_path):
    text = table(long_form(detectors=["Süd"]))
    with pytest.raises(UsageError, match="--encoding cp1252"):
        read(tmp_path, text.encode("cp1252"))
    for encoding in ("cp1252", "utf-16"):
        assert read(tmp_path, text.encode(encoding), encoding=encoding).detectors == ("Süd",)


def test_ids_stay_text_but_lose_a_spreadsheets_number_format(tmp_path):
    ids = ["0970", "85.10", "1203.0", "1 236 980"]
    assert read(tmp_path, table(long_form(detectors=ids))).detectors == ("0970", "1203.0", "1236980", "85.10")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        (HEADER, "only one line"),
        ("some words\nand more of them\n", "the date was not found"),
        (b"PK\x03\x04workbook", "zip data is damaged"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        ("x" * 1_100_000, "line 1 is longer"),
        (table([(t, d, "") for t, d, _ in ROWS]), "no row has a value"),
        (table([(t, d, "many") for t, d, _ in ROWS]), "the count is not a number"),
        ("".join([HEADER, *LINES[:5], LINES[5].replace(",", ',"', 1), *LINES[6:]]), "line 7: a quote"),
        (b"SQLite format 3\0" + bytes(200), "edgecast.db"),
    ],
    ids=range(10),
)
def test_unusable_files_say_why(tmp_path, content, words):
    with pytest.raises(EdgecastError, match=f"file.csv: .*{words}"):
        read(tmp_path, content)


@given(st.sampled_from([text for text in SAVED.values() if isinstance(text, str)]), st.integers())
def test_damage_gives_readings_or_a_message(tmp_path, text, seed):
    chance = random.Random(seed)
    for _ in range(chance.randrange(1, 9)):
        cut = chance.randrange(len(text))
        text = (
            text[:cut]
            + chance.choice([*'",;\n:-/. 09T\0²٣', "24:00", "9" * 30])
            + text[cut + chance.randrange(3) :]
        )
    try:
        readings = counts(read(tmp_path, text))
    except EdgecastError:
        return
    keys = [reading[:2] for reading in readings]
    assert keys == sorted(set(keys))


@pytest.mark.parametrize("spell", [str, str.upper, str.lower])
def test_joined_words_are_read_in_any_letter_case(tmp_path, spell):
    text = table(ROWS, spell("time,detector,avgSpeed,vehicleCount"), "{0},{1},50,{2}")
    recording = read(tmp_path, text)
    assert counts(recording) == expected(ROWS)
    assert {reading.speed for reading in recording} == {50}
