"""The comparison as one HTML page."""

from edgecast.lab.compare import figures, tables
from edgecast.lab.compare.results import ENGINE
from edgecast.lab.compare.run import CompareRun
from edgecast.lab.pages import render
from edgecast.progress import Progress


def page(finished: CompareRun, sources: str) -> str:
    with Progress("Drawing", len(finished.series_runs), "series") as progress:
        drawn = {key: figures.of_series(one) for key, one in progress.track(finished.series_runs.items())}
    return render(
        __package__,
        "report.html",
        comparison=finished.comparison,
        sources=sources,
        drawn=drawn,
        figures=figures,
        tables=tables,
        ours=ENGINE,
    )
