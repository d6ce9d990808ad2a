"""Forecasts that wait, with their inputs, for the interval they are about."""

from collections.abc import Sequence

import numpy as np

from edgecast.models.bank import Bank, Bools, Floats


class Pending(Bank):
    """Horizon h has a ring of h places, so the forecast now due lies where the new one goes."""

    def __init__(self, size: int, horizons: Sequence[int], width: int) -> None:
        self._horizons = np.array(horizons)
        self._offsets = np.cumsum([0, *horizons[:-1]])
        self.records = np.zeros((size, sum(horizons), width), np.float32)
        self.targets = np.full((size, sum(horizons)), -1)

    def due(self, tick: int) -> tuple[Floats, Bools]:
        """The records made for this tick, and where there is one."""
        places = self._offsets + tick % self._horizons
        return self.records.take(places, axis=1), self.targets.take(places, axis=1) == tick

    def store(self, tick: int, records: Floats) -> None:
        """Those made at this tick."""
        places = self._offsets + tick % self._horizons
        self.records[:, places] = records
        self.targets[:, places] = tick + self._horizons
