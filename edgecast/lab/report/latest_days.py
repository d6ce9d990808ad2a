"""Each series' latest days, interval by interval, for its chart."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.lab.report.scope import MISSING, Chunk, ReportScope

MAX_POINTS = 720  # more cannot be told apart on a page
MAX_DAYS = 4


class ChartData(NamedTuple):
    starts: Ints
    states: Ints
    observed: Floats
    value: Floats  # these three at the first horizon
    low: Floats
    high: Floats


class LatestDays:
    """A ring per series, so that one that vanished long ago keeps its last days."""

    def __init__(self, scope: ReportScope) -> None:
        self._scope = scope
        self._length = min(MAX_POINTS, MAX_DAYS * DAY // scope.interval, scope.intervals)
        self._numbers = np.full((self._length, len(scope.series)), -1, np.int32)
        self._cells = np.zeros((*self._numbers.shape, 5), np.float32)

    def add(self, chunk: Chunk, due: Floats) -> None:
        numbers = (chunk.starts - self._scope.first) // self._scope.interval
        cells = np.dstack([chunk.states, chunk.values, due[:, :, 0, :3]])
        worth_keeping = (chunk.states != MISSING) | ~np.isnan(due[:, :, 0, 0])
        for first in range(0, len(numbers), self._length):  # so that no place is written twice at once
            at, rows = np.nonzero(worth_keeping[first : first + self._length])
            at += first
            self._numbers[numbers[at] % self._length, rows] = numbers[at]
            self._cells[numbers[at] % self._length, rows] = cells[at, rows]

    def of_series(self, row: int) -> ChartData:
        latest = max(int(self._numbers[:, row].max()), self._length - 1)
        numbers = np.arange(latest - self._length + 1, latest + 1)
        places = numbers % self._length
        current = self._numbers[places, row] == numbers
        states, *lines = np.where(current, self._cells[places, row].T, np.nan).astype(float)
        starts = self._scope.first + numbers * self._scope.interval
        return ChartData(starts, np.where(current, states, MISSING).astype(int), *lines)
