"""Whether a road that is scheduled to be closed really is, and how much traffic still passes."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank


class Closure(NamedTuple):
    closed: Bools  # now; such a reading is neither checked nor learned from
    flow: Floats  # (series, horizon): the share of the usual count to forecast
    sums: Floats


class Closures(Bank):
    def __init__(self, is_count: Bools, settings: Settings) -> None:
        self._is_count, self._tuning = is_count, settings.tuning
        self._memory = 0.5 ** (settings.interval / settings.tuning.closure_half_life)
        self.sums = np.zeros((len(is_count), 2))  # of the vehicles that passed, and of those that usually do

    def check(
        self, scheduled: Bools, values: Floats, vehicles: Floats, previous: Floats, usual: Floats
    ) -> Closure:
        """Changes nothing. `scheduled` is (series, step); `vehicles` the count of each series' detector."""
        tuning, now = self._tuning, scheduled[:, 0]
        # Feeds hold a travel time or speed while no vehicle passes, so only a new one shows traffic.
        fresh = (values == values) & (values != previous) & (vehicles != 0)
        passed = np.where(self._is_count, values, fresh * tuning.closure_margin)
        latest = np.array([passed, usual * self._is_count + tuning.closure_margin * (1 - self._memory)]).T
        sums = np.where((passed == passed)[:, None], self.sums * self._memory + latest, self.sums)
        sums *= now[:, None]
        share = sums[:, 0] / np.maximum(sums[:, 1], 1e-9)
        is_open = share >= tuning.closure_open_share
        flow = np.where(scheduled[:, 1:] & (self._is_count > is_open)[:, None], share[:, None], 1)
        return Closure(now & (~is_open | (passed == 0)), flow, sums)
