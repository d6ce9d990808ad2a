"""What is not guessed. Each command that a refusal prints is run as a shell would split it."""

import gzip
import shlex
from datetime import datetime, timedelta

import pytest

from edgecast.cli import replay
from edgecast.errors import UsageError
from edgecast.lab.fleet import jobs, local
from tests.support.command import invoke
from tests.support.tables import counts, expected, long_form, read, table, times, told

DAY = datetime(2026, 3, 17)
# The time, two roads, the row's number, and a reading of something else.
ROWS = [
    (
        t,
        20 + 31 * (12 - abs(i % 24 - 12)) + i % 3,
        9 + 17 * (12 - abs(i % 24 - 12)) + i % 2,
        i + 1,
        80 + i * 5 % 9,
    )
    for i, t in enumerate(times(48, 60, DAY))
]
NORTH, SOUTH = (sum(row[i] for row in ROWS) for i in (1, 2))
LONG = long_form(24, first=DAY)
SUM = sum(row[2] for row in LONG)
OVERLAP = [(t, 7001, n) for t, n, *_ in ROWS] + [(t, 7002, n) for t, _, n, *_ in ROWS[-4:]]


def beside(name, form):
    return table(ROWS, f"time,north,south,{name}", "{0},{1},{2}," + form)


def by_road(header, road):
    return table([(*r, road(r[3])) for r in ROWS], header, "{0},{5},{1}")


def with_total(name, unclassified):
    rows = [(t, north, south, name, north + south + unclassified) for t, north, south, *_ in ROWS]
    return table(rows, form="{0},N,{1}\n{0},S,{2}\n{0},{3},{4}")


# The file, words of the refusal, and the detectors and vehicles by its first command.
REFUSED = {
    "code": (beside("zz", "811"), "'zz' may be an id", 2, NORTH + SOUTH),
    "row number": (beside("lfd", "{3}"), "'lfd' may be an id or a row", 2, NORTH + SOUTH),
    "weather": (beside("Temp", "{1}"), "'Temp' may be something else", 2, NORTH + SOUTH),
    "speed": (beside("hiz", "{4}"), "'hiz' may be", 2, NORTH + SOUTH),
    "fractions": (beside("zz", "{2}.5"), "other than a count", 2, NORTH + SOUTH),
    "flag": (
        table([(*r, r[1] > 200) for r in ROWS], "time,north,south,zz", "{0},{1},{2},{5:d}"),
        "a code or a flag",
        2,
        NORTH + SOUTH,
    ),
    "total": (
        table([(*r, r[1] + r[2]) for r in ROWS], "time,D1,D2,D3", "{0},{5},{1},{2}"),
        "'D1' may be a total",
        1,
        NORTH + SOUTH,
    ),
    "two roads": (
        table(OVERLAP, "time,rue,x,count", "{0},{1},1,{2}"),
        "'rue' may tell",
        2,
        sum(r[2] for r in OVERLAP),
    ),
    "two roads at one site": (
        table(OVERLAP, "time,rue,site,count", "{0},{1},1,{2}"),
        "two values",
        2,
        sum(r[2] for r in OVERLAP),
    ),
    "far smaller": (
        table([(*r, r[1] // 20) for r in ROWS], "time,biler,lampo", "{0},{1},{5}"),
        "'lampo' may",
        1,
        NORTH,
    ),
    "made-up names": (table(ROWS, "time,col1,col2", "{0},7001,{1}"), "'col1' may be an id", 1, NORTH),
    "id in a series": (table(ROWS, "time,A,B", "{0},7001,{1}"), "'A' may be an id", 1, NORTH),
    "numbered occupancy": (
        table([(*r, r[1] // 9, r[2] // 9) for r in ROWS], "time,q1,b1,q2,b2", "{0},{1},{5},{2},{6}"),
        "'b1', 'b2' may",
        2,
        NORTH + SOUTH,
    ),
    "average": (beside("Average", "{2}"), "'Average' may be", 2, NORTH + SOUTH),
    "two-way": (table(ROWS, "time,north,TwoWay", "{0},{2},{1}"), "may be a total", 1, NORTH),
    "running sums": (
        table([(r[0], r[3] ** 2) for r in ROWS], "time,D1,D2", "{0},{1},{1}"),
        "a running sum",
        2,
        2 * sum(r[3] ** 2 for r in ROWS),
    ),
    "roads in turn": (
        table([(*r, "Mill" if r[3] < 30 else "Hill") for r in ROWS], "time,rue,count", "{0},{5},{1}"),
        "'rue' may tell",
        2,
        NORTH,
    ),
    "numbered roads in turn": (by_road("time,rue,count", lambda n: 1 + n // 30), "'rue' may tell", 2, NORTH),
    "roads by turns": (by_road("time,rue,count", lambda n: 701 + n // 9 % 2), "'rue' may tell", 2, NORTH),
    "roads of one sensor": (by_road("time,road,sensor,count", lambda n: f"{n // 30},5"), "'road'", 2, NORTH),
    "flag named as a place": (
        table([(*r, r[1] > 200) for r in ROWS], "time,north,south,east", "{0},{1},{2},{5:d}"),
        "'east' may be a code or a flag",
        2,
        NORTH + SOUTH,
    ),
    "row number named as a place": (beside("Mill Road", "{3}"), "or a row number", 2, NORTH + SOUTH),
    "three-way flag named as a place": (
        table([(*r, r[3] % 3) for r in ROWS], "time,north,south,Mill Road", "{0},{1},{2},{5}"),
        "'Mill Road' may be a code or a flag",
        2,
        NORTH + SOUTH,
    ),
    "sum and average": (
        table(ROWS, "time,site,Sum_Volume,Avg_Volume", "{0},a,{1},{2}"),
        "'Avg_Volume'",
        1,
        NORTH,
    ),
    "seconds of the day": (
        table(
            [(t, t.hour * 3600 + t.minute * 60) for t in times(288, 5, DAY)],
            "day,interval,flow",
            "{0:%F},{1},3",
        ),
        "0 to 86100",
        1,
        3 * 288,
    ),
    "minutes that end a quarter": (
        table(
            [(t, t.minute + 15) for t in times(40, 15, DAY + timedelta(hours=7))],
            "Date,Hour,Quarter,count",
            "{0:%F,%H},{1},3",
        ),
        "--periods 15-60/15",
        1,
        120,
    ),
    "spans of a 12-hour clock": (
        "date,"
        + ",".join(f"{h % 12 or 12}:00-{h % 12 + 1}:00{'AP'[10 < h < 23]}M" for h in range(24))
        + "\n2026-03-17"
        + ",5" * 24,
        "periods of a day",
        1,
        120,
    ),
    "unnamed date and time": (
        table(ROWS, "päivä,kello,count", "{0:%Y%m%d,%H%M},{1}"),
        "date was not",
        1,
        NORTH,
    ),
    "id and count without a header": (
        table(ROWS, "", "{0},7001,4,100,{1}\n{0},7002,4,100,{2}"),
        "column 3, column 4 may be",
        2,
        NORTH + SOUTH,
    ),
    "speed named as a place": (beside("Mill Road", "{4}"), "'Mill Road' may be a speed", 2, NORTH + SOUTH),
    "constant named as a place": (beside("east", "1"), "'east' may be", 2, NORTH + SOUTH),
    "falling speed": (
        table([(*r, 70 - r[1] // 9) for r in ROWS], "time,north,east", "{0},{1},{5}"),
        "'east' may be a speed",
        1,
        NORTH,
    ),
    "speed in a series": (table(ROWS, "time,D1,D2", "{0},{1},{4}"), "'D2' may be a speed", 1, NORTH),
    "total by name": (with_total("Both", 1), "Both may be a total", 2, NORTH + SOUTH),
    "total by values": (with_total("X", 0), "X may be a total", 2, NORTH + SOUTH),
    "class of vehicle": (table(ROWS, "time,vehicle class", "{0},3"), "'vehicle class' may be", 1, 144),
    "date parts, no header": (table(ROWS, "", "{0:%Y,%m,%d,%H},{1}"), "date was not", 1, NORTH),
    "minutes of the day": (
        table([(*r, r[0].hour * 60) for r in ROWS], "date,minute,count", "{0:%F},{5},{1}"),
        "0 to 1380",
        1,
        NORTH,
    ),
    "two questions": (
        table(ROWS, "time,it's a,b", "{0:%d/03/2026 %H:%M},{1},7")
        .replace("17/", "01/")
        .replace("18/", "02/"),
        "'b' may be",
        1,
        NORTH,
    ),
    "no header": (table(ROWS, "", "{0},7001,{1},{3}"), "column 2 may be", 1, NORTH),
    "epoch, no header": (
        table([(1773705600 + 3600 * r[3], r[1]) for r in ROWS], "", "{0},{1}"),
        "date",
        1,
        NORTH,
    ),
    "part of a day's periods": (table(ROWS[:40], "date,slot,count", "2026-03-17,{3},1"), "1 to 40", 1, 40),
    "six digits": (table(ROWS[:24], "date,hour,count", "{0:%y%m%d,%H},2"), "--time-format", 1, 48),
    "year first": (table(ROWS, "time,count", "{0:%y-%m-%d %H:%M},{1}"), "two-digit year", 1, NORTH),
    "date in a title": (table(ROWS[:24], "Of 2026-03-17\ntime,count", "{0:%H:%M},2"), "date was not", 1, 48),
    "rates": (table([(t, d, 4 * n) for t, d, n in LONG]), "multiples of 4", 2, SUM),
    "two times": (table(LONG, "seen,sent,detector,count", "{0},{0:%F %H}:59,{1},{2}"), "'sent'", 2, SUM),
    "thousands": ("time;count\n2026-03-17 07:00;1.234\n2026-03-17 08:00;1.567\n", "decimals", 1, 2801),
    "one stamp": (table(LONG[:1]), "--interval", 1, 10),
    "speeds": (table(LONG, "time,detector,speed"), "on request", 2, 0),
    "cp1252": (table(LONG).replace(",a,", ",ü,").encode("cp1252"), "--encoding", 2, SUM),
    "utf-16": (gzip.compress(table(LONG).encode("utf-16-le")), "--encoding", 2, SUM),
}


@pytest.fixture
def pasted(monkeypatch):
    """Run the commands that a refusal prints, up to the engine. Gives the refusal and what each read."""
    found = []
    monkeypatch.setattr(
        replay, "_replay_site", lambda *given: found.append(replay.read_with_progress(*given[:2]))
    )

    def paste(*arguments):
        refusal = invoke("replay", *arguments, status=2).stderr
        for line in refusal.splitlines():
            if line.startswith("  edgecast "):
                invoke(*shlex.split(line)[1:])
        return refusal, found

    return paste


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_prints_commands_that_work(tmp_path, pasted, name):
    content, words, detectors, vehicles = REFUSED[name]
    path = tmp_path / "Mill Road's.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    refusal, (first, *_) = pasted(path, "--horizons", "1,3", "--json")
    assert words in refusal
    assert (len(first.detectors), sum(reading.count or 0 for reading in first)) == (detectors, vehicles)
    assert first.settings.horizons == (1, 3)


@pytest.mark.parametrize(
    ("header", "form", "detectors"),
    [
        ("north,south,east", "{1},{2},0", 3),
        ("A,B,C", "{1},0,{1}", 3),
        ("D1,D2,D3", "10,20,30", 3),
        ("inbound,outbound", "{1},{2}", 2),
        ("All Saints Road,Snow Hill", "{1},{2}", 2),
        ("J,K,L", "{1},{2},{2}", 3),
        ("Count Station,Total", "12,{1}", 1),
        ("Count Station,count", "{6},{1}", 5),
        ("Speed Sensor,count", "{4},{1}", 1),
        ("rue,count", "{5},{1}", 1),
        ("NBL,NBT,Bus Lane", "{7},{1},{7}", 3),
        ("Lane 1 Flow,Bus Lane Flow", "{1},0", 2),
        ("count,comment", "{1},sign {5} down", 1),
    ],
)
def test_a_plain_file_is_not_a_question(tmp_path, header, form, detectors):
    content = table([(*r, r[3] % 3, r[3] // 10, r[1] // 150) for r in ROWS], f"time,{header}", "{0}," + form)
    assert len(read(tmp_path, content).detectors) == detectors


def test_a_mark_for_missing_is_not_a_question(tmp_path):
    content = table([(ROWS[0][0], -9), *ROWS[1:]], "time,biler", "{0},{1}")
    assert len(read(tmp_path, content)) == len(ROWS) - 1


@pytest.mark.parametrize("name", ["flow_vphpl", "Hourly flow rate"])
def test_names_of_hourly_rates(tmp_path, name):
    recording = read(tmp_path, table([(t, 10) for t in times(8, 30, DAY)], f"time,{name}", "{0},{1}"))
    assert {reading.count for reading in recording} == {5}


def test_answers_take_all_columns_or_some_and_no_counts_for_ids(tmp_path, pasted):
    (path := tmp_path / "a.csv").write_text(table(ROWS, "time,Mill Lane,Kew,Snow depth", "{0},{1},{2},{2}"))
    _, found = pasted(path)
    assert [len(recording.detectors) for recording in found] == [2, 3, 1, 1]


def test_no_answer_takes_a_measurement_for_an_id(tmp_path, pasted):
    content = table(ROWS, "time,arm,zz,lorries,count", "{0},1,5,{4},{1}\n{0},2,5,{1},{2}")
    (path := tmp_path / "a.csv").write_text(content)
    assert "--detector-column lorries" not in pasted(path)[0]


def test_date_parts_come_before_an_id_that_could_be_a_date(tmp_path, pasted):
    (path := tmp_path / "a.csv").write_text(table(ROWS, "request,a,b,c,e,count", "32970,{0:%Y,%m,%d,%H},{1}"))
    refusal, (first, *_) = pasted(path)
    assert "--interval" not in refusal
    assert counts(first) == expected((t, "a", n) for t, n, *_ in ROWS)


def test_columns_of_one_series_are_an_answer(tmp_path, pasted):
    rows = [(*r, r[3] * 37 % 100, r[3] * 59 % 100) for r in ROWS]
    (path := tmp_path / "a.csv").write_text(table(rows, "time,D1Z,D1B,D2Z,D2B", "{0},{1},{5},{2},{6}"))
    assert ("D1Z", "D2Z") in [recording.detectors for recording in pasted(path)[1]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table(long_form(minutes=1440), "time,detector,cars,vans", "{0},{1},{2},{2}"), "1 day apart"),
        (
            table(ROWS[:24], ",2026-03-17,2026-03-18,2026-03-19", "{0:%H:%M},{1},{2},{1}"),
            "each day has a column",
        ),
    ],
    ids=range(2),
)
def test_a_refusal_without_a_command_names_the_cause(tmp_path, pasted, content, cause):
    (path := tmp_path / "a.csv").write_text(content)
    refusal, found = pasted(path)
    assert cause in refusal
    assert not found


def test_an_answer_replaces_the_option_that_was_wrong(tmp_path, pasted):
    (path := tmp_path / "a.csv").write_text(table(LONG, form="{0:%d/%m/%Y %H:%M},{1},{2}"))
    _, (recording,) = pasted(path, "--month-first", "--interval", "300")
    assert counts(recording) == expected(LONG)


def test_files_that_clash_are_two_sites_or_corrections(tmp_path, pasted):
    (one := tmp_path / "one.csv").write_text(table(ROWS, form="{0},a,{1}"))
    (two := tmp_path / "two.csv").write_text(table(ROWS[-3:], form="{0},a,1"))
    _, (sites, corrected) = pasted(one, two)
    assert sites.detectors == ("one a", "two a")
    assert [reading.count for reading in corrected][-4:] == [ROWS[-4][1], 1, 1, 1]


def test_scattered_corrections_and_the_hour_that_comes_twice_are_no_block(tmp_path):
    assert len(read(tmp_path, table(LONG + [(t, d, 99) for t, d, _ in LONG[::8]]))) == len(LONG)
    night = long_form(24, 15, "a", datetime(2026, 10, 25))
    assert len(read(tmp_path, table(night + [(t, d, 99) for t, d, _ in night[8:12]]))) == 24
    with pytest.raises(UsageError, match="two values"):
        read(tmp_path, table(night + [(t, d, 99) for t, d, _ in night[8:13]]))


def test_every_column_is_listed_as_taken_or_left(tmp_path):
    recording = read(tmp_path, table(ROWS, "Number,time,D1,D2,D3,sky", "{3},{0},{1},{2},0,clear"))
    assert "count from 'D1', 'D2', 'D3', a column per detector; left out 'Number', 'sky'" in told(recording)
    assert "counts were assumed; see --quantity" in told(recording)


def test_a_total_among_the_rows_is_left_out_or_pointed_out(tmp_path, pasted):
    (path := tmp_path / "a.csv").write_text(table(long_form(detectors=["N", "S", "Total"])))
    _, (without, kept) = pasted(path)
    assert (without.detectors, kept.detectors) == (("N", "S"), ("N", "S", "Total"))
    assert "left out detector 'Total'" in told(without)
    assert "Total may be a total" in told(kept)


def test_hours_from_1_that_never_reach_24_are_ends_or_starts(tmp_path, pasted):
    (path := tmp_path / "a.csv").write_text(table(ROWS[1:13], "date,hour,count", "{0:%F,%H},{1}"))
    _, found = pasted(path)
    assert [recording.first % 86400 for recording in found] == [0, 3600]


@pytest.mark.parametrize(
    "options",
    [
        "--value-column cuont",
        "--value-column count=cuont",
        "--detector-column detecter",
        "--time-column zzz",
        "--skip-column zzz",
        "--unit vehs",
    ],
)
def test_a_mistyped_name_is_mended(tmp_path, pasted, options):
    (path := tmp_path / "a.csv").write_text(table(LONG))
    _, (recording, *_) = pasted(path, *options.split())
    assert counts(recording) == expected(LONG)


def test_a_refusal_in_a_fleet_prints_a_command_for_that_site(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "run_locally", lambda given, processes: map(jobs.run_job, given))
    (path := tmp_path / "a.csv").write_text(table(LONG[:8], "time,detector,cars,vans", "{0},{1},{2},3"))
    refusal = invoke("replay", "--fleet", path, status=1).stderr
    command = next(line for line in refusal.splitlines() if line.startswith("  edgecast "))
    assert "--value-column cars --fleet" in command
    invoke(*shlex.split(command)[1:])


def test_a_few_corrections_at_the_end_are_no_detector(tmp_path):
    mended = [(t, d, 99) for t, d, _ in LONG[-6::2]]
    recording = read(
        tmp_path, table(LONG + mended, "time,detector,count,town,status", "{0},{1},{2},Kew,s{2}")
    )
    assert counts(recording) == expected([*LONG[:-6], *LONG[-5::2], *mended])


def test_rows_150_seconds_apart_make_five_minutes(tmp_path):
    recording = read(
        tmp_path, table((DAY + timedelta(seconds=150 * i), "a", 5) for i in range(20)), interval=300
    )
    assert recording.periods() == {150}


def test_a_lack_of_memory_is_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "_replay_site", lambda *given: bytearray(2**62))
    assert "not enough memory" in invoke("replay", tmp_path / "a.csv", status=1).stderr


def test_a_class_named_like_a_count_does_not_hide_the_others(tmp_path, pasted):
    (path := tmp_path / "a.csv").write_text(
        table([(*r[:2], r[1] // 5) for r in ROWS], "time,cars,heavy vehicles", "{0},{1},{2}")
    )
    _, (both, *_) = pasted(path)
    assert set(both.detectors) == {"cars", "heavy vehicles"}


def test_a_running_sum_named_count_is_a_question(tmp_path, pasted):
    totals = [(row[0], sum(earlier[1] for earlier in ROWS[:at])) for at, row in enumerate(ROWS)]
    (path := tmp_path / "a.csv").write_text(table(totals, "time,count", "{0},{1}"))
    assert "running sum" in pasted(path)[0]
