"""The report as one HTML page."""

from typing import NamedTuple

from edgecast.engine.forecast.members import MEMBERS
from edgecast.lab.pages import render
from edgecast.lab.report import charts, labels, summary
from edgecast.lab.report.data import ReportData
from edgecast.lab.report.faults import SITE
from edgecast.lab.report.summary import SeriesSummary
from edgecast.progress import Progress

# Series that get each, which keeps the page small enough to mail.
MAX_CHARTS, MAX_TIMELINES, MAX_SPARKLINES = 24, 48, 1000
MAX_NAMED = 6


class ReportSource(NamedTuple):
    name: str  # of the site, or of the files
    zone: str | None  # None: as the files' stamps give it
    replayed: bool


def page(data: ReportData, source: ReportSource) -> str:
    scope = data.scope
    detectors = summary.of_series(data)
    healthy = sorted((one for one in detectors if not one.concerns), key=_good_traffic, reverse=True)
    flagged = sorted((one for one in detectors if one.concerns), key=lambda one: one.urgency, reverse=True)
    ranked = healthy[:1] + flagged + healthy[1:]
    quantities = [q for q in scope.quantities if any(one.quantity == q for one in detectors)]
    totals = data.accuracy.by_quantity()
    with Progress("Drawing", min(len(ranked), MAX_CHARTS), "series") as progress:
        drawn = {one.row: charts.series(data, one) for one in progress.track(ranked[:MAX_CHARTS])}
    weights = data.blend.by_horizon()
    on_timeline = sorted(sorted(ranked, key=lambda one: (not one.concerns, one.good))[:MAX_TIMELINES])
    return render(
        __package__,
        "report.html",
        source=source,
        scope=scope,
        notes=data.notes,
        summary=summary.of_forecasts(data),
        site_gaps=summary.of_site(data),
        detectors=detectors,
        detector_count=len({scope.series[one.row].detector for one in detectors}),
        flagged=flagged[:MAX_NAMED],
        flagged_count=len({scope.series[one.row].detector for one in flagged}),
        more_flagged=len(flagged[MAX_NAMED:]),
        featured=max((one for one in detectors if one.row in drawn), key=_good_traffic, default=None),
        quantities=quantities,
        totals=totals,
        errors={quantity: charts.errors(data, quantity) for quantity in totals},
        weeks=[charts.week(data, quantity) for quantity in quantities],
        timeline=on_timeline and charts.timeline(data, on_timeline),
        on_timeline=len(on_timeline),
        episodes=data.faults.longest(),
        drawn=drawn,
        sparklines={one.row: charts.sparkline(data, one.row) for one in ranked[:MAX_SPARKLINES]},
        weights=weights is not None and charts.weights(data, weights),
        latest_weights=data.blend.latest,
        members=[member.title for member in MEMBERS.values()],
        labels=labels,
        SITE=SITE,
    )


def _good_traffic(one: SeriesSummary) -> tuple[bool, bool, float]:
    return not one.concerns, one.quantity == "count", one.sums[0].truth
