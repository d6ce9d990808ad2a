"""Forecasts that wait, with their inputs, for the interval they are about."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Bools, Ints
from edgecast.models.bank import Bank, blank


class PendingForecasts(Bank):
    """Horizon h has a ring of h places, so the forecast now due lies where the new one goes.

    `made` is (series, horizon, interval, width): the records of a run of intervals from `tick` on.
    """

    def __init__(self, size: int, horizons: Sequence[int], width: int) -> None:
        self._horizons = np.array(horizons)[:, None]
        self._offsets = np.cumsum([0, *horizons[:-1]])[:, None]
        self.records = blank((size, sum(horizons), width), 0, np.uint32)
        self.targets = np.full((size, sum(horizons)), -1)

    def due(self, tick: int, made: Ints) -> tuple[Ints, Bools]:
        """The records that were made for these intervals, and where there is one. Changes nothing."""
        _, horizons, length, _ = made.shape
        ticks = np.arange(tick, tick + length)
        places = self._places(ticks)[:horizons]
        due, found = self.records.take(places, 1), self.targets.take(places, 1) == ticks
        for column, horizon in enumerate(self._horizons[:horizons, 0].tolist()):
            if horizon < length:
                due[:, column, horizon:], found[:, column, horizon:] = made[:, column, :-horizon], True
        return due, found

    def store(self, tick: int, made: Ints) -> None:
        ticks = np.arange(tick, tick + made.shape[2])
        places = self._places(ticks)
        # Where a long run comes round to a place again, the last assignment stays.
        self.records[:, places] = made
        self.targets[:, places] = ticks + self._horizons

    def _places(self, ticks: Ints) -> Ints:
        places: Ints = self._offsets + ticks % self._horizons
        return places
