"""A unit's edgecast.db, through its public views if that is all it has. Nothing in its folder is changed."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from math import nan
from operator import itemgetter
from pathlib import Path

from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import MAX_INTERVAL, MIN_INTERVAL
from edgecast.errors import EdgecastError
from edgecast.files.notes import Unusable
from edgecast.files.source import Detectors, Source
from edgecast.files.spool import Row
from edgecast.formats.payloads import MAX_VALUE
from edgecast.store.read_only import connect_read_only

MAGIC = b"SQLite format 3\0"
# Part of an interval, or several, would pass for one, a wrong stamp for a right one, and only the operator
# knew of the last. Late readings are true, and the engine judges stuck and impossible ones anew.
NOT_REPLAYED = ("partial", "wrong_period", "future", "out_of_service")
_QUERY = "SELECT CAST(strftime('%s', start) AS INTEGER), detector, quantity, value, quality FROM {}"


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def whole_database(path: Path) -> bytes:
    """Its content as one file, with what is still in the write-ahead log."""
    try:
        with closing(connect_read_only(path)) as db:
            return db.serialize()
    except sqlite3.Error as error:
        raise EdgecastError(f"{path}: cannot read this as a unit's edgecast.db: {error}") from error


def database_rows(path: Path, source: Source, detectors: Detectors) -> Iterator[Row]:
    left_out: Counter[str] = Counter()
    try:
        with closing(connect_read_only(path)) as db:
            query, tables = _QUERY.format("readings"), db.execute("SELECT name FROM sqlite_master").fetchall()
            if ("bin",) in tables:
                source.periods = _intervals(db)
            if ("occupancies",) in tables:
                query += " UNION ALL " + _QUERY.format("occupancies")
            for number, (start, detector, quantity, value, quality) in enumerate(db.execute(query), 1):
                try:
                    if start is None or quantity not in QUANTITIES or not _is_value(value):
                        raise Unusable("not a reading")
                    values = [nan] * len(QUANTITIES)
                    if quality in NOT_REPLAYED:
                        left_out[quality] += 1
                    else:
                        values[QUANTITIES.index(quantity)] = value
                    yield start, detectors[str(detector)], source.number, number, *values
                except Unusable as fault:
                    source.notes.skip(number, fault)
    except sqlite3.Error as error:
        raise source.notes.error(f"cannot read this as a unit's edgecast.db: {error}") from error
    for quality, count in left_out.items():
        source.notes.say(f"left out {count:,} logged as {quality}")


def _intervals(db: sqlite3.Connection) -> list[tuple[float, int]]:
    """From when on the unit kept which. The spacing of a detector that seldom reports would mislead."""
    rows = db.execute(
        "SELECT start, interval FROM bin WHERE typeof(start) = 'integer' AND interval BETWEEN ? AND ? "
        "GROUP BY start",
        (MIN_INTERVAL, MAX_INTERVAL),
    )
    return [next(run) for _, run in groupby(rows, itemgetter(1))]


def _is_value(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= MAX_VALUE
