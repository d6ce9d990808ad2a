"""The means and the median that a profile is made of.

Arrays are (series, day back, slot), or (series, slot).
"""

import numpy as np

from edgecast.arrays import Floats, Ints

TINY = np.float32(1e-6)


class Kernel:
    """Weighted sums over the nearby slots, which are the last axis."""

    def __init__(self, seconds: Ints, width: int) -> None:
        # Far tails would be denormal numbers, which are slow.
        weights = np.where(abs(seconds) < 5 * width, np.exp(-0.5 * (seconds / width) ** 2), 0)
        self._weights = weights.astype(np.float32)

    def __call__(self, values: Floats) -> Floats:
        sums: Floats = values.reshape(-1, len(self._weights)).dot(self._weights).reshape(values.shape)
        return sums


class NestedMeans:
    """Means at three levels, each drawn toward the one above: all days, workdays or rest days, weekday."""

    def __init__(self, past: Floats, weights: Floats, rested: Floats, shrink: Floats, kernel: Kernel) -> None:
        both = np.array([past * weights, weights])
        by_week = 2, len(past), -1, 7, past.shape[2]
        weekdays, rest_weekdays = both.reshape(by_week).sum(2), (both * rested).reshape(by_week).sum(2)
        sums, (rest_total, rest_weight) = weekdays.sum(2), rest_weekdays.sum(2)
        (total, weight), (near_total, near_weight) = sums, kernel(sums)
        overall = 0.02 * (total + 1e-3 * near_total / (near_weight + TINY)) / (weight + 1e-3)
        self.rest = (rest_total + overall) / (rest_weight + 0.02)
        self.work = (total - rest_total + overall) / (weight - rest_weight + 0.02)
        gap = (self.rest - self.work)[:, None]
        self._groups = self.work[:, None] + gap * rested

        weekdays[0] -= self.work[:, None] * weekdays[1] + gap * rest_weekdays[1]
        left, evidence = kernel(weekdays)
        self.weekday = left / (evidence + shrink)

    def of_past_days(self) -> Floats:
        size, days, slots = self._groups.shape
        fitted: Floats = self._groups.reshape(size, -1, 7, slots) + self.weekday[:, None]
        return fitted.reshape(size, days, slots)


def smoothed(values: Floats, weights: Floats, kernel: Kernel) -> Floats:
    """A kernel mean over the slots that have data; the value as it stands if none is near."""
    weights = np.minimum(weights, 1)
    means: Floats = (kernel(values * weights) + TINY * values) / (kernel(weights) + TINY)
    return means


def median_of_days(days: Floats) -> Floats:
    """Over (series, slot, day back), kept within the quartiles of that weekday. 0 without any day."""

    def quantiles(values: Floats, share: float) -> tuple[Floats, Floats]:
        ranked = np.sort(values)  # NaN sorts last; np.nanquantile is many times slower
        last = np.maximum((ranked == ranked).sum(2) - 1, 0)
        first = np.arange(0, ranked.size, ranked.shape[2]).reshape(last.shape)
        rank = (last * share).astype(int)
        return ranked.take(first + rank), ranked.take(first + last - rank)

    low, high = quantiles(days[..., 6::7], 0.25)
    median: Floats = np.fmin(np.fmax(np.add(*quantiles(days, 0.5)) / 2, low), high)
    return np.where(median == median, median, 0)
