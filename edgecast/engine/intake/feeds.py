"""How each detector reports: how often, how late, and whether it is worth waiting for."""

from itertools import pairwise
from statistics import fmean

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.intake.binning import covers
from edgecast.engine.intake.periods import JITTER, STAMPS_KEPT, common_step, infer_period
from edgecast.engine.intake.timeline import LONGEST_LAG
from edgecast.engine.records import Bin, Reading
from edgecast.engine.settings import Settings

LIVE_INTERVALS = 3
LONGEST_SILENCE = 14 * DAY
SHORTEST_SILENCE = 48  # intervals
SILENCE_PER_READING = 4
STEADY_RUN = 48  # this many equal steps are a detector's new period, not readings that went missing
SHORT_RUN = 3  # or this many, if its counts have grown or its readings come later in step
LAGGING_AFTER, WRONG_CLOCK_AFTER = 2, 3  # deliveries in a row
OFFSETS_KEPT = 3  # the worst of them is waited for
PUNCTUAL_AFTER = 2  # intervals in a row


def silence_allowed(reported: int, interval: int) -> int:
    """Intervals in which only others report before a detector's forecasts end; few for a mistyped id."""
    return min(max(SILENCE_PER_READING * reported, SHORTEST_SILENCE), LONGEST_SILENCE // interval)


class Stray(msgspec.Struct, array_like=True):
    """An interval that a detector gave and that did not follow on from the site's time."""

    start: int
    lead: int  # seconds by which it was ahead of the site's newest interval
    advances: int  # of the timeline, when it came
    steady: float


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

    period: int
    seen: int  # closes when anything last came
    stamps: list[int] = []  # the latest, if it declares no period
    counts: list[int] = []  # that came with them
    step_run: int = 0  # stamps in a row that were the same number of intervals apart
    unsure: bool = False  # of the period of its only reading
    last_start: int | None = None
    reported: int = 0  # intervals
    # The first quantity of a message stands for all in it. By quantity: closes when it last did.
    leads: dict[int, int] = {}
    # Its own time: the end of its newest reading, and the closes when that came.
    reach: int | None = None
    reached_closes: int = 0
    offsets: list[int] = []  # the steady clock less its own time, at the end of its latest deliveries
    early: bool = False  # that came while the interval before it was open
    late: Deliveries = msgspec.field(default_factory=Deliveries)  # that missed their forecast
    lag: int = 0  # seconds behind the site's time, at worst in the latest of those
    punctual: int = 0  # intervals since then
    astray: Deliveries = msgspec.field(default_factory=Deliveries)  # that did not follow on
    strays: list[Stray] = []
    held_until: int = 0  # the latest interval that was ever ahead
    judged: int = 0  # the newest interval with a verdict
    fault: str | None = None

    @property
    def lagging(self) -> bool:
        return self.late.count >= LAGGING_AFTER

    @property
    def wrong_clock(self) -> bool:
        return self.astray.count >= WRONG_CLOCK_AFTER

    def fits(self, interval: int) -> bool:
        return interval % self.period == 0

    def usual_silence(self, interval: int) -> float:
        """Seconds beyond an interval that its newest reading may be old, as it sends late or in batches."""
        return max(self.lag + interval if self.lagging else 0, self.period if self.period > interval else 0)

    def note_period(self, reading: Reading, settings: Settings) -> list[int]:
        """Update `period`. Returns the earlier stamps whose readings turn out to have that period."""
        stamps, interval = self.stamps, settings.interval
        if reading.period is not None:
            self.period, self.unsure = reading.period, False
            return []
        young = len(stamps) < STAMPS_KEPT
        # Old corrections come at any spacing.
        old = not young and self.reach is not None and reading.start < min(self.reach, stamps[0])
        if old or reading.start in stamps:
            return []
        step = reading.start - stamps[-1] if stamps else 0
        stamps.append(reading.start)
        self.counts.append(round(reading.count or 0))
        del stamps[:-STAMPS_KEPT], self.counts[:-STAMPS_KEPT]
        if step == self.period and not young and (step != interval or not self.step_run):
            return []
        before, self.period = self.period, infer_period(stamps, interval, settings.phase)
        if self.period == interval:
            self.period *= self._intervals_covered(young, before, interval)
        if self.period == before and not self.unsure:
            return []
        self.unsure = False
        stamps = sorted(stamps[:-1])
        fitting = [abs(b - a - self.period) <= JITTER * self.period for a, b in pairwise(sorted(self.stamps))]
        # A detector that has changed its period had the old one before; a wrong guess never held.
        if young or (before > interval and fitting[0]) or all(fitting):
            return stamps
        return stamps[len(fitting) - fitting[::-1].index(False) :]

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

    def note_reach(self, end: int, steady: float, closes: int) -> None:
        offsets, offset = self.offsets, round(steady - end)
        # Of a burst, only the last reading tells the time.
        burst = self.reach is not None and steady - self.reach - offsets[-1] < self.period / 4
        if self.reach is None or burst or abs(offset - offsets[-1]) > LONGEST_LAG:
            offsets.clear()
        offsets.append(offset)
        del offsets[:-OFFSETS_KEPT]
        self.reach, self.reached_closes = end, closes

    def note_verdict(self, start: int, fault: str | None) -> None:
        if start >= self.judged:
            self.judged, self.fault = start, fault

    def note_late(self, lag: int, moves: int | None, steady: float, interval: int) -> None:
        self.punctual = 0
        self.lag = lag if self.late.note(moves, steady, interval) else max(self.lag, lag)

    def note_punctual(self) -> None:
        self.punctual += 1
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

    def _intervals_covered(self, young: bool, before: int, interval: int) -> int:
        """Stamps that are always several intervals apart are a longer period, or lost readings."""
        if young:
            return common_step(self.stamps, interval) if len(self.stamps) > 2 or self.unsure else 1
        step = common_step(self.stamps[-SHORT_RUN - 1 :], interval)
        if before > interval:
            self.step_run = 0
            return step
        self.step_run = self.step_run + 1 if step > 1 else 0
        earlier, later = (
            fmean(self.counts[-2 * SHORT_RUN - 1 : -SHORT_RUN - 1]),
            min(self.counts[-SHORT_RUN - 1 :]),
        )
        grown = self.step_run == 1 and later > (1 + step) / 2 * earlier + earlier**0.5
        delayed = self.lagging and round(self.lag / interval) == step - 1
        return step if grown or delayed or self.step_run > STEADY_RUN - SHORT_RUN else 1
