"""All that differs between pandas and Polars. Neither is imported: whoever has a frame has done that."""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, get_type_hints

import numpy as np
from numpy.typing import NDArray

# Text is an array of objects, a time a datetime64 in UTC, and a missing number NaN.
Arrays = Mapping[str, NDArray[Any]]


class PandasFrame:
    def __init__(self, frame: Any) -> None:
        self._pandas = sys.modules["pandas"]
        self.columns: list[tuple[object, Any]] = list(frame.items())
        for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
            taken = [name for name, _ in self.columns]
            is_time = level.dtype.kind == "M" and "time" not in (*taken, *frame.index.names)
            if (name := "time" if is_time else level.name) not in (None, *taken):
                self.columns.append((name, level))

    def cells(self, column: Any) -> list[Any]:
        if isinstance(column.array, self._pandas.arrays.DatetimeArray):
            return list(column.array.to_pydatetime())  # much quicker than Timestamps
        return list(column.tolist())

    def zone(self, column: Any) -> str | None:
        return getattr(getattr(column.dtype, "tz", None), "key", None)

    def build(self, arrays: Arrays) -> Any:
        frame = self._pandas.DataFrame(arrays)
        for name, array in arrays.items():
            if array.dtype.kind == "M":
                frame[name] = frame[name].dt.tz_localize("UTC")
            elif array.dtype.kind == "O" and not len(array):
                frame[name] = frame[name].astype(str)
        return frame


class PolarsFrame:
    def __init__(self, frame: Any) -> None:
        self._polars = sys.modules["polars"]
        self.columns: list[tuple[object, Any]] = [(one.name, one) for one in frame.lazy().collect()]

    def cells(self, column: Any) -> list[Any]:
        return list(column.to_list())

    def zone(self, column: Any) -> str | None:
        return getattr(column.dtype, "time_zone", None)

    def build(self, arrays: Arrays) -> Any:
        polars = self._polars
        frame = polars.DataFrame(
            [
                polars.Series(name, array.tolist(), polars.String)
                if array.dtype.kind == "O"
                else polars.Series(name, array, nan_to_null=True)
                for name, array in arrays.items()
            ]
        )
        return frame.with_columns(polars.col(polars.Datetime).dt.replace_time_zone("UTC"))


AnyFrame = PandasFrame | PolarsFrame


def wrapped(frame: object) -> AnyFrame:
    if (pandas := sys.modules.get("pandas")) and isinstance(frame, pandas.DataFrame):
        return PandasFrame(frame)
    if (polars := sys.modules.get("polars")) and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        return PolarsFrame(frame)
    raise TypeError(f"expected a pandas or Polars DataFrame, got {type(frame).__name__}")


def as_times(seconds: Any) -> NDArray[np.datetime64]:
    return np.asarray(seconds, np.int64).astype("datetime64[s]").astype("datetime64[us]")


def arrays_of(records: Sequence[object], kind: type) -> Arrays:
    """Types go by the record's fields, so they are the same without a row or a value."""
    arrays = {}
    for name, hint in get_type_hints(kind).items():
        cells = [getattr(record, name) for record in records]
        if hint is datetime:
            arrays[name] = as_times([time.timestamp() for time in cells])
        else:
            arrays[name] = np.array(cells, {str: object, int: np.int64}.get(hint, float))
    return arrays
