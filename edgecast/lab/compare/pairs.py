"""Input and target pairs of a series. No pair spans a gap, and nothing is filled in."""

from dataclasses import dataclass

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.lab.compare.series_data import SeriesData

LEAST_TRAIN, LEAST_TEST = 50, 20


class UnsuitableSeries(Exception):
    """The series cannot be studied; the message says why."""


@dataclass(frozen=True)
class Pairs:
    """In order of time. `origins` and `targets` index the readings; the others index the pairs."""

    horizon: int
    origins: Ints
    targets: Ints
    lagged: Floats  # the values up to the origin, oldest first
    train: Ints
    test: Ints

    def known_before(self, indices: Ints) -> Ints:
        """For each of these pairs, how many pairs' targets have been measured by its origin."""
        return np.searchsorted(self.targets, self.origins[indices], "right")

    def folds(self, train: Ints, count: int) -> list[tuple[Ints, Ints]]:
        """The last `count` fifths of these pairs, each with those that were known before it began."""
        parts = np.array_split(train, 5)[-count:]
        return [(train[train < self.known_before(later[:1])], later) for later in parts]


def pairs_of(data: SeriesData, lags: int, horizon: int) -> Pairs:
    times, boundary = data.times, data.train.stop
    origins = np.arange(data.train.start + lags - 1, len(times))
    due = times[origins] + horizon * data.interval
    targets = np.searchsorted(times, due).clip(max=len(times) - 1)
    whole = (times[origins] - times[origins - lags + 1] == (lags - 1) * data.interval) & (
        times[targets] == due
    )
    origins, targets = origins[whole], targets[whole]

    train = np.flatnonzero(targets < boundary)
    # A forecast issued before the training part ends could not have come from a model fitted on all of it.
    test = np.flatnonzero(origins >= boundary - 1)
    weekly = np.isfinite(data.weekly[horizon][origins[test]])
    if 2 * weekly.sum() > len(test):
        test = test[weekly]
    least_train = LEAST_TRAIN + 3 * (horizon - 1)  # leaves every fold something to learn from
    if len(train) < least_train or len(test) < LEAST_TEST:
        raise UnsuitableSeries(
            f"its {len(times):,} readings give {len(train):,} training and {len(test):,} test pairs at "
            f"horizon {horizon}; {least_train} and {LEAST_TEST} are needed, each with {lags} unbroken lags"
        )
    for name, part in (("training", train), ("test", test)):
        if not np.ptp(data.values[targets[part]]):
            raise UnsuitableSeries(
                f"it stays at {data.values[targets[part[0]]]:g} throughout the {name} part"
            )
    return Pairs(
        horizon, origins, targets, data.values[origins[:, None] + np.arange(1 - lags, 1)], train, test
    )
