"""Which period of the grid a total belongs to, when only its end is known."""

import msgspec


class Placed(msgspec.Struct, array_like=True, frozen=True):
    stamp: float
    end: int  # on the grid
    second: bool = False  # a timer that runs fast has put two totals in this period


def placed(stamp: float, period: int, phase: int, last: Placed | None) -> Placed:
    """The period that ended last, or is about to.

    A device on its own timer can sit on the edge between two periods, where jitter would put two totals in
    one and none in the next. So it stays in step with its last total for as long as that is near enough.
    """
    slack = min(period / 4, 60)
    if last is not None and (last.end - phase) % period == 0:
        end = last.end + round((stamp - last.stamp) / period) * period
        if -2 * slack <= stamp - end < period and abs(stamp - end - last.stamp + last.end) <= slack:
            return Placed(stamp, end, last.second and end == last.end)
    end = int((stamp + slack - phase) // period) * period + phase
    return Placed(stamp, end, last is not None and end == last.end and stamp - last.stamp >= period / 2)


def sampled(stamp: float, period: int, phase: int, last: Placed | None) -> Placed | None:
    """Of overlapping windows, the first to end after each period does; None for the others."""
    end = int((stamp - phase) // period) * period + phase
    taken = last is not None and last.end == end and last.stamp != stamp
    earlier = last is not None and 0 < last.end - end <= 12 * period  # delivered again, perhaps in part
    return None if taken or earlier or stamp - end >= period / 2 else Placed(stamp, end)
