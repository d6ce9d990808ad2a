"""The forecasts that the broker has not yet acknowledged: one batch a round, bounded on disk."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from math import isnan

import msgspec
import numpy as np

from edgecast.config import Config
from edgecast.engine.durations import DAY
from edgecast.engine.records import Round
from edgecast.engine.schedule import Schedule
from edgecast.engine.settings import FORECASTABLE, Settings
from edgecast.formats.payloads import MAX_PAYLOAD_BYTES, ForecastMessage, Step, as_time, compressed
from edgecast.problems import Problems
from edgecast.store.store import OutboxBatch, Store

BEFORE_ALL = -(1 << 62)  # lower than any batch's id
MAX_UNSAVED_BYTES = 4e6


class OutboxMessage(msgspec.Struct, array_like=True, gc=False):
    detector: str  # empty where one message has all the series
    quantity: str
    payload: bytes


class OutboxState(msgspec.Struct):
    last_id: int = 0
    origin: int | None = None  # of the latest round
    superseded: int = 0  # batches up to this id are from earlier rounds
    dropped: int = 0  # messages


_MESSAGES = msgspec.msgpack.Decoder(list[OutboxMessage])


class Outbox:
    def __init__(
        self, config: Config, store: Store, problems: Problems, on_dropped: Callable[[int], None]
    ) -> None:
        """`on_dropped` is given the origin of forecasts that will never be sent."""
        self._together, self._on_dropped = config.batch, on_dropped
        self._site, self._store, self._problems = config.site, store, problems
        self._max_bytes = min(config.max_backlog_mb, config.max_database_mb / 4) * 1e6
        self.messages, self._bytes = store.outbox_totals()
        self._generation = store.generation
        self.in_flight: set[int] = set()  # ids of the batches being sent, which are not to be dropped
        # The batch last put, which saves reading it back.
        self._cached: tuple[OutboxBatch, Sequence[OutboxMessage]] | None = None
        try:
            self.state = msgspec.msgpack.decode(store.state()["outbox"], type=OutboxState)
        except (KeyError, msgspec.DecodeError, UnicodeDecodeError):
            self.state = OutboxState()
        while batch := store.batch_after(self.state.last_id):  # only if the state was lost
            self.state.last_id = self.state.superseded = batch.id

    def add(self, round_: Round, plan: Settings) -> None:
        state = self.state
        if round_.origin != state.origin:
            state.origin, state.superseded = int(round_.origin), state.last_id
        messages = _messages_of(round_, self._site, plan)
        self._append([*_together(messages)] if self._together else messages)

    def clear_retained(self, detector: str) -> None:
        """An empty message makes the broker drop the one that it retains."""
        self._append([OutboxMessage(detector, quantity, b"") for quantity in FORECASTABLE])

    def after(self, batch_id: int) -> OutboxBatch | None:
        """The next batch that is not in flight."""
        if self._cached and self._cached[0].id == batch_id + 1 and batch_id + 1 not in self.in_flight:
            return self._cached[0]
        while (batch := self._store.batch_after(batch_id)) and batch.id in self.in_flight:
            batch_id = batch.id
        return batch

    def unpack(self, batch: OutboxBatch) -> Sequence[OutboxMessage]:
        if self._cached and self._cached[0] is batch:
            return self._cached[1]
        try:
            return _MESSAGES.decode(zlib.decompress(batch.body))
        except (zlib.error, msgspec.DecodeError, TypeError):
            self.count_dropped(batch.messages, "they were damaged on disk", batch.origin)
            return []

    def remove(self, batch: OutboxBatch, keep: Sequence[OutboxMessage] = ()) -> None:
        """`keep` are those of its messages that are to be sent again."""
        self._cached = None
        self.messages -= batch.messages
        self._bytes -= len(batch.body)
        if keep:
            self._put(batch.id, batch.origin, keep)
        else:
            self._store.remove_batch(batch)

    def count_dropped(self, messages: int, why: str, origin: int | None = None) -> None:
        if origin is not None:
            self._on_dropped(origin)
        self.state.dropped += messages
        self._save_state()
        self._problems.report("dropped", f"forecasts were dropped: {why}", DAY)

    def recount(self) -> None:
        """Find out what is left, if the store has moved to another file and nothing is in flight."""
        if self._generation != self._store.generation and not self.in_flight:
            self._cached = None
            self._generation, before = self._store.generation, self.messages
            self.messages, self._bytes = self._store.outbox_totals()
            self._save_state()
            if before > self.messages:
                self.count_dropped(before - self.messages, "they were in the damaged database")

    def _append(self, messages: Sequence[OutboxMessage]) -> None:
        self.state.last_id += 1
        self._put(self.state.last_id, self.state.origin or 0, messages)
        self._save_state()
        while self._bytes > self._max_bytes and self._drop_after(BEFORE_ALL, "the backlog is full"):
            pass
        while self._store.failing and self._store.unsaved_batch_bytes > MAX_UNSAVED_BYTES:
            if not self._drop_after(self._store.first_unsaved_batch - 1, "the disk and the uplink are down"):
                break

    def _put(self, batch_id: int, origin: int, messages: Sequence[OutboxMessage]) -> None:
        body = zlib.compress(msgspec.msgpack.encode(messages), 2)
        batch = OutboxBatch(batch_id, origin, len(messages), body)
        self._store.put_batch(batch)
        self._cached = batch, messages
        self.messages += len(messages)
        self._bytes += len(body)

    def _drop_after(self, batch_id: int, why: str) -> bool:
        oldest = self.after(batch_id)
        if oldest is None or oldest.id > self.state.superseded:
            return False
        self.remove(oldest)
        self.count_dropped(oldest.messages, why, oldest.origin)
        return True

    def _save_state(self) -> None:
        self._store.put_state({"outbox": msgspec.msgpack.encode(self.state)})


def _together(messages: Sequence[OutboxMessage]) -> Iterator[OutboxMessage]:
    """One JSON array, or as few as the limit on a payload allows."""
    joined = b"[" + b",".join(message.payload for message in messages) + b"]"
    if len(joined) <= MAX_PAYLOAD_BYTES or len(messages) == 1:
        yield OutboxMessage("", "", compressed(joined))
    else:
        yield from _together(messages[: len(messages) // 2])
        yield from _together(messages[len(messages) // 2 :])


def _messages_of(round_: Round, site: str, settings: Settings) -> list[OutboxMessage]:
    horizons, interval, origin = settings.horizons, settings.interval, as_time(round_.origin)
    starts = [as_time(round_.origin + horizon * interval) for horizon in horizons]
    arrays = (
        array.tolist() for array in (round_.observed, round_.usual, round_.value, round_.low, round_.high)
    )
    names = {}
    if settings.events:
        schedule = Schedule(settings.events, [one.detector for one in round_.series])
        names = schedule.names(round_.origin + np.array(horizons) * interval + interval // 2)
    kinds = {group.name: group.kind for group in settings.groups}
    chances: dict[tuple[str, str], list[dict[str, float]]] = {}
    for alert, own in round_.chances.items():
        for by_name, chance in zip(
            chances.setdefault(alert.threshold[:2], [{} for _ in own]), own, strict=True
        ):
            by_name[alert.name] = chance
    messages = []
    for row, ((detector, quantity), quality, seen, usual, value, low, high) in enumerate(
        zip(round_.series, round_.quality, *arrays, strict=True)
    ):
        observed = None if isnan(seen) else seen if seen % 1 else int(seen)
        applying = [names.get((row, at)) for at in range(len(horizons))]
        steps = list(
            map(
                Step,
                horizons,
                starts,
                value,
                low,
                high,
                applying,
                chances.get((detector, quantity), repeat(None)),
            )
        )
        forecast = ForecastMessage(
            1,
            site,
            detector,
            quantity,
            interval,
            origin,
            observed,
            quality,
            steps,
            None if isnan(usual) else usual,
            kinds.get(detector),
        )
        messages.append(OutboxMessage(detector, quantity, msgspec.json.encode(forecast)))
    return messages
