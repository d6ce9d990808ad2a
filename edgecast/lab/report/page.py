"""The findings as one HTML page."""

from typing import NamedTuple, Self

from edgecast.engine.records import MEMBERS
from edgecast.lab.pages import render
from edgecast.lab.report import charts, verdict, wording
from edgecast.lab.report.faults import SITE
from edgecast.lab.report.findings import Findings
from edgecast.lab.report.verdict import Detector
from edgecast.progress import Progress

# Series that get each, which keeps the page small enough to mail.
MOST_CHARTS, MOST_TIMELINES, MOST_SPARKLINES = 24, 48, 1000
MOST_NAMED = 6


class Source(NamedTuple):
    name: str  # of the site, or of the files
    zone: str | None  # None: as the files' stamps give it
    replayed: bool

    @classmethod
    def of_files(cls, names: list[str], zone: str | None) -> Self:
        name = ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
        return cls(name, zone, replayed=True)


def page(findings: Findings, source: Source) -> str:
    frame = findings.frame
    detectors = verdict.detectors(findings)
    ranked = _ranked(detectors)
    troubled = [one for one in ranked if one.concerns]
    quantities = [q for q in frame.quantities if any(one.quantity == q for one in detectors)]
    totals = findings.accuracy.by_quantity()
    with Progress("Drawing", min(len(ranked), MOST_CHARTS), "series") as progress:
        drawn = {one.row: charts.detector(findings, one) for one in progress.track(ranked[:MOST_CHARTS])}
    weights = findings.blend.by_horizon()
    on_timeline = sorted(sorted(ranked, key=lambda one: (not one.concerns, one.good))[:MOST_TIMELINES])
    return render(
        __package__,
        "report.html",
        source=source,
        frame=frame,
        notes=findings.notes,
        verdict=verdict.of_forecasts(findings),
        site_gaps=verdict.of_site(findings),
        detectors=detectors,
        detector_count=len({frame.series[one.row].detector for one in detectors}),
        troubled=troubled[:MOST_NAMED],
        troubled_count=len({frame.series[one.row].detector for one in troubled}),
        more_troubled=len(troubled[MOST_NAMED:]),
        featured=max((one for one in detectors if one.row in drawn), key=_good_traffic, default=None),
        quantities=quantities,
        totals=totals,
        errors={quantity: charts.errors(findings, quantity) for quantity in totals},
        weeks=[charts.week(findings, quantity) for quantity in quantities],
        timeline=on_timeline and charts.timeline(findings, on_timeline),
        on_timeline=len(on_timeline),
        episodes=findings.faults.longest(),
        drawn=drawn,
        sparklines={one.row: charts.sparkline(findings, one.row) for one in ranked[:MOST_SPARKLINES]},
        weights=weights is not None and charts.weights(findings, weights),
        latest_weights=findings.blend.latest,
        members=[wording.MEMBER_WORDS[member] for member in MEMBERS],
        words=wording,
        SITE=SITE,
    )


def _good_traffic(one: Detector) -> tuple[bool, bool, float]:
    return not one.concerns, one.quantity == "count", one.sums[0].truth


def _ranked(detectors: list[Detector]) -> list[Detector]:
    """The busiest sound one, then those that need a look, worst first, then the rest by traffic."""
    sound = sorted((one for one in detectors if not one.concerns), key=_good_traffic, reverse=True)
    troubled = sorted((one for one in detectors if one.concerns), key=lambda one: one.urgency, reverse=True)
    return sound[:1] + troubled + sound[1:]
