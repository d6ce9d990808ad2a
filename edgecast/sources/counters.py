"""A running total, read through its wraps, resets and glitches.

A step is judged against the detector's own traffic. One that does not fit waits for the next total, which
tells a glitch (the old total goes on) from a surge (traffic stays high) and a jump (it is as before).
"""

from math import exp, inf, sqrt
from typing import Literal, NamedTuple

import msgspec

from edgecast.engine.durations import HOUR

# More than any road carries: a larger step is a fault of the counter.
MAX_RATE = 4  # vehicles a second
MAX_BURST = 200
USUAL_BURST = 20  # vehicles beyond the usual traffic that need no confirming, such as a platoon
MAX_EXCESS = 10  # a lone step of this many times the usual limit is not even logged
NEGLIGIBLE = 3  # vehicles
MEMORY = 900  # seconds of traffic that make the usual rate
SHORTEST_SPAN = 60  # seconds from which a rate is extrapolated
RESTORED_WITHIN = HOUR  # of a fall


class CounterSpec(msgspec.Struct, array_like=True, frozen=True):
    """How to read a running total."""

    fingerprint: int  # a hash of what is being counted; totals with another cannot be subtracted
    reset_marker: int | None = None  # changes when the device starts again from zero
    modulus: int | None = None
    on_change: bool = False  # sent when a vehicle passes, not on a timer
    burst: int = USUAL_BURST

    def step(self, before: float, after: float) -> float:
        return after - before + (self.modulus or 0 if after < before else 0)


Fault = Literal["reset", "fall", "jump", "burst", "zero"]


class Increment(NamedTuple):
    """The vehicles between two times; None if the counter cannot say. With a fault they are not a count."""

    start: float
    end: float
    vehicles: float | None
    fault: Fault | None = None
    totals: tuple[float, float] = (0, 0)  # on either side of the fault


class CounterState(msgspec.Struct, array_like=True):
    """Where one detector's running total stands."""

    total: float  # the last one believed
    time: float
    fingerprint: int
    reset_marker: int | None
    odd_total: float | None = None  # the latest since then, waiting for the next to explain it
    odd_time: float = 0
    traffic: tuple[float, float] = (0, 0)  # vehicles and seconds, fading with age
    last_step: tuple[float, float] = (0, 0)  # the same, of the last step believed
    fall: tuple[float, float] = (0, 0)  # by how much the total last fell, and when

    def read(self, total: float, time: float, spec: CounterSpec) -> list[Increment]:
        """There is no increment while a total is in doubt."""
        marker = self.reset_marker
        if spec.reset_marker is not None:
            self.reset_marker = spec.reset_marker
        if marker not in (None, self.reset_marker):
            from_zero = self._is_usual(total, time - self.time, spec)  # or else from a saved total
            return [self._move(total, time, total if from_zero else None, "reset")]
        increments = [] if self.odd_total is None else self._explain(self.odd_total, total, time, spec)
        return increments + self._judge(total, time, spec)

    def is_old(self, total: float, time: float, present: float) -> bool:
        """Whether this is an old sample again. A stamp after `present` may be wrong, so it proves nothing."""
        latest = self.time if self.odd_total is None else max(self.time, self.odd_time)
        if time < latest <= present:
            return True
        return time <= latest and (total <= self.total or total == self.odd_total)

    def _judge(self, total: float, time: float, spec: CounterSpec) -> list[Increment]:
        step, seconds = spec.step(self.total, total), time - self.time
        may_be_false = total == 0 < self.total  # so a zero alone does not show a wrap
        if not may_be_false and self._is_usual(step, seconds, spec):
            return [self._move(total, time, step)]
        is_jitter = 0 < spec.step(total, self.total) <= NEGLIGIBLE - self._expected(seconds)
        if may_be_false or not is_jitter:
            self.odd_total, self.odd_time = total, time
        return []

    def _explain(self, odd: float, total: float, time: float, spec: CounterSpec) -> list[Increment]:
        """What the next total says of the odd one. Nothing, if that was a glitch or is still in doubt."""
        leap, onward, across = spec.step(self.total, odd), spec.step(odd, total), spec.step(self.total, total)
        until, since, both = self.odd_time - self.time, time - self.odd_time, time - self.time
        if not _is_possible(onward, since):
            return []
        if _is_possible(leap, until) and onward <= across:
            return [self._rise(odd, leap, spec, (onward, since))]
        if _is_possible(across, both) and across < onward:  # it has passed the old total again
            expected = self._expected(both)
            if not self._is_usual(onward, since, spec):
                return []
            if not odd or across >= expected - 3 * sqrt(expected):  # a glitch fits too; this is the least
                return [self._move(total, time, across, "fall")._replace(totals=(total - across, odd))]
        if not onward:
            return []
        if odd > self.total:
            return [self._move(odd, self.odd_time, None, "jump")]
        from_zero = odd < self.total / 2 and odd <= _by_chance(self._expected(until, (onward, since)))
        return [self._move(odd, self.odd_time, odd if from_zero else None, "fall")]

    def _rise(self, odd: float, leap: float, spec: CounterSpec, after: tuple[float, float]) -> Increment:
        """A step above the usual is traffic if it fits the step after it."""
        seconds = self.odd_time - self.time
        limit = self._limit(leap, seconds, spec, after)
        if leap <= limit:
            # A wrap that ends on zero exactly may be a reboot, so it is a count only if little is at stake.
            at_stake = max(leap, 0 if spec.on_change else self._expected(seconds, after))
            return self._move(odd, self.odd_time, leap, None if odd or at_stake <= 2 * NEGLIGIBLE else "zero")
        if odd < self.total:  # it may be no wrap
            return self._move(odd, self.odd_time, None, "fall")
        if not self.total or self._may_restore(leap) or leap > MAX_EXCESS * limit:
            return self._move(odd, self.odd_time, None, "jump")
        return self._move(odd, self.odd_time, leap, "burst")

    def _move(
        self, total: float, time: float, vehicles: float | None, fault: Fault | None = None
    ) -> Increment:
        increment = Increment(self.time, time, vehicles, fault, (self.total, total))
        if fault is None and vehicles is not None:
            seconds = max(time - self.time, 0)
            kept = exp(-seconds / MEMORY)
            self.traffic = self.traffic[0] * kept + vehicles, self.traffic[1] * kept + seconds
            self.last_step = vehicles, seconds
        elif total < self.total:
            self.fall = self.total - total, time
        self.total, self.time, self.odd_total = total, time, None
        return increment

    def _is_usual(self, step: float, seconds: float, spec: CounterSpec) -> bool:
        if 0 <= step <= NEGLIGIBLE or (0 <= step <= spec.burst and not self._may_restore(step)):
            return True
        return _is_possible(step, seconds) and step <= self._limit(step, seconds, spec)

    def _limit(
        self, step: float, seconds: float, spec: CounterSpec, after: tuple[float, float] = (0, 0)
    ) -> float:
        expected = self._expected(seconds, after)
        if self._may_restore(step):
            return _by_chance(expected)
        # Traffic may double at any time, and change more in a long one.
        return _by_chance(expected) + expected * (1 + min(seconds, HOUR) / MEMORY) + spec.burst

    def _may_restore(self, step: float) -> bool:
        """Whether this step may only give back what the total lost a short while ago."""
        size, time = self.fall
        return step >= (size / 2 or inf) and abs(self.time - time) <= RESTORED_WITHIN

    def _expected(self, seconds: float, after: tuple[float, float] = (0, 0)) -> float:
        """Vehicles in this time, by the busiest of the usual traffic and the steps on either side."""
        if seconds <= 0:
            return 0
        shortest = min(seconds, SHORTEST_SPAN)
        spans = self.traffic, self.last_step, after
        return seconds * max([vehicles / max(span, shortest) for vehicles, span in spans])


def _by_chance(expected: float) -> float:
    """The most vehicles that steady traffic gives."""
    return expected + 4 * sqrt(expected) + NEGLIGIBLE


def _is_possible(vehicles: float, seconds: float) -> bool:
    return 0 <= vehicles <= MAX_BURST + MAX_RATE * max(seconds, 0)
