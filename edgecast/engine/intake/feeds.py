"""How each detector reports: how often, how late, and whether it is worth waiting for."""

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.intake.binning import covers
from edgecast.engine.intake.periods import Spacing
from edgecast.engine.intake.timeline import LONGEST_LAG
from edgecast.engine.records import Bin, Reading

LIVE_INTERVALS = 3
LONGEST_SILENCE = 14 * DAY
SHORTEST_SILENCE = 48  # intervals
SILENCE_PER_READING = 4
LAGGING_AFTER, WRONG_CLOCK_AFTER = 2, 3  # deliveries in a row
OFFSETS_KEPT = 3  # the worst of them is waited for
PUNCTUAL_AFTER = 2  # intervals in a row


def silence_allowed(reported: int, interval: int) -> int:
    """Intervals in which only others report before a detector's forecasts end; few for a mistyped id."""
    return min(max(SILENCE_PER_READING * reported, SHORTEST_SILENCE), LONGEST_SILENCE // interval)


class JumpedStamp(msgspec.Struct, array_like=True):
    """An interval that a detector gave and that did not follow on from the site's time."""

    start: int
    lead: int  # seconds by which it was ahead of the site's newest interval
    advances: int  # of the timeline, when it came
    steady: float
    replaced: Bin | None = None  # what the log had there


class Deliveries(msgspec.Struct, array_like=True):
    """Counts readings that come at different times. A backlog, however long, is one delivery."""

    count: int = 0
    moves: int = 0  # the site's time, and the steady clock, at the latest
    steady: int = 0

    def note(self, moves: int | None, steady: float, interval: int) -> bool:
        """Says whether it is a new one. `moves` is None if the reading itself may have moved the time."""
        if new := not self.count or moves not in (None, self.moves) or steady - self.steady >= interval / 2:
            self.count, self.moves, self.steady = self.count + 1, moves or self.moves, round(steady)
        return new


class Feed(msgspec.Struct, array_like=True):
    """Ages count closed intervals, so an outage of the whole site ages nobody."""

    spacing: Spacing
    seen: int  # closes when anything last came
    last_start: int | None = None
    reported: int = 0  # intervals
    # The first quantity of a message stands for all in it. By quantity: closes when it last did.
    leads: dict[int, int] = {}
    # Its own time: the end of its newest reading, and the closes when that came.
    own_time: int | None = None
    advanced_at: int = 0
    offsets: list[int] = []  # the steady clock less its own time, at the end of its latest deliveries
    first_offset: int | None = None  # since the unit booted, or the last burst
    early: bool = False  # that came while the interval before it was open
    late: Deliveries = msgspec.field(default_factory=Deliveries)  # that missed their forecast
    lag: int = 0  # seconds behind the site's time, at worst in the latest of those
    punctual: int = 0  # intervals since then
    jumped: Deliveries = msgspec.field(default_factory=Deliveries)  # that did not follow on
    jumped_since: int = 0  # the timeline's advances, at the first of those
    jumped_stamps: list[JumpedStamp] = []
    corrected: int = 0  # the last old interval that it corrected while it was current
    held_until: int = 0  # the latest interval that was ever ahead
    flagged: int = 0  # the newest interval with a flag
    fault: str | None = None

    @property
    def period(self) -> int:
        return self.spacing.period

    @property
    def lagging(self) -> bool:
        return self.late.count >= LAGGING_AFTER

    @property
    def wrong_clock(self) -> bool:
        return self.jumped.count >= WRONG_CLOCK_AFTER

    def fits(self, interval: int) -> bool:
        return interval % self.period == 0

    def is_unmoved(self, tolerance: float) -> bool:
        return self.first_offset is not None and abs(max(self.offsets) - self.first_offset) <= tolerance

    @property
    def slip(self) -> int:
        """Seconds by which its readings come later than the site's, or than its own did just before."""
        return self.lag if self.lagging else self.offsets[-1] - self.offsets[0] if self.offsets else 0

    def usual_silence(self, interval: int) -> float:
        """Seconds beyond an interval that its newest reading may be old, as it sends late or in batches."""
        return max(self.lag + interval if self.lagging else 0, self.period if self.period > interval else 0)

    def heard(self, bin_: Bin, reading: Reading | None, closes: int) -> None:
        """Note a reading that came in time to be waited for. Corrections say nothing about the feed."""
        if self.last_start is None or bin_.start >= self.last_start:
            for quantity, value in enumerate(bin_.values if reading is None else reading[2:6]):
                if value is not None:
                    self.leads[quantity] = closes
                    break

    def note_interval(self, start: int) -> bool:
        """Says whether it is the detector's newest so far."""
        if newest := self.last_start is None or start > self.last_start:
            self.last_start, self.reported = start, self.reported + 1
        return newest

    def note_own_time(self, end: int, steady: float, closes: int) -> None:
        offsets, offset = self.offsets, round(steady - end)
        # Of a burst, only the last reading tells the time.
        burst = self.own_time is not None and steady - self.own_time - offsets[-1] < self.period / 4
        if self.own_time is None or burst or abs(offset - offsets[-1]) > LONGEST_LAG:
            offsets.clear()
        if self.first_offset is None or burst:
            self.first_offset = offset
        offsets.append(offset)
        del offsets[:-OFFSETS_KEPT]
        self.own_time, self.advanced_at = end, closes

    def note_flag(self, start: int, fault: str | None) -> None:
        if start >= self.flagged:
            self.flagged, self.fault = start, fault

    def note_late(self, lag: int, moves: int | None, steady: float, interval: int) -> None:
        self.punctual = 0
        self.lag = lag if self.late.note(moves, steady, interval) else max(self.lag, lag)

    def note_punctual(self, punctual: bool) -> None:
        self.punctual += punctual
        if self.punctual >= PUNCTUAL_AFTER:
            self.late.count = 0

    def awaited(self, closes: int) -> list[int]:
        """The quantities to wait for; none if the detector is not live."""
        oldest = closes - min(self.reported, LIVE_INTERVALS)
        return [quantity for quantity, when in self.leads.items() if when >= oldest]

    def has_reported(self, bin_: Bin, closes: int) -> bool:
        if len(self.leads) == 1 and not bin_.parts:
            return True
        return all(covers(bin_, quantity) for quantity in self.awaited(closes))
