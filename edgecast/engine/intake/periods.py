"""How long a detector's readings last, when they do not say."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import gcd

from edgecast.engine.settings import MAX_INTERVAL

STAMPS_KEPT = 9
SHORTEST_PERIOD = 5  # stamps closer than this are one reading stamped twice
JITTER = 0.15  # of a period
USUAL_PERIODS = (10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600)
PROMPT = (-2, 10)  # seconds from the end of a period to the arrival of its reading


def infer_period(stamps: Sequence[int], interval: int, phase: int) -> int:
    """From a detector's latest distinct stamps. Gaps of whole intervals count as one; see `common_step`.

    It is the shortest spacing seen twice, so neither a missing reading nor a stray stamp changes it.
    """
    gaps = [b - a for a, b in pairwise(sorted(stamps)) if b - a >= SHORTEST_PERIOD]
    seen = Counter(_period_near(gap, interval) for gap in gaps)
    # Lost readings and loose timers also give spacings that do not divide the interval, but not mostly.
    likely = [period for period, times in seen.items() if interval % period == 0 or 2 * times > len(gaps)]
    if seen:
        return min([period for period in likely if seen[period] > 1] or likely or [gcd(interval, *seen)])
    offset = (stamps[-1] - phase) % interval
    off_grid = min(offset, interval - offset) > min(JITTER * interval, 29)
    return gcd(round(offset / 30) * 30, interval) if off_grid else interval


def common_step(stamps: Sequence[int], interval: int) -> int:
    """The intervals between stamps that come like clockwork, as lost readings seldom do; otherwise 1."""
    steps = [round((b - a) / interval) for a, b in pairwise(sorted(stamps))]
    step = min(steps, default=1)
    regular = step > 1 and step * interval in USUAL_PERIODS and not any(other % step for other in steps)
    return step if regular else 1


def suggests_another_period(age: float, interval: int) -> bool:
    """Whether a reading that arrives this long after its stamp comes just as another period ends."""
    return any(PROMPT[0] <= age - period <= PROMPT[1] for period in USUAL_PERIODS if period != interval)


@cache
def _period_near(gap: int, interval: int) -> int:
    if gap > MAX_INTERVAL or abs(gap - max(round(gap / interval), 1) * interval) <= JITTER * interval:
        return interval
    divisors = (period for period in range(SHORTEST_PERIOD, interval + 1) if interval % period == 0)
    # Detectors count in round periods, so jitter around 60 s is not taken for 50 or 75.
    nearest = min(divisors, key=lambda period: abs(period - gap) * (1 if period % 30 == 0 else 3))
    unit = 30 if gap > 75 else SHORTEST_PERIOD
    rounded = round(gap / unit) * unit
    near = abs(nearest - gap) <= JITTER * nearest and (nearest % 30 == 0 or rounded % 30)
    return nearest if near or nearest == gap else rounded
