"""The CSV files that `replay` writes: forecasts, chances, and the alerts' changes of state."""

import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import IO

import msgspec
import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.records import Output, Series

HEADER = "detector,quantity,start,horizon,value,low,high,quality\n"


def as_text_cell(text: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula, whichever separator it expects."""
    if text.lstrip().startswith(("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")):
        text = f"'{text}"
    if any(mark in text for mark in ',;"\t\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    return text


@lru_cache(maxsize=256)
def stamp(instant: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))


class ForecastWriter:
    """One row per series, closed interval and horizon."""

    def __init__(self, file: IO[str], interval: int, horizons: Sequence[int]) -> None:
        self._file, self._interval, self._horizons = file, interval, horizons
        self._head = cache(_head)
        file.write(HEADER)

    def write(self, output: Output) -> None:
        """Column by column, and all rounds at once, which leaves no Python code to run for each row."""
        if not (rounds := output.rounds):
            return
        heads, targets, qualities = [], [], []
        for issued in rounds:
            heads += list(map(self._head, issued.series))
            ahead = [f"{stamp(issued.origin + h * self._interval)},{h}" for h in self._horizons]
            targets += ahead * len(issued.series)
            qualities += list(issued.quality)
        bands = zip(*((issued.value, issued.low, issued.high) for issued in rounds), strict=True)
        figures = [_formatted(np.concatenate(part)) for part in bands]
        rows = zip(self._per_horizon(heads), targets, *figures, self._per_horizon(qualities), strict=True)
        self._file.write("\n".join(map(",".join, rows)) + "\n")

    def _per_horizon(self, cells: list[str]) -> Iterator[str]:
        return chain.from_iterable(zip(*[cells] * len(self._horizons), strict=True))


class ChanceWriter:
    def __init__(self, file: IO[str], interval: int, horizons: Sequence[int]) -> None:
        self._file, self._interval, self._horizons = file, interval, horizons
        self._cell = cache(as_text_cell)
        file.write("alert,start,horizon,chance\n")

    def write(self, output: Output) -> None:
        self._file.writelines(
            f"{self._cell(alert.name)},{stamp(issued.origin + horizon * self._interval)},{horizon},{chance}\n"
            for issued in output.rounds
            for alert, chances in issued.chances.items()
            for horizon, chance in zip(self._horizons, chances, strict=True)
        )


class AlertWriter:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        file.write("alert,time,state\n")

    def write(self, output: Output) -> None:
        self._file.writelines(
            f"{as_text_cell(one.name)},{stamp(one.time)},{one.state}\n"
            for one in output.alerts
            if one.changed
        )


def _formatted(figures: Floats) -> list[str]:
    """As JSON, because msgspec spells floats several times faster than repr, and alike."""
    return msgspec.json.encode((figures.ravel() + 0.0).tolist()).decode()[1:-1].split(",")  # no -0.0


def _head(series: Series) -> str:
    return f"{as_text_cell(series.detector)},{series.quantity}"
