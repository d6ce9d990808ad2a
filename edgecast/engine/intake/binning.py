"""Readings into intervals: how long a reading lasts, which interval it is in, and what they add up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from math import gcd

from edgecast.engine.records import NO_VALUES, OK, QUANTITIES, Bin, Reading, Values
from edgecast.engine.settings import MAX_INTERVAL

STAMPS_KEPT = 9
SHORTEST_PERIOD = 5  # stamps closer than this are one reading stamped twice
JITTER = 0.15  # of a period
ALL_OK = (OK,) * len(QUANTITIES)


def infer_period(stamps: Sequence[int], interval: int, phase: int) -> int:
    """The period of a detector that declares none, from its latest distinct stamps.

    It is the shortest spacing seen twice, so neither a missing reading nor a stray stamp changes it.
    """
    gaps = (b - a for a, b in pairwise(sorted(stamps)))
    seen = Counter(_period_near(min(gap, interval), interval) for gap in gaps if gap >= SHORTEST_PERIOD)
    if seen:
        return min([period for period, times in seen.items() if times > 1] or seen)
    offset = (stamps[-1] - phase) % interval
    off_grid = min(offset, interval - offset) > min(JITTER * interval, 29)
    return gcd(round(offset / 30) * 30, interval) if off_grid else interval


def is_too_coarse(stamps: Sequence[int], interval: int) -> bool:
    """Whether the stamps come like clockwork at a multiple of the interval, which lost readings do not."""
    steps = [round((b - a) / interval) for a, b in pairwise(sorted(stamps))]
    step = min(steps, default=1)
    return (
        step > 1
        and step * interval <= MAX_INTERVAL
        and steps.count(step) >= 4
        and not any(n % step for n in steps)
    )


@cache
def _period_near(gap: int, interval: int) -> int:
    divisors = (period for period in range(SHORTEST_PERIOD, interval + 1) if interval % period == 0)
    # Detectors count in round periods, so jitter around 60 s is not taken for 50 or 75.
    nearest = min(divisors, key=lambda period: abs(period - gap) * (1 if period % 30 == 0 else 3))
    # A spacing that does not divide the interval can never cover it; a shorter period shows that.
    return nearest if abs(nearest - gap) <= JITTER * nearest else gcd(gap, interval)


def interval_of(stamp: int, period: int, interval: int, phase: int) -> int:
    """The start of the interval that holds the reading's middle."""
    middle = stamp + period // 2
    return middle - (middle - phase) % interval


def merged(old: Bin | None, reading: Reading, start: int, period: int, interval: int) -> Bin:
    """The bin with this reading in it: added, or in place of one with the same stamp."""
    values: Values = reading[2:6]
    if old is None and period == interval and reading.start == start and not reading.partial:
        return Bin(reading.detector, start, interval, values, ALL_OK, values)

    parts: dict[tuple[int, int | None], Reading] = {}
    if old is not None:
        whole = Reading(old.detector, start, *old.values)._replace(period=reading.period and interval)  # type: ignore[arg-type]
        parts = {(part.start, part.period): part for part in old.parts or (whole,)}
    key = reading.start, reading.period
    if (before := parts.pop(key, None)) is not None:
        reading = reading._replace(partial=reading.partial if reading.count is not None else before.partial)
        given = (new if new is not None else was for new, was in zip(values, before[2:6], strict=True))
        reading = reading._replace(**dict(zip(QUANTITIES, given, strict=True)))  # type: ignore[arg-type]
    parts[key] = reading

    totals = [_total(parts.values(), index, start, period, interval) for index in range(len(QUANTITIES))]
    values = tuple(value for value, _ in totals)
    # A mean over part of the interval is still a fair mean; a count over part of it is not a count.
    cut = any(part.partial for part in parts.values())
    short = values[0] is not None and (cut or not totals[0][1])
    single = not cut and all(stamp == start and (length or period) == interval for stamp, length in parts)
    return Bin(
        reading.detector,
        start,
        interval,
        values,
        ("partial", *ALL_OK[1:]) if short else ALL_OK,
        (None, *values[1:]) if short else values,
        () if single else tuple(parts.values()),
    )


def covers(bin_: Bin, quantity: int, period: int) -> bool:
    """Whether the readings of this quantity reach over the whole interval."""
    if not bin_.parts:
        return bin_.values[quantity] is not None
    enough = sum([part.period or period for part in bin_.parts]) >= bin_.interval
    return enough and _total(bin_.parts, quantity, bin_.start, period, bin_.interval)[1]


def _total(
    parts: Iterable[Reading], quantity: int, start: int, inferred: int, interval: int
) -> tuple[float | None, bool]:
    """One quantity over the interval, and whether all of the interval is covered."""
    by_period: dict[int, dict[int, tuple[float, float]]] = {}
    # Speeds and travel times are means over vehicles; occupancy is a mean over time.
    column, by_vehicle = 2 + quantity, QUANTITIES[quantity] in ("travel_time", "speed")
    for part in [part for part in parts if part[column] is not None]:
        period = part.period or inferred
        slot = min(max((part.start - start + period // 2) // period, 0), interval // period - 1)
        weight = part.count if by_vehicle and part.count is not None else 1
        by_period.setdefault(period, {})[slot] = part[column], weight  # type: ignore[assignment]
    if not by_period:
        return None, False
    # Readings of different periods overlap, so only one period's are used.
    period, slots = max(by_period.items(), key=lambda item: (item[0] * len(item[1]), item[0]))
    pairs = [slots[slot] for slot in sorted(slots)]
    total = sum(value for value, _ in pairs)
    if quantity and len(pairs) > 1:
        weight = sum(weight for _, weight in pairs)
        total = sum(value * weight for value, weight in pairs) / weight if weight else total / len(pairs)
    return total, period * len(slots) == interval


def unlearned(new: Bin, old: Bin | None, reason: str) -> Bin:
    """The bin for the log alone. What had been learned from it stays on record."""
    if old is None:
        qualities, fed = (reason,) * len(QUANTITIES), NO_VALUES
    else:
        kept = zip(old.qualities, old.values, new.values, strict=True)
        qualities, fed = tuple(quality if was == now else reason for quality, was, now in kept), old.fed
    return Bin(new.detector, new.start, new.interval, new.values, qualities, fed, new.parts)


def reopened(held: Bin, period: int) -> Bin:
    """A bin that `unlearned` set aside, as it was before."""
    last = held.parts[-1] if held.parts else Reading(held.detector, held.start)
    return merged(held, last, held.start, period, held.interval)
