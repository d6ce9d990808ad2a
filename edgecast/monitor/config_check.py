"""Signs, in live messages, that a config does not fit the detectors."""

from collections.abc import Iterator

from edgecast.engine.records import Reading
from edgecast.engine.settings import Settings
from edgecast.sources import Source, SourceOutcome
from edgecast.sources.aggregator import SHORT_GAP
from edgecast.text import clock_offset, duration

SKEW = 90  # seconds
MAX_REMEMBERED = 10_000

# What a warning is about, so that it is given once, and its words.
ConfigWarning = tuple[str, str]


class ConfigChecker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last: dict[tuple[str, str], tuple[float, str]] = {}  # stamp and topic, by source and detector

    def on_native(self, reading: Reading, topic: str, retained: bool, wall: float) -> Iterator[ConfigWarning]:
        spacing, _ = self._since_last("", reading.detector, reading.start, topic)
        yield from self._period(reading.detector, spacing, reading.period)
        if not retained:
            yield from self._total_clock(reading, reading.start + (reading.period or 0), wall)

    def on_outcome(
        self, outcome: SourceOutcome, topic: str, retained: bool, wall: float
    ) -> Iterator[ConfigWarning]:
        if outcome.mapping is None:
            return
        source = outcome.mapping.source
        readings = {reading.detector: reading for reading in outcome.readings}
        for record in outcome.records:
            detector, time = record.detector, wall if record.time is None else record.time
            spacing, other_topic = self._since_last(outcome.source, detector, time, topic)
            if other_topic and source.kind != "event":
                yield (
                    f"name {detector}",
                    f"{detector} comes from both {other_topic} and {topic}, so each replaces the other; "
                    "add a capture to `detector`",
                )
            reading = readings.get(detector)
            if reading and not source.sliding:
                yield from self._period(detector, spacing, reading.period)
            if source.kind == "counter":
                yield from self._polling(source, detector, spacing)
            if retained or record.time is None:
                continue
            if reading and (record.end or not outcome.mapping.stamped_at_end):
                yield from self._total_clock(reading, reading.start + (reading.period or 0), wall)
            elif reading or source.kind != "interval":
                yield from self._clock(detector, time - wall, SKEW)

    def _since_last(self, source: str, detector: str, time: float, topic: str) -> tuple[float, str | None]:
        last_time, last_topic = self._last.get((source, detector), (time, topic))
        if len(self._last) < MAX_REMEMBERED or (source, detector) in self._last:
            self._last[source, detector] = max(time, last_time), topic
        return time - last_time, last_topic if last_topic != topic else None

    def _period(self, detector: str, spacing: float, period: int | None) -> Iterator[ConfigWarning]:
        interval = self._settings.interval
        if period and interval % period:
            yield f"period {detector}", f"{detector}'s period does not divide the interval of {interval} s"
        if spacing <= 0:
            return
        seen = f"{detector} reports every {spacing:.0f} s"
        unless = ", unless a message was lost" if spacing > (period or interval) else ""
        if period is not None:
            if abs(spacing - period) > period / 4:
                yield f"period {detector}", f"{seen}{unless}, but its period is {period} s"
        elif spacing > interval * 1.25 or abs(interval / spacing - round(interval / spacing)) > 0.2:
            yield (
                f"period {detector}",
                f"{seen}{unless}; that period does not divide the interval of {interval} s",
            )

    def _polling(self, source: Source, detector: str, spacing: float) -> Iterator[ConfigWarning]:
        if not source.on_change and spacing > SHORT_GAP * self._settings.interval:
            yield (
                f"period {detector}",
                f"the counter {detector} was silent for {duration(spacing)}, longer than the interval; "
                "raise `interval`, or set on_change = true if it sends only when a vehicle passes",
            )

    def _total_clock(self, reading: Reading, end: int, wall: float) -> Iterator[ConfigWarning]:
        length = reading.period or self._settings.interval
        if self._settings.clock == "system" and length >= 60 and abs(reading.start - wall) < length / 10:
            yield (
                f"clock {reading.detector}",
                f"{reading.detector} reports a period that has only just begun, so its stamp probably marks "
                'the end; a [[source]] with stamp = "end" reads that',
            )
        else:
            yield from self._clock(reading.detector, end - wall, SKEW + length)

    def _clock(self, detector: str, lead: float, usual_lag: float) -> Iterator[ConfigWarning]:
        if self._settings.clock == "data" or -usual_lag <= lead <= SKEW:
            return
        if 3000 < abs(lead) < 15 * 3600 and abs(lead - round(lead / 3600) * 3600) <= usual_lag:
            cause = "that looks like a wrong time zone"
        else:
            cause = "one of the two clocks is wrong" + (", or the feed runs late" if lead < 0 else "")
        yield f"clock {detector}", f"the stamps of {detector} are {clock_offset(lead)} this clock; {cause}"
