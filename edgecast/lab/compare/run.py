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
from edgecast.lab.compare.pairs import Unfit
from edgecast.lab.compare.plan import FLOW_HORIZONS, PRESETS, Plan
from edgecast.lab.compare.results import TITLES, Comparison, Study
from edgecast.lab.compare.scoring import Outcome, ranking
from edgecast.lab.compare.track import Track, follow
from edgecast.progress import Progress

STUDIES = {"count": "flow", "travel_time": "travel_time"}
MAX_JOBS = 8  # by default; each takes up to 600 MB
KEPT = 24  # outcomes a study keeps whole, for the figures


@dataclass(frozen=True)
class Findings:
    comparison: Comparison
    outcomes: dict[str, list[Outcome]]  # by study: those of its first series


def compare(recording: Recording, model: Model, plan: Plan, jobs: int | None = None) -> Findings:
    quantities = [quantity for quantity in STUDIES if quantity in recording.quantities]
    if not quantities:
        raise UsageError(
            f"the studies are of count and travel_time, not of {', '.join(recording.quantities)}"
        )
    detectors = _chosen(recording.detectors, plan.detectors)
    usual = recording.settings.horizons
    horizons = {"count": plan.horizons or FLOW_HORIZONS, "travel_time": plan.horizons or usual}
    settings = replace(recording.settings, horizons=tuple(sorted({*usual, *horizons["count"]})))
    wanted = [Series(detector, quantity) for quantity in quantities for detector in detectors]
    with Progress("Running edgecast", unit="readings") as progress:
        tracks = follow(recording, settings, model, wanted, plan, progress.advance)

    studies, outcomes = [], {}
    for quantity in quantities:
        name, own = STUDIES[quantity], [track for track in tracks if track.series.quantity == quantity]
        skipped = dict.fromkeys(
            detectors, f"it has no {quantity}" + f" from {plan.since} on" * bool(plan.since)
        )
        results = []
        kept: list[Outcome] = []
        for track, outcome in zip(own, _outcomes(own, horizons[quantity], plan, jobs), strict=True):
            if isinstance(outcome, Unfit):
                skipped[track.series.detector] = str(outcome)
                continue
            del skipped[track.series.detector]
            results.append(outcome.result)
            if len(kept) < KEPT:
                kept.append(outcome)
        published = PRESETS[plan.preset].published_rmse
        protocol = _module(quantity).describe(plan)
        studies.append(
            Study(name, protocol, horizons[quantity], ranking(results, published), results, skipped)
        )
        outcomes[name] = kept
    if not any(study.series for study in studies):
        reasons = [f"{detector}: {why}" for study in studies for detector, why in study.skipped.items()]
        raise EdgecastError("\n  ".join(["no detector can be studied", *reasons[:10]]))
    return Findings(Comparison(recording.interval, studies), outcomes)


def _chosen(present: Sequence[str], asked: Sequence[str]) -> list[str]:
    for name in asked:
        if name not in present:
            near = ", ".join(get_close_matches(name, present, 5, cutoff=0))
            raise UsageError(f"--detector: the files have no {name!r}; the nearest are {near}")
    return sorted(set(asked or present))


def _module(quantity: str) -> Any:
    """Imported on demand: LightGBM and statsmodels take seconds to load, in every process."""
    return import_module("edgecast.lab.compare." + ("flow" if quantity == "count" else "travel"))


def _study(track: Track, horizons: tuple[int, ...], plan: Plan, tick: Callable[[], None]) -> Outcome | Unfit:
    try:
        outcome: Outcome = _module(track.series.quantity).study(track, horizons, plan, tick)
    except Unfit as reason:
        return reason
    return outcome


def _outcomes(
    tracks: Sequence[Track], horizons: tuple[int, ...], plan: Plan, jobs: int | None
) -> Iterator[Outcome | Unfit]:
    if not tracks:
        return
    jobs = min(jobs or min(cpu_count(), MAX_JOBS), len(tracks))
    quantity = tracks[0].series.quantity
    ticks = _module(quantity).ticks(horizons, plan)
    with (
        Progress(TITLES[STUDIES[quantity]], len(tracks) * ticks, "steps") as progress,
        parallel_config("loky", inner_max_num_threads=1),
    ):
        shown = 0

        def show(steps: int = 1) -> None:
            nonlocal shown
            shown += steps
            progress.advance(steps)

        tick = show if jobs == 1 else lambda: None  # another process cannot reach the display
        tasks = (delayed(_study)(track, horizons, plan, tick) for track in tracks)
        for done, outcome in enumerate(Parallel(jobs, return_as="generator")(tasks), 1):
            show(done * ticks - shown)
            yield outcome
