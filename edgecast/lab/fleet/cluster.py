"""A fleet replay on a Dask cluster. Files travel with their tasks, as workers may not share this disk."""

import logging
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, wait

from edgecast.errors import EdgecastError, UsageError
from edgecast.files.database import whole_database
from edgecast.lab.fleet.jobs import SiteJob, SiteResult, error_text, run_job
from edgecast.store.reader import is_database

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def run_on_cluster(jobs: Sequence[SiteJob], address: str) -> Iterator[SiteResult]:
    for name in ("distributed", "distributed.client"):  # its faults are told below, without tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    unscored = {job.site: job for job in jobs}
    with _connect(address) as client:
        try:
            for site in _run(client, jobs):
                del unscored[site.site]
                yield site
        except Exception:  # Dask has many ways to say so; the sites that are done still count
            yield from (job.failed(f"{job.path}: lost the cluster at {address}") for job in unscored.values())


def _run(client: Any, jobs: Sequence[SiteJob]) -> Iterator[SiteResult]:
    waiting = list(reversed(jobs))
    running: dict[Any, SiteJob] = {}
    while waiting or running:
        # Only a few files are under way at once, so a large fleet fits in the cluster's memory.
        while waiting and len(running) < 2 * max(sum(client.nthreads().values()), 1):
            job = waiting.pop()
            try:
                model = job.options.model.read_bytes() if job.options.model else None
                running[client.submit(_run_copy, job, _packed(job.path), model, pure=False)] = job
            except (OSError, EdgecastError) as error:
                yield job.failed(error_text(error, job.path))
        for future in _finished(client, list(running)):
            job = running.pop(future)
            try:
                yield future.result()
            except KilledWorker:
                yield job.failed(f"{job.path}: its workers died, perhaps out of memory")
            except Exception as error:
                yield job.failed(error_text(error, job.path))


def _finished(client: Any, futures: list[Any]) -> list[Any]:
    while futures and not any(future.done() for future in futures):
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
        with suppress(TimeoutError):
            wait(futures, WORKER_SECONDS, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
    return [future for future in futures if future.done()]


def _connect(address: str) -> Any:
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"--scheduler: {error}; give an address such as tcp://HOST:8786") from error
    except OSError as error:
        raise EdgecastError(f"no Dask scheduler answers at {address}") from error
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
        theirs = client.run(version, "edgecast", on_error="return")
        if others := [worker for worker, found in theirs.items() if found != version("edgecast")]:
            raise EdgecastError(f"install edgecast {version('edgecast')} on the worker at {others[0]}")
    except (TimeoutError, EdgecastError) as error:
        client.close()
        raise EdgecastError(f"the cluster at {address} is not ready: {error}") from error
    return client


def _packed(path: Path) -> bytes:
    return zlib.compress(whole_database(path) if is_database(path) else path.read_bytes(), 1)


def _run_copy(job: SiteJob, packed: bytes, model: bytes | None) -> SiteResult:
    with tempfile.TemporaryDirectory() as folder:
        copy, model_copy = Path(folder, "readings"), Path(folder, "model")
        copy.write_bytes(zlib.decompress(packed))
        model_copy.write_bytes(model or b"")
        return run_job(job, copy, model_copy if model else None)
