"""The time that the unit gives to messages without a stamp."""

import msgspec

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Moment
from edgecast.sources.clock import AGREEMENT

NEVER_SET = 1_767_225_600  # a clock before 2026 is older than this program
LONGEST_LEAD = DAY  # a clock that nobody has set for this long may have been right after all
SLEW = 0.01  # the share of passing time by which a small lead is then given up


class ArrivalClock(msgspec.Struct, array_like=True):
    """The wall clock, unless the unit woke in the past.

    Then time goes on from the last stamp, so that readings neither fall on logged ones nor are lost.
    """

    last: float = 0  # stamp
    offset: float = 0  # the wall clock less the steady clock, then
    lead: float = 0  # over the wall clock
    led_since: float = 0  # by the stamps
    woke: bool = False  # in the past, and has stamped nothing since
    skipped: tuple[float, float] = (0, 0)  # the stamps on either side of the last long jump ahead

    def resume(self, now: Moment) -> None:
        offset = now.wall - now.steady
        if abs(offset - self.offset) > AGREEMENT:
            jump_undone = self.skipped[0] <= now.wall < self.skipped[1] - HOUR
            self.lead = 0 if jump_undone else max(self.last - now.wall, 0)
            self.led_since, self.woke = self.last, self.lead > 0
        self.offset = offset

    def stamp(self, now: Moment, period: int) -> float:
        """`period` is what the message covers: at least that much has passed since the last one."""
        offset = now.wall - now.steady
        if abs(offset - self.offset) > AGREEMENT:  # the clock has been set
            self.lead = 0
        elif self.woke:
            self.lead = max(self.lead, self.last + period - now.wall)
        elif self.lead and self.last - self.led_since > LONGEST_LEAD and now.wall > NEVER_SET:
            passed = now.wall + self.lead - self.last
            self.lead = max(self.lead - SLEW * passed, 0) if self.lead <= DAY else 0
        stamp = max(now.wall + self.lead, 0)
        if self.last > NEVER_SET and stamp - self.last > DAY:
            self.skipped = self.last, stamp
        self.last = self.last if 0 < self.last - stamp <= AGREEMENT else stamp
        self.offset, self.woke = offset, False
        return self.last
