"""How unusual a detector's other quantities are: a slow speed says something about the next count."""

import numpy as np

from edgecast.arrays import Floats, moving_means, preceded
from edgecast.engine.observe.residuals import soften
from edgecast.engine.records import QUANTITIES
from edgecast.models.bank import Bank


class Covariates(Bank):
    def __init__(self, size: int) -> None:
        self.means = np.full((size, len(QUANTITIES)), np.nan, np.float32)
        self.noise = np.full((size, len(QUANTITIES)), 0.05, np.float32)

    def compare(self, values: Floats, rate: Floats) -> tuple[Floats, dict[str, Floats]]:
        """(interval, series, quantity), on the model scale or NaN. Gives that shape, and updates to adopt."""
        given = values == values
        if not np.count_nonzero(given):
            return np.zeros(values.shape, np.float32), {}
        known, rate = self.means == self.means, rate[..., None] * given
        seen, values = given.cumsum(0) + known, np.where(given, values, 0)
        is_first, first = given & (seen == 1), np.where(known, self.means, 0)
        means = moving_means(first, np.where(is_first, 1, rate), values)
        gap = (values - preceded(first, means)) * (given > is_first)
        noise = moving_means(self.noise, rate, abs(gap) + 0.005)
        updates = {"means": np.where(seen[-1], means[-1], np.nan), "noise": noise[-1].copy()}
        return soften(gap / preceded(self.noise, noise), 6), updates
