"""Whether to believe a reading, judged by what the profile and the neighbours lead us to expect.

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
from edgecast.models.bank import Bank

VERDICTS = (OK, "impossible", "stuck_at_zero", "stuck")
IMPOSSIBLE, STUCK_AT_ZERO, STUCK = 1, 2, 3
MOST_PER_HOUR = 30_000  # twelve full lanes
HIGHEST = {"travel_time": 6 * 3600, "speed": 300, "occupancy": 1}
PEAK_FACTOR, PEAK_MARGIN = 4, 100  # a count past factor × the highest so far + margin is a chattering loop
ZERO_THRESHOLD, REPEAT_THRESHOLD = 12, 16
DISPERSION = 0.15  # of real counts beyond Poisson: variance is μ + DISPERSION μ²
# Feeds hold a travel time or speed while no vehicle passes, so only time with traffic counts.
SHORTEST_STUCK_MEAN = 4 * 3600
TRAFFIC_UNKNOWN = 0.25  # of the time counts if there is no count, so that a night is too short
UNPROFILED_HALF_LIFE = 1800  # without a profile, the count to expect is the last one, halved this often


def ceilings(interval: int) -> Floats:
    """The highest possible value of each quantity."""
    return np.array([HIGHEST.get(name, max(MOST_PER_HOUR * interval / 3600, 1000)) for name in QUANTITIES])


class Judgement(NamedTuple):
    verdicts: Ints  # into VERDICTS
    faulty: Bools
    updates: dict[str, Floats]


class Health(Bank):
    def __init__(self, quantities: Ints, interval: int) -> None:
        size = len(quantities)
        self._is_count = quantities == 0
        self._ceiling = ceilings(interval)[quantities]
        self._impossible_zero = np.where(quantities == QUANTITIES.index("travel_time"), 0, np.nan)
        self._shortest_run = np.where(self._is_count, 3, SHORTEST_STUCK_MEAN / interval)
        self._settled_after = np.where(self._is_count, 7 * DAY // interval, np.inf)
        self._peak_decay = 0.5 ** (interval / (180 * DAY))
        self._unprofiled_decay = 0.5 ** (interval / UNPROFILED_HALF_LIFE)
        self.previous = np.full(size, -1.0)
        self.run = np.zeros(size)
        self.exposure = np.zeros(size)  # the part of the run in which vehicles passed
        self.evidence = np.zeros(size)
        self.peak = np.zeros(size)
        self.lately = np.zeros(size)  # the last count other than zero, fading
        self.readings = np.zeros(size)  # good ones other than zero
        # How often a value other than zero is repeated; a detector must first show that it varies.
        self.repeat_rate = np.ones(size)

    def judge(
        self, values: Floats, vehicles: Floats, skipped: int, expected: Callable[[], Floats]
    ) -> Judgement:
        """`vehicles` is the count of each series' detector, or NaN; `skipped` intervals had no readings.

        `expected` gives a low but ordinary count, or NaN without a profile; it is asked only about zeros.
        """
        present = values == values
        repeated = values == self.previous
        zero = (values == 0) & self._is_count
        continued = repeated | ~present
        run, evidence = (self.run + repeated) * continued, self.evidence * continued
        exposure = self.exposure * continued
        lately = self.lately * self._unprofiled_decay ** (skipped + 1)
        verdicts = np.zeros(len(values), int)
        if np.count_nonzero(zero):
            low = expected()
            low = np.where(low == low, low, np.maximum(lately / 2 - 1, 0))
            evidence += zero * np.log1p(DISPERSION * low) / DISPERSION
            verdicts[zero & (evidence > ZERO_THRESHOLD)] = STUCK_AT_ZERO
        again = repeated & ~zero
        flowing = vehicles != 0
        if np.count_nonzero(again):
            poisson = 1 / np.sqrt(2 * np.pi * np.fmax(values, 1))
            chance = np.maximum(np.where(self._is_count, poisson, 0.3), self.repeat_rate)
            evidence -= (again & flowing) * np.log(chance)
            exposure += again * np.where(vehicles == vehicles, flowing, TRAFFIC_UNKNOWN)
            verdicts[again & (evidence > REPEAT_THRESHOLD) & (exposure >= self._shortest_run)] = STUCK

        absurd = (values > self._ceiling) | (values == self._impossible_zero)
        towering = (values > PEAK_FACTOR * self.peak + PEAK_MARGIN) & (self.readings > self._settled_after)
        verdicts[absurd | towering] = IMPOSSIBLE
        faulty = verdicts.astype(bool)
        good = present > faulty
        peak = np.fmax(self._peak_decay * self.peak, values * good)
        if np.count_nonzero(
            towering
        ):  # a towering level that lasts is a rewired detector, so the peak creeps up to it
            peak = np.where(towering & ~absurd, 1.05 * self.peak + 1, peak)
        counted = good > zero
        readings = self.readings + counted
        # Only a run's first repeat is counted, or a stuck detector would teach us that repeats are usual.
        rate = (counted & (self.run == 0) & flowing) * np.maximum(2 / (readings + 2), 0.002)
        return Judgement(
            verdicts,
            faulty,
            {
                "previous": np.where(present, values, self.previous),
                "run": run,
                "exposure": exposure,
                "evidence": evidence,
                "peak": peak,
                "lately": np.where(counted, values, lately),
                "readings": readings,
                "repeat_rate": self.repeat_rate + rate * (again - self.repeat_rate),
            },
        )
