"""A detector's own time: set by its stamps, and kept running by the steady clock.

Tallies keep each detector's time, not the unit's, so a wrong clock on either side cannot mix up which
vehicles belong together. Whether to believe a detector's time is for the engine to judge.
"""

import msgspec

from edgecast.engine.records import SAME_BOOT, Moment
from edgecast.engine.settings import Settings

AGREEMENT = 30  # seconds within which two clocks tell the same time
LIVE_PACE = 10  # seconds; stamps that stay equally late for this long show a clock set back, not stragglers


class DetectorClock(msgspec.Struct, array_like=True):
    time: float  # as of the two below
    wall: float
    steady: float
    trusted: bool  # well enough to say when nothing passed
    anchored: bool = True  # False from a restart to the next stamp: only the wall clock bridges that
    lead: float = 0  # of the last stamp over this clock
    lead_since: float = 0  # steady clock; the stamps since have had about that lead

    @classmethod
    def started(cls, stamp: float, delayed: bool, now: Moment, settings: Settings) -> "DetectorClock":
        if settings.clock == "system" and delayed:
            return cls(max(stamp, now.wall), *now, trusted=False, anchored=False)
        return cls(stamp, *now, trusted=wall_vouches(stamp, now, settings))

    def resume(self, now: Moment, settings: Settings) -> None:
        elapsed = now.wall - self.wall
        self.time += elapsed if settings.clock == "system" else max(elapsed, 0)
        # After a reboot, a clock that has stood still looks the same as a short stop.
        same_boot = abs(now.steady - self.steady - elapsed) <= SAME_BOOT
        self.trusted &= same_boot and wall_vouches(self.time, now, settings)
        self.wall, self.steady = now
        self.anchored, self.lead = False, 0

    def tick(self, now: Moment, settings: Settings) -> None:
        elapsed, by_wall = now.steady - self.steady, now.wall - self.wall
        stepped = abs(by_wall - elapsed) > AGREEMENT and not self.anchored and settings.clock == "system"
        self.time += by_wall if stepped else elapsed
        self.wall, self.steady = now

    def follow(self, stamp: float, delayed: bool, now: Moment, settings: Settings) -> float:
        """Move towards a stamp, and return by how much. One stamp alone moves nothing."""
        lead = stamp - self.time
        step = sorted((0, self.lead, lead))[1]
        if abs(lead - self.lead) > AGREEMENT:
            self.lead_since = now.steady
        straggling = step < -AGREEMENT and now.steady - self.lead_since < LIVE_PACE
        if delayed or (straggling and settings.clock == "system"):
            step = max(step, 0)
        if not delayed and abs(lead) > AGREEMENT and wall_vouches(stamp, now, settings):
            step = lead
        if settings.clock == "data" and 0 < lead - step <= 3 * settings.interval:
            step = lead
        self.time += step
        self.lead = max(lead - step, 0) if delayed else lead - step
        if not delayed and abs(self.lead) <= AGREEMENT:
            self.trusted = self.anchored = True
        elif not delayed and not self.anchored:
            self.trusted = False
        return step


def wall_vouches(time: float, now: Moment, settings: Settings) -> bool:
    return settings.clock == "system" and abs(time - now.wall) <= AGREEMENT
