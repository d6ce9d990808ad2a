"""Reading a unit's history by time range, as arrays. Rows that make no sense are passed over.

The public views cannot be read by time, so this needs the tables. Ask for short ranges: a long read makes
a running daemon's write-ahead log grow.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.plan import Threshold
from edgecast.engine.records import OK, Series
from edgecast.engine.settings import FORECASTABLE, MAX_HORIZON, MAX_INTERVAL, MIN_INTERVAL
from edgecast.formats.payloads import MAX_INSTANT, MAX_VALUE
from edgecast.store.reader import DatabaseReader, Row
from edgecast.store.schema import FORECAST_SCALE, TIME_COLUMNS

_KEY_BASE = 1 << 20  # makes one number of a detector's id, a quantity's and a horizon
_VALID = f"""origin BETWEEN 0 AND {MAX_INSTANT} AND horizon BETWEEN 1 AND {MAX_HORIZON}
    AND interval BETWEEN {MIN_INTERVAL} AND {MAX_INTERVAL} AND {DAY} % interval = 0"""
_LATEST_HORIZONS = f"""SELECT DISTINCT CAST(interval AS INTEGER), CAST(horizon AS INTEGER) FROM forecast
    WHERE origin = (SELECT origin FROM forecast WHERE {_VALID} ORDER BY origin DESC LIMIT 1) AND {_VALID}"""
# Hops from origin to origin, where DISTINCT would visit every forecast.
_ORIGINS = f"""WITH RECURSIVE hop (at) AS (
        SELECT -1 UNION ALL
        SELECT (SELECT min(origin) FROM forecast WHERE origin > at) FROM hop WHERE at < {MAX_INSTANT}
    )
    SELECT at, ifnull((SELECT CAST(interval AS INTEGER) FROM forecast WHERE origin = at LIMIT 1), 0)
    FROM hop WHERE at BETWEEN 0 AND {MAX_INSTANT}"""
_MEASURED = f"""SELECT DISTINCT detector, {", ".join(f"{quantity} NOTNULL" for quantity in FORECASTABLE)}
    FROM bin WHERE start BETWEEN ? AND ? AND interval = ?"""
_CHANCES = f"""SELECT alert, detector, quantity, ifnull(above, below), above NOTNULL,
        group_concat(CAST(origin AS INTEGER)), group_concat(CAST(horizon AS INTEGER)),
        group_concat(CAST(chance AS INTEGER))
    FROM chance WHERE origin BETWEEN ? AND ? AND interval = ? AND chance BETWEEN 0 AND {FORECAST_SCALE}
        AND ifnull(above, below) BETWEEN 0 AND {MAX_VALUE}
    GROUP BY 1, 2, 3, 4, 5"""
_CHANGES = """SELECT CAST(alert AS TEXT), CAST(time AS INTEGER), state, json_extract(message, '$.reason'),
        json_extract(message, '$.above'), json_extract(message, '$.below')
    FROM alert WHERE time BETWEEN 0 AND ? AND json_valid(message) ORDER BY time"""


class ColumnReader(DatabaseReader):
    """In a damaged file its methods can also raise ValueError and TypeError."""

    def latest_horizons(self) -> tuple[int, tuple[int, ...]] | None:
        """The interval and the horizons of the latest forecasts, if there are any."""
        rows = self._db.execute(_LATEST_HORIZONS).fetchall()
        return (rows[0][0], tuple(sorted({horizon for _, horizon in rows}))) if rows else None

    def origins(self) -> tuple[Ints, Ints]:
        """Every origin in order, and the interval that was in use at each."""
        origins, intervals = np.array(self._db.execute(_ORIGINS).fetchall(), int).T
        return origins, intervals

    def series(self, first: int, last: int, interval: int) -> list[Series]:
        """Those with a reading in the range, of the quantities that are forecast. In order."""
        exists = "SELECT 1 FROM forecast WHERE quantity = ? LIMIT 1"
        forecast = [q for q in FORECASTABLE if q in self._ids]
        forecast = [q for q in forecast if self._db.execute(exists, (self._ids[q],)).fetchall()]
        found = {
            Series(self._names[detector], quantity)
            for detector, *measured in self._db.execute(_MEASURED, (first, last, interval)).fetchall()
            for quantity, has_value in zip(FORECASTABLE, measured, strict=True)
            if has_value and quantity in forecast and detector in self._names
        }
        return sorted(found)

    def groups(self, first: int, last: int) -> frozenset[str]:
        """And routes, with a reading in the range."""
        query = "SELECT DISTINCT detector FROM bin WHERE start BETWEEN ? AND ? AND of_group"
        ids = self._db.execute(query, (first, last)).fetchall() if self._knows_alerts else ()
        return frozenset(self._names[id_] for (id_,) in ids if id_ in self._names)

    def first_time(self, first: int, last: int) -> int | None:
        """The earliest time in the range that has a reading or a forecast."""
        times = []
        for table in ("bin", "forecast"):
            time = TIME_COLUMNS[table]
            query = f"SELECT {time} FROM {table} WHERE {time} BETWEEN ? AND ? ORDER BY 1 LIMIT 1"
            times += [int(found) for (found,) in self._db.execute(query, (first, last))]
        return min(times, default=None)

    def reading_columns(
        self, series: Sequence[Series], quantity: str, starts: Ints, interval: int, code: Callable[[str], int]
    ) -> tuple[Ints, Ints, Floats, Ints]:
        """For each reading: its index in `starts` and in `series`, its value, and its quality's `code`."""
        columns = "detector", f"round({FORECAST_SCALE} * {quantity})", f"{quantity}_quality"
        valid = f"{quantity} BETWEEN 0 AND {MAX_VALUE}"
        at, detectors, values, qualities = self._select("bin", columns, starts, interval, valid)
        rows = _index_in(map(self._key, series), detectors * _KEY_BASE + self._ids[quantity])
        codes = _look_up({0: code(OK)} | {id_: code(text) for id_, text in self._names.items()}, qualities)
        known = (at >= 0) & (rows >= 0) & (codes >= 0)
        return at[known], rows[known], values[known] / FORECAST_SCALE, codes[known]

    def forecast_columns(
        self, series: Sequence[Series], horizons: Sequence[int], origins: Ints, interval: int
    ) -> tuple[Ints, Ints, Floats]:
        """For each forecast: its index in `origins` and in series × horizons, and value, low and high."""
        columns = f"(detector * {_KEY_BASE} + quantity) * {_KEY_BASE} + horizon", "value", "low", "high"
        at, keys, value, low, high = self._select("forecast", columns, origins, interval)
        cells = _index_in((key * _KEY_BASE + h for key in map(self._key, series) for h in horizons), keys)
        known = (at >= 0) & (cells >= 0)
        known &= (low >= 0) & (low <= value) & (value <= high) & (high <= FORECAST_SCALE * MAX_VALUE)
        return at[known], cells[known], np.column_stack([value, low, high])[known] / FORECAST_SCALE

    def chance_columns(
        self, horizons: Sequence[int], origins: Ints, interval: int
    ) -> Iterator[tuple[tuple[str, Threshold], Ints, Ints, Floats]]:
        """For each alert and threshold: its chances' indexes in `origins` and `horizons`, and the chances."""
        span = int(origins[0]), int(origins[-1]), interval
        for row in self._db.execute(_CHANCES, span).fetchall() if self._knows_alerts else ():
            name, detector, quantity = (self._names.get(id_, "") for id_ in row[:3])
            found, ahead, chances = (np.fromstring(text, int, sep=",") for text in row[5:])
            at, columns = _index_in(origins.tolist(), found), _index_in(horizons, ahead)
            if name and (known := (at >= 0) & (columns >= 0)).any():
                threshold = Threshold(detector, quantity, float(row[3]), bool(row[4]))
                yield (name, threshold), at[known], columns[known], chances[known] / FORECAST_SCALE

    def alert_changes(self, until: int) -> list[Row]:
        """In order: alert, time, state, reason, above and below."""
        return self._db.execute(_CHANGES, (until,)).fetchall() if self._knows_alerts else []

    @cached_property
    def _knows_alerts(self) -> bool:
        """An older database has neither them nor groups."""
        return self._has("alert")

    @cached_property
    def _names(self) -> dict[int, str]:
        return {id_: str(text) for id_, text in self._db.execute("SELECT id, text FROM name")}

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {text: id_ for id_, text in self._names.items()}

    def _key(self, series: Series) -> int:
        return self._ids[series.detector] * _KEY_BASE + self._ids[series.quantity]

    def _select(
        self, table: str, columns: Sequence[str], times: Ints, interval: int, where: str = "1"
    ) -> list[Ints]:
        """Each row's index in `times`, and then the columns."""
        time = TIME_COLUMNS[table]
        # One text of integers for each column takes half the time of fetching rows.
        lists = ", ".join(f"group_concat(CAST(ifnull({one}, 0) AS INTEGER))" for one in (time, *columns))
        query = f"SELECT {lists} FROM {table} WHERE {time} BETWEEN ? AND ? AND interval = ? AND {where}"
        (texts,) = self._db.execute(query, (int(times[0]), int(times[-1]), interval))
        found, *others = (np.fromstring(text or "", int, sep=",") for text in texts)
        return [_index_in(times.tolist(), found), *others]


def _look_up(table: dict[int, int], wanted: Ints) -> Ints:
    """The table's value for each key, or -1."""
    keys, values = np.array(sorted(table.items())).T
    places = np.searchsorted(keys, wanted) % len(keys)
    found: Ints = np.where(keys[places] == wanted, values[places], -1)
    return found


def _index_in(keys: Iterable[int], wanted: Ints) -> Ints:
    return _look_up({key: index for index, key in enumerate(keys)}, wanted)
