"""A running total, read through its wraps, resets and glitches."""

from typing import NamedTuple

import msgspec

# More than any road carries: a larger step is a fault of the counter.
MAX_RATE = 4  # vehicles a second
MAX_BURST = 200
MAX_DIP = 50  # a total that falls by less is expected to recover


class CounterSpec(msgspec.Struct, array_like=True, frozen=True):
    """How to read a running total."""

    fingerprint: int  # a hash of what is being counted; totals with another cannot be subtracted
    reset_marker: int | None = None  # changes when the device starts again from zero
    modulus: int | None = None
    on_change: bool = False  # sent when a vehicle passes, not on a timer


class Increment(NamedTuple):
    """The vehicles between two times; None if the counter cannot say."""

    start: float
    end: float
    vehicles: float | None


class CounterState(msgspec.Struct, array_like=True):
    """Where one detector's running total stands."""

    total: float  # the last one believed
    time: float
    fingerprint: int
    reset_marker: int | None
    odd_total: float | None = None  # the latest since then, waiting for the next to explain it
    odd_time: float = 0

    def read(self, total: float, time: float, spec: CounterSpec) -> list[Increment]:
        """There is no increment while a total is in doubt."""
        elapsed = time - self.time
        step = total - self.total
        if step < 0 < total and spec.modulus:  # a zero may be false, so it does not show a wrap
            step += spec.modulus
        if None not in (spec.reset_marker, self.reset_marker) and spec.reset_marker != self.reset_marker:
            increments = [Increment(self.time, time, _if_possible(total, elapsed))]
        elif _if_possible(step, elapsed) is not None:
            increments = [Increment(self.time, time, step)]
        elif self.total / 2 <= total < self.total <= total + MAX_DIP:
            return []
        elif self.odd_total is not None and _if_possible(total - self.odd_total, time - self.odd_time):
            # It counts on from the odd total, so that was a reset or a new device and no glitch.
            since_reset = _if_possible(self.odd_total, self.odd_time - self.time)
            increments = [
                Increment(self.time, self.odd_time, since_reset if self.odd_total < self.total / 2 else None),
                Increment(self.odd_time, time, total - self.odd_total),
            ]
        else:
            self.odd_total, self.odd_time = total, time
            return []
        self.total, self.time, self.odd_total = total, time, None
        if spec.reset_marker is not None:
            self.reset_marker = spec.reset_marker
        return increments

    def is_old(self, total: float, time: float, present: float) -> bool:
        """Whether this is an old sample again. A stamp after `present` may be wrong, so it proves nothing."""
        latest = self.time if self.odd_total is None else max(self.time, self.odd_time)
        if time < latest <= present:
            return True
        return time <= latest and (total <= self.total or total == self.odd_total)


def _if_possible(vehicles: float, seconds: float) -> float | None:
    return vehicles if 0 <= vehicles <= MAX_BURST + MAX_RATE * max(seconds, 0) else None
