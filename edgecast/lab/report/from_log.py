"""Findings from a unit's database: the forecasts that it issued and the readings that it logged.

The public views cannot be read by time, so this reads the tables of daemon/storage/schema.py. Each stretch
is a query of its own, because a long read would make a running daemon's write-ahead log grow.
"""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

import numpy as np

from edgecast.arrays import Ints
from edgecast.engine.durations import DAY
from edgecast.engine.records import Series
from edgecast.engine.settings import FORECASTABLE, MAX_HORIZON, MAX_INTERVAL, MIN_INTERVAL
from edgecast.errors import EdgecastError, UsageError
from edgecast.files.spacing import span
from edgecast.formats.payloads import MAX_INSTANT, MAX_VALUE
from edgecast.lab.progress import Progress
from edgecast.lab.report.findings import Findings
from edgecast.lab.report.frame import GOOD, Frame, Stretch, state_code, without_strays
from edgecast.store.read_only import connect_read_only

_KEY_BASE = 1 << 20  # makes one number of a detector's id, a quantity's and a horizon
# SQLite has no checksums, so a worn card can put anything in a row. Such rows are passed over.
_SOUND = f"""origin BETWEEN 0 AND {MAX_INSTANT} AND horizon BETWEEN 1 AND {MAX_HORIZON}
    AND interval BETWEEN {MIN_INTERVAL} AND {MAX_INTERVAL} AND {DAY} % interval = 0"""
_LATEST = f"""SELECT DISTINCT CAST(interval AS INTEGER), CAST(horizon AS INTEGER) FROM forecast
    WHERE origin = (SELECT origin FROM forecast WHERE {_SOUND} ORDER BY origin DESC LIMIT 1) AND {_SOUND}"""
# Hops from origin to origin, where DISTINCT would visit every forecast.
_ORIGINS = f"""WITH RECURSIVE hop (at) AS (
        SELECT -1 UNION ALL
        SELECT (SELECT min(origin) FROM forecast WHERE origin > at) FROM hop WHERE at < {MAX_INSTANT}
    )
    SELECT at, ifnull((SELECT CAST(interval AS INTEGER) FROM forecast WHERE origin = at LIMIT 1), 0)
    FROM hop WHERE at BETWEEN 0 AND {MAX_INSTANT}"""
_REPORTING = f"""SELECT DISTINCT detector, {", ".join(f"{quantity} NOTNULL" for quantity in FORECASTABLE)}
    FROM bin WHERE start BETWEEN ? AND ? AND interval = ?"""


def _as_lists(table: str, time: str, *columns: str, where: str = "1") -> str:
    """A query for each column as one text of integers, which takes half the time of fetching rows."""
    lists = ", ".join(f"group_concat(CAST(ifnull({column}, 0) AS INTEGER))" for column in (time, *columns))
    return f"SELECT {lists} FROM {table} WHERE {time} BETWEEN ? AND ? AND interval = ? AND {where}"


_FORECAST_KEY = f"(detector * {_KEY_BASE} + quantity) * {_KEY_BASE} + horizon"
_FORECASTS = _as_lists("forecast", "origin", _FORECAST_KEY, "value", "low", "high")
_READINGS = {
    q: _as_lists(
        "bin",
        "start",
        "detector",
        f"round(1000 * {q})",
        f"{q}_quality",
        where=f"{q} BETWEEN 0 AND {MAX_VALUE}",
    )
    for q in FORECASTABLE
}


def read_log(
    path: Path, utc_offset: Callable[[int], int], days: int | None = None, detectors: Sequence[str] = ()
) -> Findings:
    """Of the last `days` of the log, and of these detectors. By default all."""
    try:
        with closing(connect_read_only(path)) as db:
            return _Log(db, path).findings(utc_offset, days, detectors)
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise EdgecastError(f"{path}: cannot read this as a unit's edgecast.db: {error}") from error


class _Log:
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path
        self._names = {number: str(text) for number, text in db.execute("SELECT id, text FROM name")}
        self._ids = {text: number for number, text in self._names.items()}

    def findings(self, utc_offset: Callable[[int], int], days: int | None, wanted: Sequence[str]) -> Findings:
        latest = self._db.execute(_LATEST).fetchall()
        if not latest:
            raise EdgecastError(f"{self._path} holds no forecast yet; `edgecast status` says why")
        interval, horizons = latest[0][0], tuple(sorted({horizon for _, horizon in latest}))
        logged, intervals = np.array(self._db.execute(_ORIGINS).fetchall(), int).T
        alike = logged[intervals == interval]
        alike = alike[(alike - alike[-1]) % interval == 0]
        origins = without_strays(alike)
        first, last = int(origins[0]), int(origins[-1])
        series = self._series(first, last, interval, wanted)
        since = max(first, last + interval - days * DAY) if days else first
        findings = Findings(Frame(series, interval, horizons, since, last, utc_offset))
        findings.note_strays(len(alike) - len(origins))
        if others := len(logged) - len(alike):
            findings.notes.append(
                f"Intervals left out, from before they were set to {span(interval)}: {others:,}."
            )
        if wanted:
            findings.notes.append('Only chosen detectors are covered; "the site" means those.')
        self._read(findings, first)
        return findings

    def _series(self, first: int, last: int, interval: int, wanted: Sequence[str]) -> tuple[Series, ...]:
        exists = "SELECT 1 FROM forecast WHERE quantity = ? LIMIT 1"
        forecast = [q for q in FORECASTABLE if q in self._ids]
        forecast = [q for q in forecast if self._db.execute(exists, (self._ids[q],)).fetchall()]
        found = {
            Series(self._names[detector], quantity)
            for detector, *values in self._db.execute(_REPORTING, (first, last, interval)).fetchall()
            for quantity, is_there in zip(FORECASTABLE, values, strict=True)
            if is_there and quantity in forecast and detector in self._names
        }
        if not found:
            raise EdgecastError(f"{self._path} holds no reading; `edgecast status` says why")
        known = sorted({one.detector for one in found})
        for name in wanted:
            if name not in known:
                near = get_close_matches(name, known, 5, 0)
                raise UsageError(
                    f"--detector: {self._path} has no {name!r}; it has {', '.join(map(repr, near))}"
                )
        return tuple(one for one in sorted(found) if not wanted or one.detector in wanted)

    def _read(self, findings: Findings, first: int) -> None:
        frame = findings.frame
        reader = _Reader(self._db, frame, self._ids)
        start, lead = first, frame.horizons[-1] * frame.interval
        with Progress("Reading", (frame.end - first) // frame.interval, "intervals") as progress:
            while start < frame.end:
                stretch = frame.blank(start, frame.first if start < frame.first else frame.end)
                end = int(stretch.starts[-1]) + frame.interval
                reader.put_readings(stretch)
                if end + lead > frame.first:
                    reader.put_forecasts(stretch)
                findings.add(stretch)
                following = reader.following(end)
                progress.advance((following - start) // frame.interval)
                start = following


class _Reader:
    """Rows into a stretch's arrays. A row that has no place there is passed over."""

    def __init__(self, db: sqlite3.Connection, frame: Frame, ids: dict[str, int]) -> None:
        self._db, self._frame, self._ids = db, frame, ids
        keys = [ids[detector] * _KEY_BASE + ids[quantity] for detector, quantity in frame.series]
        self._rows = _places(keys)
        self._cells = _places(key * _KEY_BASE + horizon for key in keys for horizon in frame.horizons)
        self._states = _lookup({0: GOOD} | {number: state_code(text) for text, number in ids.items()})

    def following(self, start: int) -> int:
        """The first interval from `start` on that has anything, or else the frame's end."""
        frame, found = self._frame, [self._frame.end]
        for table, time in (("bin", "start"), ("forecast", "origin")):
            query = f"SELECT {time} FROM {table} WHERE {time} BETWEEN ? AND ? ORDER BY 1 LIMIT 1"
            found += chain.from_iterable(self._db.execute(query, (start, frame.last)))
        return start + max(int(min(found)) - start, 0) // frame.interval * frame.interval

    def put_readings(self, stretch: Stretch) -> None:
        for quantity in self._frame.quantities:
            at, (detectors, values, qualities) = self._select(_READINGS[quantity], stretch)
            rows, states = self._rows(detectors * _KEY_BASE + self._ids[quantity]), self._states(qualities)
            known = (at >= 0) & (rows >= 0) & (states >= 0)
            stretch.values[at[known], rows[known]] = values[known] / 1000
            stretch.states[at[known], rows[known]] = states[known]

    def put_forecasts(self, stretch: Stretch) -> None:
        at, (keys, value, low, high) = self._select(_FORECASTS, stretch)
        cells = self._cells(keys)
        known = (at >= 0) & (cells >= 0)
        known &= (low >= 0) & (low <= value) & (value <= high) & (high <= 1000 * MAX_VALUE)
        issued = stretch.issued.reshape(len(stretch.starts), -1, 3)
        issued[at[known], cells[known]] = np.column_stack([value, low, high])[known] / 1000

    def _select(self, query: str, stretch: Stretch) -> tuple[Ints, list[Ints]]:
        """Each row's interval, from its first column, and the other columns."""
        starts = stretch.starts.tolist()
        (lists,) = self._db.execute(query, (starts[0], starts[-1], self._frame.interval))
        instants, *others = (np.fromstring(text or "", int, sep=",") for text in lists)
        return _places(starts)(instants), others


def _lookup(table: dict[int, int]) -> Callable[[Ints], Ints]:
    """The table as a function of arrays, with -1 for a key that it lacks."""
    keys, values = np.array(sorted(table.items())).T

    def look_up(wanted: Ints) -> Ints:
        places = np.searchsorted(keys, wanted) % len(keys)
        found: Ints = np.where(keys[places] == wanted, values[places], -1)
        return found

    return look_up


def _places(keys: Iterable[int]) -> Callable[[Ints], Ints]:
    return _lookup({key: place for place, key in enumerate(keys)})
