"""Whether to believe a reading, flagged by what the profile and the neighbours lead us to expect.

Each zero, and each repeat of a value, adds how unlikely it is from a working detector, as a negative log
probability. The detector is flagged when the sum passes a threshold, so a busy road is flagged quickly
and a quiet one slowly or never. The first different reading clears it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.records import OK, QUANTITIES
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
    flags: Ints  # into FLAGS
    faulty: Bools
    doubtful: Bools  # not flagged yet, but an unlikely zero, or a value that has long been frozen
    updates: dict[str, Floats]


class FaultDetector(Bank):
    def __init__(self, quantities: Ints, settings: Settings) -> None:
        size, interval, self._tuning = len(quantities), settings.interval, settings.tuning
        self._is_count = quantities == 0
        self._ceiling = ceilings(interval)[quantities]
        self._impossible_zero = np.where(self._is_count, np.nan, 0)
        self._shortest_run = np.where(self._is_count, 3, SHORTEST_STUCK_MEAN / interval)
        self._frozen_run = max(SHORTEST_STUCK_MEAN / 2 / interval, 3)
        self._settled_after = np.where(self._is_count, 7 * DAY // interval, np.inf)
        self._peak_decay = 0.5 ** (interval / (180 * DAY))
        self._unprofiled_decay = 0.5 ** (interval / UNPROFILED_HALF_LIFE)
        self.previous = np.full(size, -1.0)
        self.run = np.zeros(size)
        self.exposure = np.zeros(size)  # the part of the run in which vehicles passed
        self.evidence = np.zeros(size)
        self.peak = np.zeros(size)
        self.last_flow = np.zeros(size)  # the last count other than zero, fading
        self.readings = np.zeros(size)  # good ones other than zero
        # How often a value other than zero is repeated; a detector must first show that it varies.
        self.repeat_rate = np.ones(size)

    def check(
        self, values: Floats, vehicles: Floats, skipped: int, in_event: Bools, expected: Callable[[], Floats]
    ) -> QualityCheck:
        """`vehicles` is the count of each series' detector, or NaN; `skipped` intervals had no readings.

        `expected` gives a low but ordinary count, or NaN without a profile; it is asked only about zeros.
        """
        tuning, present = self._tuning, values == values
        repeated = values == self.previous
        zero = (values == 0) & self._is_count
        continued = repeated | ~present
        run, evidence = (self.run + repeated) * continued, self.evidence * continued
        exposure = self.exposure * continued
        last_flow = self.last_flow * self._unprofiled_decay ** (skipped + 1)
        flags, doubtful = np.zeros(len(values), int), np.zeros(len(values), bool)
        if np.count_nonzero(zero):
            low = expected()
            low = np.where(low == low, low, np.maximum(last_flow / 2 - 1, 0))
            evidence += zero * np.log1p(tuning.dispersion * low) / tuning.dispersion
            flags[zero & (evidence > tuning.zero_threshold)] = STUCK_AT_ZERO
            doubtful = zero & (evidence > tuning.suspect_threshold)
        again = repeated & ~zero
        flowing = vehicles != 0
        if np.count_nonzero(again):
            poisson = 1 / np.sqrt(2 * np.pi * np.fmax(values, 1))
            chance = np.maximum(np.where(self._is_count, poisson, 0.3), self.repeat_rate)
            evidence -= (again & flowing) * np.log(chance)
            exposure += again * np.where(vehicles == vehicles, flowing, TRAFFIC_UNKNOWN)
            flags[again & (evidence > tuning.repeat_threshold) & (exposure >= self._shortest_run)] = STUCK
            doubtful |= again & (evidence > tuning.suspect_threshold) & (run >= self._frozen_run)

        out_of_range = (values > self._ceiling) | (values == self._impossible_zero)
        past_peak = (values > PEAK_FACTOR * self.peak + PEAK_MARGIN) & (self.readings > self._settled_after)
        past_peak &= ~in_event  # a festival may bring many times the usual traffic
        flags[out_of_range | past_peak] = IMPOSSIBLE
        faulty = flags.astype(bool)
        good = present > faulty
        peak = np.fmax(self._peak_decay * self.peak, values * good)
        # If such a level lasts, the detector was rewired, so the peak creeps up to it.
        if np.count_nonzero(past_peak):
            peak = np.where(past_peak & ~out_of_range, 1.05 * self.peak + 1, peak)
        counted = good > zero
        readings = self.readings + counted
        # Only a run's first repeat is counted, or a stuck detector would teach us that repeats are usual.
        rate = (counted & (self.run == 0) & flowing) * np.maximum(2 / (readings + 2), 0.002)
        return QualityCheck(
            flags,
            faulty,
            doubtful,
            {
                "previous": np.where(present, values, self.previous),
                "run": run,
                "exposure": exposure,
                "evidence": evidence,
                "peak": peak,
                "last_flow": np.where(counted, values, last_flow),
                "readings": readings,
                "repeat_rate": self.repeat_rate + rate * (again - self.repeat_rate),
            },
        )
