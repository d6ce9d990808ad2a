"""One file's replay, wherever it runs, and what becomes of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import msgspec

from edgecast.errors import EdgecastError, UsageError
from edgecast.files import FileOptions, read_files
from edgecast.files.table import stem
from edgecast.formats.model_file import load_model
from edgecast.lab.replay import Backtest
from edgecast.lab.scorecard import Scorecard

_shipped = cache(load_model)  # a process replays one site after another


class SiteResult(msgspec.Struct, frozen=True):
    site: str
    file: str
    scorecard: Scorecard | None = None
    error: str | None = None


@dataclass(frozen=True)
class SiteJob:
    site: str
    path: Path
    options: FileOptions
    score_from: date | None

    def failed(self, why: str) -> SiteResult:
        return SiteResult(self.site, str(self.path), error=why)


def jobs_for(files: Sequence[Path], options: FileOptions, score_from: date | None = None) -> list[SiteJob]:
    """A site is named after its file, or after its folder where files share a name, as edgecast.db does."""
    if Path("-") in files:
        raise UsageError("--fleet needs files, not standard input")
    paths = list({path.resolve(): path for path in files}.values())
    for name_of in (lambda path: stem(path.name), lambda path: path.absolute().parent.name, str):
        names = [name_of(path) for path in paths]
        if len(set(names)) == len(names):
            break
    return [SiteJob(name, path, options, score_from) for name, path in zip(names, paths, strict=True)]


def run_job(job: SiteJob, copy: Path | None = None, model_copy: Path | None = None) -> SiteResult:
    try:
        recording = read_files([copy or job.path], job.options, shown_as=[str(job.path)])
        model_path = model_copy or job.options.model
        backtest = Backtest(recording, load_model(model_path) if model_path else _shipped(), job.score_from)
        for _ in backtest.outputs():
            pass
        return SiteResult(job.site, str(job.path), backtest.scorecard())
    except Exception as error:  # whatever one file does, the others go on
        return job.failed(error_text(error, job.path))


def error_text(error: BaseException, path: Path) -> str:
    if isinstance(error, EdgecastError):
        return str(error) if str(path) in str(error) else f"{path}: {error}"
    if isinstance(error, FileNotFoundError):
        return f"{path}: no such file"
    return f"{path}: {error.strerror if isinstance(error, OSError) and error.strerror else repr(error)}"
