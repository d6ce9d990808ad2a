"""What the observer tells the forecaster of a run of intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.observe.residuals import ResidualStats


class Observation(NamedTuple):
    """The intervals follow each other. Arrays are (interval, series), and some have further axes.

    A `step` axis has the interval itself, and then each horizon.
    """

    residuals: ResidualStats
    # These four are by interval alone.
    origins: Ints
    slots: Ints
    rest_days: Bools
    departures: NDArray[Any]  # each a dict from a row to its `Departure`
    raw: Floats  # as reported, even if faulty
    values: Floats  # NaN where missing or faulty
    scaled: Floats  # `values` on the model scale; NaN also on a closed road
    flags: Ints  # as in `QualityCheck`
    doubtful: Bools  # the same, also for a member of a group
    trend: Floats  # how far the interval's end lay above its mean, beyond the usual; 0 if unknown
    warm: Bools  # enough history stands behind the forecast
    profile: Floats  # (step, SlotStats)
    days: Floats  # (step, day), as in `ProfileBlock`
    covariates: Floats  # (quantity)
    neighbours_ahead: Floats  # in noise units: their `weekday` at each horizon, and then their trend
    last: Floats  # the two baselines
    weekly: Floats
    event_effect: Floats  # (step); these two are as in `KnownEvents`
    hours_from_end: Floats
    closure_flow: Floats  # (horizon); these two are as in `Closure`
    closure_error: Floats
    usual: Floats  # on the model scale, for an ordinary day
    least: Floats  # `values`, and for a sum that lacks a member the sum of the others

    def part(self, intervals: slice) -> "Observation":
        residuals = ResidualStats._make([array[intervals] for array in self.residuals])
        return Observation._make([residuals, *[array[intervals] for array in self[1:]]])

    def broken(self) -> Bools:
        """The series whose numbers are no longer finite."""
        arrays = self.profile, self.covariates, *self.residuals
        numbers = np.concatenate([array.reshape(*self.raw.shape, -1) for array in arrays], axis=2)
        broken: Bools = ~np.isfinite(numbers).all((0, 2))
        return broken


def joined(parts: Sequence[Observation]) -> Observation:
    if len(parts) == 1:
        return parts[0]
    residuals, *others = zip(*parts, strict=True)
    stats = ResidualStats._make(map(np.concatenate, zip(*residuals, strict=True)))
    return Observation._make([stats, *map(np.concatenate, others)])
