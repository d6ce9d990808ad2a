"""What forecasts are set against: the last value, and the mean at that time of week (NaN at first)."""

import numpy as np

from edgecast.arrays import Floats, Ints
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
        return self._latest(values), self.weekly.take(places, 1)

    def learn(self, slot: int, values: Floats, last: Floats) -> None:
        self.last = last
        self._learn_weekly(slot % self.weekly.shape[1], values)

    def learn_run(self, slots: Ints, values: Floats) -> tuple[Floats, Floats]:
        """For a log, up to a day at a time. Arrays are (interval, series).

        Returns the last value once each interval had closed, and the weekly average before the run.
        """
        places, last = slots % self.weekly.shape[1], np.empty_like(values)
        weekly = self.weekly[:, places].T
        for at, row in enumerate(values):
            self.last = last[at] = self._latest(row)
        # The places run on, except where the week ends or the clocks change.
        for run in np.split(np.arange(len(places)), np.flatnonzero(np.diff(places) != 1) + 1):
            self._learn_weekly(slice(places[run[0]], places[run[-1]] + 1), values[run].T)
        return last, weekly

    def _latest(self, values: Floats) -> Floats:
        return np.where(values == values, values, self.last)

    def _learn_weekly(self, places: int | slice, values: Floats) -> None:
        mean, weeks = self.weekly[:, places], self.weeks[:, places]
        good = values == values
        weeks += good
        before = np.fmax(mean, 0)
        np.add(before, (values - before) / weeks, out=mean, where=good)
