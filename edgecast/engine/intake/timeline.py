"""The site's time. It follows the readings, and the clocks only vouch for them or measure silence."""

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.records import Moment
from edgecast.engine.settings import Settings

LONGEST_LAG = 1800  # a feed this far behind the others is still waited for
LONGEST_PLAIN_GAP = 31 * DAY  # a longer jump needs more than one interval's word


def longest_lag(interval: int) -> int:
    return max(LONGEST_LAG, interval)


class Evidence(msgspec.Struct):
    """What speaks for a stamp that does not follow on from the site's time."""

    witnesses: int  # detectors that give this interval
    others: int  # live detectors besides the one that gave it last
    live: int
    run: int  # intervals that this detector has given in a row around that time
    unopposed: int  # those of them since the site's time last moved on
    seconds: float  # real time that the run has taken


class Timeline(msgspec.Struct, array_like=True):
    newest: int | None = None  # start of the newest interval with an accepted reading
    reach: int = 0  # end of the newest accepted reading
    reached_at: float = 0  # steady clock
    moves: int = 0
    clock_offset: float | None = None

    def site_time(self, now: Moment) -> float:
        return self.reach + now.steady - self.reached_at

    def move_to(self, start: int, end: int, now: Moment) -> None:
        self.moves += start != self.newest
        self.newest, self.reach, self.reached_at = start, end, now.steady
        if now.wall:
            self.clock_offset = now.wall - end

    def clock_trusted(self, interval: int) -> bool:
        return self.clock_offset is not None and _agrees(self.clock_offset, interval)

    def follows_on(self, start: int, now: Moment, settings: Settings) -> bool:
        """Whether an interval is where the site's time, or the clock, leads us to expect one."""
        interval = settings.interval
        system = settings.clock == "system"
        if self.newest is None:
            return not system or start <= now.wall + interval
        if start <= self.newest + interval:
            return start >= self.newest - longest_lag(interval)
        return start <= self.site_time(now) or (system and _agrees(now.wall - start - interval, interval))

    def is_believed(
        self, start: int, learned: bool, evidence: Evidence, now: Moment, settings: Settings
    ) -> bool:
        """Whether to move the site's time to an interval that does not follow on.

        `learned` says that the site has already learned from that time or a later one.
        """
        interval = settings.interval
        system = settings.clock == "system"
        jump = 0 if self.newest is None else start - self.newest
        alone = evidence.others == 0
        majority = evidence.witnesses >= 2 and 2 * evidence.witnesses > evidence.live
        clock_for_site = system and self.newest is not None and self._clock_agrees_now(now, interval)
        if 0 < jump <= max(longest_lag(interval), 3 * interval):
            if alone and jump <= 3 * interval and not clock_for_site:
                return True
            if jump <= longest_lag(interval) and evidence.run >= 2:
                return True  # a feed that runs ahead of slower ones

        if jump < 0 and clock_for_site:
            return False
        if learned:
            # Old data sent again looks the same, but comes in a burst and not at the pace of traffic.
            live_pace = evidence.run >= 3 and evidence.seconds >= interval
            if not live_pace or (system and not _agrees(now.wall - start - interval, interval)):
                return False
            return system or majority or evidence.unopposed >= 3
        if (majority and evidence.run >= 2) or (alone and evidence.unopposed >= 2):
            return True
        if clock_for_site or (system and self.newest is None):
            return False
        return (majority and jump <= LONGEST_PLAIN_GAP) or evidence.unopposed >= 3

    def _clock_agrees_now(self, now: Moment, interval: int) -> bool:
        return _agrees(now.wall - self.site_time(now), interval)


def _agrees(lateness: float, interval: int) -> bool:
    """Whether a reading that ended this long ago by the clock can be a current one."""
    return -interval <= lateness <= longest_lag(interval) + interval
