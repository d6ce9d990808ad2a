"""Messages in, readings out, for all the sources of a site. The daemon and `check --listen` both use it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple
from zlib import crc32

from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.grid import edge_tolerance
from edgecast.engine.intake.binning import reading_of
from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import Rejected
from edgecast.formats.payloads import MAX_VALUE, as_text, decode_json
from edgecast.sources.aggregator import SHORT_GAP, Aggregator, Sample
from edgecast.sources.availability import NEVER, Availability
from edgecast.sources.block import Source
from edgecast.sources.counters import USUAL_BURST, CounterSpec
from edgecast.sources.mapping import OFF, DetectorRecord, MessageMapping, check_sources, subscriptions_of
from edgecast.sources.state import AGGREGATOR, ARRIVAL, FINISHED, LINK, SourceState, digest
from edgecast.sources.totals import period_of, place_total, place_window

FORGET_AFTER = 7 * DAY
LAST_WILL_DELAY = 90  # seconds until a broker misses a device that has the usual keep-alive


class SourceOutcome(NamedTuple):
    """What one source made of a message."""

    source: str
    readings: list[Reading]
    note: str = ""  # what was counted, or why nothing was
    rejected: Rejected | None = None
    records: Sequence[DetectorRecord] = ()
    mapping: MessageMapping | None = None  # None for a message on `alive_topic`
    losses: Sequence[Rejected] = ()  # what was left out, though the message was taken


class _Delivery(NamedTuple):
    """A message, and how it came."""

    topic: str
    payload: bytes
    retained: bool
    queued: bool


class SourceReader:
    def __init__(
        self, sources: Sequence[Source], settings: Settings, rows: Iterable[tuple[str, bytes]], now: Moment
    ) -> None:
        self.mappings = check_sources(sources, settings.interval)
        self.subscriptions = subscriptions_of(self.mappings)
        self._settings = settings
        self._state = SourceState(settings, rows, now)
        self._availability = Availability(8 * settings.max_detectors)
        self._lateness = min(10, settings.interval / 12)  # seconds to wait for vehicles reported late
        self._due = inf  # steady clock, when an interval may next be over

    def link_up(self, now: Moment) -> None:
        """Messages are live from now on. Those before this may have waited in the broker's queue."""
        if self.mappings:
            self._end_link(now, 0)
            self._availability.link_up(now.steady)
            self._state.unlinked_at = None
            self._due = now.steady if self._state.aggregators else inf

    def link_down(self, now: Moment, unnoticed: float = 0) -> None:
        """`unnoticed` is the seconds for which the link may have been dead already."""
        self._end_link(now, unnoticed)
        self._availability.link_down()

    def receive(self, topic: str, payload: bytes, retained: bool, now: Moment) -> list[SourceOutcome]:
        """One outcome for each source that takes the topic."""
        message = _Delivery(topic, payload, retained, not self._availability.linked)
        outcomes = []
        for mapping in self.mappings:
            if mapping.alive_topic and (captures := mapping.alive_topic.match(topic)) is not None:
                outcomes.append(self._read_alive(mapping, message, captures, now))
            if mapping.keep_topic and mapping.keep_topic.match(topic) is not None:
                outcomes.append(SourceOutcome(mapping.name, [], "it only keeps the connection open"))
            elif (captures := mapping.topic.match(topic)) is not None:
                try:
                    outcomes.append(self._read(mapping, message, captures, now))
                except Rejected as rejected:
                    outcomes.append(SourceOutcome(mapping.name, [], rejected=rejected, mapping=mapping))
            elif mapping.off_topics and any(one.match(topic) is not None for one in mapping.off_topics):
                outcomes.append(self._read_switch(mapping, message, now))
        return outcomes

    def advance(self, now: Moment) -> list[Reading]:
        """The counted intervals that are over. One comes again if a late vehicle adds to it."""
        if self.wait(now) != 0:
            return []
        state, half = self._state, self._lateness / 2
        self._tick(state.aggregators, now)
        self._due = inf
        readings = []
        for detector, aggregator in list(state.aggregators.items()):
            # Those that are nearly due go along, so that a site's intervals cost one commit.
            if finished := aggregator.finish(detector, half):
                readings += [] if aggregator.released else finished
                state.changed.update([AGGREGATOR + detector, FINISHED + detector])
            if aggregator.idle > (
                SHORT_GAP * self._settings.interval if aggregator.released else FORGET_AFTER
            ):
                state.forget(detector)
            else:
                self._due = min(self._due, now.steady + aggregator.wait(half) + half)
        return sorted(readings, key=lambda reading: reading.start)

    def wait(self, now: Moment) -> float | None:
        """Seconds until `advance` may have something; None if only a message can change that."""
        if self._due == inf or not self._availability.linked:
            return None  # while the link is down, the broker may be holding vehicles
        return max(self._due - now.steady, 0)

    def release(self, detector: str) -> None:
        """No more readings for it, such as a live device's zeros, unless it sends again."""
        if aggregator := self._state.aggregators.get(detector):
            aggregator.released = True
            self._state.changed.add(AGGREGATOR + detector)

    def switched_off(self) -> list[str]:
        """The detectors that say so on one of their `off_topics`."""
        is_off = self._availability.is_off
        return [name for name, one in self._state.aggregators.items() if any(map(is_off, one.off_topics))]

    @property
    def dirty(self) -> bool:
        return bool(self._state.changed)

    def changes(self) -> dict[str, bytes | None]:
        """Rows of state to write, or with None to delete, before the messages so far are acknowledged."""
        return self._state.changes()

    def _read(
        self, mapping: MessageMapping, message: _Delivery, captures: dict[str, str], now: Moment
    ) -> SourceOutcome:
        source = mapping.source
        records: list[DetectorRecord] = []
        losses: list[Rejected] = []
        if not message.payload:
            why = "the payload is empty"
        elif message.topic.endswith(mapping.skip_endings):
            why = "the topic has one of `skip_endings`"
        elif source.time is None and message.retained:
            why = "it is retained and has no stamp, so its age is unknown"
        elif source.time is None and message.queued and source.kind == "counter":
            why = "it was queued and has no stamp; the next total includes it"
        else:
            records, why = mapping.records(message.payload, captures, now.wall, losses)
        if losses and not records:
            raise losses[0]
        if not records:
            return SourceOutcome(mapping.name, [], f"filtered: {why}", mapping=mapping)
        alive_topic = mapping.alive_topic.filled(captures) if mapping.alive_topic else None
        if source.time is None and message.queued:
            is_placed = self._waited_briefly(source, now)
            if source.kind == "event":
                time = now.wall + self._state.arrival.skew
                for record in records:
                    self._note_queued(_sample(source, record, message, alive_topic, time), is_placed, now)
            if not is_placed:
                text = "it has no stamp and waited in the broker's queue, so its time is unknown"
                raise Rejected("no_time", text)
        arrival = self._stamp_on_arrival(source, now) if source.time is None else now.wall
        if source.kind == "interval":
            readings = self._read_totals(mapping, records, arrival, losses)
            note = "" if readings or losses else "filtered: another window stands for this period"
            return SourceOutcome(mapping.name, readings, note, None, records, mapping, losses)

        self._make_room({record.detector for record in records})
        results = [
            self._add(_sample(source, record, message, alive_topic, arrival), now, losses)
            for record in records
        ]
        note = "; ".join(
            f"{r.detector}: {said}" for r, (said, _) in zip(records, results, strict=True) if said
        )
        rejected = next((rejected for _, rejected in results if rejected), None)
        return SourceOutcome(mapping.name, [], note, rejected, records, mapping, losses)

    def _note_queued(self, vehicle: Sample, is_placed: bool, now: Moment) -> None:
        """If it is left out, or may go to the wrong interval, those of the outage have no whole count."""
        state = self._state
        if not vehicle.count or (vehicle.id is not None and vehicle.id in state.seen):
            return
        self._make_room({vehicle.detector})
        counts = self._aggregator_of(vehicle, now).counts
        since = vehicle.time - (now.wall - (state.unlinked_at or now.wall))
        if is_placed and counts.start_of(since) == counts.start_of(vehicle.time):
            return
        if counts.spoil_unfinished(vehicle.time):
            state.changed.add(AGGREGATOR + vehicle.detector)

    def _stamp_on_arrival(self, source: Source, now: Moment) -> float:
        self._state.changed.add(ARRIVAL)
        return self._state.arrival.stamp(now, source.period or 0)

    def _waited_briefly(self, source: Source, now: Moment) -> bool:
        if source.kind == "event" and source.id is None:
            return False  # it may have been counted before the link dropped
        since, period = self._state.unlinked_at, source.period or self._settings.interval
        return since is not None and 0 <= now.wall - since <= edge_tolerance(period)

    def _read_totals(
        self, mapping: MessageMapping, records: list[DetectorRecord], arrival: float, losses: list[Rejected]
    ) -> list[Reading]:
        source, state, settings = mapping.source, self._state, self._settings
        records = _without_clashes(records, losses)
        # Any refusal comes before a change.
        periods = [period_of(record, source, settings.interval) for record in records]
        readings = []
        for record, period in zip(records, periods, strict=True):
            detector, time = record.detector, arrival if record.time is None else record.time
            start, at_end = round(time), mapping.stamped_at_end and record.end is None
            count, *others = record.values
            if period and (at_end or source.sliding):
                end, last = time if at_end else time + period, state.last_totals.get(detector)
                if source.sliding:
                    if (total := place_window(end, period, settings.phase, last)) is None:
                        continue
                    start = total.start(period)
                else:
                    try:
                        start, total = place_total(end, count, period, settings.phase, last)
                    except Rejected as rejected:
                        losses.append(Rejected(rejected.reason, f"detector {detector!r}: {rejected}"))
                        continue
                state.remember_total(detector, total)
            if period and count is not None and source.unit == "veh/h":
                count = min(count * period / HOUR, MAX_VALUE)
            if start >= 0:
                reading = reading_of(detector, start, (count, *others), period)
                readings.append(reading._replace(on_arrival=True) if record.time is None else reading)
        return readings

    def _make_room(self, detectors: set[str]) -> None:
        """For these, or refuse them all. Only detectors heard once and since finished give way."""
        aggregators, limit = self._state.aggregators, self._settings.max_detectors
        excess = len(detectors - aggregators.keys()) + len(aggregators) - limit
        if excess <= 0:
            return
        spare = [
            name
            for name, one in aggregators.items()
            if one.messages < 2 and one.idle > self._settings.interval and not one.counts.open
            if name not in detectors
        ]
        if len(spare) < excess:
            raise Rejected("too_many_detectors", f"a new detector is past the limit of {limit} detectors")
        for name in spare[:excess]:
            self._state.forget(name)

    def _add(self, sample: Sample, now: Moment, losses: list[Rejected]) -> tuple[str, Rejected | None]:
        state, settings, detector = self._state, self._settings, sample.detector
        if sample.id is not None:
            if sample.id in state.seen:
                return "a vehicle already seen", None
            state.seen.add(sample.id)
        uptime = self._availability.uptime(sample.alive_topic, sample.off_topics)
        aggregator = self._aggregator_of(sample, now)
        result = aggregator.add(sample, uptime, now, settings, losses)
        state.changed.add(AGGREGATOR + detector)
        self._due = min(self._due, now.steady + aggregator.wait(self._lateness))
        return result

    def _aggregator_of(self, sample: Sample, now: Moment) -> Aggregator:
        aggregators = self._state.aggregators
        if sample.detector not in aggregators:
            uptime = self._availability.uptime(sample.alive_topic, sample.off_topics)
            aggregators[sample.detector] = Aggregator.started(sample, uptime, now, self._settings)
        return aggregators[sample.detector]

    def _read_alive(
        self, mapping: MessageMapping, message: _Delivery, captures: dict[str, str], now: Moment
    ) -> SourceOutcome:
        topic, payload, lasts = message.topic, message.payload, mapping.source.alive_for
        if lasts and (message.retained or message.queued):
            return SourceOutcome(mapping.name, [], "an old heartbeat, which says nothing about now")
        said = _said(payload)
        alive, fault = False, None
        try:
            alive = bool(payload) and mapping.says_alive(said, captures)
        except Rejected as rejected:
            fault = rejected
        own = [name for name, one in self._state.aggregators.items() if one.alive_topic == topic]
        self._tick(own, now)
        if not alive and self._availability.uptime(topic).heard_since != NEVER:
            self._retract(own, LAST_WILL_DELAY, now)
        just_on = not (lasts or message.retained or message.queued)
        self._availability.note_device(topic, alive, now.steady, lasts, just_on)
        note = "alive, so silence counts as zero" if alive else "not alive, so silence is missing data"
        return SourceOutcome(mapping.name, [], note, fault)

    def _read_switch(self, mapping: MessageMapping, message: _Delivery, now: Moment) -> SourceOutcome:
        topic, losses = message.topic, []
        off = str(_said(message.payload)).strip().lower() in OFF
        if off != self._availability.is_off(topic):
            own = [name for name, one in self._state.aggregators.items() if topic in one.off_topics]
            self._tick(own, now)
            if off:
                self._retract(own, LAST_WILL_DELAY, now)
                losses = [
                    Rejected("switched_off", f"detector {name!r} is off, so it is missing") for name in own
                ]
            self._availability.note_device(topic, not off, now.steady, None, False)
        note = "switched off, so silence is missing data" if off else "switched on"
        return SourceOutcome(mapping.name, [], note, losses=losses)

    def _end_link(self, now: Moment, unnoticed: float) -> None:
        state = self._state
        if self._availability.linked:
            self._tick(state.aggregators, now)
            self._retract(state.aggregators, unnoticed, now)
            state.unlinked_at = now.wall
        if state.unlinked_at is not None:
            state.changed.add(LINK)

    def _tick(self, detectors: Iterable[str], now: Moment) -> None:
        for detector in detectors:
            aggregator = self._state.aggregators[detector]
            uptime = self._availability.uptime(aggregator.alive_topic, aggregator.off_topics)
            aggregator.tick(uptime, now, self._settings)

    def _retract(self, detectors: Iterable[str], seconds: float, now: Moment) -> None:
        for detector in detectors:
            self._state.aggregators[detector].retract(seconds)
            self._state.changed.add(AGGREGATOR + detector)
            self._due = now.steady


def _without_clashes(records: list[DetectorRecord], losses: list[Rejected]) -> list[DetectorRecord]:
    """Two totals for one detector and time may be two lanes or a repeat, so neither is taken."""
    seen = Counter((record.detector, record.time) for record in records)
    kept = [record for record in records if seen[record.detector, record.time] == 1]
    if len(kept) < len(records):
        detector, _ = seen.most_common(1)[0][0]
        clash = Rejected(
            "invalid",
            f"two records have the same detector and time ({detector!r}); "
            "name the lane in `detector`, or sum them",
        )
        if not kept:
            raise clash
        losses.append(clash)
    return kept


def _said(payload: bytes) -> Any:
    with suppress(Rejected):  # a bare word, like `online`
        return decode_json(payload)
    return as_text(payload[:100])


def _sample(
    source: Source, record: DetectorRecord, message: _Delivery, alive_topic: str | None, arrival: float
) -> Sample:
    counter = None
    if source.kind == "counter":
        fingerprint = crc32(repr((message.topic, source.each, source.count)).encode())
        reset_marker = None if record.reset_marker is None else crc32(record.reset_marker)
        burst = USUAL_BURST if source.burst is None else source.burst
        counter = CounterSpec(fingerprint, reset_marker, source.modulus, bool(source.on_change), burst)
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
        delayed=(message.retained or message.queued) and record.time is not None,
        on_arrival=record.time is None,
        off_topics=record.off_topics,
    )
