"""Readings into bins: which interval a reading is in, and what the readings of an interval add up to."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from edgecast.engine.grid import edge_before
from edgecast.engine.intake.periods import JITTER
from edgecast.engine.records import ALL_OK, NO_VALUES, QUANTITIES, Bin, Reading, Values, trend_of

RESTAMPED = 25  # seconds at most between the stamps of one reading that is sent twice


def interval_of(stamp: int, period: int, interval: int, phase: int, shift: int = 0) -> int:
    """The start of the interval that holds the middle of the reading, or of its first interval's worth."""
    return edge_before(stamp + min(period, interval) // 2 + shift, interval, phase)


def intervals_of(stamp: int, period: int, interval: int, phase: int) -> tuple[int, int]:
    """The earliest and the latest interval that jitter could have put the reading in."""
    margin = int(JITTER * min(period, interval))
    first, last = (interval_of(stamp, period, interval, phase, shift) for shift in (-margin, margin))
    return first, last


def values_of(reading: Reading) -> Values:
    return reading.count, reading.travel_time, reading.speed, reading.occupancy


def reading_of(
    detector: str, start: int, values: Values, period: int | None, partial: bool = False
) -> Reading:
    count, travel_time, speed, occupancy = values
    return Reading(detector, start, count, travel_time, speed, occupancy, period, partial)


def parts_of(bin_: Bin) -> tuple[Reading, ...]:
    """The readings in a bin."""
    if bin_.parts or bin_.values == NO_VALUES:
        return bin_.parts
    return (reading_of(bin_.detector, bin_.start, bin_.values, bin_.interval),)


def earlier_version(bin_: Bin | None, reading: Reading, period: int) -> Reading | None:
    """The part of the bin that this reading repeats or corrects."""
    tolerance = min(JITTER * period, RESTAMPED)
    for part in parts_of(bin_) if bin_ else ():
        if abs(part.start - reading.start) <= tolerance and reading.period in (None, part.period or period):
            return part
    return None


def merged(old: Bin | None, reading: Reading, start: int, period: int, interval: int) -> Bin:
    """The bin with this reading in it: added, or in place of its earlier version."""
    values = values_of(reading)
    if old is None and period == interval and reading.start == start and not reading.partial:
        return Bin(reading.detector, start, interval, values, ALL_OK, values)
    parts = [part if part.period else part._replace(period=period) for part in (parts_of(old) if old else ())]
    if (before := earlier_version(old, reading, period)) is None:
        if reading.period is None:  # a detector that declares none has one period at a time
            parts = [part._replace(period=period) for part in parts]
        parts.append(reading_of(reading.detector, reading.start, values, period, reading.partial))
    else:
        given = tuple(was if new is None else new for new, was in zip(values, values_of(before), strict=True))
        partial = reading.partial if reading.count is not None else before.partial
        before = before._replace(period=before.period or period)
        parts[parts.index(before)] = reading_of(before.detector, before.start, given, before.period, partial)
    return summed(reading.detector, parts, start, interval)


def bin_of_readings(readings: Sequence[Reading], start: int, interval: int) -> Bin:
    """Each has its period, and none repeats another."""
    first = readings[0]
    if len(readings) == 1:
        return merged(None, first, start, first.period or interval, interval)
    return summed(first.detector, readings, start, interval)


def summed(detector: str, parts: Sequence[Reading], start: int, interval: int) -> Bin:
    """The bin of these readings, each with its period."""
    totals = [_total(parts, quantity) for quantity in range(len(QUANTITIES))]
    values = tuple(value for value, _, _ in totals)
    _, seconds, period = totals[0]
    cut = any(part.partial for part in parts)
    qualities: tuple[str, ...] = ALL_OK
    fed = values
    # A mean over part of the interval is still a fair mean; a count over part of it is not a count.
    if values[0] is not None and (cut or seconds != interval):
        short = cut or seconds + period <= interval
        qualities, fed = ("partial" if short else "wrong_period", *ALL_OK[1:]), (None, *values[1:])
    if any(length > interval for _, _, length in totals):
        qualities, fed = ("wrong_period",) * len(QUANTITIES), NO_VALUES
    single = not cut and [(part.start, part.period) for part in parts] == [(start, interval)]
    return Bin(detector, start, interval, values, qualities, fed, () if single else tuple(parts))


def with_trends(bin_: Bin, trend: float | None = None) -> Values:
    """What the models are given: `fed`, and then each quantity's trend if any is known.

    Trends come from finer readings, or else that of the count is the one reading's own.
    """
    if len(bin_.parts) < 2:
        return bin_.fed if trend is None else (*bin_.fed, trend, *NO_VALUES[1:])
    trends: list[float | None] = []
    for name, fed in zip(QUANTITIES, bin_.fed, strict=True):
        parts = [part for part in bin_.parts if getattr(part, name) is not None] if fed else []
        if len(parts) < 2 or len({part.period for part in parts}) > 1:
            trends.append(None)
            continue
        middle, values = (
            sum(part.start for part in parts) / len(parts),
            [getattr(part, name) for part in parts],
        )
        moment = sum((part.start - middle) * value for part, value in zip(parts, values, strict=True))
        trends.append(trend_of(moment / (sum(values) or 1), bin_.interval))
    return (*bin_.fed, *trends)


def covers(bin_: Bin, quantity: int) -> bool:
    """Whether the readings of this quantity span the whole interval."""
    if not bin_.parts:
        return bin_.values[quantity] is not None
    enough = sum([part.period or 0 for part in bin_.parts]) >= bin_.interval
    return enough and _total(bin_.parts, quantity)[1] >= bin_.interval


def end_of(bin_: Bin) -> int:
    """Where its readings end, which may be before or after the end of its interval."""
    return max((part.start + (part.period or 0) for part in bin_.parts), default=bin_.start + bin_.interval)


def shares_of(bin_: Bin) -> Iterator[tuple[int, Values]]:
    """For a bin that covers another length of time than its interval: its rate, for each interval covered.

    These are for the models alone. The log keeps the count as it came.
    """
    if not bin_.parts or not all(part.period and not part.partial for part in bin_.parts):
        return
    count, seconds, _ = _total(bin_.parts, 0)
    values = (count and count * bin_.interval / seconds, *bin_.values[1:])
    for start in range(bin_.start, max(end_of(bin_) - bin_.interval // 2, bin_.start + 1), bin_.interval):
        yield start, values


def unlearned(bin_: Bin, reason: str) -> Bin:
    """The bin for the log alone."""
    return msgspec.structs.replace(bin_, qualities=(reason,) * len(QUANTITIES), fed=NO_VALUES)


def renamed(bin_: Bin, detector: str) -> Bin:
    parts = tuple(part._replace(detector=detector) for part in bin_.parts)
    return msgspec.structs.replace(bin_, detector=detector, parts=parts)


def reopened(bin_: Bin) -> Bin:
    """A bin as it was before it was judged or set aside."""
    return summed(bin_.detector, parts_of(bin_), bin_.start, bin_.interval)


def _total(parts: Iterable[Reading], quantity: int) -> tuple[float | None, int, int]:
    """One quantity over the readings, the seconds that they cover, and their period."""
    by_period: dict[int, list[tuple[int, float, float]]] = {}
    # Speeds and travel times are means over vehicles; occupancy is a mean over time.
    name = QUANTITIES[quantity]
    by_vehicle = name in ("travel_time", "speed")
    for part in parts:
        if (value := getattr(part, name)) is not None:
            weight = part.count if by_vehicle and part.count is not None else 1
            by_period.setdefault(part.period or 0, []).append((part.start, value, weight))
    if not by_period:
        return None, 0, 0
    period = max(by_period, key=lambda length: (length * len(by_period[length]), length))
    used = by_period.pop(period)
    spans = [(start, start + period) for start, _, _ in used]
    # A total and its own minutes are the same vehicles. After a change of period, they are not.
    for length, others in by_period.items():
        for other in others:
            end = other[0] + length
            if all(min(end, last) - max(other[0], first) < min(length, period) / 2 for first, last in spans):
                used.append(other)
                spans.append((other[0], end))
    used.sort()
    total = sum(value for _, value, _ in used)
    if quantity and len(used) > 1:
        weight = sum(weight for _, _, weight in used)
        total = sum(value * weight for _, value, weight in used) / weight if weight else total / len(used)
    return total, sum(last - first for first, last in spans), period
