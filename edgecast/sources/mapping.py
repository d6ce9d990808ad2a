"""One [[source]] block, compiled: it takes a message apart."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from reprlib import repr as brief
from typing import Any, NamedTuple

import msgspec

from edgecast.engine.records import QUANTITIES, Values
from edgecast.errors import Rejected, UsageError
from edgecast.formats.payloads import MAX_VALUE, decode_json
from edgecast.formats.topics import checked_detector, id_fault
from edgecast.sources.block import Source, blaming, check_timing, filled_in, name_of
from edgecast.sources.delimited import RowParser, with_point
from edgecast.sources.expressions import (
    NAME_IT,
    PLACEHOLDER,
    Expression,
    Scope,
    Template,
    as_mark,
    as_number,
    check_capture,
)
from edgecast.sources.patterns import TopicPattern, overlap, without_overlaps
from edgecast.sources.stamps import StampParser

MAX_SOURCES = 1000
MAX_RECORDS = 2000  # in one message
MAX_TOTAL = 2**53  # of a counter
_ALIVE = ("online", "connected", "alive", "up", "on", "ok", "true", "1")
_DEAD = ("offline", "disconnected", "stopped", "lost")  # a last will on a heartbeat's topic
OFF = (*_DEAD, "off", "disabled", "false", "0")


class DetectorRecord(NamedTuple):
    """What a message says about one detector."""

    detector: str
    values: Values
    time: float | None  # None if the message has no stamp
    end: float | None
    id: bytes | None
    reset_marker: bytes | None  # what `reset` gave
    off_topics: tuple[str, ...] = ()


class MessageMapping:
    def __init__(self, written: Source, interval: int) -> None:
        self.source = source = filled_in(written)
        self.name = name_of(written)
        self.topic = _pattern("topic", source.topic, source)
        self.alive_topic = _pattern("alive_topic", source.alive_topic, source) if source.alive_topic else None
        self.stamped_at_end = source.stamp == "end" or source.time is None
        _check_captures(source, self.topic, self.alive_topic)
        for key in ("alive_when", "alive_for"):
            if getattr(written, key) and not self.alive_topic:
                raise UsageError(f"{key}: it needs `alive_topic`")
        check_timing(source, interval)
        if source.detector is None:
            raise UsageError('the key `detector` is missing; it is a name such as "north" or "{device}"')
        if "{" not in source.detector and (fault := id_fault(source.detector)):
            raise UsageError(f"detector: the name {fault}")
        self._detector = Template("detector", source.detector, self.topic.captures)
        self._each, self._where, self._time, self._end, self._id, self._reset = (
            None if (text := getattr(source, key)) is None else Expression(key, text, self.topic.captures)
            for key in ("each", "where", "time", "end", "id", "reset")
        )
        self._alive_when = None
        if self.alive_topic and source.alive_when:
            self._alive_when = Expression("alive_when", source.alive_when, self.alive_topic.captures)
        self._lanes = _lanes(source, self.topic.captures)
        self._stamps = StampParser(source.timezone, source.time_format)
        self._scope = Scope(source.decimal)
        self._missing = _missing(source)
        self._rows = RowParser(source) if source.delimiter or source.columns or source.decimal else None
        offs = source.off_topics or ()
        self._off_names = [Template("off_topics", text, self.topic.captures) for text in offs]
        self.off_topics = [_pattern("off_topics", PLACEHOLDER.sub("+", text), source) for text in offs]
        self._known_offs: dict[str, tuple[str, ...]] = {}  # by detector
        self.keep_topic = _pattern("keep_topic", source.keep_topic, source) if source.keep_topic else None
        # A topic that the user asks for by name is wanted, whatever the preset says.
        self.skip_endings = tuple(
            end for end in source.skip_endings or () if not any(f.endswith(end) for f in self.topic.filters)
        )

    def records(
        self, payload: bytes, captures: dict[str, str], wall: float, faults: list[Rejected]
    ) -> tuple[list[DetectorRecord], str]:
        """All that a message holds, or none and why. A bad value or record is added to `faults`.

        Raises Rejected for the message as a whole.
        """
        message = self._rows.rows(payload, faults) if self._rows else _decoded(payload)
        scope = self._scope.holding(message, captures)
        items = message if self._each is None else self._each.value(message, scope)
        if self._each is not None and items in (None, []):
            return [], f"`each` finds nothing at {self._each.text}"
        if not (self._each or self._rows) or not isinstance(items, list):
            items = [items]
        if len(items) * len(self._lanes) > MAX_RECORDS:
            raise Rejected("too_large", f"the message holds more than {MAX_RECORDS} records")
        records: list[DetectorRecord] = []
        wanted = False
        for item in items:
            try:
                if self._where is None or self._where.holds(item, scope):
                    wanted = True
                    records += self._records_of(item, scope, wall, faults)
            except Rejected as rejected:
                faults.append(rejected)
        if records:
            return records, ""
        if self._where is not None and not wanted:
            return [], f"`where` is false: {self._where.text}"
        picks = (pick.text for picks in self._lanes.values() for pick in picks if pick)
        return [], f"there is no value at {', '.join(picks)}"

    def says_alive(self, message: Any, captures: dict[str, str]) -> bool:
        if self._alive_when is not None:
            return self._alive_when.holds(message, self._scope.holding(message, captures))
        word = str(message).strip().lower()
        return word not in _DEAD if self.source.alive_for else word in _ALIVE

    def _records_of(
        self, item: Any, scope: Scope, wall: float, faults: list[Rejected]
    ) -> Iterator[DetectorRecord]:
        lanes = {
            lane: values
            for lane, picks in self._lanes.items()
            if (values := self._values(picks, item, scope, faults)) is not None
        }
        if not lanes:
            return
        detector = self._detector.filled(item, scope)
        time = end = None
        if self._time is not None:
            time, end = self._stamps.span(
                f"time ({self._time.text[:40]})", self._time.value(item, scope), wall
            )
        if self._end is not None and (written := self._end.value(item, scope)) is not None:
            end = self._stamps.instant("end", written, wall)
        vehicle = _token(self._id, item, scope)
        if self._id is not None and vehicle is None:
            raise Rejected("invalid", f"id: {self._id.text} is missing")
        reset_marker = _token(self._reset, item, scope)
        offs = self._off_topics_of(detector, item, scope) if self._off_names else ()
        for lane, values in lanes.items():
            name = checked_detector(f"{detector}-{lane}" if lane else detector)
            yield DetectorRecord(name, values, time, end, vehicle, reset_marker, offs)

    def _off_topics_of(self, detector: str, item: Any, scope: Scope) -> tuple[str, ...]:
        if detector not in self._known_offs:
            if len(self._known_offs) >= MAX_RECORDS:
                self._known_offs.clear()
            with suppress(Rejected):  # a vehicle counts even if it does not name its camera
                self._known_offs[detector] = tuple(name.filled(item, scope) for name in self._off_names)
        return self._known_offs.get(detector, ())

    def _values(
        self, picks: Sequence[Expression | None], item: Any, scope: Scope, faults: list[Rejected]
    ) -> Values | None:
        values: list[float | None] = [None] * len(picks)
        for place, pick in enumerate(picks):
            if pick:
                scope.missing = missing = self._missing[place]
                try:
                    value = pick.value(item, scope)
                    if isinstance(value, bool):  # a lane's condition, in which 0 is false
                        value = pick.holds(item, scope)
                    value = with_point(value, self.source.decimal)
                    if not (missing and as_mark(value) in missing):
                        values[place] = self._number(QUANTITIES[place], pick, value)
                except Rejected as rejected:
                    faults.append(self._with_detector(rejected, item, scope))
        scope.missing = ()
        needed = values if self.source.kind == "interval" else values[:1]
        return tuple(values) if any(value is not None for value in needed) else None

    def _with_detector(self, fault: Rejected, item: Any, scope: Scope) -> Rejected:
        with suppress(Rejected):
            return Rejected(fault.reason, f"detector {self._detector.filled(item, scope)[:128]!r}: {fault}")
        return fault

    def _number(self, quantity: str, pick: Expression, value: object) -> float | None:
        if value is None or value == "":
            return None
        kind = self.source.kind
        is_flag = isinstance(value, bool) and (kind, quantity) == ("event", "count")
        number = float(bool(value)) if is_flag else as_number(value)
        if number is None:
            raise Rejected(
                "invalid", f"{pick.key} ({pick.text[:40]}) is {brief(value)}, not a number; {NAME_IT}"
            )
        written, number = number, number * (self.source.scale or {}).get(quantity, 1)
        if quantity == "occupancy" and 1 < number <= 100:
            raise Rejected(
                "invalid", f"{pick.key} is {number:g}, over 1; set scale.occupancy = 0.01 for percent"
            )
        most = 1 if quantity == "occupancy" else MAX_TOTAL if kind == "counter" else MAX_VALUE
        if not 0 <= number <= most:
            raise Rejected(
                "invalid", f"{pick.key} is {written:.12g}, which is negative or too large; {NAME_IT}"
            )
        return abs(number)  # not -0.0


def check_sources(sources: Sequence[Source], interval: int) -> list[MessageMapping]:
    """Compile the blocks. A UsageError names the block and the key."""
    if len(sources) > MAX_SOURCES:
        raise UsageError(f"there are more than {MAX_SOURCES} [[source]] blocks")
    mappings = []
    for number, source in enumerate(sources, 1):
        with blaming(f"source no. {number} ({name_of(source)})"):
            if source in sources[: number - 1]:
                raise UsageError("it repeats an earlier block")
            mappings.append(MessageMapping(source, interval))
    return mappings


def subscriptions_of(mappings: Sequence[MessageMapping], *others: str) -> list[str]:
    """The fewest filters that bring these sources' messages and those of the other filters."""
    patterns = [
        pattern
        for m in mappings
        for pattern in (m.topic, m.alive_topic, m.keep_topic, *m.off_topics)
        if pattern
    ]
    return without_overlaps([*others, *(one for pattern in patterns for one in pattern.filters)])


def optional_of(mappings: Sequence[MessageMapping], native: str) -> list[str]:
    """The native filter, if there are sources and it stands in for none of theirs."""
    own = {*subscriptions_of(mappings)}
    return [native] if own and native not in own and own <= {*subscriptions_of(mappings, native)} else []


def check_overlaps(mappings: Sequence[MessageMapping], native: str) -> None:
    """A message comes once for each subscription that it matches. Only an event without `id` minds that."""
    subscriptions = subscriptions_of(mappings, native)
    for number, mapping in enumerate(mappings, 1):
        if mapping.source.kind != "event" or mapping.source.id:
            continue
        for wanted in mapping.topic.filters:
            if len(both := [one for one in subscriptions if overlap(one, wanted)]) > 1:
                raise UsageError(
                    f"source no. {number} ({mapping.name}): topic: a vehicle that matches both {both[0]} and "
                    f"{both[1]} would count twice; narrow one of them, or set `id`"
                )


def _decoded(payload: bytes) -> Any:
    try:
        return decode_json(payload)
    except Rejected as rejected:
        if rejected.reason != "not_json" or payload.lstrip().startswith((b"{", b"[")):
            raise
        raise Rejected("not_json", f"{rejected}; for delimited text, set `delimiter` and `columns`") from None


def _missing(source: Source) -> list[frozenset[float | str]]:
    """For each quantity, the values that mean that there is none."""
    table = source.missing if isinstance(source.missing, dict) else dict.fromkeys(QUANTITIES, source.missing)
    if unknown := table.keys() - set(QUANTITIES):
        raise UsageError(f"missing: {min(unknown)!r} is not one of {', '.join(QUANTITIES)}")
    lists = (marks if isinstance(marks, list) else [marks] for marks in map(table.get, QUANTITIES))
    return [
        frozenset(as_mark(with_point(mark, source.decimal)) for mark in marks if mark is not None)
        for marks in lists
    ]


def _token(pick: Expression | None, item: Any, scope: Scope) -> bytes | None:
    value = pick and pick.value(item, scope)
    if value is None or value == "" or (isinstance(value, list) and None in value):
        return None
    return msgspec.json.encode(value, enc_hook=str, order="deterministic")


def _pattern(key: str, text: str | None, source: Source) -> TopicPattern:
    if text is None:
        raise UsageError(f"the key `{key}` is missing")
    with blaming(key):
        return TopicPattern(text, source.only)


def _check_captures(source: Source, topic: TopicPattern, alive_topic: TopicPattern | None) -> None:
    with blaming("only"):
        for name in source.only or ():
            check_capture(name, topic.captures)
    with blaming("alive_topic"):
        for name in alive_topic.captures if alive_topic else ():
            check_capture(name, topic.captures)
    if alive_topic is not None and {"+", "#"} & set(alive_topic.text):
        raise UsageError("alive_topic: in place of + or #, use a capture of `topic`, to say who is alive")


def _lanes(source: Source, captures: Sequence[str]) -> dict[str, list[Expression | None]]:
    """For each lane, an expression or None for each quantity. A source without lanes has one named ""."""
    picks = {quantity: pick for quantity in QUANTITIES if (pick := getattr(source, quantity)) is not None}
    tables = [quantity for quantity, pick in picks.items() if isinstance(pick, dict)]
    if tables and len(tables) < len(picks):
        plain = next(quantity for quantity in picks if quantity not in tables)
        raise UsageError(f'{plain}: `{tables[0]}` is a table of lanes, so this must be one too, or ""')
    if not picks and source.kind != "event" and (source.time or source.each or source.delimiter):
        raise UsageError("the key `count` is missing; it says where in the message the number is")
    if source.kind == "event" and not tables:
        picks.setdefault("count", "`1`")
    lanes: dict[str, list[Expression | None]] = {}
    for quantity, pick in (picks or {"count": "@"}).items():
        if not pick:
            raise UsageError(f"{quantity}: the table of lanes is empty")
        for lane, text in pick.items() if tables else [("", pick)]:
            expression = Expression(f"{quantity}.{lane}" if lane else quantity, text, captures)
            lanes.setdefault(lane, [None] * len(QUANTITIES))[QUANTITIES.index(quantity)] = expression
    for lane, expressions in lanes.items():
        if source.kind == "event" and expressions[0] is None:
            raise UsageError(f"count: it has no entry for the lane {lane!r}")
    for quantity in source.scale or ():
        if quantity not in (picks or ["count"]) or (quantity, source.kind) == ("count", "counter"):
            raise UsageError(f"scale: {quantity!r} is not a value of this source that can be scaled")
    return lanes
