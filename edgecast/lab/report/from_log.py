"""Findings from a unit's database: the forecasts that it issued and the readings that it logged."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path

from edgecast.engine.durations import DAY
from edgecast.engine.records import Series
from edgecast.errors import EdgecastError, UsageError
from edgecast.files.spacing import span
from edgecast.lab.progress import Progress
from edgecast.lab.report.findings import Findings
from edgecast.lab.report.frame import Frame, Stretch, state_code, without_strays
from edgecast.store.columns import ColumnReader
from edgecast.store.reader import unreadable


def read_log(
    path: Path, utc_offset: Callable[[int], int], days: int | None = None, detectors: Sequence[str] = ()
) -> Findings:
    """Of the last `days` of the log, and of these detectors. By default all."""
    try:
        with ColumnReader.open(path) as db:
            return _findings(db, path, utc_offset, days, detectors)
    except (ValueError, TypeError) as error:
        raise unreadable(path, error) from error


def _findings(
    db: ColumnReader, path: Path, utc_offset: Callable[[int], int], days: int | None, wanted: Sequence[str]
) -> Findings:
    latest = db.latest_horizons()
    if latest is None:
        raise EdgecastError(f"{path} holds no forecast yet; `edgecast status` says why")
    interval, horizons = latest
    logged, intervals = db.origins()
    on_grid = logged[intervals == interval]
    on_grid = on_grid[(on_grid - on_grid[-1]) % interval == 0]
    origins = without_strays(on_grid)
    first, last = int(origins[0]), int(origins[-1])
    series = _chosen(db.series(first, last, interval), wanted, path)
    since = max(first, last + interval - days * DAY) if days else first
    findings = Findings(Frame(series, interval, horizons, since, last, utc_offset))
    findings.note_strays(len(on_grid) - len(origins))
    if others := len(logged) - len(on_grid):
        findings.notes.append(
            f"Intervals left out, from before they were set to {span(interval)}: {others:,}."
        )
    if wanted:
        findings.notes.append('Only chosen detectors are covered; "the site" means those.')
    _add_history(db, findings, first)
    return findings


def _chosen(series: list[Series], wanted: Sequence[str], path: Path) -> tuple[Series, ...]:
    if not series:
        raise EdgecastError(f"{path} holds no reading; `edgecast status` says why")
    known = sorted({one.detector for one in series})
    for name in wanted:
        if name not in known:
            near = get_close_matches(name, known, 5, 0)
            raise UsageError(f"--detector: {path} has no {name!r}; it has {', '.join(map(repr, near))}")
    return tuple(one for one in series if not wanted or one.detector in wanted)


def _add_history(db: ColumnReader, findings: Findings, start: int) -> None:
    frame = findings.frame
    lead = frame.horizons[-1] * frame.interval
    with Progress("Reading", (frame.end - start) // frame.interval, "intervals") as progress:
        while start < frame.end:
            stretch = frame.blank(start, frame.first if start < frame.first else frame.end)
            end = int(stretch.starts[-1]) + frame.interval
            _fill_readings(db, frame, stretch)
            if end + lead > frame.first:
                _fill_forecasts(db, frame, stretch)
            findings.add(stretch)
            resumes = db.first_time(end, frame.last)
            empty = max((frame.end if resumes is None else resumes) - end, 0) // frame.interval
            progress.advance(len(stretch.starts) + empty)
            start = end + empty * frame.interval


def _fill_readings(db: ColumnReader, frame: Frame, stretch: Stretch) -> None:
    for quantity in frame.quantities:
        at, rows, values, states = db.reading_columns(
            frame.series, quantity, stretch.starts, frame.interval, state_code
        )
        stretch.values[at, rows], stretch.states[at, rows] = values, states


def _fill_forecasts(db: ColumnReader, frame: Frame, stretch: Stretch) -> None:
    at, cells, bands = db.forecast_columns(frame.series, frame.horizons, stretch.starts, frame.interval)
    stretch.issued.reshape(len(stretch.starts), -1, 3)[at, cells] = bands
