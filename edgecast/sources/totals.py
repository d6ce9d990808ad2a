"""Totals for a period: how long that is, and where on the grid it lies when only its end is known."""

import msgspec

from edgecast.engine.grid import edge_before, edge_tolerance
from edgecast.engine.intake.binning import RESTAMPED
from edgecast.engine.intake.periods import JITTER, periods_dividing
from edgecast.errors import Rejected
from edgecast.sources.block import Source
from edgecast.sources.mapping import DetectorRecord

REDELIVERED = 32  # periods from which totals may come again


class LastTotal(msgspec.Struct, array_like=True, frozen=True):
    """Where a detector's latest total was put."""

    stamp: float
    end: int  # on the grid
    extra: bool | int = 0  # totals that a fast timer had put in this period before; old rows hold a bool
    count: float | None = None
    # Stamps and starts of the latest totals that would go elsewhere on their own, in case they come again.
    moved: tuple[tuple[float, int], ...] = ()

    def start(self, period: int) -> int:
        """Each further total in one period gets a start of its own there, so that it is added."""
        return self.end - period + (self.extra * (int(_same_start(period)) + 1) if self.extra else 0)


def period_of(record: DetectorRecord, source: Source, interval: int) -> int | None:
    """None leaves it to the engine, which goes by the spacing of the stamps."""
    if record.time is None or record.end is None:
        if source.period is None and (source.unit == "veh/h" or source.sliding):
            raise Rejected("period", "the message has no end, and the source has no `period`")
        return source.period
    length = record.end - record.time
    # Ends may be inclusive, and timers loose.
    period = source.period or min(periods_dividing(interval), key=lambda period: abs(period - length))
    if length <= 0 or abs(period - length) > max(1, period / 50):
        wanted = f"is not its `period` of {period}" if source.period else f"does not divide {interval}"
        raise Rejected("period", f"the message covers {length:g} s, which {wanted} s")
    return period


def place_total(
    stamp: float, count: float | None, period: int, phase: int, last: LastTotal | None
) -> tuple[int, LastTotal]:
    """Its start, in the period that ended last or is about to, and what to remember.

    A device on its own timer can sit on the edge between two periods, where jitter would put two totals in
    one and none in the next. So it stays in step with its last total for as long as that is near enough.
    """
    tolerance = edge_tolerance(period)
    alone = end = int(edge_before(stamp + tolerance, period, phase))
    if last is None or (last.end - phase) % period or stamp < last.stamp - REDELIVERED * period:
        return end - period, LastTotal(stamp, end, 0, count)
    since, same = stamp - last.stamp, _same_start(period)
    if since < -same:
        return dict(last.moved).get(stamp, end - period), last
    if since <= same or (since < period / 2 and count == last.count):
        total = msgspec.structs.replace(last, count=count)  # sent again, or corrected
    else:
        in_step = last.end + round(since / period) * period
        if -2 * tolerance <= stamp - in_step < period and abs(since - in_step + last.end) <= tolerance:
            end = in_step
        end = max(end, last.end)
        total = LastTotal(stamp, end, last.extra + 1 if end == last.end else 0, count, last.moved)
    start = total.start(period)
    if start >= total.end - period / 2:  # the engine would take it for the next period's
        raise Rejected("period", f"totals come every {since:.0f} s, so `period` cannot be {period}")
    if start != alone - period and since:
        total = msgspec.structs.replace(total, moved=(*total.moved, (stamp, start))[-REDELIVERED:])
    elif total.moved and stamp - total.moved[-1][0] > REDELIVERED * period:
        total = msgspec.structs.replace(total, moved=())
    return start, total


def _same_start(period: int) -> float:
    """Seconds between two stamps within which the engine takes the second for a correction."""
    return min(JITTER * period, RESTAMPED)


def place_window(stamp: float, period: int, phase: int, last: LastTotal | None) -> LastTotal | None:
    """Of sliding windows, the first to end after each period does; None for the others."""
    end = int(edge_before(stamp, period, phase))
    taken = last is not None and last.end == end and last.stamp != stamp
    earlier = last is not None and 0 < last.end - end <= 12 * period  # delivered again, perhaps in part
    return None if taken or earlier or stamp - end >= period / 2 else LastTotal(stamp, end)
