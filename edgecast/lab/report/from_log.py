"""A report's data from a unit's database: the forecasts that it issued and the readings that it logged."""

from collections.abc import Callable, Container, Sequence
from datetime import date
from difflib import get_close_matches
from pathlib import Path

from edgecast.engine.durations import DAY
from edgecast.engine.records import Series
from edgecast.errors import EdgecastError, UsageError
from edgecast.lab.report.data import ReportData
from edgecast.lab.report.logged_alerts import LoggedAlerts
from edgecast.lab.report.scope import Chunk, ReportScope, state_code, without_strays
from edgecast.progress import Progress
from edgecast.store.columns import ColumnReader
from edgecast.store.reader import unreadable
from edgecast.text import duration


def read_log(
    path: Path,
    utc_offset: Callable[[int], int],
    days: int | None = None,
    detectors: Sequence[str] = (),
    holidays: Container[date] = frozenset(),
) -> ReportData:
    """Of the last `days` of the log, and of these detectors. By default all."""
    try:
        with ColumnReader.open(path) as db:
            return _report_data(db, path, utc_offset, days, detectors, holidays)
    except (ValueError, TypeError) as error:
        raise unreadable(path, error) from error


def _report_data(
    db: ColumnReader,
    path: Path,
    utc_offset: Callable[[int], int],
    days: int | None,
    wanted: Sequence[str],
    holidays: Container[date],
) -> ReportData:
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
    groups = db.groups(first, last)
    data = ReportData(ReportScope(series, interval, horizons, since, last, utc_offset, holidays, groups))
    data.note_strays(len(on_grid) - len(origins))
    if others := len(logged) - len(on_grid):
        data.notes.append(
            f"Intervals left out, from before they were set to {duration(interval)}: {others:,}."
        )
    if wanted:
        data.notes.append('Only chosen detectors are covered; "the site" means those.')
    _add_history(db, data, first)
    return data


def _chosen(series: list[Series], wanted: Sequence[str], path: Path) -> tuple[Series, ...]:
    if not series:
        raise EdgecastError(f"{path} holds no reading; `edgecast status` says why")
    known = sorted({one.detector for one in series})
    for name in wanted:
        if name not in known:
            near = get_close_matches(name, known, 5, 0)
            raise UsageError(f"--detector: {path} has no {name!r}; it has {', '.join(map(repr, near))}")
    return tuple(one for one in series if not wanted or one.detector in wanted)


def _add_history(db: ColumnReader, data: ReportData, start: int) -> None:
    scope, alerts = data.scope, LoggedAlerts(db, data.scope)
    lead = scope.horizons[-1] * scope.interval
    with Progress("Reading", (scope.end - start) // scope.interval, "intervals") as progress:
        while start < scope.end:
            chunk = scope.blank(start)
            end = int(chunk.starts[-1]) + scope.interval
            _fill_readings(db, scope, chunk)
            if end + lead > scope.first:
                _fill_forecasts(db, scope, chunk)
                alerts.add(chunk)
            data.add(chunk)
            resumes = db.first_time(end, scope.last)
            empty = max((scope.end if resumes is None else resumes) - end, 0) // scope.interval
            progress.advance(len(chunk.starts) + empty)
            start = end + empty * scope.interval
    data.alerts, data.unusual = alerts.scores()


def _fill_readings(db: ColumnReader, scope: ReportScope, chunk: Chunk) -> None:
    for quantity in scope.quantities:
        at, rows, values, states = db.reading_columns(
            scope.series, quantity, chunk.starts, scope.interval, state_code
        )
        chunk.values[at, rows], chunk.states[at, rows] = values, states


def _fill_forecasts(db: ColumnReader, scope: ReportScope, chunk: Chunk) -> None:
    at, cells, bands = db.forecast_columns(scope.series, scope.horizons, chunk.starts, scope.interval)
    chunk.issued.reshape(len(chunk.starts), -1, 3)[at, cells] = bands
