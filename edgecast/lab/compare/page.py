"""The comparison as one HTML page."""

from edgecast.lab.compare import figures, tables
from edgecast.lab.compare.results import ENGINE
from edgecast.lab.compare.run import CompareRun
from edgecast.lab.pages import render
from edgecast.progress import Progress


def page(finished: CompareRun, sources: str) -> str:
    comparison = finished.comparison
    series_runs = [(name, series_run) for name, own in finished.series_runs.items() for series_run in own]
    with Progress("Drawing", len(series_runs), "series") as progress:
        drawn = {
            (name, one.result.detector): figures.of_series(one) for name, one in progress.track(series_runs)
        }
    return render(
        __package__,
        "report.html",
        comparison=comparison,
        sources=sources,
        drawn=drawn,
        figures=figures,
        tables=tables,
        ours=ENGINE,
    )
