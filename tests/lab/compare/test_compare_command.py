"""`edgecast compare` on parts of the real samples."""

import csv
import json
from datetime import UTC, datetime

import numpy as np
import pytest

from edgecast.engine.records import Series
from edgecast.engine.site import Engine
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.compare import boosting
from edgecast.lab.compare.plan import PRESETS, Plan
from edgecast.lab.compare.series_data import WEEK, collect_series
from edgecast.lab.replay import replay
from tests.support.browser import view
from tests.support.command import SAMPLE_COUNTS, SAMPLE_TRAVEL_TIMES, edgecast, invoke
from tests.support.tables import long_form, read, table

AWKWARD = "<b>$a_{$ & b"
BASELINES = ["last value", "weekly average", "edgecast"]


def excerpt(sample, path, names, until):
    head, *rows = csv.reader(sample.read_text().splitlines())
    rows = [[time, names[name], value] for time, name, value in rows if name in names and time < until]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([head, *rows])
    return path


@pytest.fixture
def counts(tmp_path):
    path = excerpt(SAMPLE_COUNTS, tmp_path / "counts.csv", {"85_02": AWKWARD, "85_06": "north"}, "2024-04-27")
    with path.open("a") as file:
        file.write("2024-04-18T00:00:00,brief,3\n2024-04-18T00:15:00,brief,4\n")
    return path


def test_the_flow_study_in_two_processes_with_its_page(counts, tmp_path):
    done = edgecast(
        "compare", counts, "--preset", "b", "--jobs", 2, "--json", "--report", tmp_path / "page.html"
    )
    (study,) = json.loads(done.stdout)["studies"]
    assert "Flow study: 60 steps" in done.stderr
    assert [series["detector"] for series in study["series"]] == [AWKWARD, "north"]
    assert "its 2 readings" in study["skipped"]["brief"]
    for series in study["series"]:
        assert (series["train_readings"], series["test_readings"]) == (285, 99)
        for horizon, points in ((1, 96), (2, 95)):  # three have no reading from a week before
            rows = [row for row in series["rows"] if row["horizon"] == horizon]
            assert [row["method"] for row in rows] == [*PRESETS["B"].methods, *BASELINES]
            assert {row["points"] for row in rows} == {points}
            assert all(0 < row["nrmse"] < 1.5 and row["mape"] > 0 for row in rows)
            assert all(row["step_microseconds"] is not None for row in rows[:10])

    seen = view(tmp_path / "page.html")
    assert AWKWARD in seen.headings
    assert "b" not in seen.tags
    assert len(seen.images) == 1 + 2 * 2
    assert [row[0] for row in seen.tables[0][1:]] == [one["method"] for one in study["ranking"]]
    assert f"{study['series'][0]['rows'][0]['rmse']:.2f}" in seen.tables[1][1]
    assert "Left out brief" in seen.text


def test_edgecast_and_the_last_value_are_scored_as_from_a_replay(counts):
    done = invoke("compare", counts, "--preset", "B", "--detector", "north", "--horizons", 2, "--json")
    (series,) = json.loads(done.stdout)["studies"][0]["series"]
    recording, north = read_files([counts], FileOptions(horizons=(2,))), Series("north", "count")
    predicted = {
        round_.origin + 1800: round_.value[round_.series.index(north), 0]
        for output in replay(Engine(recording.settings, load_model()), recording)
        for round_ in output.rounds
        if north in round_.series
    }
    true = {reading.start: reading.count for reading in recording if reading.detector == "north"}
    first, last = (datetime.fromisoformat(series[edge]).timestamp() for edge in ("test_from", "test_until"))
    starts = [start for start in true if first < start <= last and start - WEEK in true]
    errors = {
        "edgecast": [predicted[start] - true[start] for start in starts],
        "last value": [true[start - 1800] - true[start] for start in starts],
        "weekly average": [true[start - WEEK] - true[start] for start in starts],
    }
    for row in series["rows"][-3:]:
        assert row["mae"] == pytest.approx(np.abs(errors[row["method"]]).mean())


def test_the_engine_does_not_wait_for_series_that_are_absent_or_have_ended(tmp_path):
    rows = [row for at, row in enumerate(long_form(9000, 60)) if row[1] == "a" or at < 100]
    wanted = [Series("a", "count"), Series("b", "count"), Series("a", "travel_time")]
    recording, fed = read(tmp_path, table(rows)), []
    datasets = collect_series(
        recording, recording.settings, load_model(), wanted, Plan(train=200, test=50), fed.append
    )
    assert [(data.series, len(data.times)) for data in datasets] == [(wanted[0], 250), (wanted[1], 50)]
    assert sum(fed) < len(rows) / 2


def test_a_later_start_and_a_test_to_the_end(counts):
    choices = ["--from", "2024-04-23", "--train", 100, "--to-end", "--lags", 2, "--horizons", 1, "--json"]
    (series,) = json.loads(invoke("compare", counts, "--detector", "north", *choices).stdout)["studies"][0][
        "series"
    ]
    assert datetime.fromisoformat(series["test_from"]) == datetime(2024, 4, 26, tzinfo=UTC)
    assert (series["train_readings"], series["test_readings"]) == (100, 96)
    assert "No weekly average" in series["notes"][0]


def test_the_travel_time_study_as_a_table_and_a_page(tmp_path, monkeypatch):
    monkeypatch.setattr(boosting, "TREES", (1, 10, 100))
    links = excerpt(SAMPLE_TRAVEL_TIMES, tmp_path / "links.csv", {"385883366": "link"}, "2025-07-11")
    text = invoke(
        "compare", links, "--horizons", "1,4", "--peak", "7-9", "--report", tmp_path / "page.html"
    ).stdout
    seen = view(tmp_path / "page.html", width=500)
    ranking, errors, trade_off, influence = seen.tables
    assert [row[0] for row in errors[1:]] == ["GBRT", "random forest", "ARIMA", *BASELINES] * 2
    assert {"peak MAPE", "off-peak MAPE"} < set(errors[0])
    assert np.shape(trade_off) == (5, 5)
    assert sum(float(row[1]) for row in influence[1:]) == pytest.approx(100, abs=0.5)
    assert len(seen.images) == 5
    assert "Peak is 07:00–09:00" in text
    printed = [line.split() for line in text.splitlines()]
    assert all(" ".join(row).split() in printed for row in ranking + errors + trade_off + influence)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--detector", "nort"], 2, "no 'nort'; the nearest are north"),
        (["--detector", "brief"], 1, "brief: its 2 readings"),
        (["--from", "2030-01-01"], 1, "north: it has no count from 2030-01-01 on"),
        (["--peak", "9-7"], 2, "such as 7-9,16-18"),
        (["--peak", "morning"], 2, "such as 7-9,16-18"),
        (["--test", 50, "--to-end"], 2, "not both"),
        (["--report", "no/such/folder/page.html"], 2, "no/such/folder"),
    ],
)
def test_a_refusal_names_its_cause(counts, arguments, status, message):
    done = invoke("compare", counts, *arguments, status=status)
    assert message in done.stderr
    assert not done.stdout


def test_the_report_cannot_replace_an_input(counts):
    before = counts.read_bytes()
    assert "counts.csv" in invoke("compare", counts, "--report", counts, status=2).stderr
    assert counts.read_bytes() == before


def test_speeds_have_no_study(counts):
    counts.write_text(counts.read_text().replace("detector,count", "detector,speed"))
    assert "not of speed" in invoke("compare", counts, "--quantity", "speed", status=2).stderr
