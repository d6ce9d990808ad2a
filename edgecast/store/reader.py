"""Reading a unit's database from outside. Nothing in its folder is changed, and NumPy is not imported."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from edgecast.engine.settings import MAX_INTERVAL, MIN_INTERVAL
from edgecast.errors import EdgecastError
from edgecast.store.schema import FORECAST_SCALE

Row = tuple[Any, ...]

_READINGS = "SELECT CAST(strftime('%s', start) AS INTEGER), detector, quantity, value, quality FROM {}"
_INTERVALS = f"""SELECT start, interval FROM bin
    WHERE typeof(start) = 'integer' AND interval BETWEEN {MIN_INTERVAL} AND {MAX_INTERVAL} GROUP BY start"""
_LATEST_FORECASTS = f"""
    SELECT detector.text, quantity.text, origin,
        CASE quantity.text WHEN 'count' THEN count WHEN 'speed' THEN speed ELSE travel_time END,
        coalesce((SELECT text FROM name WHERE id = forecast.quality), 'ok'),
        horizon, forecast.interval, value / {FORECAST_SCALE}, low / {FORECAST_SCALE}, high / {FORECAST_SCALE}
    FROM forecast
    CROSS JOIN name AS detector ON detector.id = forecast.detector
    CROSS JOIN name AS quantity ON quantity.id = forecast.quantity
    LEFT JOIN bin ON bin.start = origin AND bin.detector = forecast.detector
    WHERE origin = (SELECT max(origin) FROM forecast WHERE origin <= ?)
    ORDER BY forecast.detector, forecast.quantity, horizon
"""


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def connect_read_only(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    # Without a write-ahead log no daemon has it open, and a plain read-only open would leave one behind.
    # The centre's copies have a journal in its place.
    mode = "mode=ro" if Path(f"{path}-wal").exists() or Path(f"{path}-journal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=10)


class DatabaseReader:
    """Raises sqlite3.Error. SQLite has no checksums, so a worn card can put any value in any column."""

    def __init__(self, path: Path) -> None:
        self._db = connect_read_only(path)

    @classmethod
    @contextmanager
    def open(cls, path: Path, name: str | None = None) -> Iterator[Self]:
        """For a `with` block, in which SQLite's errors become an EdgecastError that names the file."""
        try:
            with closing(cls(path)) as reader:
                yield reader
        except sqlite3.Error as error:
            raise unreadable(name or path, error) from error

    def close(self) -> None:
        self._db.close()

    # These need only the public views.

    def readings(self) -> Iterator[Row]:
        """Of detectors: start in epoch seconds, name, quantity, value and quality. Occupancies come last."""
        views = ["detector_readings" if self._has("detector_readings") else "readings"]
        views += ["occupancies"] * self._has("occupancies")
        return self._db.execute(" UNION ALL ".join(map(_READINGS.format, views)))

    def forecasts(self) -> Iterator[Row]:
        """Detector, quantity, start as text, horizon, value, low, high and quality."""
        return self._db.execute("SELECT * FROM forecasts")

    def intervals(self) -> list[tuple[float, int]]:
        """Each interval that the unit has used, after the time from which it did. The views alone give []."""
        rows = self._db.execute(_INTERVALS) if self._has("bin") else ()
        return [next(run) for _, run in groupby(rows, itemgetter(1))]

    # This needs the tables.

    def latest_forecasts(self, until: float) -> list[Row]:
        """Those of the last origin up to `until`. Only the tables' ends are read, so size does not matter.

        Detector, quantity, origin, observed value, quality, horizon, interval, value, low and high.
        """
        return self._db.execute(_LATEST_FORECASTS, (until,)).fetchall()

    # The file as a whole, with what is still in the write-ahead log.

    def to_bytes(self) -> bytes:
        return self._db.serialize()

    def copy_to(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as target:
            self._db.backup(target)

    def is_intact(self) -> bool:
        return self._db.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]

    def schema(self) -> list[Row]:
        """Something that every migration changes."""
        tables = self._db.execute("SELECT sql FROM sqlite_master").fetchall()
        return [*tables, *self._db.execute("SELECT count(*) FROM _sqlite_migrations")]

    def _has(self, table: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchall())


def unreadable(name: Path | str, error: Exception) -> EdgecastError:
    return EdgecastError(f"{name}: cannot read this as a unit's edgecast.db: {error}")
