"""How long a detector's readings last, when they do not say.

Live readings and files share the rules. `period_near` takes the jitter out of one gap between stamps, and
the period is the shortest gap that recurs, since lost readings only make longer ones. They differ in their
evidence: `Spacing` has a detector's latest few stamps, and `period_of_gaps` a whole file.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from math import gcd
from statistics import fmean

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_before
from edgecast.engine.records import Reading
from edgecast.engine.settings import MAX_INTERVAL, Settings

STAMPS_KEPT = 9
SHORTEST_PERIOD = 5  # stamps closer than this are one reading stamped twice
JITTER = 0.15  # of a period
USUAL_PERIODS = (10, 15, 20, 30, 60, 90, 120, 180, 300, 600, 900, 1200, 1800, 3600)
FILE_PERIODS = (*USUAL_PERIODS, 240, 360, 720)  # with the other whole minutes that divide an hour
PROMPT_ARRIVAL = (-2, 10)  # seconds from the end of a period to the arrival of its reading
STEADY_RUN = 48  # this many equal steps are a detector's new period, not readings that went missing
SHORT_RUN = 3  # or this many, if its counts have grown or its readings come later to match


class Spacing(msgspec.Struct, array_like=True):
    """One detector's period, and the evidence for it."""

    period: int
    stamps: list[int] = []  # the latest, in the order of their arrival
    counts: list[int] = []  # that came with them
    step_run: int = 0  # stamps in a row that were the same number of intervals apart
    unsure: bool = False  # of the period of its latest reading, which is then not learned from

    def note(self, reading: Reading, settings: Settings, until: int | None = None, lag: int = 0) -> list[int]:
        """Update `period`. Returns the earlier stamps whose readings turn out to have that period.

        `until` is the end of the detector's newest reading, and `lag` how late its readings come.
        """
        stamps, interval = self.stamps, settings.interval
        young = len(stamps) < STAMPS_KEPT
        # Old corrections come at any spacing.
        old = not young and until is not None and reading.start < min(until, stamps[0])
        if old or reading.start in stamps:
            return []
        gap = reading.start - stamps[-1] if stamps else 0
        stamps.append(reading.start)
        self.counts.append(round(reading.count or 0))
        del stamps[:-STAMPS_KEPT], self.counts[:-STAMPS_KEPT]
        if gap == self.period and not (young or self.step_run or self.unsure):
            return []
        before, self.period = self.period, infer_period(stamps, interval, settings.phase)
        if self.period == interval:
            self.period *= self._intervals_covered(young, before // interval, lag, interval)
        if self.period == before and not self.unsure:
            return []
        self.unsure = False
        earlier = sorted(stamps[:-1])
        fitting = [abs(b - a - self.period) <= JITTER * self.period for a, b in pairwise(sorted(stamps))]
        # A detector that has changed its period had the old one before; a wrong guess never held.
        if young or (before > interval and fitting[0]) or all(fitting):
            return earlier
        return earlier[len(fitting) - fitting[::-1].index(False) :]

    def is_crowded(self) -> bool:
        """Whether the latest stamp is too soon after the one before, as if the period were shorter."""
        gap = self.stamps[-1] - self.stamps[-2] if len(self.stamps) > 1 else 0
        return SHORTEST_PERIOD <= gap < self.period / 2

    def _intervals_covered(self, young: bool, before: int, lag: int, interval: int) -> int:
        """Stamps that are always several intervals apart are a longer period, or lost readings."""
        stamps = self.stamps
        if young:
            return common_step(stamps, interval) if len(stamps) > 2 or self.unsure else 1
        step, last_step = common_step(stamps[-SHORT_RUN - 1 :], interval), common_step(stamps[-2:], interval)
        if before > 1:
            self.step_run = 0
            return step if step > 1 or last_step % before else before
        self.step_run = self.step_run + 1 if step > 1 else 0
        delayed = last_step > 1 and round(lag / interval) == last_step - 1
        if delayed and self._have_grown(2, last_step):
            return last_step
        grown = self.step_run == 1 and self._have_grown(SHORT_RUN + 1, step)
        return step if grown or delayed or self.step_run > STEADY_RUN - SHORT_RUN else 1

    def _have_grown(self, latest: int, factor: int) -> bool:
        usual = fmean(self.counts[-latest - SHORT_RUN : -latest])
        return bool(min(self.counts[-latest:]) > (1 + factor) / 2 * usual + usual**0.5)


def infer_period(stamps: Sequence[int], interval: int, phase: int) -> int:
    """From a detector's latest distinct stamps. Gaps of whole intervals count as one; see `common_step`.

    It is the shortest spacing seen twice, so neither a missing reading nor a stray stamp changes it.
    """
    gaps = [b - a for a, b in pairwise(sorted(stamps)) if b - a >= SHORTEST_PERIOD]
    seen = Counter(_period_within(gap, interval) for gap in gaps)
    # Lost readings and loose timers also give spacings that do not divide the interval, but not mostly.
    likely = [period for period, times in seen.items() if interval % period == 0 or 2 * times > len(gaps)]
    if seen:
        return min([period for period in likely if seen[period] > 1] or likely or [gcd(interval, *seen)])
    offset = stamps[-1] - edge_before(stamps[-1], interval, phase)
    off_grid = min(offset, interval - offset) > min(JITTER * interval, 29)
    return gcd(round(offset / 30) * 30, interval) if off_grid else interval


def period_of_gaps(gaps: Counter[int]) -> int:
    """From how often each gap occurs in a file: the shortest that is common, or one that divides them all."""
    commonest = max(gaps.values())
    period = min(gap for gap, count in gaps.items() if 4 * count >= commonest)
    misfits = sum(count for gap, count in gaps.items() if gap % period)
    return gcd(*gaps) if 5 * misfits > gaps.total() and gcd(*gaps) >= 120 else period


def common_step(stamps: Sequence[int], interval: int) -> int:
    """The intervals between stamps that come like clockwork, as lost readings seldom do; otherwise 1."""
    steps = [round((b - a) / interval) for a, b in pairwise(sorted(stamps))]
    step = min(steps, default=1)
    regular = step > 1 and step * interval in USUAL_PERIODS and not any(other % step for other in steps)
    return step if regular else 1


def suggests_another_period(age: float, interval: int) -> bool:
    """Whether a reading that arrives this long after its stamp comes just as another period ends."""
    return any(
        PROMPT_ARRIVAL[0] <= age - period <= PROMPT_ARRIVAL[1]
        for period in USUAL_PERIODS
        if period != interval
    )


def period_near(gap: int, candidates: Iterable[int]) -> int:
    """A gap between stamps, less its jitter: one of the candidates, or else a round number of seconds."""
    if gap < SHORTEST_PERIOD:
        return gap
    # Detectors count in round periods, so jitter around 60 s is not taken for 50 or 75.
    nearest = min(candidates, key=lambda period: abs(period - gap) * (1 if period % 30 == 0 else 3))
    unit = 30 if gap > 75 else SHORTEST_PERIOD
    rounded = round(gap / unit) * unit
    near = abs(nearest - gap) <= JITTER * nearest and (nearest % 30 == 0 or rounded % 30)
    return nearest if near or nearest == gap else rounded


@cache
def periods_dividing(interval: int, shortest: int = 1) -> tuple[int, ...]:
    """The periods whose readings can be summed to this interval."""
    return tuple(period for period in range(shortest, interval + 1) if interval % period == 0)


@lru_cache(maxsize=4096)
def period_in_file(gap: int) -> int:
    """With no interval to go by, a gap of exactly a rare period, such as 12 s or 8 minutes, stands."""
    near = period_near(gap, FILE_PERIODS)
    is_jitter = near in FILE_PERIODS and abs(gap - near) <= min(near / 10, 90)
    return gap if DAY % gap == 0 and not is_jitter else near


@cache
def _period_within(gap: int, interval: int) -> int:
    if gap > MAX_INTERVAL or abs(gap - max(round(gap / interval), 1) * interval) <= JITTER * interval:
        return interval
    return period_near(gap, periods_dividing(interval, SHORTEST_PERIOD))
