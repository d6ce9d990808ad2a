"""`edgecast replay`, and the examples on its two pages."""

import csv
import gzip
import json
import re
import shlex
import subprocess
from datetime import datetime, timedelta
from statistics import fmean

import numpy as np
import pytest
from msgspec.structs import replace

from edgecast.engine.metrics import pooled
from tests.support.command import ROOT, SAMPLE_COUNTS, edgecast, invoke
from tests.support.roads import HOUR, MONDAY, Site, counts
from tests.support.tables import long_form, table


def run(*arguments, **options):
    return invoke("replay", *arguments, **options)


@pytest.fixture
def small(tmp_path):
    (path := tmp_path / "small.csv").write_text(table(long_form(24, 5)))
    return path


def test_the_scorecard_is_what_the_written_forecasts_earn(tmp_path):
    rows = list(csv.DictReader(SAMPLE_COUNTS.read_text().splitlines()))
    rows = [tuple(row.values()) for row in rows if row["detector"] in ("85_03", "85_17")][:500]
    out = tmp_path / "out.csv"
    done = edgecast("replay", "-", "--json", "--out", out, input=table(rows, form="{0},{1},{2}"))
    card, written = json.loads(done.stdout), list(csv.DictReader(out.read_text().splitlines()))
    assert "Replaying" in done.stderr
    assert (card["readings"], card["interval"], card["horizons"]) == (500, 900, [1, 2, 4])
    assert list(written[0]) == ["detector", "quantity", "start", "horizon", "value", "low", "high", "quality"]
    assert len({(row["detector"], row["start"], row["horizon"]) for row in written}) == len(written) == 1500
    assert all(re.fullmatch(r"\d+\.\d+", row[key]) for row in written for key in ("value", "low", "high"))
    truth = {(name, datetime.fromisoformat(time + "Z")): float(count) for time, name, count in rows}
    for score in card["scores"] + card["overall"]:
        errors, lasts, inside = [], [], []
        for row in written:
            name, start = row["detector"], datetime.fromisoformat(row["start"])
            if (
                score["detector"] in (name, "all")
                and int(row["horizon"]) == score["horizon"]
                and (name, start) in truth
            ):
                actual = truth[name, start]
                errors.append(abs(float(row["value"]) - actual))
                lasts.append(abs(truth[name, start - timedelta(minutes=15 * score["horizon"])] - actual))
                inside.append(float(row["low"]) <= actual <= float(row["high"]))
        by_hand = (
            len(errors),
            fmean(errors),
            fmean(e * e for e in errors) ** 0.5,
            fmean(inside),
            1 - sum(errors) / sum(lasts),
        )
        keys = "points", "mae", "rmse", "coverage", "skill_last"
        assert [score[key] for key in keys] == pytest.approx(by_hand, abs=1e-4)


def test_gzip_on_standard_input_gives_the_same(small):
    piped = run("-", input=gzip.compress(small.read_bytes())).stdout
    assert piped == run(small).stdout
    assert re.search(r"^b +12 \(60 min\) +12 ", piped, re.MULTILINE)


def test_finer_rows_are_summed(tmp_path, small):
    rows = long_form(24, 5)
    sums = [
        (t, d, sum(row[2] for row in rows[i : i + 6 : 2])) for i, (t, d, _) in enumerate(rows) if i % 6 < 2
    ]
    (summed := tmp_path / "summed.csv").write_text(table(sums))
    assert run(small, "--interval", 900, "--out", "-").stdout == run(summed, "--out", "-").stdout


def test_the_config_gives_defaults_and_its_state_is_untouched(tmp_path, small):
    config = tmp_path / "unit.toml"
    config.write_text(
        'site="x"\ntimezone="Asia/Tokyo"\nstate_dir="state"\ninterval=600\nhorizons=[3]\nout_of_service=["b"]'
    )
    card = json.loads(run(small, "--config", config, "--json").stdout)
    assert (card["interval"], card["horizons"], card["first"]) == (600, [3], "2026-03-17T02:30:00Z")
    assert card["not_learned"] == {"b": {"out_of_service": 12}}
    assert json.loads(run(small, "--config", config, "--horizons", "2, 1", "--json").stdout)["horizons"] == [
        1,
        2,
    ]
    assert not (tmp_path / "state").exists()


def test_ids_cannot_run_as_formulas(tmp_path):
    ids = ["=1+1", "+x", "-x", "@x", "a;=1", "b,c"]
    (path := tmp_path / "ids.csv").write_text(table(long_form(3, detectors=ids), form='{0},"{1}",{2}'))
    written = run(path, "--out", "-").stdout
    assert {row[0] for row in csv.reader(written.splitlines()[1:])} == {
        "'=1+1",
        "'+x",
        "'-x",
        "'@x",
        "a;=1",
        "b,c",
    }
    assert '\n"a;=1",' in written


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("absent.csv", 2, "no such file"),
        (".", 2, "folder"),
        ("--out small.csv", 2, "one of the inputs"),
        ("--out no/folder.csv", 1, "No such file"),
        ("--horizons 0", 2, "--horizons"),
        ("--horizons soon", 2, "--horizons"),
        ("--interval 700", 2, "do not divide a day"),
        ("--timezone Europe/Berln", 2, "Europe/Berlin"),
        ("--holidays XX", 2, "XX"),
        ("--encoding rot13", 2, "not an encoding"),
        ("--model small.csv", 1, "small.csv"),
        ("--fleet --out x.csv", 2, "one site"),
        ("--jobs 2", 2, "--fleet"),
        ("--score-from soon", 2, "'soon' is not a day"),
        ("--score-from=", 2, "'' is not a day"),
        ("--score-from 2026-02-30", 2, "is not a day"),
        ("--score-from 2026-03", 2, "is not a day"),
        ("--score-from 2026-03-17T12:00", 2, "is not a day"),
        ("--score-from 03/04/2026", 2, "could be two days"),
        ("--score-from 2026-03-18", 2, "after the last reading, which is of 2026-03-17"),
    ],
)
def test_bad_usage_names_the_cause(small, monkeypatch, arguments, status, words):
    monkeypatch.chdir(small.parent)
    before = small.read_text()
    assert words in run(small, *arguments.split(), status=status).stderr
    assert small.read_text() == before


@pytest.mark.parametrize(
    "typed",
    ["2026-3-4", "20260304", "4.3.2026", "'4 March 2026'", "04/03/2026 --day-first", "3/4/26 --month-first"],
)
def test_the_first_scored_day_as_users_type_it(small, typed):
    card = json.loads(run(small, "--json", "--score-from", *shlex.split(typed)).stdout)
    assert (card["score_from"], card["overall"][0]["points"]) == ("2026-03-04", 2 * 23)


def blocks(page, language):
    return re.findall(rf"```{language}(.*?)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("options", "text"), blocks("files.md", "csv"), ids=range(5))
def test_the_tables_in_the_docs(options, text):
    card = json.loads(run("-", "--json", *options.split(), input=text).stdout)
    assert (card["first"], card["last"]) == ("2026-03-17T07:00:00Z", "2026-03-17T07:15:00Z")
    north = next(score for score in card["scores"] if (score["detector"], score["horizon"]) == ("north", 1))
    # The last value misses by 41 - 38, and the percentage is of 38.
    assert north["mae"] / (1 - north["skill_last"]) == pytest.approx(3)
    assert 100 * north["mae"] / north["mape"] == pytest.approx(38)


@pytest.mark.parametrize(
    "block",
    [text for _, text in blocks("try.md", "sh") if "travel_times.csv" in text],
    ids=["site", "fleet", "alert"],
)
def test_the_commands_in_the_docs(tmp_path, block):
    *setup, line = block.splitlines()
    subprocess.run(["sh", "-ec", "\n".join(setup)], cwd=tmp_path, check=True)
    (tmp_path / "sample_data").mkdir()
    for sample in SAMPLE_COUNTS.parent.glob("*.csv"):
        (tmp_path / "sample_data" / sample.name).write_text("\n".join(sample.read_text().splitlines()[:200]))
    assert "travel_time" in edgecast(*shlex.split(line)[1:], cwd=tmp_path).stdout


def test_pooled_skill_is_that_of_all_points_though_one_detector_is_late():
    readings = [r for r in counts(9, HOUR) if r.detector == "d0" or r.start >= MONDAY + 36 * HOUR]
    site = Site(HOUR, (1,)).send_at_once(*readings).finish()
    truth = {(r.detector, r.start - HOUR): r.count for r in readings}
    errors = np.array(
        [
            abs(np.array(forecasts) - truth.get((series.detector, one.origin), np.nan))
            for one in site.rounds
            for series, forecasts in zip(
                one.series, np.dstack([one.value, one.last, one.weekly])[:, 0], strict=True
            )
        ]
    )
    (overall,) = pooled(site.engine.scores())
    for skill, column in ((overall.skill_last, 1), (overall.skill_weekly, 2)):
        sums = errors[~np.isnan(errors[:, column])].sum(0)
        assert skill == pytest.approx(1 - sums[0] / sums[column], rel=1e-5)


def test_a_series_with_a_skill_of_one_can_be_pooled():
    (score,) = Site(HOUR, (1,)).send(*counts(1, HOUR, (900,))).engine.scores()
    (overall,) = pooled([replace(score, skill_weekly=1.0, weekly_error=3.0, paired_error=0.0)])
    assert overall.skill_weekly == 1
