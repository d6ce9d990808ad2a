"""The file that `replay --out` writes: one row per series, closed interval and horizon."""

import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import IO

import msgspec
import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.records import Round, Series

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
    def __init__(self, file: IO[str], interval: int, horizons: Sequence[int]) -> None:
        self._file, self._interval, self._horizons = file, interval, horizons
        self._head = cache(_head)
        file.write(HEADER)

    def write(self, rounds: Sequence[Round]) -> None:
        """Column by column, and all rounds at once, which leaves no Python code to run for each row."""
        if not rounds:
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


def _formatted(figures: Floats) -> list[str]:
    """As JSON, because msgspec spells floats several times faster than repr, and alike."""
    return msgspec.json.encode((figures.ravel() + 0.0).tolist()).decode()[1:-1].split(",")  # no -0.0


def _head(series: Series) -> str:
    return f"{as_text_cell(series.detector)},{series.quantity}"
