"""The time that the unit gives to messages without a stamp."""

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.records import Moment
from edgecast.engine.tallies.clock import AGREEMENT

LONGEST_LEAD = DAY  # a clock that nobody has set for this long may have been right after all


class ArrivalClock(msgspec.Struct, array_like=True):
    """The wall clock, unless the unit woke in the past. Then time goes on from the last stamp until the
    clock is set, so that readings neither fall on logged ones nor are lost."""

    last: float = 0  # stamp
    offset: float = 0  # the wall clock less the steady clock, then
    lead: float = 0  # over the wall clock
    led_since: float = 0  # by the stamps
    woke: bool = False  # in the past, and has stamped nothing since

    def resume(self, now: Moment) -> None:
        offset = now.wall - now.steady
        if abs(offset - self.offset) > AGREEMENT:
            self.lead = max(self.last - now.wall, 0)
            self.led_since, self.woke = self.last, self.lead > 0
        self.offset = offset

    def stamp(self, now: Moment, period: int) -> float:
        """`period` is what the message covers: at least that much has passed since the last one."""
        offset = now.wall - now.steady
        if abs(offset - self.offset) > AGREEMENT or self.last - self.led_since > LONGEST_LEAD:
            self.lead = 0
        elif self.woke:
            self.lead = max(self.lead, self.last + period - now.wall)
        stamp = max(now.wall + self.lead, 0)
        self.last = self.last if 0 < self.last - stamp <= AGREEMENT else stamp
        self.offset, self.woke = offset, False
        return self.last
