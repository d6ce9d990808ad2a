"""The file that `replay --out` writes: one row per series, closed interval and horizon."""

import time
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import IO

import msgspec
import numpy as np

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

    def write(self, rounds: Iterable[Round]) -> None:
        for issued in rounds:
            targets = [f"{stamp(issued.origin + h * self._interval)},{h}," for h in self._horizons]
            # As JSON, because msgspec spells floats several times faster than repr, and alike.
            bands = np.stack([issued.value, issued.low, issued.high], axis=-1).reshape(-1, 3) + 0.0  # no -0.0
            figures = iter(msgspec.json.encode(bands.tolist()).decode()[2:-2].split("],["))
            lines = [
                f"{head}{target}{next(figures)},{quality}\n"
                for head, quality in zip(map(self._head, issued.series), issued.quality, strict=True)
                for target in targets
            ]
            self._file.write("".join(lines))


def _head(series: Series) -> str:
    return f"{as_text_cell(series.detector)},{series.quantity},"
