"""Whether a road that is scheduled to be closed really is, and how much traffic still passes."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

UNCONFIRMED = 0.6  # as an error; the band then reaches the usual count


class Closure(NamedTuple):
    closed: Bools  # now; such a reading is not learned from
    flow: Floats  # (series, horizon): the share of the profile's count to forecast; NaN to forecast as usual
    error: Floats  # (series,): by how much of the profile that share has lately been wrong
    sums: Floats


class Closures(Bank):
    def __init__(self, is_count: Bools, settings: Settings) -> None:
        self._is_count, self._tuning = is_count, settings.tuning
        self._memory = 0.5 ** (1 / settings.tuning.closure_half_life)
        # Of the vehicles that passed, and of those that usually do; then the mean error of their ratio.
        self.sums = np.zeros((len(is_count), 3))

    def shows_no_traffic(self, values: Floats, vehicles: Floats, previous: Floats) -> Bools:
        """Feeds hold a travel time or speed while no vehicle passes."""
        empty: Bools = (vehicles == 0) | ((values == previous) & ~self._is_count)
        return empty

    def check(self, scheduled: Bools, empty: Bools, values: Floats, usual: Floats) -> Closure:
        """Changes nothing. `scheduled` is (series, step); `values` is NaN without a good reading."""
        tuning, now = self._tuning, scheduled[:, 0]
        expected = usual * self.sums[:, 0] / (self.sums[:, 1] + tuning.closure_margin)
        # Barriers go up or down at a stroke, and what passed before then says nothing.
        steady = abs(np.sqrt(values) - np.sqrt(expected)) < 1 + tuning.closure_step * np.sqrt(expected)
        error = np.minimum(abs(values - expected) / (usual + tuning.closure_margin), 1)
        sums = self.sums * self._memory + np.array([values, usual + 1e-6, error * (1 - self._memory)]).T
        sums[~steady, :2] -= self.sums[~steady, :2] * self._memory
        sums = np.where((values == values)[:, None], sums, self.sums) * now[:, None]
        share = sums[:, 0] / (sums[:, 1] + tuning.closure_margin)
        thinned = self._is_count & (share < tuning.closure_open_share)
        flow = np.where(scheduled[:, 1:] & thinned[:, None], share[:, None], np.nan)
        # Until a reading has shown that a closure has begun, it may well begin late.
        return Closure(now & (thinned | empty), flow, np.where(sums[:, 1] > 0, sums[:, 2], UNCONFIRMED), sums)
