"""Whether to believe a reading, flagged by what the profile and the neighbours lead us to expect.

Each zero, and each repeat of a value, adds how unlikely it is from a working detector, as a negative log
probability. The detector is flagged when the sum passes a threshold, so a busy road is flagged quickly
and a quiet one slowly or never. The first different reading clears it.
"""

from collections.abc import Iterable
from itertools import islice
from math import inf, log, log1p, pi, sqrt
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints, as_tuples
from edgecast.engine.durations import DAY
from edgecast.engine.observe.residuals import MEDIUM, rates_of
from edgecast.engine.records import OK, QUANTITIES
from edgecast.engine.scale import ANSCOMBE, LOWEST
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

FLAGS = (OK, "impossible", "stuck_at_zero", "stuck")
IMPOSSIBLE, STUCK_AT_ZERO, STUCK = 1, 2, 3
MOST_PER_HOUR = 30_000  # twelve full lanes
HIGHEST = {"travel_time": 6 * 3600, "speed": 300, "occupancy": 1}
PEAK_FACTOR, PEAK_MARGIN = 4, 100  # a count past factor × the highest so far + margin is a chattering loop
# Feeds hold a travel time or speed while no vehicle passes, so only time with traffic counts.
SHORTEST_STUCK_MEAN = 4 * 3600
TRAFFIC_UNKNOWN = 0.25  # of the time counts if there is no count, so that a night is too short
UNPROFILED_HALF_LIFE = 1800  # without a profile, the count to expect is the last one, halved this often


def ceilings(interval: int) -> Floats:
    """The highest possible value of each quantity."""
    return np.array([HIGHEST.get(name, max(MOST_PER_HOUR * interval / 3600, 1000)) for name in QUANTITIES])


class QualityCheck(NamedTuple):
    """Arrays are (interval, series), except the last."""

    flags: Ints  # into FLAGS
    doubtful: Bools  # not flagged yet, but an unlikely zero, or a value that has long been frozen
    run: Floats  # repeats of the latest value
    memory: Floats  # after the last interval


class _Memory(NamedTuple):
    previous: float = -1
    run: float = 0
    exposure: float = 0  # the part of the run in which vehicles passed
    evidence: float = 0
    peak: float = 0
    last_flow: float = 0  # the last count other than zero, fading
    readings: float = 0  # good ones other than zero
    repeat_rate: float = 1  # of values other than zero; a detector must first show that it varies
    recent_residual: float = 0


class FaultDetector(Bank):
    """Each verdict depends on the one before, so plain Python does this faster than NumPy."""

    def __init__(self, quantities: Ints, settings: Settings) -> None:
        interval, self._tuning = settings.interval, settings.tuning
        self._is_count = (quantities == 0).tolist()
        self._ceiling = ceilings(interval)[quantities].tolist()
        self._shortest_stuck_mean = SHORTEST_STUCK_MEAN / interval
        self._frozen_run = max(SHORTEST_STUCK_MEAN / 2 / interval, 3)
        self._settled_after = 7 * DAY // interval
        self._peak_decay = 0.5 ** (interval / (180 * DAY))
        self._unprofiled_decay = 0.5 ** (interval / UNPROFILED_HALF_LIFE)
        self._residual_rate = float(rates_of(settings)[MEDIUM])
        self.memory: Floats = np.tile(np.array(_Memory(), float), (len(quantities), 1))

    @property
    def previous(self) -> Floats:
        return self.memory[:, _Memory._fields.index("previous")]

    def check(self, facts: list[Floats], skipped: int, in_event: Bools) -> QualityCheck:
        """Changes nothing. `skipped` intervals before the first had no readings.

        `facts` are (interval, series): the value; the count of its detector; its residual; a low but ordinary
        value on the model scale; and the share of their usual traffic that the site's detectors have.
        The first four are NaN where unknown.
        """
        verdicts: list[float] = []
        intervals, length = as_tuples(facts), len(facts[0])
        rows = zip(self.memory.tolist(), self._is_count, self._ceiling, in_event.tolist(), strict=True)
        memory = [self._follow(islice(intervals, length), *row, skipped, verdicts) for row in rows]
        flags, doubtful, run = np.array(verdicts).reshape(len(memory), -1, 3).T
        return QualityCheck(flags.astype(int), doubtful > 0, run, np.array(memory))

    def _follow(
        self,
        intervals: Iterable[tuple[float, ...]],
        memory: list[float],
        is_count: bool,
        ceiling: float,
        in_event: bool,
        skipped: int,
        verdicts: list[float],
    ) -> tuple[float, ...]:
        """One series. Adds to `verdicts`, and returns its memory."""
        previous, run, exposure, evidence, peak, last_flow, readings, repeat_rate, recent = memory
        tuning = self._tuning
        last_flow *= self._unprofiled_decay**skipped
        recent *= (1 - self._residual_rate) ** (skipped / 2)
        # A festival may bring many times the usual traffic.
        settled_after = self._settled_after if is_count and not in_event else inf
        for value, vehicles, residual, low, share in intervals:
            flag, doubtful, was_repeated = 0, False, run > 0
            last_flow *= self._unprofiled_decay
            if repeated := value == previous:
                run += 1
            elif value == value:
                previous, run, exposure, evidence = value, 0, 0, 0
            if value == 0 and is_count:
                expected = max(last_flow / 2 - 1, 0)
                if low == low:
                    root = max(LOWEST, low + min(0, recent))
                    expected = (root * root - ANSCOMBE) * share
                evidence += log1p(tuning.dispersion * expected) / tuning.dispersion
                flag = STUCK_AT_ZERO * (evidence > tuning.zero_threshold)
                doubtful = evidence > tuning.suspect_threshold
            elif repeated:
                if vehicles:
                    evidence -= log(max(1 / sqrt(2 * pi * max(value, 1)) if is_count else 0.3, repeat_rate))
                    exposure += 1 if vehicles == vehicles else TRAFFIC_UNKNOWN
                long_enough = exposure >= (3 if is_count else self._shortest_stuck_mean)
                flag = STUCK * (evidence > tuning.repeat_threshold and long_enough)
                doubtful = evidence > tuning.suspect_threshold and run >= self._frozen_run

            if value > ceiling or not (value or is_count):
                flag = IMPOSSIBLE
            elif value > PEAK_FACTOR * peak + PEAK_MARGIN and readings > settled_after:
                # If such a level lasts, the detector was rewired, so the peak creeps up to it.
                flag, peak = IMPOSSIBLE, 1.05 * peak + 1
            peak *= self._peak_decay
            if not flag and value > 0:
                peak, last_flow, readings = value if value > peak else peak, value, readings + 1
                # Only a run's first repeat counts, or a stuck detector would teach us that repeats are usual.
                if vehicles and not was_repeated:
                    repeat_rate += max(2 / (readings + 2), 0.002) * (repeated - repeat_rate)
            if flag or residual != residual:
                residual = tuning.imputed_persistence * recent
            recent += self._residual_rate * (residual - recent)
            verdicts += flag, doubtful, run
        return previous, run, exposure, evidence, peak, last_flow, readings, repeat_rate, recent
