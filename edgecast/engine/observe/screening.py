"""Which of a series' past readings count toward its profile, and how much."""

from collections.abc import Callable

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.observe.level_changes import LevelChanges
from edgecast.engine.scale import LOWEST
from edgecast.engine.settings import Settings
from edgecast.engine.tuning import Tuning

# On the model scale. Where vehicles come one at a time, long runs of zeros are in order.
EMPTY, SPARSE = LOWEST + 0.01, 1.5


class Screening:
    def __init__(self, size: int, settings: Settings, is_rest_day: Callable[[int], bool]) -> None:
        self._tuning, self._day, self._is_rest_day = settings.tuning, settings.slots, is_rest_day
        self._changes = LevelChanges(size, settings.tuning)

    def screen(self, readings: Floats, end: int) -> float:
        """In place, for one series' readings up to slot `end`. Returns as `LevelChanges.even_out`."""
        tuning, day = self._tuning, self._day
        (present,) = (readings == readings).nonzero()
        if (held := _held(readings[present], tuning.longest_hold * day)) is not None:
            readings[present[held]] = np.nan
            present = present[~held]
        age = len(readings) - int(present[0]) if len(present) else 0
        if not day < age <= tuning.young_days * day:
            return 1
        early, first = readings[-age:][: tuning.first_days * day], end - age
        days = np.full((-(-len(early) // day), day), np.nan, np.float32)
        days.reshape(-1)[: len(early)] = early
        rested = np.array([self._is_rest_day(first + n * day) for n in range(len(days) + 1)]).repeat(day)
        factor = self._changes.even_out(days, rested[first % day :][: days.size].reshape(days.shape))
        early[:] = days.reshape(-1)[: len(early)]
        return factor


def _held(values: Floats, longest: int) -> Bools | None:
    """Which of these readings are those of a loop not yet wired, or of a feed that was not running, if any.

    They are runs of one value, longer than `longest` or than the number of changes before them.
    """
    if not len(values):
        return None
    (starts,) = np.concatenate([[True], values[1:] != values[:-1], [True]]).nonzero()
    runs = starts[1:] - starts[:-1]
    held = runs > np.minimum(np.arange(len(runs)), longest)
    held[0] = runs[0] > 1 or values[0] < EMPTY  # a lone first reading counts, unless it is 0
    if not np.count_nonzero(held):
        return None
    traffic = values[values > EMPTY]
    return None if traffic.sum() < SPARSE * len(traffic) else held.repeat(runs)


def outlier_weights(levels: Floats, rested: Bools, tuning: Tuning) -> Floats:
    """A weight near 0 where a day's level lies far beyond that of nearly all other days of its kind.

    Means and spreads cannot find such a day, since it moves them both. `levels` is NaN without a reading.
    """
    seen = levels == levels
    apart = rested * np.float32(1000)  # so that one sort ranks the workdays and then the rest days
    ranked = np.sort(levels + apart, axis=1)
    rest = (seen & rested).sum(1, keepdims=True)
    work = seen.sum(1, keepdims=True) - rest
    # The extreme day is set aside, or two out of many. Rest days are of two kinds, so it takes more of them.
    work_aside, rest_aside = (work >= 3) + (work >= 8) * 1, (rest >= 4) + (rest >= 12) * 1
    ranks = np.hstack([work_aside, work - 1 - work_aside, work + rest_aside, work + rest - 1 - rest_aside])
    fences = np.take_along_axis(ranked, ranks % ranked.shape[1], axis=1)[:, :, None]
    low, high = (np.where(rested, fences[:, side + 2], fences[:, side]) - apart for side in (0, 1))
    nearest = np.minimum(np.maximum(levels, low), high)
    if np.count_nonzero(work == 2):  # of two workdays that disagree, the later is believed
        later = np.take_along_axis(levels, (seen > rested).argmax(1, keepdims=True), axis=1)
        nearest = np.where((work == 2) > rested, later, nearest)
    beyond = np.square((levels - nearest) / (tuning.outlier_share * nearest + tuning.outlier_margin))
    weights: Floats = np.where(seen, 1 / (1 + np.square(np.square(np.minimum(beyond, 100)))), 0)
    return weights
