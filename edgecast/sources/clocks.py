"""The time of a vehicle: by its detector's clock, or by the unit's if the message has no stamp."""

import msgspec

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import SAME_BOOT, Moment
from edgecast.engine.settings import Settings

CLOCK_TOLERANCE = 30  # seconds within which two clocks tell the same time
SET_BACK_AFTER = 10  # seconds for which stamps must stay equally late to show a clock set back
NEVER_SET = 1_767_225_600  # a clock before 2026 is older than this program
LONGEST_SKEW = DAY  # a clock that nobody has set for this long may have been right after all
SLEW = 0.01  # the share of passing time by which a small skew is then given up


class DetectorClock(msgspec.Struct, array_like=True):
    """A detector's own time: set by its stamps, and kept running by the steady clock."""

    time: float  # as of the two below
    wall: float
    steady: float
    trusted: bool  # well enough to say when nothing passed
    synced: bool = True  # False from a restart to the next stamp: only the wall clock bridges that
    skew: float = 0  # seconds by which the last stamp was ahead of this clock
    skewed_since: float = 0  # steady clock; the stamps since have had about that skew

    @classmethod
    def started(cls, stamp: float, delayed: bool, now: Moment, settings: Settings) -> "DetectorClock":
        if settings.clock == "system" and delayed:
            return cls(max(stamp, now.wall), *now, trusted=False, synced=False)
        return cls(stamp, *now, trusted=matches_wall_clock(stamp, now, settings))

    def resume(self, now: Moment, settings: Settings) -> None:
        elapsed = now.wall - self.wall
        self.time += elapsed if settings.clock == "system" else max(elapsed, 0)
        # After a reboot, a clock that has stood still looks the same as a short stop.
        same_boot = abs(now.steady - self.steady - elapsed) <= SAME_BOOT
        self.trusted &= same_boot and matches_wall_clock(self.time, now, settings)
        self.wall, self.steady = now
        self.synced, self.skew = False, 0

    def tick(self, now: Moment, settings: Settings) -> None:
        elapsed, by_wall = now.steady - self.steady, now.wall - self.wall
        stepped = abs(by_wall - elapsed) > CLOCK_TOLERANCE and not self.synced and settings.clock == "system"
        self.time += by_wall if stepped else elapsed
        self.wall, self.steady = now

    def follow(self, stamp: float, delayed: bool, now: Moment, settings: Settings) -> None:
        """Move towards a stamp. One stamp alone moves nothing."""
        skew = stamp - self.time
        step = sorted((0, self.skew, skew))[1]
        if abs(skew - self.skew) > CLOCK_TOLERANCE:
            self.skewed_since = now.steady
        is_late = step < -CLOCK_TOLERANCE and now.steady - self.skewed_since < SET_BACK_AFTER
        if delayed or (is_late and settings.clock == "system"):
            step = max(step, 0)
        if not delayed and abs(skew) > CLOCK_TOLERANCE and matches_wall_clock(stamp, now, settings):
            step = skew
        if settings.clock == "data" and 0 < skew - step <= 3 * settings.interval:
            step = skew
        self.time += step
        self.skew = max(skew - step, 0) if delayed else skew - step
        if not delayed and abs(self.skew) <= CLOCK_TOLERANCE:
            self.trusted = self.synced = True
        elif not delayed and not self.synced:
            self.trusted = False


class ArrivalClock(msgspec.Struct, array_like=True):
    """The wall clock, unless the unit woke in the past.

    Then time goes on from the last stamp, so that readings neither fall on logged ones nor are lost.
    """

    last: float = 0  # stamp
    offset: float = 0  # the wall clock less the steady clock, then
    skew: float = 0  # seconds ahead of the wall clock
    skewed_since: float = 0  # by the stamps
    woke_in_past: bool = False  # and has stamped nothing since
    skipped: tuple[float, float] = (0, 0)  # the stamps on either side of the last long jump ahead

    def resume(self, now: Moment) -> None:
        offset = now.wall - now.steady
        if abs(offset - self.offset) > CLOCK_TOLERANCE:
            jump_undone = self.skipped[0] <= now.wall < self.skipped[1] - HOUR
            self.skew = 0 if jump_undone else max(self.last - now.wall, 0)
            self.skewed_since, self.woke_in_past = self.last, self.skew > 0
        self.offset = offset

    def stamp(self, now: Moment, period: int) -> float:
        """`period` is what the message covers: at least that much has passed since the last one."""
        offset = now.wall - now.steady
        if abs(offset - self.offset) > CLOCK_TOLERANCE:  # the clock has been set
            self.skew = 0
        elif self.woke_in_past:
            self.skew = max(self.skew, self.last + period - now.wall)
        elif self.skew and self.last - self.skewed_since > LONGEST_SKEW and now.wall > NEVER_SET:
            passed = now.wall + self.skew - self.last
            self.skew = max(self.skew - SLEW * passed, 0) if self.skew <= DAY else 0
        stamp = max(now.wall + self.skew, 0)
        if self.last > NEVER_SET and stamp - self.last > DAY:
            self.skipped = self.last, stamp
        self.last = self.last if 0 < self.last - stamp <= CLOCK_TOLERANCE else stamp
        self.offset, self.woke_in_past = offset, False
        return self.last


def matches_wall_clock(time: float, now: Moment, settings: Settings) -> bool:
    return settings.clock == "system" and abs(time - now.wall) <= CLOCK_TOLERANCE
