"""The file that `replay --out` writes: one row per series, closed interval and horizon."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, cycle
from typing import IO

import msgspec

from edgecast.engine.records import Round, Series
from edgecast.models.bank import Floats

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
            targets = [f"{stamp(issued.origin + h * self._interval)},{h}" for h in self._horizons]
            rows = zip(
                _each(map(self._head, issued.series), len(targets)),
                cycle(targets),
                *map(_spelt, (issued.value, issued.low, issued.high)),
                _each(issued.quality, len(targets)),
            )
            self._file.write("\n".join(map(",".join, rows)) + "\n")


def _each(cells: Iterable[str], times: int) -> Iterator[str]:
    return chain.from_iterable(zip(*[list(cells)] * times, strict=True))


def _spelt(figures: Floats) -> list[str]:
    """As JSON, because msgspec spells floats several times faster than repr, and alike."""
    return msgspec.json.encode((figures.ravel() + 0.0).tolist()).decode()[1:-1].split(",")  # no -0.0


def _head(series: Series) -> str:
    return f"{as_text_cell(series.detector)},{series.quantity}"
