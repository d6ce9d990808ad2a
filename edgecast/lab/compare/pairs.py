"""Input and target pairs of a track. No pair spans a gap, and nothing is filled in."""

from dataclasses import dataclass

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.lab.compare.track import Track

LEAST_TRAIN, LEAST_TEST = 50, 20


class Unfit(Exception):
    """The series cannot be studied; the message says why."""


@dataclass(frozen=True)
class Pairs:
    """In order of time. `origins` and `targets` index the track; the others index the pairs."""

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
        stretches = np.array_split(train, 5)[-count:]
        return [(train[train < self.known_before(later[:1])], later) for later in stretches]


def pairs_of(track: Track, lags: int, horizon: int) -> Pairs:
    times, boundary = track.times, track.train.stop
    origins = np.arange(track.train.start + lags - 1, len(times))
    due = times[origins] + horizon * track.interval
    targets = np.searchsorted(times, due).clip(max=len(times) - 1)
    whole = (times[origins] - times[origins - lags + 1] == (lags - 1) * track.interval) & (
        times[targets] == due
    )
    origins, targets = origins[whole], targets[whole]

    train = np.flatnonzero(targets < boundary)
    # A forecast issued before the training part ends could not have come from a model fitted on all of it.
    test = np.flatnonzero(origins >= boundary - 1)
    weekly = np.isfinite(track.weekly[horizon][origins[test]])
    if 2 * weekly.sum() > len(test):
        test = test[weekly]
    least_train = LEAST_TRAIN + 3 * (horizon - 1)  # leaves every fold something to learn from
    if len(train) < least_train or len(test) < LEAST_TEST:
        raise Unfit(
            f"its {len(times):,} readings give {len(train):,} training and {len(test):,} test pairs at "
            f"horizon {horizon}; {least_train} and {LEAST_TEST} are needed, each with {lags} unbroken lags"
        )
    for name, part in (("training", train), ("test", test)):
        if not np.ptp(track.values[targets[part]]):
            raise Unfit(f"it stays at {track.values[targets[part[0]]]:g} throughout the {name} part")
    return Pairs(
        horizon, origins, targets, track.values[origins[:, None] + np.arange(1 - lags, 1)], train, test
    )
