"""Play the sample through a broker and the daemon, and show how the forecasts fared."""

import sqlite3
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from itertools import groupby
from pathlib import Path
from statistics import quantiles

import edgecast
from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.plan import Alert, Group, Threshold
from edgecast.engine.records import CLEAR, Reading
from edgecast.files import FileOptions, Recording, read_files
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.model_file import load_model
from edgecast.formats.payloads import Step, as_time
from edgecast.lab.demo.site import DemoSite
from edgecast.lab.replay import Backtest
from edgecast.lab.scorecard import as_text
from edgecast.progress import Progress
from edgecast.text import number, utc_stamp

SAMPLE = Path(edgecast.__file__).parent / "sample_data" / "junction_counts.csv"
DETECTORS = 4
GROUP, ALERT = "junction", "busy"
SHOWN_FROM, SHOWN_FOR = 5 * HOUR, 10 * HOUR
LEARNING_SECONDS = 15
STRIDE = 24  # intervals published at once while fast-forwarding
CHART, WIDTH = 23, 80
Show = Callable[[str], None]
Wording = Callable[[AlertMessage], str]


def run_demo(url: str, days: int, pause: float, show: Show, wording: Wording) -> None:
    """Fast-forward through `days`, then go through a morning with `pause` seconds an interval."""
    sample = read_files([SAMPLE], FileOptions())
    detectors = busiest(sample)[:DETECTORS]
    intervals = by_interval(sample, detectors)

    def between(first: int, end: int) -> list[list[Reading]]:
        return [readings for start, readings in intervals.items() if first <= start < end]

    mornings = [sample.first + day * DAY + SHOWN_FROM for day in range(days + 1)]
    group, alert = plan_for(detectors, intervals)
    with tempfile.TemporaryDirectory(prefix="edgecast-demo-") as folder:
        with DemoSite(url, Path(folder), sample.interval, group, alert) as site:
            show(
                f"Real counts from the {DETECTORS} busiest detectors of a junction go over MQTT to the "
                "edgecast daemon,\nwhich has never seen this road.\n\n"
                f"  counts in      {site.topics.reading('<detector>')}\n"
                f"  forecasts out  {site.topics.forecast('<detector>', 'count')}\n"
                f"  alerts out     {site.topics.alert('<name>')}\n"
            )
            site.start()
            morning = mornings[_fast_forward(site, [between(at - DAY, at) for at in mornings])]
            _follow(site, between(morning, morning + SHOWN_FOR), pause, show, wording)
        _score(site, show)
    show("\nNext, on your own counts:  edgecast replay FILE.csv")


def busiest(sample: Recording) -> list[str]:
    totals: Counter[str] = Counter()
    for reading in sample:
        totals[reading.detector] += round(reading.count or 0)
    return [name for name, _ in totals.most_common()]


def by_interval(sample: Recording, detectors: list[str]) -> dict[int, list[Reading]]:
    played = (reading for reading in sample if reading.detector in detectors)
    return {start: list(readings) for start, readings in groupby(played, lambda reading: reading.start)}


def plan_for(detectors: list[str], intervals: dict[int, list[Reading]]) -> tuple[Group, Alert]:
    # As an operator might choose it: what the busiest twentieth of the intervals exceed.
    busy = round(quantiles(map(_total, intervals.values()), n=20)[-1], -1)
    return Group(GROUP, tuple(detectors)), Alert(ALERT, Threshold(GROUP, "count", busy, above=True))


def _fast_forward(site: DemoSite, days: list[list[list[Reading]]]) -> int:
    """Returns the last day played: a slow machine gets fewer, so that the demo still ends in time."""
    deadline = time.monotonic() + LEARNING_SECONDS
    total = sum(len(readings) for day in days for readings in day)
    with Progress("Learning from the days before", total, "readings") as progress:
        for index, day in enumerate(days):
            batch: list[Reading] = []
            for readings in day:
                batch += readings
                # Only an interval that every detector has reported closes at once.
                if (len(batch) >= STRIDE * DETECTORS and len(readings) == DETECTORS) or readings is day[-1]:
                    site.play(batch)
                    progress.advance(len(batch))
                    batch = []
            if index and time.monotonic() > deadline:
                return index
    return len(days) - 1


def _total(readings: list[Reading]) -> float:
    return sum(reading.count or 0 for reading in readings)


def _follow(
    site: DemoSite, intervals: list[list[Reading]], pause: float, show: Show, wording: Wording
) -> None:
    detector = site.group.members[0]
    counts = {r.start: r.count or 0 for readings in intervals for r in readings if r.detector == detector}
    scale = 50 * (int(max(counts.values()) * 1.15) // 50 + 1)
    first = as_time(intervals[0][0].start)
    show(
        f"\n{first:%A} {first.day} {first:%B %Y}, detector {detector}: vehicles in each 15 minutes.\n"
        "Each forecast (|) and its 80% band (---) is published before the count (o) is sent.\n"
        f"On the right is the group {GROUP}, all {DETECTORS} together, and the chance given beforehand\n"
        f"that it is above {site.alert.threshold.value:.0f}. That is the alert {ALERT}; * marks a change.\n\n"
        f"time   forecast  80% band  count  0{scale:>{CHART}}  {GROUP} count {ALERT:>5}"
    )
    standing = {alert.name: alert for alert in site.take_alerts()}
    _tell([alert for alert in standing.values() if alert.state != CLEAR], show, wording)
    for readings in intervals:
        start = readings[0].start
        step, whole = (
            next((s for s in site.latest[name].forecasts if s.start == as_time(start)), None)
            for name in (detector, GROUP)
        )
        site.play(readings)
        if step and whole and start in counts:
            observed, chance = number(site.latest[GROUP].observed, ".0f"), (whole.chances or {}).get(ALERT)
            line = chart_line(step, counts[start], scale)
            show(f"{line}  {whole.value:8.1f} {observed:>5} {number(chance, '.0%'):>5}")
            time.sleep(pause)
        _tell(site.take_alerts(), show, wording)


def _tell(alerts: list[AlertMessage], show: Show, wording: Wording) -> None:
    for alert in alerts:
        show(textwrap.fill(wording(alert), WIDTH, initial_indent="     * ", subsequent_indent=" " * 7))


def chart_line(step: Step, count: float, scale: float) -> str:
    low, value, high, actual = (
        min(round(v / scale * CHART), CHART) for v in (step.low, step.value, step.high, count)
    )
    chart = [" "] * (CHART + 1)
    chart[low : high + 1] = "-" * (high + 1 - low)
    chart[value], chart[actual] = "|", "o"
    band = f"{step.low:.0f}-{step.high:.0f}"
    return f"{step.start:%H:%M}  {step.value:8.1f}  {band:>8}  {count:5.0f}  {''.join(chart)}"


def _score(site: DemoSite, show: Show) -> None:
    """Replay the daemon's log for the figures, and check that they are those of its own forecasts."""
    recording = read_files([site.database], FileOptions(timezone="UTC", groups=(site.group,)))
    backtest = Backtest(recording, load_model())
    replayed = {
        (series.detector, utc_stamp(issued.origin + horizon * recording.interval), horizon, value)
        for output in backtest.outputs()
        for issued in output.rounds
        for series, values in zip(issued.series, issued.value.tolist(), strict=True)
        for horizon, value in zip(recording.settings.horizons, values, strict=True)
    }
    with closing(sqlite3.connect(site.database)) as db:
        logged = set(db.execute("SELECT detector, start, horizon, value FROM forecasts"))
    show(f"\nScorecard of the whole run, first hours included\n{as_text(backtest.scorecard())}")
    show(
        f"Scored by replaying the daemon's database, which reproduced {len(logged & replayed):,} "
        f"of its {len(logged):,} forecasts."
    )
