"""What forecasts are set against: the last value, and the mean at that time of week (NaN at first)."""

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank


class Baselines(Bank):
    def __init__(self, size: int, settings: Settings) -> None:
        self._horizons = np.array(settings.horizons)
        self.last: Floats = np.zeros(size)
        self.weekly = np.full((size, 7 * settings.slots), np.nan, np.float32)
        self.weeks = np.zeros(self.weekly.shape, np.uint16)

    def forecasts(self, slot: int, values: Floats) -> tuple[Floats, Floats]:
        """(series,) and (series, horizon)."""
        places = (self._horizons + slot) % self.weekly.shape[1]
        return np.where(values == values, values, self.last), self.weekly.take(places, 1)

    def learn(self, slot: int, values: Floats, last: Floats) -> None:
        self.last = last
        mean, weeks = self.weekly[:, slot % self.weekly.shape[1]], self.weeks[:, slot % self.weekly.shape[1]]
        good = values == values
        weeks += good
        before = np.fmax(mean, 0)
        np.add(before, (values - before) / weeks, out=mean, where=good)
