"""Replay each file as a site of its own, on this machine's cores or on a Dask cluster."""

import os
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import msgspec

from edgecast.engine.records import Score
from edgecast.errors import EdgecastError, UsageError
from edgecast.formats.files import FileOptions, read_files
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import Backtest
from edgecast.lab.scorecard import ALL, LEGEND, Scorecard, pooled, table


class Site(msgspec.Struct, frozen=True):
    site: str
    file: str
    scorecard: Scorecard | None = None
    error: str | None = None


class Fleet(msgspec.Struct, frozen=True):
    """Encoded, it is what `replay --fleet --json` prints."""

    overall: dict[int, list[Score]]  # by interval, as errors of different intervals do not add up
    sites: list[Site]


@dataclass(frozen=True)
class Job:
    site: str
    path: Path
    options: FileOptions
    model: Path | None

    def failed(self, why: str) -> Site:
        return Site(self.site, str(self.path), error=why)


def jobs_for(files: Sequence[Path], options: FileOptions, model: Path | None) -> list[Job]:
    """A site is named after its file, or after its folder where files share a name, as edgecast.db does."""
    if Path("-") in files:
        raise UsageError("--fleet needs files, not standard input")
    paths = list({path.resolve(): path for path in files}.values())
    for name_of in (_stem, lambda path: path.absolute().parent.name, str):
        names = [name_of(path) for path in paths]
        if max(Counter(names).values()) == 1:
            break
    return [Job(name, path, options, model) for name, path in zip(names, paths, strict=True)]


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def run_job(job: Job, copy: Path | None = None, model_copy: Path | None = None) -> Site:
    try:
        recording = read_files([copy or job.path], job.options, shown_as=[str(job.path)])
        backtest = Backtest(recording, load_model(model_copy or job.model))
        for _ in backtest.outputs():
            pass
        return Site(job.site, str(job.path), backtest.scorecard())
    except Exception as error:  # whatever one file does, the others go on
        return job.failed(explained(error, job.path))


def explained(error: BaseException, path: Path) -> str:
    if isinstance(error, EdgecastError):
        return str(error)
    if isinstance(error, FileNotFoundError):
        return f"{path}: no such file"
    return f"{path}: {error.strerror if isinstance(error, OSError) and error.strerror else repr(error)}"


def run_locally(jobs: Sequence[Job], processes: int | None = None) -> Iterator[Site]:
    """Each process is a pool of one, so that a process that dies takes only its own file with it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting = iter(jobs)
    running: dict[Future[Site], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        for job in islice(waiting, processes or cores):
            pool = _pool()
            running[pool.submit(run_job, job)] = job, pool
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    site, pool = job.failed(f"{job.path}: its process died, perhaps out of memory"), _pool()
                else:
                    site = future.result()
                if following := next(waiting, None):
                    running[pool.submit(run_job, following)] = following, pool
                else:
                    pool.shutdown()
                yield site
    finally:
        for _, pool in running.values():
            for process in pool._processes.values():  # a public way came with Python 3.14
                process.terminate()
            pool.shutdown()


def _pool() -> ProcessPoolExecutor:
    # Ctrl-C is for the parent, which then ends the others.
    return ProcessPoolExecutor(1, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN))


def gathered(jobs: Sequence[Job], results: Iterator[Site]) -> Fleet:
    by_name = {site.site: site for site in results}
    sites = [by_name[job.site] for job in jobs]
    cards = [site.scorecard for site in sites if site.scorecard]
    overall = {
        interval: pooled(score for card in cards if card.interval == interval for score in card.scores)
        for interval in sorted({card.interval for card in cards})
    }
    return Fleet(overall, sites)


def as_text(fleet: Fleet) -> str:
    cards = {site.site: site.scorecard for site in fleet.sites if site.scorecard}
    each = [
        (msgspec.structs.replace(score, detector=name), card.interval)
        for name, card in cards.items()
        for score in card.overall
    ]
    together = [
        (msgspec.structs.replace(score, detector=f"{ALL} at {interval / 60:g} min"), interval)
        for interval, scores in fleet.overall.items()
        for score in scores
    ]
    readings, detectors = (
        sum(getattr(card, n) for card in cards.values()) for n in ("readings", "detectors")
    )
    lines = [
        f"{len(cards)} of {len(fleet.sites)} sites: {readings:,} readings of {detectors:,} detectors",
        "",
    ]
    lines += table([each, together], heading="site")
    if faulty := {name: card.not_learned for name, card in cards.items() if card.not_learned}:
        lines.append("Detectors with intervals that looked faulty")
        lines += [*(f"{name}: {', '.join(found)}" for name, found in faulty.items()), ""]
    if failed := [f"{site.site}: {site.error}" for site in fleet.sites if site.error]:
        lines += ["Failed", *failed, ""]
    return "\n".join([*lines, LEGEND])
