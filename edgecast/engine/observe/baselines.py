"""What forecasts are set against: the last value, and the mean at that time of week (NaN at first)."""

import numpy as np

from edgecast.arrays import Floats, Ints, last_present
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank, blank

MOST_WEEKS = 255  # after these, the oldest begin to fade


class Baselines(Bank):
    def __init__(self, size: int, settings: Settings) -> None:
        self._horizons = np.array(settings.horizons)
        self.last: Floats = np.zeros(size)
        self.weekly = blank((size, 7 * settings.slots), np.nan, np.float32)
        self.weeks = np.zeros(self.weekly.shape, np.uint8)

    def forecasts(self, slots: Ints, values: Floats) -> tuple[Floats, Floats]:
        """For (interval, series): the same shape, and that with an axis of horizons."""
        places = (slots[:, None] + self._horizons) % self.weekly.shape[1]
        return self._latest(values), self.weekly.take(places, 1).swapaxes(0, 1)

    def learn(self, slots: Ints, values: Floats, last: Floats) -> None:
        """No slot may come twice."""
        places, good = slots % self.weekly.shape[1], (values == values).T
        mean, weeks = self.weekly[:, places], np.minimum(self.weeks[:, places], MOST_WEEKS - 1) + good
        before = np.fmax(mean, 0)
        np.add(before, (values.T - before) / weeks, out=mean, where=good)
        self.weekly[:, places], self.weeks[:, places], self.last = mean, weeks, last[-1].copy()

    def learn_run(self, slots: Ints, values: Floats) -> tuple[Floats, Floats]:
        """For a log, up to a day at a time. Arrays are (interval, series).

        Returns the last value once each interval had closed, and the weekly average before the run.
        """
        last, weekly = self._latest(values), self.weekly[:, slots % self.weekly.shape[1]].T
        # Slots come again when the clocks go back.
        for run in np.split(np.arange(len(slots)), np.flatnonzero(np.diff(slots) < 1) + 1):
            self.learn(slots[run], values[run], last[run])
        return last, weekly

    def _latest(self, values: Floats) -> Floats:
        latest: Floats = np.vstack([values, self.last])[
            last_present(values == values), np.arange(len(self.last))
        ]
        return latest
