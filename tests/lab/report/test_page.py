"""What the page says, and the two commands that write it."""

import base64
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from edgecast.lab.report import charts, summary
from edgecast.lab.report import page as pages
from edgecast.lab.report.from_log import read_log
from tests.support.broker import Broker, Client
from tests.support.browser import view
from tests.support.command import SAMPLE_COUNTS, edgecast, invoke
from tests.support.daemon import T0, Daemon, stamp
from tests.support.logs import waves, write_log
from tests.support.site import traffic

HOUR = 3600
HOSTILE = "<b>$x$ & {{ 7*7 }}</b>"


def data_of(folder, counts, forecast, **options):
    return read_log(write_log(folder / "db", counts, forecast, interval=HOUR, **options), lambda instant: 0)


def drawings(html):
    return [base64.b64decode(code).decode() for code in re.findall(r'base64,([^"]+)"', html)]


def test_a_replay_in_a_browser(tmp_path):
    header, *rows = SAMPLE_COUNTS.read_text().splitlines()
    rows = [row for row in rows if row < "2024-04-28" and re.search(",85_(03|17),", row)]
    rows = [re.sub(r"(?<=,85_03,).*", "0", row) if row > "2024-04-27" else row for row in rows]
    path, out = tmp_path / "junction.csv", tmp_path / "report.html"
    path.write_text("\n".join([header, *rows]).replace("85_03", HOSTILE))
    done = edgecast("replay", path, "--timezone", "America/Los_Angeles", "--report", out)

    seen = view(out)
    assert seen.headings[:3] == [
        "Traffic forecasts: junction.csv",
        "The forecasts beat repeating the last value and the weekly average at every horizon",
        "1 of 2 detectors needs a look",
    ]
    assert "18 Apr 2024 00:00 to 28 Apr 2024 00:00 (America/Los_Angeles)" in seen.text
    assert f"{HOSTILE}: stuck at zero since Sat 27 Apr" in seen.text
    assert "script" not in seen.tags
    for caption in (
        "85_17: forecast, band",
        "Mean absolute error",
        "Gaps",
        "The average week",
        "The blend's",
    ):
        assert any(image.startswith(caption) for image in seen.images), caption
    _, _, _, points, mae, *_, last, weekly = re.search(r"^all +(1 .*)", done.stdout, re.MULTILINE)[1].split()
    first_horizon = seen.tables[0][1]
    assert [first_horizon[index] for index in (0, 1, 4, 5)] == ["15 min", points, last, weekly]
    assert float(first_horizon[2]) == pytest.approx(float(mae), abs=0.056)
    for condition in ("overall", "peak", "unusual"):
        *_, points, _, _, _, _, _, band, last, _ = re.search(f"^{condition} .*", done.stdout, re.M)[0].split()
        row = next(row for row in seen.tables[1] if row[0] == condition.capitalize())
        assert [row[index] for index in (1, 2, 5, 7)] == ["15 min", points, last, band]
    assert "Peak: 06:00-10:00 and 15:00-19:00 on workdays" in seen.text
    assert "Congested" not in seen.text


def test_a_running_unit_and_a_copy_of_its_database(tmp_path):
    out = tmp_path / "report.html"
    with (
        Broker(tmp_path) as broker,
        Daemon(tmp_path / "unit", broker.url) as daemon,
        Client(broker) as client,
    ):
        client.publish_all(traffic(24, ["a"]))
        daemon.wait(lambda: daemon.count("forecasts") == 24 * 5)
        assert invoke("report", "--config", daemon.config, "--out", out).stdout == f"Wrote {out}\n"
        daemon.stop()
    html = out.read_text()
    assert "Traffic forecasts: cab-1" in html
    assert "too early to judge" in html
    assert "10 Mar 2026 08:00 to 10 Mar 2026 10:00" in html
    assert ">09:30<" in drawings(html)[0]

    copy = shutil.copytree(daemon.state, tmp_path / "cab-9", ignore=shutil.ignore_patterns("reserve"))
    before = {file: file.read_bytes() for file in copy.iterdir()}
    assert "Times are in UTC" in invoke("report", copy, "--out", out).stderr
    html = out.read_text()
    assert "Traffic forecasts: cab-9" in html
    assert "10 Mar 2026 07:00 to 10 Mar 2026 09:00" in html
    assert "weights are not known" not in html
    assert {file: file.read_bytes() for file in copy.iterdir()} == before


@pytest.mark.parametrize(
    ("days", "factor", "headline"),
    [
        (14, 1, "The forecasts beat repeating the last value and the weekly average at every horizon"),
        (3, 1, "The forecasts beat repeating the last value at every horizon"),
        (14, 1.14, "The forecasts beat the simple baselines only in part; their bands are too narrow"),
        (3, 2, "The forecasts were no better than repeating the last value; their bands are too narrow"),
        (0.5, 1, "It is too early to judge the forecasts"),
    ],
)
def test_the_summary_follows_the_errors(tmp_path, days, factor, headline):
    counts, means = waves(int(days * 24), 4, HOUR)
    assert summary.of_forecasts(data_of(tmp_path, counts, factor * means)).headline == headline


def test_a_units_peak_leaves_out_its_holidays(tmp_path):
    good_friday = int(datetime(2026, 4, 3, tzinfo=UTC).timestamp())
    counts, means = waves(48, 1, HOUR, good_friday - 24 * HOUR)
    log = write_log(tmp_path / "db", counts, means, interval=HOUR, start=good_friday - 24 * HOUR)
    invoke("report", log, "--timezone", "Europe/Berlin", "--holidays", "DE", "--out", tmp_path / "out")
    errors = abs(counts - means)[[4, 5, 6, 7, 13, 14, 15, 16]]  # Thursday's, in UTC
    row = rf"Peak</td><td>1 h</td>\s*<td>8</td><td>{errors.mean():.1f}<"
    assert re.search(row, (tmp_path / "out").read_text())


def test_a_handful_of_forecasts_is_not_judged(tmp_path):
    data = data_of(tmp_path, *waves(100, 1, HOUR), horizons=(96,))
    assert summary.of_forecasts(data).tone == "early"


def test_each_detector_is_blamed_only_for_its_own_faults(tmp_path):
    counts, means = waves(100, 6, HOUR)
    counts[:50, 0] = counts[90:, 1] = counts[10:20, 2] = counts[60:70] = counts[-1, 5] = np.nan
    counts[:, 3] *= 0
    faults = {(at, 4): "from_a_later_release" for at in range(9)}
    data = data_of(tmp_path, counts, means, faults=faults)
    assert [one.concerns for one in summary.of_series(data)] == [
        [],
        ["no reading since Sat 14 Mar 01:00"],
        ["no reading in 11% of the intervals"],
        ["never measured anything but zero"],
        ["not learned from in 10% of the intervals"],
        [],
    ]
    assert summary.of_site(data).sentences == [
        "For 10 h in all, 10% of the period, there was no reading from any detector."
    ]


def test_every_quality_that_a_unit_logs_is_named(tmp_path):
    qualities = {
        "partial": "partly counted",
        "late": "late",
        "future": "wrong clock",
        "out_of_service": "out of service",
        "impossible": "impossible values",
        "wrong_period": "wrong period",
        "stuck_at_zero": "stuck at zero",
        "stuck": "stuck at a value",
        "from_a_later_release": "not learned from",
    }
    faults = {(at, column): quality for column, quality in enumerate(qualities) for at in range(10, 20)}
    path = write_log(tmp_path / "db", *waves(48, len(qualities), 3600), faults=faults, interval=3600)
    data = read_log(path, lambda instant: 0)
    concerns = [one.concerns for one in summary.of_series(data)]
    assert concerns == [[f"{words} in 21% of the intervals"] for words in qualities.values()]
    assert "Gaps and faults" in charts.timeline(data, summary.of_series(data))


def test_a_silence_is_dated_from_before_the_period(tmp_path):
    counts, means = waves(100, 2, HOUR)
    counts[50:] = counts[25:, 1] = np.nan
    path, out = write_log(tmp_path / "db", counts, means, interval=HOUR), tmp_path / "report.html"
    invoke("report", path, "--days", 1, "--out", out)
    assert "No detector has reported since Thu 12 Mar 09:00." in out.read_text()
    data = read_log(path, lambda instant: 0, days=3)
    assert summary.of_series(data)[1].concerns == ["no reading since Wed 11 Mar 08:00"]


def test_a_large_site_is_listed_whole_and_drawn_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "MAX_CHARTS", 2)
    counts, means = waves(30, 300, HOUR)
    counts[20:, 7] = np.nan
    html = pages.page(data_of(tmp_path, counts, means), pages.ReportSource("big", "UTC", replayed=False))
    assert "d7" in re.findall(r"<h3>(\w+)", html)
    assert html.count('<svg class="spark"') == 300
    assert "2 of 300 series are drawn" in html
    assert "weights are not known" in html
    assert len(html) < 1e6


@pytest.mark.parametrize(
    "rows",
    [
        [(0, "a", 5, "")],
        [(at, name, count, time) for at in range(9) for name, count, time in (("a", 0, ""), ("b", "", 0))],
    ],
    ids=["one reading", "nothing but zeros"],
)
def test_the_thinnest_files_still_get_a_page(tmp_path, rows):
    path, out = tmp_path / "thin.csv", tmp_path / "report.html"
    lines = [",".join([stamp(T0 + 300 * at), *map(str, cells)]) for at, *cells in rows]
    path.write_text("\n".join(["time,detector,count,travel_time", *lines]))
    invoke("replay", path, "--interval", 300, "--report", out)
    assert "too early to judge" in out.read_text()
    assert not re.search(r"\b(nan|None)\b", re.sub(r'base64,[^"]+', "", out.read_text()))


def test_mistakes_are_named_before_any_work(tmp_path):
    log, out = write_log(tmp_path / "edgecast.db", *waves(3, 2)), tmp_path / "report.html"
    for arguments, status, words in [
        (["report", log, "--out", log], 2, "one of the inputs"),
        (["report", log, "--out", tmp_path / "no" / "r.html"], 2, "there is no folder"),
        (["report", log, "--out", out, "--detector", "D1"], 2, "has no 'D1'; it has 'd1'"),
        (["report", log, "--out", out, "--timezone", "Europe/Berln"], 2, "Europe/Berlin"),
        (["report", SAMPLE_COUNTS, "--out", out], 1, "replay --report"),
        (["report", SAMPLE_COUNTS.parent, "--out", out], 1, "there is no"),
        (["report", "--config", tmp_path / "none.toml", "--out", out], 2, "none.toml"),
        (["replay", log, "--report", log], 2, "one of the inputs"),
        (["replay", log, "--report", out, "--out", out], 2, "the same file"),
        (["replay", log, "--report", out, "--fleet"], 2, "--report is for one site"),
    ]:
        said = invoke(*arguments, status=status).stderr
        assert words in said
        assert "Reading" not in said
    assert not out.exists()
    with closing(sqlite3.connect(log)) as db:
        assert db.execute("SELECT count(*) FROM readings").fetchone() == (6,)


@pytest.mark.parametrize("module", ["matplotlib", "jinja2", "markupsafe"])
def test_a_missing_extra_is_named_before_the_replay(tmp_path, module):
    program = f"import sys; sys.modules['{module}'] = None; from edgecast.cli import main; main()"
    command = [sys.executable, "-c", program, "replay", SAMPLE_COUNTS, "--report", tmp_path / "report.html"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: this needs {module}")
    assert "'lab' extra" in done.stderr
