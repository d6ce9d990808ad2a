"""A fleet replay on this machine's cores."""

import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from multiprocessing import active_children, get_context

from edgecast.lab.fleet.jobs import SiteJob, SiteResult, run_job


def run_locally(jobs: Sequence[SiteJob], processes: int | None = None) -> Iterator[SiteResult]:
    """Each process is a pool of one, so that a process that dies takes only its own file with it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting = iter(jobs)
    running: dict[Future[SiteResult], tuple[SiteJob, ProcessPoolExecutor]] = {}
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
        for process in active_children():  # a pool cannot end its own before Python 3.14
            process.terminate()
        for _, pool in running.values():
            pool.shutdown()


def _pool() -> ProcessPoolExecutor:
    # Ctrl-C is for the parent, which then ends the others.
    return ProcessPoolExecutor(1, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN))
