"""The unit's clocks, and rate limiting by them."""

import time

from edgecast.engine.records import Moment


def clocks() -> Moment:
    return Moment(time.time(), time.monotonic())


class TokenBucket:
    """A burst at once, and then one every `period` seconds."""

    def __init__(self, burst: int, period: float) -> None:
        self._slack, self._period = (burst - 1) * period, period
        self._spent_until = -float("inf")

    def has_token(self, now: float) -> bool:
        return self._spent_until <= now + self._slack

    def take(self, now: float) -> bool:
        if allowed := self.has_token(now):
            self._spent_until = max(self._spent_until, now) + self._period
        return allowed
