"""One detector's events or counter samples, summed into intervals of its own time."""

from math import inf

import msgspec

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import Rejected, clock_went_back
from edgecast.sources.availability import NEVER, Uptime
from edgecast.sources.clocks import CLOCK_TOLERANCE, SET_BACK_AFTER, DetectorClock, matches_wall_clock
from edgecast.sources.counters import CounterSpec, CounterState, Increment
from edgecast.sources.counts import IntervalCounts
from edgecast.text import utc_stamp

MAX_AGE = 31 * DAY  # that a queue can have held a message
# In intervals. Two samples this far apart still measure what lies between them,
SHORT_GAP = 1.5
# and up to this their vehicles are spread over it but not learned from.
LONG_GAP = 3.5
MAX_AT_ONCE = 3  # vehicles that one message of a counter can announce together
BURST_GAP = 2  # seconds between messages that are catching up
EDGE_MARGIN = 5  # seconds from the end of an interval within which a counter's sample closes it
_FAULTS = {
    "reset": "the counter was reset, from {:.0f} to {:.0f}, so that time is missing or partial",
    "fall": "the total fell from {:.0f} to {:.0f}, a reboot or rollback; that time has no whole count",
    "jump": "the total jumped from {:.0f} to {:.0f}, as when one is restored; that time is missing",
    "burst": "the total rose from {:.0f} to {:.0f}, far above the traffic around it; that time is partial",
    "zero": "the total went from {:.0f} to {:.0f}, by a wrap or a reboot; that time is partial",
}


class Sample(msgspec.Struct, array_like=True, frozen=True):
    """One vehicle event, or one value of a counter."""

    detector: str
    time: float
    count: float  # vehicles, or the counter's total
    travel_time: float | None = None
    speed: float | None = None
    id: bytes | None = None
    counter: CounterSpec | None = None
    alive_topic: str | None = None  # where the evidence that this detector is alive comes from
    delayed: bool = False  # retained or queued, so its stamp does not tell the time
    on_arrival: bool = False  # stamped by the unit
    off_topics: tuple[str, ...] = ()


class Aggregator(msgspec.Struct, array_like=True):
    clock: DetectorClock
    counts: IntervalCounts
    alive_topic: str | None = None
    polled: bool = False  # a counter on a timer: its samples, not the link, say what was heard
    counter: CounterState | None = None
    old_since: float | None = None  # every sample since has looked like an old one
    held: tuple[Sample, float] | None = None  # a sample stamped far from the clock, and how far
    last: tuple[float, float, bool] | None = None  # the last sample's stamp, steady time and delay
    messages: int = 0  # counted up to 2
    idle: float = 0  # seconds of running since the last sample
    on_arrival: bool = False
    released: bool = False  # by `rename` or `forget`, and silent since
    off_topics: tuple[str, ...] = ()  # where this detector says that it is switched off

    @classmethod
    def started(cls, sample: Sample, uptime: Uptime, now: Moment, settings: Settings) -> "Aggregator":
        clock = DetectorClock.started(sample.time, sample.delayed, now, settings)
        counts = IntervalCounts(settings.interval, settings.phase)
        if sample.counter is None and uptime.heard_since != NEVER:
            listening_since = clock.time - (now.steady - uptime.heard_since)
            counts.mark_heard(max(listening_since, counts.start_of(clock.time)), clock.time)
        return cls(clock, counts)

    def resume(self, now: Moment, settings: Settings) -> None:
        self.clock.resume(now, settings)
        self.last = self.old_since = None

    def tick(self, uptime: Uptime, now: Moment, settings: Settings) -> None:
        """Account for the time since the last tick. Call it before `uptime` changes."""
        before = self.clock.steady
        self.clock.tick(now, settings)
        self.idle += now.steady - before
        if self.polled:
            return
        offset = self.clock.time - now.steady
        self.counts.mark_heard(offset + max(before, uptime.heard_since), self.clock.time)
        if self.clock.trusted:
            alive_until = offset + min(now.steady, uptime.alive_until)
            self.counts.mark_heard(offset + max(before, uptime.alive_since), alive_until, alive=True)

    def add(
        self, sample: Sample, uptime: Uptime, now: Moment, settings: Settings, losses: list[Rejected]
    ) -> tuple[str, Rejected | None]:
        """Say what became of the sample, and whether it or the one held before it is given up.

        Time for which a counter has no whole count is added to `losses`.
        """
        self.tick(uptime, now, settings)
        if sample.counter is not None and self._is_repeat(sample):
            return "a counter sample already seen", None
        if sample.on_arrival and self.counts.start_of(sample.time) in self.counts.finished:
            return "", clock_went_back(sample.detector)
        self.idle, self.on_arrival, self.released = 0, sample.on_arrival, False
        self.alive_topic, self.off_topics = sample.alive_topic, sample.off_topics
        self.polled = sample.counter is not None and not sample.counter.on_change
        skew = sample.time - self.clock.time
        has_room = self.counts.has_room_at(sample.time)
        if not sample.delayed and matches_wall_clock(sample.time, now, settings):
            if not has_room:
                self.counts.forgotten = None
        elif not (has_room and -MAX_AGE <= skew < HOUR + settings.interval):
            return self._hold(sample, skew, uptime, now, settings, losses)
        held, self.held = self.held, None
        if held is not None and abs(skew - held[1]) <= HOUR and self.counts.has_room_at(held[0].time):
            self._count(held[0], losses)
            held = None
        self._follow(sample, uptime, now, settings)
        return self._count(sample, losses), held and _wrong_time(*held)

    def retract(self, seconds: float) -> None:
        """The device or link died up to this long ago, so the silence since then proves nothing."""
        if not self.polled and (seconds := min(seconds, self.idle)):
            self.counts.retract(self.clock.time - seconds, self.clock.time)

    def finish(self, detector: str, lateness: float) -> list[Reading]:
        """The intervals that ended at least `lateness` seconds ago."""
        return self.counts.finish(
            detector, self._over_until(lateness), self.clock.time + 2 * HOUR, self.on_arrival
        )

    def wait(self, lateness: float) -> float:
        """Seconds from the last tick until `finish` may have something."""
        counts, until = self.counts, self._over_until(lateness)
        current = counts.start_of(until)
        if min(counts.open, default=current) < current or (counts.alive and counts.alive[0][0] < current):
            return 0
        delay = SHORT_GAP * counts.interval if self.polled else lateness
        return current + counts.interval + delay - self.clock.time

    def _over_until(self, lateness: float) -> float:
        if self.polled and self.counter is not None:
            sampled_until = self._snapped(self.counter.time)
            if sampled_until > self.clock.time + SHORT_GAP * self.counts.interval:  # by one stamp's word
                sampled_until = self.clock.time
            return max(sampled_until, self.clock.time - SHORT_GAP * self.counts.interval)
        return self.clock.time - lateness

    def _is_repeat(self, sample: Sample) -> bool:
        if self.held and (sample.time, sample.count) == (self.held[0].time, self.held[0].count):
            return True
        present = self.clock.time + CLOCK_TOLERANCE
        if self.counter is None or not self.counter.is_old(sample.count, sample.time, present):
            self.old_since = None
            return False
        if not sample.delayed and sample.time < self.counter.time:
            if self.old_since is None:
                self.old_since = self.clock.steady
            elif self.clock.steady - self.old_since > SHORT_GAP * self.counts.interval:
                # Repeats come in a burst. This device has lost both its total and its time.
                self.counter = self.old_since = None
                return False
        return True

    def _hold(
        self,
        sample: Sample,
        skew: float,
        uptime: Uptime,
        now: Moment,
        settings: Settings,
        losses: list[Rejected],
    ) -> tuple[str, Rejected | None]:
        """A stamp far from the clock is believed once a second agrees."""
        if sample.delayed and skew < 0:
            return "", _wrong_time(sample, skew)
        if self.held is not None:
            first, first_skew = self.held
            if skew < 0 and settings.clock == "system":
                # Old messages sent again must not take the clock back, or zeros would replace their counts.
                agrees = abs(skew - first_skew) <= CLOCK_TOLERANCE
                if agrees and self.clock.time - (first.time - first_skew) < SET_BACK_AFTER:
                    return "", _wrong_time(sample, skew)
            else:
                agrees = -HOUR <= skew - first_skew <= DAY
            if agrees:
                self._move_to(first, first_skew)
                self._count(first, losses)
                return self.add(sample, uptime, now, settings, losses)
        given_up, self.held = self.held, (sample, skew)
        self.clock.trusted &= self.clock.synced
        note = f"held: its stamp is {skew:+.0f} s from this detector's time, so the next must agree"
        return note, given_up and _wrong_time(*given_up)

    def _move_to(self, sample: Sample, skew: float) -> None:
        self.clock.time += skew
        self.clock.skew, self.clock.synced, self.clock.trusted = 0, True, False
        if not self.counts.has_room_at(sample.time):
            self.counts.forgotten = None
        self.last = self.held = None

    def _follow(self, sample: Sample, uptime: Uptime, now: Moment, settings: Settings) -> None:
        """Set the clock, and decide whether any time that it skips was heard."""
        before = self.clock.time
        if self.messages:
            self.clock.follow(sample.time, sample.delayed, now, settings)
        self.messages = min(self.messages + 1, 2)
        last, self.last = self.last, (sample.time, now.steady, sample.delayed)
        if self.polled:
            return
        stamp, arrived, delayed = last or (sample.time, -inf, sample.delayed)
        unbroken = uptime.heard_since <= arrived
        longest_skip = HOUR if settings.clock == "data" else CLOCK_TOLERANCE
        if self.clock.time - before <= longest_skip and (unbroken or last is None):
            alive = uptime.alive_since <= arrived and now.steady <= uptime.alive_until
            self.counts.mark_heard(before, self.clock.time, alive and self.clock.trusted)
        # A queue that is being drained has no holes between its messages.
        draining = now.steady - arrived <= BURST_GAP and delayed == sample.delayed and (delayed or unbroken)
        if draining and sample.time - stamp <= SHORT_GAP * settings.interval:
            self.counts.mark_heard(stamp, sample.time)

    def _count(self, sample: Sample, losses: list[Rejected]) -> str:
        if sample.counter is not None:
            return self._read_counter(sample, sample.counter, losses)
        self.counts.add(sample.time, sample.count, sample.travel_time, sample.speed)
        return f"+{sample.count:g}"

    def _read_counter(self, sample: Sample, spec: CounterSpec, losses: list[Rejected]) -> str:
        if self.counter is None or self.counter.fingerprint != spec.fingerprint:
            self.counter = CounterState(sample.count, sample.time, spec.fingerprint, spec.reset_marker)
            self.counts.mark_missed(self.counts.start_of(sample.time), sample.time)
            return f"the counter's baseline is {sample.count:.0f}"
        notes = []
        for increment in self.counter.read(sample.count, sample.time, spec):
            vehicles, loss = self._add_increment(increment, spec)
            notes += [f"+{vehicles:g}"] if vehicles or not loss else []
            if loss:
                span = f"{utc_stamp(int(increment.start))} to {utc_stamp(int(increment.end))}"
                reason = "counter" if increment.fault in ("fall", "jump", "burst") else "counter_gap"
                losses.append(Rejected(reason, f"detector {sample.detector!r}, {span}: {loss}"))
        if self.counter.total != sample.count:
            went = f"the counter went from {self.counter.total:.0f} to {sample.count:.0f}"
            notes.append(f"{went}; later samples will tell why")
        return ", ".join(notes)

    def _add_increment(self, increment: Increment, spec: CounterSpec) -> tuple[float, str]:
        """The vehicles counted, and why that is not the whole count of this time."""
        counts, fault, vehicles = self.counts, increment.fault, increment.vehicles
        start, end = min(increment.start, increment.end), increment.end
        if self.polled and end - start > 4 * EDGE_MARGIN:
            start, end = self._snapped(start), self._snapped(end)
        gap = (end - start) / counts.interval
        # A counter that sends at each vehicle has told all before a reset.
        if spec.on_change and fault in (None, "reset") and vehicles is not None and vehicles <= MAX_AT_ONCE:
            counts.add(end, vehicles)
            if gap <= SHORT_GAP:
                counts.mark_heard(start, end)
            return vehicles, ""
        loss = ""
        if fault:
            counts.spoil(start, end)
            loss = _FAULTS[fault].format(*increment.totals)
        elif gap > SHORT_GAP:
            counts.retract(start, end)
        else:
            counts.mark_heard(start, end, alive=self.polled)
        if vehicles and gap > LONG_GAP:
            return 0, loss or f"{vehicles:g} vehicles are not counted, as the samples are too far apart"
        if vehicles:
            counts.spread(start, end, vehicles)
        return vehicles or 0, loss

    def _snapped(self, time: float) -> float:
        edge = self.counts.start_of(time + EDGE_MARGIN)
        return edge if time - edge <= EDGE_MARGIN else time


def _wrong_time(sample: Sample, skew: float) -> Rejected:
    return Rejected(
        "wrong_time",
        f"detector {sample.detector!r}: a message stamped {skew:+.0f} s from its others was not counted",
    )
