"""One detector's events or counter samples, put in order of its own time."""

from math import inf

import msgspec

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import Rejected, clock_went_back
from edgecast.sources.clock import AGREEMENT, LIVE_PACE, DetectorClock, wall_vouches
from edgecast.sources.ledger import Ledger
from edgecast.sources.presence import NEVER, Contact
from edgecast.sources.register import Gain, Register
from edgecast.sources.sample import Counter, Sample

OLDEST = 31 * DAY  # that a queue can have held a message
# In intervals. Two samples this far apart still measure what lies between them,
SHORT_GAP = 1.5
# and up to this their vehicles are shared out but not learned from.
LONG_GAP = 3.5
ABREAST = 3  # vehicles that one message of a counter can announce together
BURST = 2  # seconds between messages that are catching up
PUNCTUAL = 5  # seconds from the end of an interval within which a counter's sample closes it


class Tally(msgspec.Struct, array_like=True):
    clock: DetectorClock
    ledger: Ledger
    alive_topic: str | None = None
    polled: bool = False  # a counter on a timer: its samples, not the link, say what was witnessed
    register: Register | None = None
    past_since: float | None = None  # every sample since has looked like an old one
    doubted: tuple[Sample, float] | None = None  # a stamp far from the clock, and how far
    last: tuple[float, float, bool] | None = None  # the last sample's stamp, steady time and delay
    messages: int = 0
    idle: float = 0  # seconds of running since the last sample
    on_arrival: bool = False

    @classmethod
    def started(cls, sample: Sample, contact: Contact, now: Moment, settings: Settings) -> "Tally":
        clock = DetectorClock.started(sample.time, sample.delayed, now, settings)
        ledger = Ledger(settings.interval, settings.phase)
        if sample.counter is None and contact.heard_since != NEVER:
            listening_since = clock.time - (now.steady - contact.heard_since)
            ledger.witness(max(listening_since, ledger.start_of(clock.time)), clock.time)
        return cls(clock, ledger)

    def resume(self, now: Moment, settings: Settings) -> None:
        self.clock.resume(now, settings)
        self.last = self.past_since = None

    def tick(self, contact: Contact, now: Moment, settings: Settings) -> None:
        """Account for the time since the last tick. Call it before `contact` changes."""
        before = self.clock.steady
        self.clock.tick(now, settings)
        self.idle += now.steady - before
        if self.polled:
            return
        offset = self.clock.time - now.steady
        self.ledger.witness(offset + max(before, contact.heard_since), self.clock.time)
        if self.clock.trusted:
            alive_until = offset + min(now.steady, contact.alive_until)
            self.ledger.witness(offset + max(before, contact.alive_since), alive_until, alive=True)

    def add(
        self, sample: Sample, contact: Contact, now: Moment, settings: Settings
    ) -> tuple[str, Rejected | None]:
        """Say what became of the sample, and whether it or the one held before it is given up."""
        self.tick(contact, now, settings)
        if sample.counter is not None and self._is_repeat(sample):
            return "a counter sample already seen", None
        if sample.on_arrival and self.ledger.start_of(sample.time) in self.ledger.finished:
            return "", clock_went_back(sample.detector)
        self.idle, self.on_arrival = 0, sample.on_arrival
        self.alive_topic = sample.alive_topic
        self.polled = sample.counter is not None and not sample.counter.on_change
        lead = sample.time - self.clock.time
        has_room = self.ledger.has_room_at(sample.time)
        if not sample.delayed and wall_vouches(sample.time, now, settings):
            if not has_room:
                self.ledger.floor = None
        elif not (has_room and -OLDEST <= lead < HOUR + settings.interval):
            return self._doubt(sample, lead, contact, now, settings)
        doubted, self.doubted = self.doubted, None
        if (
            doubted is not None
            and abs(lead - doubted[1]) <= HOUR
            and self.ledger.has_room_at(doubted[0].time)
        ):
            self._count(doubted[0])
            doubted = None
        self._follow(sample, contact, now, settings)
        return self._count(sample), doubted and _wrong_time(*doubted)

    def retract(self, seconds: float) -> None:
        """Contact was lost up to this long ago, so the silence since the last message proves nothing."""
        if not self.polled and (seconds := min(seconds, self.idle)):
            self.ledger.retract(self.clock.time - seconds, self.clock.time)

    def finish(self, detector: str, patience: float) -> list[Reading]:
        """The intervals that ended at least `patience` seconds ago."""
        return self.ledger.finish(
            detector, self._over_until(patience), self.clock.time + 2 * HOUR, self.on_arrival
        )

    def wait(self, patience: float) -> float:
        """Seconds from the last tick until `finish` may have something."""
        ledger, until = self.ledger, self._over_until(patience)
        current = ledger.start_of(until)
        if min(ledger.open, default=current) < current or (ledger.alive and ledger.alive[0][0] < current):
            return 0
        delay = SHORT_GAP * ledger.interval if self.polled else patience
        return current + ledger.interval + delay - self.clock.time

    def _over_until(self, patience: float) -> float:
        if self.polled and self.register is not None:
            sampled_until = self._on_boundary(self.register.time)
            if sampled_until > self.clock.time + SHORT_GAP * self.ledger.interval:  # by one stamp's word
                sampled_until = self.clock.time
            return max(sampled_until, self.clock.time - SHORT_GAP * self.ledger.interval)
        return self.clock.time - patience

    def _is_repeat(self, sample: Sample) -> bool:
        if self.doubted and (sample.time, sample.count) == (self.doubted[0].time, self.doubted[0].count):
            return True
        present = self.clock.time + AGREEMENT
        if self.register is None or not self.register.is_past(sample.count, sample.time, present):
            self.past_since = None
            return False
        if not sample.delayed and sample.time < self.register.time:
            if self.past_since is None:
                self.past_since = self.clock.steady
            elif self.clock.steady - self.past_since > SHORT_GAP * self.ledger.interval:
                # Repeats come in a burst. This device has lost both its total and its time.
                self.register = self.past_since = None
                return False
        return True

    def _doubt(
        self, sample: Sample, lead: float, contact: Contact, now: Moment, settings: Settings
    ) -> tuple[str, Rejected | None]:
        """A stamp far from the clock is believed once a second agrees."""
        if sample.delayed and lead < 0:
            return "", _wrong_time(sample, lead)
        if self.doubted is not None:
            first, first_lead = self.doubted
            if lead < 0 and settings.clock == "system":
                # Old messages sent again must not take the clock back, or zeros would replace their counts.
                agrees = abs(lead - first_lead) <= AGREEMENT
                if agrees and self.clock.time - (first.time - first_lead) < LIVE_PACE:
                    return "", _wrong_time(sample, lead)
            else:
                agrees = -HOUR <= lead - first_lead <= DAY
            if agrees:
                self._move_to(first, first_lead)
                return self.add(sample, contact, now, settings)
        given_up, self.doubted = self.doubted, (sample, lead)
        self.clock.trusted &= self.clock.anchored
        note = f"held: its stamp is {lead:+.0f} s from this detector's time, so the next must agree"
        return note, given_up and _wrong_time(*given_up)

    def _move_to(self, sample: Sample, lead: float) -> None:
        self.clock.time += lead
        self.clock.lead, self.clock.anchored, self.clock.trusted = 0, True, False
        if not self.ledger.has_room_at(sample.time):
            self.ledger.floor = None
        self.last = self.doubted = None
        self._count(sample)

    def _follow(self, sample: Sample, contact: Contact, now: Moment, settings: Settings) -> None:
        """Set the clock, and decide whether any time that it skips was witnessed."""
        before = self.clock.time
        if self.messages:
            self.clock.follow(sample.time, sample.delayed, now, settings)
        self.messages = min(self.messages + 1, 2)
        last, self.last = self.last, (sample.time, now.steady, sample.delayed)
        if self.polled:
            return
        stamp, arrived, delayed = last or (sample.time, -inf, sample.delayed)
        unbroken = contact.heard_since <= arrived
        longest_skip = HOUR if settings.clock == "data" else AGREEMENT
        if self.clock.time - before <= longest_skip and (unbroken or last is None):
            alive = contact.alive_since <= arrived and now.steady <= contact.alive_until
            self.ledger.witness(before, self.clock.time, alive and self.clock.trusted)
        # A queue that is being drained has no holes between its messages.
        draining = now.steady - arrived <= BURST and delayed == sample.delayed and (delayed or unbroken)
        if draining and sample.time - stamp <= SHORT_GAP * settings.interval:
            self.ledger.witness(stamp, sample.time)

    def _count(self, sample: Sample) -> str:
        if sample.counter is not None:
            return self._read(sample, sample.counter)
        self.ledger.add(sample.time, sample.count, sample.travel_time, sample.speed)
        return f"+{sample.count:g}"

    def _read(self, sample: Sample, counter: Counter) -> str:
        if self.register is None or self.register.basis != counter.basis:
            self.register = Register(sample.count, sample.time, counter.basis, counter.marker)
            self.ledger.disown(self.ledger.start_of(sample.time), sample.time)
            return f"the counter's baseline is {sample.count:.0f}"
        before = self.register.total
        gains = self.register.read(sample.count, sample.time, counter)
        if not gains:
            return f"the counter went from {before:.0f} to {sample.count:.0f}; later samples will tell why"
        return ", ".join(self._book(gain, counter) for gain in gains)

    def _book(self, gain: Gain, counter: Counter) -> str:
        ledger = self.ledger
        start, end, vehicles = min(gain.start, gain.end), gain.end, gain.vehicles
        if self.polled and end - start > 4 * PUNCTUAL:
            start, end = self._on_boundary(start), self._on_boundary(end)
        gap = (end - start) / ledger.interval
        if vehicles is not None and counter.on_change and vehicles <= ABREAST:
            ledger.add(end, vehicles)
            if gap <= SHORT_GAP:
                ledger.witness(start, end)
            return f"+{vehicles:g}"
        if vehicles is None or gap > SHORT_GAP:
            ledger.disown(start, end)
        else:
            ledger.witness(start, end, alive=self.polled)
        if vehicles is None:
            return "the counter jumped, so it starts from a new baseline"
        if gap > LONG_GAP:
            return f"{vehicles:g} vehicles are not counted: they passed at some time in {end - start:.0f} s"
        ledger.share_out(start, end, vehicles)
        return f"+{vehicles:g}"

    def _on_boundary(self, time: float) -> float:
        boundary = self.ledger.start_of(time + PUNCTUAL)
        return boundary if time - boundary <= PUNCTUAL else time


def _wrong_time(sample: Sample, lead: float) -> Rejected:
    return Rejected(
        "wrong_time",
        f"detector {sample.detector!r}: a message stamped {lead:+.0f} s from its others was not counted",
    )
