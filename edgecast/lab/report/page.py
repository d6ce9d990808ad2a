"""The report as one HTML page."""

from typing import NamedTuple

from edgecast.engine.forecast.members import MEMBERS
from edgecast.lab.alerts import wording
from edgecast.lab.conditions import OVERALL, conditions_of
from edgecast.lab.pages import render
from edgecast.lab.report import charts, labels, summary
from edgecast.lab.report.data import ReportData
from edgecast.lab.report.faults import SITE
from edgecast.lab.report.summary import SeriesSummary
from edgecast.progress import Progress
from edgecast.text import UNITS

# Series that get each, which keeps the page small enough to mail.
MAX_CHARTS, MAX_TIMELINES, MAX_SPARKLINES = 24, 48, 1000
MAX_NAMED = 6
MAX_PLOTTED = 24  # alerts


class ReportSource(NamedTuple):
    name: str  # of the site, or of the files
    zone: str | None  # None: as the files' stamps give it
    replayed: bool


def page(data: ReportData, source: ReportSource) -> str:
    shown = summary.of_series(data)
    detectors = [one for one in shown if data.scope.pooled[one.row]]
    groups = [one for one in shown if not data.scope.pooled[one.row]]
    healthy = sorted((one for one in detectors if not one.concerns), key=_good_traffic, reverse=True)
    flagged = sorted((one for one in detectors if one.concerns), key=lambda one: one.urgency, reverse=True)
    ranked = healthy[:1] + flagged + groups + healthy[1:]
    with Progress("Drawing", min(len(ranked), MAX_CHARTS), "series") as progress:
        drawn = {one.row: charts.series(data, one) for one in progress.track(ranked[:MAX_CHARTS])}
    on_timeline = sorted(
        sorted(flagged + healthy, key=lambda one: (not one.concerns, one.good))[:MAX_TIMELINES]
    )
    return render(
        __package__,
        "report.html",
        source=source,
        data=data,
        scope=data.scope,
        summary=summary.of_forecasts(data),
        site_gaps=summary.of_site(data),
        totals=data.accuracy.by_quantity(),
        detectors=detectors,
        groups=groups,
        plotted=data.alerts[:MAX_PLOTTED],
        wording=wording,
        detector_count=len({data.scope.series[one.row].detector for one in detectors}),
        flagged=flagged[:MAX_NAMED],
        flagged_count=len({data.scope.series[one.row].detector for one in flagged}),
        more_flagged=len(flagged[MAX_NAMED:]),
        featured=max((one for one in detectors if one.row in drawn), key=_good_traffic, default=None),
        quantities=sorted({one.quantity for one in detectors}),
        on_timeline=on_timeline,
        drawn=drawn,
        sparklines={one.row: charts.sparkline(data, one.row) for one in ranked[:MAX_SPARKLINES]},
        members=[member.title for member in MEMBERS.values()],
        charts=charts,
        labels=labels,
        conditions_of=conditions_of,
        OVERALL=OVERALL,
        SITE=SITE,
        UNITS=UNITS,
    )


def _good_traffic(one: SeriesSummary) -> tuple[bool, bool, float]:
    return not one.concerns, one.quantity == "count", one.sums[0].truth
