"""Totals for a period: how long that is, and where on the grid it lies when only its end is known."""

import msgspec

from edgecast.engine.grid import edge_before, edge_tolerance
from edgecast.engine.intake.periods import periods_dividing
from edgecast.errors import Rejected
from edgecast.sources.block import Source
from edgecast.sources.mapping import DetectorRecord


class LastTotal(msgspec.Struct, array_like=True, frozen=True):
    """Where a detector's latest total was put."""

    stamp: float
    end: int  # on the grid
    second: bool = False  # a timer that runs fast has put two totals in this period

    def start(self, period: int) -> int:
        """A second total in one period gets a start of its own there, so that it is added to the first."""
        return self.end - period + self.second * period // 3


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


def place_total(stamp: float, period: int, phase: int, last: LastTotal | None) -> LastTotal:
    """In the period that ended last, or is about to.

    A device on its own timer can sit on the edge between two periods, where jitter would put two totals in
    one and none in the next. So it stays in step with its last total for as long as that is near enough.
    """
    tolerance = edge_tolerance(period)
    if last is not None and (last.end - phase) % period == 0:
        end = last.end + round((stamp - last.stamp) / period) * period
        if -2 * tolerance <= stamp - end < period and abs(stamp - end - last.stamp + last.end) <= tolerance:
            return LastTotal(stamp, end, last.second and end == last.end)
    end = int(edge_before(stamp + tolerance, period, phase))
    return LastTotal(stamp, end, last is not None and end == last.end and stamp - last.stamp >= period / 2)


def place_window(stamp: float, period: int, phase: int, last: LastTotal | None) -> LastTotal | None:
    """Of sliding windows, the first to end after each period does; None for the others."""
    end = int(edge_before(stamp, period, phase))
    taken = last is not None and last.end == end and last.stamp != stamp
    earlier = last is not None and 0 < last.end - end <= 12 * period  # delivered again, perhaps in part
    return None if taken or earlier or stamp - end >= period / 2 else LastTotal(stamp, end)
