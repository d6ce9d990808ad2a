"""The engine's records as rows of the tables in schema.py, and back."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import cycle, repeat
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from edgecast.engine.records import ALL_OK, OK, QUANTITIES, Bin, Reading, Round
from edgecast.engine.settings import Settings
from edgecast.formats.payloads import MAX_INSTANT
from edgecast.store.database import DamagedDatabase
from edgecast.store.schema import FORECAST_SCALE

_ALL_OK_IDS = (0,) * len(QUANTITIES)
_NO_FLAGS = (None,) * len(QUANTITIES)
_NAMES_CACHED = 30_000
_Instant = Annotated[int, msgspec.Meta(ge=0, le=MAX_INSTANT)]
_Value = Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None
_Values = tuple[_Value, _Value, _Value, _Value]
_Part = tuple[int, _Value, _Value, _Value, _Value, Annotated[int, msgspec.Meta(ge=1)] | None, int]
_DETAIL = msgspec.msgpack.Decoder(tuple[_Values, list[_Part]])

_QUALITY = "nullif(?, 0)"  # `ok` is given as 0, since sqlite3 is slow to bind None
_INSERT_BIN = f"INSERT OR REPLACE INTO bin VALUES (?, ?, ?, ?, ?, ?, ?, {', '.join([_QUALITY] * 4)}, ?, {{}})"
INSERT_BIN = _INSERT_BIN.format("NULL, NULL, nullif(?, 0)")
INSERT_MARKED_BIN = _INSERT_BIN.format("nullif(?14, 0), nullif(?15, 0), nullif(?13, 0)")
INSERT_CHANCE = "INSERT OR REPLACE INTO chance VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
INSERT_ALERT = "INSERT OR REPLACE INTO alert VALUES (?, ?, ?, ?)"
INSERT_FORECAST = f"INSERT OR REPLACE INTO forecast VALUES (?, ?, ?, ?, ?, ?, ?, ?, {_QUALITY})"
BIN_COLUMNS = """
    name.text, start, interval, count, travel_time, speed, occupancy,
    (SELECT text FROM name WHERE id = count_quality),
    (SELECT text FROM name WHERE id = travel_time_quality),
    (SELECT text FROM name WHERE id = speed_quality),
    (SELECT text FROM name WHERE id = occupancy_quality),
    detail, of_group
"""
FROM_BINS = "FROM bin CROSS JOIN name ON name.id = detector"


class _Head(NamedTuple):
    """A class, since msgspec would work out a plain tuple's types anew for each row."""

    detector: str
    start: int
    interval: int
    values: _Values


class MarkedBin(NamedTuple):
    bin: Bin
    imported: bool  # and not logged by a unit itself
    forgotten: bool


class ForecastRow(NamedTuple):
    """With names in place of their ids."""

    origin: _Instant
    detector: str
    quantity: str
    horizon: int
    interval: int
    value: int
    low: int
    high: int
    quality: str


class ChanceRow(NamedTuple):
    origin: _Instant
    alert: str
    horizon: int
    interval: int
    chance: int
    detector: str
    quantity: str
    above: float | None
    below: float | None

    def with_ids(self, names: "NameIds") -> tuple[object, ...]:
        return tuple(names[cell] if isinstance(cell, str) else cell for cell in self)


class AlertRow(NamedTuple):
    time: _Instant
    alert: str
    state: str
    message: str


class NameIds(dict[str, int]):
    """The ids of detectors, quantities and qualities. To be cleared when a transaction fails."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __missing__(self, text: str) -> int:
        if len(self) > _NAMES_CACHED:
            self.clear()
        self._connection.execute("INSERT OR IGNORE INTO name (text) VALUES (?)", (text,))
        found = self._connection.execute("SELECT id FROM name WHERE text = ?", (text,)).fetchall()
        if not found:
            raise DamagedDatabase("a name has gone missing")
        self[text] = found[0][0]
        return self[text]

    def quality(self, text: str) -> int:
        return 0 if text == OK else self[text]


def bin_row(bin_: Bin, names: NameIds) -> tuple[Any, ...]:
    qualities = _ALL_OK_IDS if bin_.qualities == ALL_OK else map(names.quality, bin_.qualities)
    detail = None
    if bin_.parts or bin_.fed != bin_.values:
        parts = [(part.start - bin_.start, *part[2:8]) for part in bin_.parts]
        detail = msgspec.msgpack.encode((_compact(bin_.fed), [_compact(part) for part in parts]))
    return bin_.start, names[bin_.detector], bin_.interval, *bin_.values, *qualities, detail, bin_.of_group


def bin_of(row: Sequence[Any]) -> Bin | None:
    """None if the row is damaged. SQLite has no checksums, so it hands out whatever the card does."""
    try:
        detector, start, interval, values = msgspec.convert((*row[:3], row[3:7]), _Head)
        fed, stored = (values, []) if row[11] is None else _DETAIL.decode(row[11])
    except (msgspec.DecodeError, TypeError, UnicodeDecodeError):
        return None
    parts = tuple([Reading(detector, start + part[0], *part[1:6], bool(part[6])) for part in stored])
    qualities = ALL_OK
    if tuple(flags := row[7:11]) != _NO_FLAGS:
        qualities = tuple(name if isinstance(name, str) else OK for name in flags)
    return Bin(detector, start, interval, values, qualities, fed, parts, bool(row[12]))


def marked_bin_of(row: Sequence[Any]) -> MarkedBin | None:
    """From BIN_COLUMNS and the two marks."""
    return MarkedBin(bin_, bool(row[-2]), bool(row[-1])) if (bin_ := bin_of(row)) else None


def forecast_rows(round_: Round, settings: Settings, names: NameIds) -> Iterator[tuple[Any, ...]]:
    """Put together from columns, so that no Python runs for each row."""
    keys = [(names[one.detector], names[one.quantity]) for one in round_.series]
    detectors, quantities = np.array(keys).reshape(-1, 2).repeat(len(settings.horizons), 0).T.tolist()
    qualities = [quality for quality in map(names.quality, round_.quality) for _ in settings.horizons]
    bands = np.rint(np.array([round_.value, round_.low, round_.high]) * FORECAST_SCALE).astype(np.int64)
    key = repeat(int(round_.origin)), detectors, quantities, cycle(settings.horizons)
    return zip(*key, repeat(settings.interval), *bands.reshape(3, -1).tolist(), qualities, strict=False)


def chance_rows(round_: Round, settings: Settings) -> Iterator[ChanceRow]:
    for (name, threshold, _), chances in round_.chances.items():
        for horizon, chance in zip(settings.horizons, chances, strict=True):
            key = int(round_.origin), name, horizon, settings.interval
            yield ChanceRow(*key, round(chance * FORECAST_SCALE), *threshold[:2], *threshold.limits)


def _compact(numbers: Sequence[float | None]) -> list[float | None]:
    """Whole numbers take one to three bytes as integers, and nine as floats."""
    return [number if number is None or number % 1 else int(number) for number in numbers]
