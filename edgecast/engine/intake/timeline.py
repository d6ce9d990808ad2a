"""The site's time. It follows most of the detectors; the clocks only vouch for them or measure silence."""

from collections.abc import Callable, Sequence
from math import inf
from statistics import median_high, median_low
from typing import NamedTuple

import msgspec

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Moment
from edgecast.engine.settings import Settings

LONGEST_LAG = 1800  # a stamp further than this from the site's time is on another clock
LONGEST_PLAIN_GAP = 31 * DAY  # a longer jump needs more than one interval's word
DOUBTED = 7 * DAY
BEFORE_ALL = -1
PACED_AFTER = 2  # intervals in which the readings came at the pace of the clock
SPREADS_AWAITED = 3  # median deviations of the detectors' lags
TOGETHER = 5  # seconds


def longest_lag(interval: int) -> int:
    return max(LONGEST_LAG, interval)


def lasting_run(interval: int) -> int:
    """Intervals after which a jump is no longer brief."""
    return max(HOUR // interval, 6)


class Arrivals(NamedTuple):
    """When the readings of an interval come, and how long they are waited for."""

    offset: float  # the steady clock less the site's time
    wait: float
    arrival: float  # the offset at which most readings come

    @classmethod
    def of(
        cls, offsets: Sequence[int], unmoved: Sequence[int], now: Moment, settings: Settings
    ) -> "Arrivals":
        """Each offset is the steady clock when a detector's readings come, less the time that they end.

        `unmoved` are those that are as they always were, so that a clock that drifts is not among them.
        """
        by_clock, grace, usual = now.steady - now.wall, settings.grace, median_low(offsets)
        scatter = min(SPREADS_AWAITED * median_low([abs(offset - usual) for offset in offsets]), LONGEST_LAG)
        if settings.clock == "system":
            if 2 * sum(abs(offset - by_clock) <= grace for offset in offsets) >= len(offsets):
                # The last of those that come together is no laggard, even just past the grace.
                last = max(offset for offset in offsets if offset <= usual + scatter + TOGETHER)
                start = min(by_clock, median_high(offsets))
                return cls(start, max(grace, last + TOGETHER - start), median_high(offsets))
            # A detector that agrees with the clock does not wait a whole interval for the others.
            punctual = [offset for offset in unmoved if abs(offset - by_clock) <= grace]
            if punctual and usual - by_clock >= settings.interval:
                return cls(by_clock, grace, max(punctual))
        return cls(usual, max(grace, scatter), usual)


class JumpEvidence(NamedTuple):
    """What speaks for and against an interval that does not follow on from the site's time."""

    jump: int  # seconds from the site's newest interval; negative if back
    near: bool  # within the longest lag
    short: bool  # within three intervals
    voters: int  # live detectors that give about that time
    live: int
    new: bool  # this detector has never followed on
    run: int  # intervals that this detector has given there
    unopposed: int  # those of them since any detector last followed on
    never_opposed: bool  # no detector has followed on since this one went jumped
    lasting: bool  # the run is no longer brief
    live_pace: bool  # it has come at the pace of traffic, not in a burst
    clock_for_jump: bool  # the system clock agrees with it, and better than with the site's time
    clock_for_site: bool  # or else, it agrees or has kept pace with the site's time
    skipped: bool  # it lies in time that the site has jumped over

    @property
    def half(self) -> bool:
        return 2 * self.voters >= self.live

    @property
    def most(self) -> bool:
        return 2 * self.voters > self.live


class Rule(NamedTuple):
    reason: str
    holds: Callable[[JumpEvidence], bool]
    despite_clock: bool = False  # also when the system clock is for the site's time


AHEAD = (
    Rule("The clock and half of the detectors agree.", lambda e: e.clock_for_jump and e.half),
    Rule("The only detector lost a reading or two.", lambda e: e.live == 1 and e.short),
    Rule("The site was off.", lambda e: e.most and e.voters > 1 and e.jump <= LONGEST_PLAIN_GAP),
    Rule("It was off for long, or a clock was set.", lambda e: e.most and e.run >= 2),
    Rule("Slower detectors spoke first.", lambda e: e.new and e.half and e.near and e.run >= 2),
    Rule("The other detectors have stopped.", lambda e: e.unopposed >= 3),
    Rule(
        "It has lasted, so the clock is wrong.",
        lambda e: e.lasting and (e.most or e.never_opposed),
        despite_clock=True,
    ),
)
# Old readings that are sent again look like these, but come in a burst, and beside current ones.
BACK = (
    Rule("A jump ahead is undone.", lambda e: e.skipped and e.most and e.unopposed >= 2),
    Rule(
        "The clock and half of the detectors agree.",
        lambda e: e.clock_for_jump and e.half and e.live_pace and e.run >= 2,
    ),
    Rule("The detectors' clocks were set back.", lambda e: e.live_pace and e.run >= 3 and e.most),
    Rule(
        "No backlog is that old.",
        lambda e: e.lasting and e.most and e.unopposed == e.run and e.jump < -LONGEST_PLAIN_GAP,
    ),
    Rule("The other detectors have stopped.", lambda e: e.live_pace and e.unopposed >= 3),
    Rule(
        "It has lasted, so the clock is wrong.",
        lambda e: e.lasting and e.live_pace and e.unopposed == e.run and (e.most or e.never_opposed),
        despite_clock=True,
    ),
)


def is_believed(evidence: JumpEvidence) -> bool:
    """Whether to move the site's time there."""
    rules = AHEAD if evidence.jump > 0 else BACK
    return any(rule.holds(evidence) for rule in rules if rule.despite_clock or not evidence.clock_for_site)


class Gap(msgspec.Struct, array_like=True):
    """Time that the site has passed over."""

    before: int  # the intervals on either side
    after: int
    explained: bool  # by the time that went by, or by a power cut


class Timeline(msgspec.Struct, array_like=True):
    newest: int | None = None  # the newest interval that has closed, or that half of the detectors have given
    moves: int = 0
    advances: int = 0  # readings that have moved a detector's own time on
    offset: float = 0  # of the pace, at the last move
    clock_offset: float | None = None  # the wall clock less the site's time, then
    paced: int = 0  # moves in a row that left the offset as it was
    rebooted: bool = False  # with a clock that may have stood still, and has not kept pace since
    gap: Gap | None = None  # the latest

    def move_to(self, start: int, explained: bool, interval: int) -> None:
        if self.newest is None:
            self.gap = Gap(BEFORE_ALL, start, False)  # until it is learned, a first interval may be wrong
        # A pause in time that may itself be wrong must not replace the record of the jump.
        elif start - self.newest > longest_lag(interval) and not (explained and self.is_doubted(start)):
            self.gap = Gap(self.newest, start, explained or self.may_be_power_cut(start - self.newest))
        self.newest, self.moves = start, self.moves + 1

    def may_be_power_cut(self, jump: float) -> bool:
        return self.rebooted and 0 < jump <= LONGEST_PLAIN_GAP

    def is_doubted(self, start: int) -> bool:
        """Whether this interval comes soon after a long jump ahead, which may yet be undone."""
        gap = self.gap
        return (
            gap is not None
            and gap.before != BEFORE_ALL
            and start - gap.after < min(gap.after - gap.before, DOUBTED)
        )

    def less_doubted_jump(self, start: int) -> int:
        gap = self.gap
        return (
            start - (gap.after - gap.before)
            if gap and start >= gap.after and self.is_doubted(start)
            else start
        )

    def note_pace(self, offset: float, now: Moment, interval: int, follows_on: bool) -> None:
        """A jump is no sign that the clock keeps pace with the readings."""
        self.paced = self.paced + follows_on if abs(offset - self.offset) < interval / 2 else 0
        self.rebooted &= self.paced < PACED_AFTER
        self.offset, self.clock_offset = offset, now.wall - now.steady + offset

    def clock_trusted(self, interval: int) -> bool:
        return (
            self.clock_offset is not None
            and -interval <= self.clock_offset <= longest_lag(interval) + interval
        )

    def clock_is_for(self, jump_error: float, site_error: float, settings: Settings) -> tuple[bool, bool]:
        """For a jump, and for the site's time. The errors are by how much it differs from each."""
        if settings.clock != "system":
            return False, False
        tolerance = longest_lag(settings.interval) + settings.interval
        if abs(jump_error) <= tolerance and abs(jump_error) < abs(site_error):
            return True, False
        into_future = jump_error < -tolerance < site_error < inf
        for_site = self.paced >= PACED_AFTER or abs(site_error) <= tolerance or into_future
        return False, for_site and not self.may_be_power_cut(site_error - jump_error)

    def was_skipped(self, start: int, interval: int) -> bool:
        """Whether readings that went on from before an unexplained jump would be here by now."""
        gap = self.gap
        if gap is None or gap.explained or self.newest is None or not gap.before < start < gap.after:
            return False
        spent = self.newest - gap.after
        return spent <= DAY or abs(start - gap.before - spent - interval) <= 2 * longest_lag(interval)
