"""Messages in, readings out, for all the sources of a site. The daemon and `check --listen` both use it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from zlib import crc32

from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import Rejected
from edgecast.formats.payloads import MAX_VALUE, decode_json
from edgecast.sources.block import Source
from edgecast.sources.book import Book
from edgecast.sources.mapping import Mapping, Record, check_sources, subscriptions_of
from edgecast.sources.sample import Counter, Sample
from edgecast.sources.seen import digest

# A broker sends its queue before it confirms a subscription, but only as much as the receive window holds.
# So after this many, messages count as queued until they pause.
SMALLEST_WINDOW = 20
PAUSE = 1.0
LONGEST_DRAIN = 120


class Outcome(NamedTuple):
    """What one source made of a message."""

    source: str
    readings: list[Reading]
    note: str = ""  # what was tallied, or why nothing was
    rejected: Rejected | None = None
    records: Sequence[Record] = ()
    mapping: Mapping | None = None  # None for a sign of life


class Feeds:
    def __init__(
        self, sources: Sequence[Source], settings: Settings, state: Iterable[tuple[str, bytes]], now: Moment
    ) -> None:
        self.mappings = check_sources(sources, settings.interval)
        self.subscriptions = subscriptions_of(self.mappings)
        self._interval = settings.interval
        self._periods = [period for period in range(1, self._interval + 1) if self._interval % period == 0]
        self._book = Book(settings, state, now)
        self._linked_at: float | None = None
        self._queued = 0
        self._draining_until = 0.0

    def link_up(self, now: Moment) -> None:
        """The subscriptions are confirmed. What was received before this had waited in the broker's queue."""
        if self.mappings:
            self._book.link_up(now)
        self._linked_at = now.steady
        self._draining_until = now.steady + PAUSE if self._queued >= SMALLEST_WINDOW else now.steady

    def link_down(self, now: Moment, unnoticed: float = 0) -> None:
        """`unnoticed` is the seconds for which the link may have been dead already."""
        self._book.link_down(now, unnoticed)
        self._linked_at, self._queued = None, 0

    def receive(self, topic: str, payload: bytes, retained: bool, now: Moment) -> list[Outcome]:
        """One outcome for each source that takes the topic."""
        queued = self._is_queued(now)
        outcomes = []
        for mapping in self.mappings:
            if mapping.alive_topic and (captures := mapping.alive_topic.match(topic)) is not None:
                outcomes.append(
                    self._sign_of_life(mapping, topic, captures, payload, retained or queued, now)
                )
            if (captures := mapping.topic.match(topic)) is not None:
                try:
                    outcomes.append(self._take(mapping, topic, captures, payload, retained, queued, now))
                except Rejected as rejected:
                    outcomes.append(Outcome(mapping.name, [], rejected=rejected, mapping=mapping))
        return outcomes

    def advance(self, now: Moment) -> list[Reading]:
        """The tallied intervals that are over. One comes again if a late vehicle adds to it."""
        return self._book.advance(now) if self.wait(now) == 0 else []

    def wait(self, now: Moment) -> float | None:
        """Seconds until `advance` may have something; None if only a message can change that."""
        wait = self._book.wait(now)
        return None if wait is None else max(wait, self._draining_until - now.steady)

    @property
    def dirty(self) -> bool:
        return self._book.dirty

    def changes(self) -> dict[str, bytes | None]:
        """Rows of state to write, or with None to delete, before the messages so far are acknowledged."""
        return self._book.changes()

    def _is_queued(self, now: Moment) -> bool:
        if self._linked_at is None:
            self._queued += 1
            return True
        if now.steady >= self._draining_until:
            return False
        self._draining_until = min(now.steady + PAUSE, self._linked_at + LONGEST_DRAIN)
        return True

    def _sign_of_life(
        self,
        mapping: Mapping,
        topic: str,
        captures: dict[str, str],
        payload: bytes,
        delayed: bool,
        now: Moment,
    ) -> Outcome:
        lasts = mapping.source.alive_for
        if lasts and delayed:
            return Outcome(mapping.name, [], "an old heartbeat, which says nothing about now")
        message: Any = payload[:100].decode(errors="replace")
        with suppress(Rejected):  # a bare word, like `online`
            message = decode_json(payload)
        alive, fault = False, None
        try:
            alive = bool(payload) and mapping.says_alive(message, captures)
        except Rejected as rejected:
            fault = rejected
        self._book.report(topic, alive, lasts, now)
        note = "alive, so silence counts as zero" if alive else "not alive, so silence is missing data"
        return Outcome(mapping.name, [], note, fault)

    def _take(
        self,
        mapping: Mapping,
        topic: str,
        captures: dict[str, str],
        payload: bytes,
        retained: bool,
        queued: bool,
        now: Moment,
    ) -> Outcome:
        source = mapping.source
        records: list[Record] = []
        if not payload:
            why = "the payload is empty"
        elif source.time is None and retained:
            why = "it is retained and has no stamp, so its age is unknown"
        elif source.time is None and queued and source.kind == "counter":
            why = "it was queued and has no stamp; the next total includes it"
        else:
            records, why = mapping.records(decode_json(payload), captures, now.wall)
        if not records:
            return Outcome(mapping.name, [], f"filtered: {why}", mapping=mapping)
        if source.time is None and queued and not self._waited_briefly(source, now):
            raise Rejected(
                "no_time", "it has no stamp and waited in the broker's queue, so its time is unknown"
            )
        arrival = self._book.stamp(now, source.period or 0) if source.time is None else now.wall
        if source.kind == "interval":
            readings = self._totals(mapping, records, arrival)
            note = "" if readings else "filtered: another window stands for this period"
            return Outcome(mapping.name, readings, note, None, records, mapping)

        self._book.admit({record.detector for record in records})
        alive_topic = mapping.alive_topic.filled(captures) if mapping.alive_topic else None
        results = [
            self._book.add(_sample(source, record, topic, alive_topic, retained or queued, arrival), now)
            for record in records
        ]
        note = "; ".join(
            f"{r.detector}: {said}" for r, (said, _) in zip(records, results, strict=True) if said
        )
        rejected = next((rejected for _, rejected in results if rejected), None)
        return Outcome(mapping.name, [], note, rejected, records, mapping)

    def _waited_briefly(self, source: Source, now: Moment) -> bool:
        if source.kind == "event" and source.id is None:
            return False  # it may have been counted before the link dropped
        since = self._book.unlinked_at
        return since is not None and 0 <= now.wall - since <= min(60, (source.period or self._interval) / 4)

    def _totals(self, mapping: Mapping, records: list[Record], arrival: float) -> list[Reading]:
        source = mapping.source
        if len({(record.detector, record.time) for record in records}) < len(records):
            raise Rejected(
                "invalid",
                "two records have the same detector and time; name the lane in `detector`, or sum them",
            )
        periods = [self._period_of(source, record) for record in records]  # any refusal comes before a change
        readings = []
        for record, period in zip(records, periods, strict=True):
            count, travel_time, speed, occupancy = record.values
            time = arrival if record.time is None else record.time
            start: int | None = round(time)
            at_end = mapping.stamped_at_end and record.end is None
            if period and (at_end or source.sliding):
                start = self._book.place(
                    record.detector, time + (0 if at_end else period), period, bool(source.sliding)
                )
            if period and count is not None and source.unit == "veh/h":
                count = min(count * period / 3600, MAX_VALUE)
            if start is not None and start >= 0:
                values = count, travel_time, speed, occupancy
                readings.append(
                    Reading(record.detector, start, *values, period, on_arrival=record.time is None)
                )
        return readings

    def _period_of(self, source: Source, record: Record) -> int | None:
        if record.time is None or record.end is None:
            if source.period is None and (source.unit == "veh/h" or source.sliding):
                raise Rejected("period", "the message has no end, and the source has no `period`")
            return source.period
        length = record.end - record.time
        # Ends may be inclusive, and timers loose.
        above = bisect_left(self._periods, length)
        neighbours = self._periods[max(above - 1, 0) : above + 1]
        period = source.period or min(neighbours, key=lambda period: abs(period - length))
        if length <= 0 or abs(period - length) > max(1, period / 50):
            wanted = (
                f"is not its `period` of {period}" if source.period else f"does not divide {self._interval}"
            )
            raise Rejected("period", f"the message covers {length:g} s, which {wanted} s")
        return period


def _sample(
    source: Source, record: Record, topic: str, alive_topic: str | None, delayed: bool, arrival: float
) -> Sample:
    counter = None
    if source.kind == "counter":
        basis = crc32(repr((topic, source.each, source.count)).encode())
        marker = None if record.marker is None else crc32(record.marker)
        counter = Counter(basis, marker, source.modulus, bool(source.on_change))
    count, travel_time, speed, _ = record.values
    # A vehicle that is in no lane yet may enter one in a later message.
    vehicle = None if record.id is None else digest(record.detector, record.id + (b"" if count else b"\0"))
    return Sample(
        record.detector,
        arrival if record.time is None else record.time,
        count or 0,
        travel_time,
        speed,
        vehicle,
        counter,
        alive_topic,
        delayed and record.time is not None,
        record.time is None,
    )
