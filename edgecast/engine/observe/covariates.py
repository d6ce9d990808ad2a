"""How unusual a detector's other quantities are: a slow speed says something about the next count."""

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.observe.residuals import soften
from edgecast.engine.records import QUANTITIES
from edgecast.models.bank import Bank


class Covariates(Bank):
    def __init__(self, size: int) -> None:
        self.means = np.full((size, len(QUANTITIES)), np.nan, np.float32)
        self.noise = np.full((size, len(QUANTITIES)), 0.05, np.float32)

    def compare(self, values: Floats, rate: Floats) -> tuple[Floats, dict[str, Floats]]:
        """(series, quantity) on the model scale, or NaN. Gives the same shape, and the updates to adopt."""
        given = values == values
        if not np.count_nonzero(given):
            return np.zeros(values.shape, np.float32), {}
        means = np.where(self.means == self.means, self.means, values)
        gap = np.where(given, values - means, 0)
        rate = rate[:, None] * given
        noise = self.noise + rate * (abs(gap) + 0.005 - self.noise)
        return soften(gap / self.noise, 6), {"means": means + rate * gap, "noise": noise}
