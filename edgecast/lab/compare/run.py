"""Both studies over a recording, one series to a process."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config

from edgecast.engine.model import Model
from edgecast.engine.records import Series
from edgecast.errors import EdgecastError, UsageError
from edgecast.files import Recording
from edgecast.lab.compare.pairs import UnsuitableSeries
from edgecast.lab.compare.plan import FLOW_HORIZONS, PRESETS, Plan
from edgecast.lab.compare.results import TITLES, CompareResult, Study
from edgecast.lab.compare.scoring import SeriesRun, ranking
from edgecast.lab.compare.series_data import SeriesData, collect_series
from edgecast.lab.replay import detectors_only
from edgecast.progress import Progress

STUDIES = {"count": "flow", "travel_time": "travel_time"}
MAX_JOBS = 8  # by default; each takes up to 600 MB
MAX_DRAWN = 24  # series that a study keeps whole, for the figures


@dataclass(frozen=True)
class CompareRun:
    comparison: CompareResult
    series_runs: dict[tuple[str, str], SeriesRun]  # by study and detector: each study's first ones


def compare(recording: Recording, model: Model, plan: Plan, jobs: int | None = None) -> CompareRun:
    quantities = [quantity for quantity in STUDIES if quantity in recording.quantities]
    if not quantities:
        raise UsageError(
            f"the studies are of count and travel_time, not of {', '.join(recording.quantities)}"
        )
    detectors = _chosen(recording.detectors, plan.detectors)
    usual = recording.settings.horizons
    horizons = {"count": plan.horizons or FLOW_HORIZONS, "travel_time": plan.horizons or usual}
    settings = replace(
        detectors_only(recording).settings, horizons=tuple(sorted({*usual, *horizons["count"]}))
    )
    wanted = [Series(detector, quantity) for quantity in quantities for detector in detectors]
    with Progress("Running edgecast", unit="readings") as progress:
        datasets = collect_series(recording, settings, model, wanted, plan, progress.advance)

    studies, series_runs = [], {}
    for quantity in quantities:
        name, own = STUDIES[quantity], [data for data in datasets if data.series.quantity == quantity]
        skipped = dict.fromkeys(
            detectors, f"it has no {quantity}" + f" from {plan.since} on" * bool(plan.since)
        )
        results = []
        for data, series_run in zip(own, _series_runs(own, horizons[quantity], plan, jobs), strict=True):
            if isinstance(series_run, UnsuitableSeries):
                skipped[data.series.detector] = str(series_run)
                continue
            del skipped[data.series.detector]
            results.append(series_run.result)
            if len(results) <= MAX_DRAWN:
                series_runs[name, data.series.detector] = series_run
        published = PRESETS[plan.preset].published_rmse
        protocol = _module(quantity).describe(plan)
        studies.append(
            Study(name, protocol, horizons[quantity], ranking(results, published), results, skipped)
        )
    if not any(study.series for study in studies):
        reasons = [f"{detector}: {why}" for study in studies for detector, why in study.skipped.items()]
        raise EdgecastError("\n  ".join(["no detector can be studied", *reasons[:10]]))
    return CompareRun(CompareResult(recording.interval, studies), series_runs)


def _chosen(present: Sequence[str], asked: Sequence[str]) -> list[str]:
    for name in asked:
        if name not in present:
            near = ", ".join(get_close_matches(name, present, 5, cutoff=0))
            raise UsageError(f"--detector: the files have no {name!r}; the nearest are {near}")
    return sorted(set(asked or present))


def _module(quantity: str) -> Any:
    """Imported on demand: LightGBM and statsmodels take seconds to load, in every process."""
    return import_module("edgecast.lab.compare." + ("flow" if quantity == "count" else "travel"))


def _study(
    data: SeriesData, horizons: tuple[int, ...], plan: Plan, advance: Callable[[], None]
) -> SeriesRun | UnsuitableSeries:
    try:
        series_run: SeriesRun = _module(data.series.quantity).study(data, horizons, plan, advance)
    except UnsuitableSeries as reason:
        return reason
    return series_run


def _series_runs(
    datasets: Sequence[SeriesData], horizons: tuple[int, ...], plan: Plan, jobs: int | None
) -> Iterator[SeriesRun | UnsuitableSeries]:
    if not datasets:
        return
    jobs = min(jobs or min(cpu_count(), MAX_JOBS), len(datasets))
    quantity = datasets[0].series.quantity
    steps = _module(quantity).steps(horizons, plan)
    with (
        Progress(TITLES[STUDIES[quantity]], len(datasets) * steps, "steps") as progress,
        parallel_config("loky", inner_max_num_threads=1),
    ):
        advance = progress.advance if jobs == 1 else lambda: None  # other processes cannot reach it
        tasks = (delayed(_study)(data, horizons, plan, advance) for data in datasets)
        for done, series_run in enumerate(Parallel(jobs, return_as="generator")(tasks), 1):
            progress.advance(done * steps - progress.done)
            yield series_run
