"""What came next on the earlier days that went most like today.

This is how a holiday that nobody announced comes to be forecast as a Sunday, and the second day of
roadworks as the first.
"""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.models.bank import Bank

SHARPNESS = 8
WORST_MISFIT = 6  # spreads; also the misfit of a day with no data
DOUBT = 0.3  # weight of the plain profile, beside 1 for the closest day


class Likeness(NamedTuple):
    """Each is (step, interval × series): the difference from the profile, now and then at each horizon."""

    own: Floats  # by the series' own last hours
    site: Floats  # by the last hour or so of the whole site
    distances: Floats  # after the last interval


class Analogs(Bank):
    def __init__(self, size: int, days: int, rates: Floats) -> None:
        """`rates` are those of the site's and of the series' moving distance."""
        self._rates = np.tile(rates[:, None], (size, 1, days))
        self.distances: Floats = np.zeros((size, 2, days), np.float32)

    def compare(self, days: Floats, residual: Floats, spread: Floats, established: Bools) -> Likeness:
        """Changes nothing. The first axis of each argument has every series, for one interval after another.

        `days` goes on with (step, day): how each earlier day differed from the profile; NaN if unknown.
        """
        distances, days = self.distances, days.astype(np.float32)
        misfits = np.fmin(abs(days[:, 0] - residual[:, None]) / spread[:, None], WORST_MISFIT)
        pooled = misfits.repeat(2, 0).reshape(-1, *distances.shape)
        for misfit in pooled:
            misfit[...] = distances = distances + self._rates * (misfit - distances)
        members = established.reshape(*pooled.shape[:2], 1).astype(np.float32)
        pooled[:, :, 0] = ((pooled[:, :, 0] * members).sum(1) / np.maximum(members.sum(1), 1))[:, None]
        pooled -= pooled.min(3, keepdims=True)
        weights = np.exp(pooled * -SHARPNESS).reshape(len(days), 2, -1)
        # One product gives both the weighted sum of the days and the sum of their weights.
        known = days == days
        sums = weights @ np.concatenate([np.where(known, days, 0), known], axis=1).mT
        steps = days.shape[1]
        site, own = (sums[:, :, :steps] / (sums[:, :, steps:] + DOUBT)).transpose(1, 2, 0)
        return Likeness(own, site, distances)

    def learn(self, likeness: Likeness) -> None:
        self.distances = likeness.distances
