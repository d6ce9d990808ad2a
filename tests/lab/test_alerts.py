"""The back-test of alerts, and that groups count in no total: in the scorecard, the files and the report."""

import csv
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from edgecast.config import Config
from edgecast.engine.plan import Threshold
from edgecast.lab.alerts.scores import AlertTally, Change, unusual_alarms
from edgecast.lab.compare import series_data
from edgecast.lab.report.from_log import read_log
from edgecast.lab.train import holdout
from tests.support.browser import view
from tests.support.command import edgecast, invoke
from tests.support.daemon import reading, stamp
from tests.support.roads import DAY, HOUR, MONDAY, counts, flow
from tests.support.site import OfflineUnit

CONFIG = """site = "cab-1"
timezone = "UTC"
interval = 3600
horizons = [1, 2]
group = [{name = "both", members = ["d0", "d1"]}, {name = "ghost", members = ["d0", "d9"]}]
alert = [
    {name = "=<b>busy", detector = "both", quantity = "count", above = 1600, chance = 0.3},
    {name = "quiet", detector = "d1", quantity = "count", below = 15},
    {name = "slow", detector = "d0", quantity = "travel_time", above = 60},
]
"""
DAYS = 17


def scored(readings, changes, since=0, planned=0):
    """Readings of a quarter of an hour each: `x` is past the threshold, and `?` is missing."""
    tally = AlertTally("a", Threshold("d", "count", 1, True), 900, since * 900)
    starts, values = 900 * np.arange(len(readings)), [{"x": 2, ".": 1, "?": np.nan}[c] for c in readings]
    tally.hold(starts[planned:], np.array(1), np.array(0.2), np.array(0))
    for piece in np.array_split(np.arange(len(starts)), 3):
        tally.observe(starts[piece], np.take(values, piece))
    return tally.score(Change("a", 900 * time, state, (*reason, None)[0]) for time, state, *reason in changes)


@pytest.mark.parametrize(
    ("readings", "changes", "options", "expected"),
    [
        ("...xx...", [(1, "expected"), (4, "active"), (7, "clear")], {}, (1, 1, 0, 0, 2700)),
        ("...xx...", [(3, "expected"), (4, "active")], {}, (1, 1, 0, 0, 900)),
        ("...xx...", [(4, "active")], {}, (1, 0, 1, 0, None)),
        ("...xx...", [(1, "expected"), (3, "clear"), (4, "active")], {}, (1, 0, 1, 1, None)),
        ("..???...", [(1, "expected"), (4, "clear", "no_data")], {}, (0, 0, 0, 0, None)),
        ("x....x.....x", [], {}, (2, 0, 2, 0, None)),
        ("x.....x.", [(1, "active")], {}, (1, 0, 1, 0, None)),
        ("x...x...", [(1, "active"), (2, "expected"), (3, "clear")], {}, (1, 0, 1, 0, None)),
        ("...xxx..", [(1, "expected"), (2, "clear")], {"since": 4}, (0, 0, 0, 0, None)),
        ("x.......", [], {"planned": 2}, (0, 0, 0, 0, None)),
    ],
)
def test_episodes_hits_misses_false_alarms_and_lead(readings, changes, options, expected):
    score = scored(readings, changes, **options)
    assert (score.episodes, score.hits, score.misses, score.false_alarms, score.median_lead) == expected


def test_alarms_of_unusual_traffic_are_counted_from_the_first_scored_interval():
    changes = [
        Change("unusual/a/1", time, state, None) for time in (1, 2, 3) for state in ("active", "clear")
    ]
    assert unusual_alarms([*changes, Change("jam", 3, "active", None)], 1) == {"a/1": 2}


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two lanes with a surge on the last day, replayed by the installed command."""

    def rate(start, peak):
        return flow(start, peak) * (3 if 9 <= (start - MONDAY) / HOUR - 24 * (DAYS - 1) < 17 else 1)

    folder, readings = tmp_path_factory.mktemp("alerts"), counts(DAYS, HOUR, rate=rate)
    data, config = folder / "counts.csv", folder / "edgecast.toml"
    data.write_text(
        "time,detector,count\n" + "".join(f"{stamp(r.start)},{r.detector},{r.count}\n" for r in readings)
    )
    config.write_text(CONFIG)
    outputs = [f"--{name}={name}.csv" for name in ("out", "chances", "alerts")] + ["--report=report.html"]
    done = edgecast("replay", data, "--config", config, "--json", *outputs, cwd=folder)
    card = json.loads(done.stdout)
    return SimpleNamespace(
        folder=folder, data=data, config=config, readings=readings, card=card, stderr=done.stderr
    )


def test_the_scores_follow_from_the_files(site):
    truth = Counter()
    for one in site.readings:
        truth[stamp(one.start)] += one.count
    chances, changes = rows_of(site.folder / "chances.csv"), rows_of(site.folder / "alerts.csv")
    assert list(chances[0]) == ["alert", "start", "horizon", "chance"]
    assert list(changes[0]) == ["alert", "time", "state"]
    own = [row for row in chances if row["alert"] == "'=<b>busy" and row["start"] in truth]
    forecasts = [
        r for r in rows_of(site.folder / "out.csv") if r["detector"] == "both" and r["start"] in truth
    ]
    chance, past = np.array([(float(row["chance"]), truth[row["start"]] > 1600) for row in own]).T
    said = np.array([float(row["value"]) > 1600 for row in forecasts])
    score = site.card["alerts"][0]
    assert score["brier"] == pytest.approx(np.mean((chance - past) ** 2))
    assert score["brier_yes_no"] == pytest.approx(np.mean(said != past))
    top = chance >= 0.8
    expected = {"chance": chance[top].mean(), "observed": past[top].mean(), "points": top.sum()}
    assert score["reliability"][4] == pytest.approx(expected)
    states = [row["state"] for row in changes if row["alert"] == "'=<b>busy"]
    pairs = Counter(zip(["clear", *states], states, strict=False))
    assert score["hits"] == pairs["expected", "active"] > 5
    assert score["misses"] == pairs["clear", "active"] > 0
    raised = Counter(row["alert"] for row in changes if row["state"] == "active" and "/" in row["alert"])
    assert raised == {f"unusual/{name}": count for name, count in site.card["unusual"].items()} != {}


def test_groups_are_scored_and_in_no_total(site):
    alone = invoke("replay", site.data, "--timezone", "UTC", "--horizons", "1,2", "--json", "--alerts", "-")
    assert alone.stdout.startswith("alert,time,state\nunusual/d")
    card = json.loads(alone.stderr[alone.stderr.index("{") :])
    assert {score["detector"] for score in site.card["scores"]} == {"both", "d0", "d1"}
    assert site.card["detectors"] == 2
    for key in ("points", "last_error"):
        assert site.card["overall"][0][key] == pytest.approx(card["overall"][0][key])
    peak, peak_alone = (one["conditions"]["peak"]["overall"][0] for one in (site.card, card))
    assert peak["points"] == peak_alone["points"]


def test_a_fleet_as_text_from_a_later_day(site):
    options = "--config", site.config, "--fleet", "--jobs", 1, "--score-from", "2026-03-17"
    done = invoke("replay", site.data, *options)
    lines = [line.split() for line in done.stdout.splitlines()]
    assert next(line for line in lines if line[:2] == ["all", "at"])[7] == str(2 * 48)
    busy = next(line for line in lines if line[:1] == ["counts/=<b>busy"])
    assert busy[1:6] == ["both", "count", ">", "1,600", "0.3"]
    assert 0 < int(busy[6]) <= 4 < site.card["alerts"][0]["episodes"]
    assert sum(map(int, next(line for line in lines if line[:1] == ["points"])[1:])) == 2 * 48
    assert "false alarm: " in done.stdout
    assert "counts: alert slow has no travel time of d0 to watch" in done.stderr


def test_the_report_of_a_replay(site):
    seen, score = view(site.folder / "report.html"), site.card["alerts"][0]
    _, busy, quiet = next(table for table in seen.tables if table[0][0] == "Alert")
    assert busy[:5] == ["=<b>busy", "both count > 1,600", "0.3", str(score["episodes"]), str(score["hits"])]
    assert quiet[1] == "d1 count < 15"
    assert any(image.startswith("Reliability") for image in seen.images)
    assert "2 detectors" in seen.text
    assert seen.tables[0][1][1] == f"{site.card['overall'][0]['points']:,}"
    assert [[row[0] for row in table[1:]] for table in seen.tables[-2:]] == [["d0", "d1"], ["both"]]
    for said in (seen.text, site.stderr):
        assert "group ghost is not forecast: there is no reading of d9" in said


def test_a_units_log_scores_as_a_replay_does(site, tmp_path):
    plan = msgspec.toml.decode(CONFIG, type=Config)
    unit = OfflineUnit(
        tmp_path, timezone="UTC", interval=HOUR, horizons=(1, 2), group=plan.group, alert=plan.alert
    )
    unit.play(reading(one.detector, one.start, one.count) for one in site.readings)
    unit.store.close()
    data = read_log(unit.store.path, lambda instant: 0)
    for logged, replayed in zip(msgspec.to_builtins(data.alerts), site.card["alerts"], strict=True):
        assert logged.pop("reliability")[0] == pytest.approx(replayed["reliability"][0], abs=1e-3)
        assert logged == pytest.approx({key: replayed[key] for key in logged} | {"chance": None}, abs=1e-3)
    assert data.unusual == site.card["unusual"]
    points = site.card["overall"][0]["points"]
    assert data.accuracy.by_quantity()["count"][0].points == data.accuracy.by_hour[:, 0, 0, 0].sum() == points

    chosen = read_log(unit.store.path, lambda instant: 0, days=2, detectors=["both"])
    assert [(one.name, one.points) for one in chosen.alerts] == [("=<b>busy", 2 * 48)]
    assert chosen.accuracy.by_quantity()["count"][0].points == 48

    older = shutil.copy(unit.store.path, tmp_path / "older.db")
    with closing(sqlite3.connect(older)) as db, db:
        db.execute("UPDATE chance SET above = 1700 WHERE above AND origin > ?", (MONDAY + 9 * DAY,))
    assert [one.above for one in read_log(older, lambda instant: 0).alerts] == [1600, 1700, None]
    with closing(sqlite3.connect(older)) as db:
        db.executescript("""DROP VIEW alerts; DROP VIEW chances; DROP VIEW detector_readings;
            DROP TABLE alert; DROP TABLE chance;
            DELETE FROM bin WHERE of_group; ALTER TABLE bin DROP COLUMN of_group""")
    data = read_log(older, lambda instant: 0)
    assert (data.alerts, data.unusual, data.accuracy.by_quantity()["count"][0].points) == ([], {}, points)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--chances c.csv", "--chances needs an alert"),
        ("--alerts counts.csv", "is one of the inputs"),
        ("--config edgecast.toml --chances edgecast.toml", "is one of the inputs"),
        ("--config edgecast.toml --chances a --alerts ./a", "--chances and --alerts name the same file"),
        ("--out - --alerts -", "--out and --alerts name the same file"),
        ("--alerts a.csv --fleet", "--alerts is for one site"),
    ],
)
def test_what_is_refused(site, monkeypatch, options, said):
    monkeypatch.chdir(site.folder)
    assert said in invoke("replay", "counts.csv", *options.split(), status=2).stderr


@pytest.mark.parametrize(("module", "command"), [(holdout, "train --out model"), (series_data, "compare")])
def test_training_and_studies_see_no_group(site, monkeypatch, module, command):
    def engine(settings, *arguments, **options):
        raise SystemExit(10 + len(settings.groups))

    monkeypatch.chdir(site.folder)
    monkeypatch.setattr(module, "Engine", engine)
    invoke(*command.split(), site.data, "--config", site.config, status=10)
