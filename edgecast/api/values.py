"""A caller's times, ids and numbers. Each function raises TypeError or ValueError, saying what is wrong."""

from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from edgecast.formats.payloads import MAX_VALUE
from edgecast.formats.timestamps import epoch_seconds, parse_iso
from edgecast.formats.topics import id_fault

T = TypeVar("T")


def checked(convert: Callable[[Any], T], value: object, place: str) -> T:
    try:
        return convert(value)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{place}: {value!r:.60} {error}") from None


def to_time(value: Any) -> datetime:
    if not isinstance(value, datetime) or value != value:  # pandas' NaT is a datetime
        value = _parsed_time(value)
    if not 1971 <= value.year <= 2099:
        raise ValueError("is not a time in the years 1971 to 2099")
    time: datetime = value
    return time


def _parsed_time(value: Any) -> datetime:
    if isinstance(value, np.datetime64):
        value = None if np.isnat(value) else str(value.astype("datetime64[us]"))
    if _is_missing(value):
        raise ValueError("is missing; every reading needs a time")
    if not isinstance(value, str) and not _is_number(value):
        raise TypeError("is not a time; give a datetime, ISO 8601 text or epoch seconds")
    try:
        if isinstance(value, str):
            return parse_iso(value.strip())
        return datetime.fromtimestamp(epoch_seconds(float(value)), UTC)
    except (ValueError, OverflowError, OSError):
        raise ValueError("is neither ISO 8601 nor an epoch time; convert it to a datetime") from None


def to_detector(value: Any) -> str:
    if not isinstance(value, str):
        if _is_missing(value):
            raise ValueError("is missing; every reading needs a detector")
        if not _is_number(value) or value % 1:
            raise TypeError("is not an id; give text or a whole number")
        value = int(value)
    if fault := id_fault(name := str(value)):
        raise ValueError(fault)
    return name


def to_amount(value: Any) -> float | None:
    if type(value) not in (int, float):
        if _is_missing(value):
            return None
        if not isinstance(value, str) and not _is_number(value):
            raise TypeError("is not a number")
        try:
            value = float(value)
        except ValueError:
            raise ValueError("is not a number") from None
    if value < 0:
        raise ValueError("is negative; give None or NaN for a missing value")
    if value > MAX_VALUE:
        raise ValueError("is too large for a measurement")
    return float(value) + 0.0 if value == value else None  # no -0.0


def to_share(value: Any) -> float | None:
    if (share := to_amount(value)) is not None and share > 1:
        raise ValueError("is over 1; divide a percentage by 100")
    return share


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "time": to_time,
    "detector": to_detector,
    "count": to_amount,
    "travel_time": to_amount,
    "speed": to_amount,
    "occupancy": to_share,
}


def _is_number(value: object) -> bool:
    """Python takes a bool for one, and NumPy a duration."""
    return isinstance(value, Real | Decimal) and type(value).__name__ not in ("bool", "timedelta64")


def _is_missing(value: Any) -> bool:
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (_is_number(value) and value != value)
    )
