"""The comparison as one HTML page."""

from edgecast.lab.compare import figures, tables
from edgecast.lab.compare.results import ENGINE
from edgecast.lab.compare.run import Findings
from edgecast.lab.pages import render
from edgecast.progress import Progress


def page(findings: Findings, sources: str) -> str:
    comparison = findings.comparison
    outcomes = [(name, outcome) for name, own in findings.outcomes.items() for outcome in own]
    with Progress("Drawing", len(outcomes), "series") as progress:
        drawn = {
            (name, one.result.detector): figures.of_series(one) for name, one in progress.track(outcomes)
        }
    return render(
        "edgecast.lab.compare",
        "report.html",
        comparison=comparison,
        sources=sources,
        drawn=drawn,
        figures=figures,
        tables=tables,
        ours=ENGINE,
    )
