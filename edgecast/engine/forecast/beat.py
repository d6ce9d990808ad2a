"""The beat of a traffic signal.

A short interval holds a varying number of greens, so counts swing with a period of a few intervals. The
latest swings are compared with those a few intervals ago, and with those at about this time on earlier days.
What came next where they match best is the forecast. So no cycle length need be known: a fixed cycle matches
everywhere, a changing one lately, a plan for the time of day on earlier days, and one that is locked to the
clock at the very same time.
"""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Floats, State, moving_means
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

LONGEST_INTERVAL = 360  # seconds; a longer one averages the beat out
NEAR, DAYS, SHIFT = 30, 7, 8  # compared: this many intervals back, and on so many days so far either way


class BeatForecast(NamedTuple):
    """The last axis has every series, for one interval after another."""

    swings: Floats  # (step, ...): expected now and at each horizon, in noise units
    match: Floats  # of the swings that it rests on with the latest, up to 1
    updates: State


class Beat(Bank):
    def __init__(self, size: int, settings: Settings) -> None:
        self._tuning, self._in_use = settings.tuning, settings.interval <= LONGEST_INTERVAL
        earlier_days = np.add.outer(np.arange(1, DAYS + 1) * settings.slots, np.arange(-SHIFT, SHIFT + 1))
        lags = np.concatenate([np.arange(2, NEAR), earlier_days.ravel()])[: None if self._in_use else 0]
        # How far back the swing lies that stands for each step. Past its lag, a match is repeated.
        self._back = np.vstack([lags, -np.array(settings.horizons)[:, None] % lags])
        self._rate = np.float32(1 - 0.5 ** (1 / settings.tuning.beat_half_life))
        self.tick = np.array(0)  # of the next interval
        # The latest last, in steps of `_unit`: a byte is fine enough, and a week of them is kept.
        self._unit = np.float32(settings.tuning.beat_largest_swing / 127)
        self.swings = np.zeros((size, lags.max(initial=0)), np.int8)
        # For each lag, the moving means of the product of the two swings, and of their mean square.
        self.means: Floats = np.zeros((size, 2, len(lags)), np.float32)

    def compare(self, tick: int, swings: Floats) -> BeatForecast:
        """Changes nothing. `swings` is (interval, series), from `tick` on, and 0 without a reading."""
        (length, size), kept = swings.shape, self.swings.shape[1]
        if not self._in_use:
            zeros = np.zeros((len(self._back), swings.size), np.float32)
            return BeatForecast(zeros, zeros[0], {})
        skipped = min(abs(tick - int(self.tick)), kept)
        latest = np.rint(np.where(swings == swings, swings, 0).T / self._unit).astype(np.int8)
        history = np.hstack([self.swings[:, skipped:], np.zeros((size, skipped), np.int8), latest])
        places = kept + np.arange(length)[:, None, None] - self._back
        earlier = history.take(places, axis=1) * self._unit  # (series, interval, step, lag)
        then, latest = earlier[:, :, 0], latest[..., None] * self._unit
        pairs = np.array([then * latest, (then * then + latest * latest) * 0.5]).transpose(2, 1, 0, 3)
        means = moving_means(self.means, self._rate, pairs)
        matches = (means[:, :, 0] / (means[:, :, 1] + 0.05)).swapaxes(0, 1)
        weights = np.exp(matches * self._tuning.beat_sharpness)
        weights /= weights.sum(2, keepdims=True)
        return BeatForecast(
            np.vecdot(earlier, weights[:, :, None]).T.reshape(len(self._back), -1),
            np.vecdot(matches, weights).T.ravel(),
            {"tick": np.array(tick + length), "swings": history[:, length:], "means": means[-1].copy()},
        )
