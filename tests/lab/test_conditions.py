"""Scores by traffic condition and from a given day, against plain loops over the written forecasts."""

import csv
import json
from datetime import UTC, date, datetime, timedelta
from statistics import fmean
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edgecast.engine.records import Series
from edgecast.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab import replay
from edgecast.lab.conditions import CONDITIONS, Classifier
from edgecast.lab.report.from_replay import ReplayRecorder
from edgecast.lab.scorecard import as_json
from tests.support.command import invoke
from tests.support.tables import long_form, table

BERLIN = ZoneInfo("Europe/Berlin")
HOUR, DAY = 3600, 86400
NAN = np.nan
FIRST = datetime(2026, 5, 5, tzinfo=BERLIN)
FROM, ASCENSION = date(2026, 5, 8), date(2026, 5, 14)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Eleven days with jams, a match, a holiday, a gap, empty hours and a late newcomer."""
    folder, random, truth = tmp_path_factory.mktemp("conditions"), np.random.default_rng(0), {}
    lines = ["time,detector,count,travel_time"]
    for hour in (hour for hour in range(11 * 24) if not 100 <= hour < 106):
        time = FIRST + timedelta(hours=hour)
        for name in "ab" if hour >= 60 else "a":
            count = random.poisson((1 + 2 * (200 <= hour < 204)) * (150 - 148 * np.cos(hour * np.pi / 12)))
            seconds = round(random.uniform(55, 70) * (1 + 1.2 * random.random() * (hour % 24 in (8, 17))), 1)
            count, seconds = (0, 0) if hour % 48 == 24 else (count, seconds * (count > 0))
            lines.append(f"{time.isoformat()},{name},{count},{seconds}")
            truth.setdefault((name, "count"), {})[time] = count
            truth.setdefault((name, "travel_time"), {}).update({time: seconds} if seconds else {})
    (path := folder / "road.csv").write_text("\n".join(lines))
    options = "--timezone", "Europe/Berlin", "--holidays", "DE", "--horizons", "1,3", "--score-from", FROM
    done = invoke("replay", path, *options, "--json", "--out", folder / "out")
    return (
        path,
        truth,
        json.loads(done.stdout),
        list(csv.DictReader((folder / "out").read_text().splitlines())),
    )


def weekly_average(values, time):
    earlier = [values[t] for t in (time - timedelta(weeks=n) for n in (1, 2)) if t in values]
    return fmean(earlier) if earlier else NAN


def holds(condition, values, time):
    if condition == "peak":
        return time.weekday() < 5 and time.date() != ASCENSION and time.hour in (6, 7, 8, 9, 15, 16, 17, 18)
    if condition == "congested":
        week = sorted(value for t, value in values.items() if 1 <= (time.date() - t.date()).days <= 7)
        return bool(week) and values[time] >= 1.5 * week[len(week) * 15 // 100]
    if condition == "unusual":
        average = weekly_average(values, time)
        return abs(values[time] - average) > max(average / 4, 3 * (values[time] + average) ** 0.5)
    return True


@pytest.mark.parametrize(
    ("condition", "quantities"),
    [
        ("overall", ["count", "travel_time"]),
        ("peak", ["count", "travel_time"]),
        ("congested", ["travel_time"]),
        ("unusual", ["count"]),
    ],
)
def test_each_row_is_what_the_written_forecasts_earn(site, condition, quantities):
    _, truth, card, written = site
    rows = card if condition == "overall" else card["conditions"][condition]
    assert [score["quantity"] for score in rows["overall"][::2]] == quantities
    points = []
    for row in (row for row in written if row["quantity"] in quantities):
        values, time = truth[row["detector"], row["quantity"]], datetime.fromisoformat(row["start"])
        time, horizon = time.astimezone(BERLIN), int(row["horizon"])
        if time.date() >= FROM and time in values and holds(condition, values, time):
            earlier = (time - timedelta(hours=hours) for hours in range(horizon, 99))
            guesses = float(row["value"]), values[next(filter(values.__contains__, earlier))]
            errors = [abs(guess - values[time]) for guess in (*guesses, weekly_average(values, time))]
            inside = float(row["low"]) <= values[time] <= float(row["high"])
            points.append((row["detector"], (row["quantity"], horizon), [*errors, inside]))
    assert all(score["points"] >= 4 for score in rows["overall"])
    for score in rows["scores"] + rows["overall"]:
        key = score["quantity"], score["horizon"]
        own = [figures for name, of, figures in points if of == key and score["detector"] in (name, "all")]
        assert score["points"] == len(own)
        if own:
            error, last, weekly, inside = np.transpose(own)
            assert [
                score[name] for name in ("mae", "coverage", "skill_last", "weekly_error")
            ] == pytest.approx(
                [error.mean(), inside.mean(), 1 - error.sum() / last.sum(), np.nansum(weekly)], abs=1e-3
            )


def test_the_days_before_are_still_written(site):
    *_, written = site
    assert datetime.fromisoformat(written[0]["start"]) == FIRST + timedelta(hours=1)


def test_the_report_agrees_however_the_replay_is_cut(site, monkeypatch):
    path, _, expected, _ = site
    monkeypatch.setattr(replay, "BATCH", 25)
    recording = read_files([path], FileOptions(timezone="Europe/Berlin", holidays="DE", horizons=(1, 3)))
    backtest = replay.Backtest(recording, load_model(), FROM)
    recorder = ReplayRecorder(recording, backtest.engine, backtest.since)
    list(recorder.record(backtest.outputs()))
    card, accuracy = json.loads(as_json(backtest.scorecard())), recorder.data.accuracy
    for name, rows in (expected["conditions"] | {"overall": expected}).items():
        cut = card["conditions"].get(name, card)
        for score, again in zip(rows["overall"], cut["overall"], strict=True):
            assert again == pytest.approx(score)
            quantity = score["quantity"]
            by_horizon = accuracy.by_condition(quantity).get(name, accuracy.by_quantity()[quantity])
            sums = by_horizon[card["horizons"].index(score["horizon"])]
            for figure in ("points", "mae", "coverage", "skill_last", "weekly_error"):
                assert getattr(sums, figure) == pytest.approx(score[figure], rel=1e-4), (name, figure)


def test_a_day_whose_midnight_is_skipped_and_a_road_without_jams(tmp_path):
    # Santiago's 6 September 2026 begins at 01:00, which is 04:00 UTC. The last reading is of 05:00 UTC.
    rows = long_form(30, 60, "a", datetime(2026, 9, 5, tzinfo=UTC))
    path, out = tmp_path / "calm.csv", tmp_path / "report.html"
    path.write_text(
        table([(t, name, 100 + n) for t, name, n in rows], "time,detector,travel_time", "{0},{1},{2}")
    )
    options = "--timezone", "America/Santiago", "--score-from", "2026-09-06", "--report", out
    shown = invoke("replay", path, *options).stdout
    first_horizon = {
        words[0]: words[4:6] for words in map(str.split, shown.splitlines()) if words[1:2] == ["1"]
    }
    assert first_horizon["overall"][0] == "2"
    assert first_horizon["congested"] == first_horizon["peak"] == ["0", "-"]
    assert "Only forecasts for 2026-09-06 and later" in shown
    assert "\ncongested: travel takes at least 1.5 times" in shown
    assert "unusual" not in shown
    assert "6 Sep 2026 01:00 to 6 Sep 2026 03:00" in out.read_text()
    assert "The replay began on 4 Sep 2026" in out.read_text()


def test_a_speed_is_congested_against_the_seven_days_before():
    steps = [
        (0, 90, False),  # free flow is not known yet
        (1, 60, True),
        (2, 61, False),
        (3, NAN, False),
        (7, 59, True),
        (8, 58, False),  # the 90 is over a week old
        (30, 5, False),  # and after a long gap, so is all the rest
    ]
    days, speeds, expected = np.array(steps).T
    classifier = Classifier([Series("a", "speed")], HOUR, ())
    found = classifier.classify(DAY * days.astype(int), speeds[:, None], np.full((len(days), 1), NAN))
    assert found[list(CONDITIONS).index("congested"), :, 0].tolist() == expected.tolist()
