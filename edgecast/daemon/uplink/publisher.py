"""Publishes the outbox: live forecasts first and in order, then the backlog, throttled."""

from collections import deque
from dataclasses import dataclass, field
from math import inf

from edgecast.config import Config
from edgecast.daemon.uplink.outbox import BEFORE_ALL, Outbox, OutboxMessage
from edgecast.engine.records import Moment
from edgecast.engine.settings import Settings
from edgecast.formats.topics import ForecastTopic, Topics
from edgecast.mqtt.link import Link, PubAck
from edgecast.problems import Problems
from edgecast.store.store import OutboxBatch

BACKLOG_IN_FLIGHT = 10  # all that a live forecast can have to queue behind
LONGEST_BACKOFF = 60  # seconds between tries while the broker refuses


@dataclass
class _BatchInFlight:
    batch: OutboxBatch
    unanswered: int  # messages
    refused: list[OutboxMessage] = field(default_factory=list)


@dataclass
class _SendQueue:
    after: int = BEFORE_ALL  # the id of the last batch taken from the outbox
    messages: deque[tuple[_BatchInFlight, OutboxMessage]] = field(default_factory=deque)
    in_flight: int = 0


class ForecastPublisher:
    def __init__(self, config: Config, settings: Settings, outbox: Outbox, link: Link, problems: Problems):
        self._topics, self._outbox, self._link, self._problems = Topics(config.site), outbox, link, problems
        self._settings = settings
        self._backlog_spacing = 1 / config.backlog_rate
        self._lifetime = (settings.horizons[-1] + 1) * settings.interval  # from the origin until it expires
        self._last_id_at_start = self._last_id = outbox.state.last_id
        self._last_added_at = 0.0
        self._in_flight: dict[int, tuple[_SendQueue, _BatchInFlight, OutboxMessage]] = {}  # by packet id
        self.link_lost()
        self._outage = False  # the first connection is not late until an attempt has failed

    @property
    def backlog_size(self) -> int:
        """Messages waiting, other than live ones that are going out as they should."""
        return self._outbox.messages if self._outage or self._backlog_until is not None else 0

    @property
    def busy(self) -> bool:
        """Whether messages are in flight, or live ones are about to be."""
        live = self._live.messages or self._live.after < self._outbox.state.last_id
        return self._link.connected and bool(self._in_flight or live)

    def link_lost(self) -> None:
        """What was in flight is still in the outbox, and will be sent again."""
        self._in_flight.clear()
        self._outbox.in_flight.clear()
        self._live, self._backlog = _SendQueue(), _SendQueue()
        self._backlog_until: int | None = None  # batches up to this id are backlog
        self._next_backlog_at = self._backoff = 0.0
        self._outage, self._resumed = True, False

    def send(self, now: Moment, catching_up: bool = False, backlog: bool = True) -> float:
        """Publish what the link has room for. Returns the seconds until more may be due unprompted."""
        outbox, link, live = self._outbox, self._link, self._live
        outbox.recount()
        if self._last_id != outbox.state.last_id:
            self._last_id, self._last_added_at = outbox.state.last_id, now.steady
        if not link.connected:
            return inf
        if not self._resumed:
            self._resume(now)
        while (free := link.free_slots) > 0 and (live.messages or self._load_live(now, catching_up)):
            for _ in range(min(free, len(live.messages))):
                self._publish(live)
        return self._send_backlog(now) if backlog else inf

    def on_puback(self, puback: PubAck) -> None:
        if puback.packet_id not in self._in_flight:
            return
        queue, sent, message = self._in_flight.pop(puback.packet_id)
        queue.in_flight -= 1
        if queue is self._backlog:
            self._backoff = min(2 * self._backoff + 0.01, LONGEST_BACKOFF) if puback.refusal else 0
        if puback.refusal:
            sent.refused.append(message)
            self._extend_backlog(sent.batch.id)
            topics = "the forecast and backlog topics" if message.detector else "edgecast/%u/batch/#"
            self._problems.report(
                "publish_refused",
                f"the broker refuses forecasts ({puback.refusal}); they are kept and sent again. "
                f"Check that its ACL allows {topics}",
            )
        self._count_answer(sent)

    def _send_backlog(self, now: Moment) -> float:
        queue, link = self._backlog, self._link
        while self._backlog_until is not None and link.free_slots > 0 and queue.in_flight < BACKLOG_IN_FLIGHT:
            if now.steady < self._next_backlog_at:
                return self._next_backlog_at - now.steady
            if queue.messages or self._load_backlog(self._backlog_until, now):
                # A little catching up is allowed, as the loop does not wake for every message.
                due = max(self._next_backlog_at, now.steady - 0.1)
                self._next_backlog_at = due + self._backlog_spacing + self._backoff
                self._publish(queue)
        return inf

    def _resume(self, now: Moment) -> None:
        """On connecting: all that has waited is backlog, except the latest round unless it has expired."""
        state = self._outbox.state
        waited = state.last_id if self._outage else self._last_id_at_start
        if waited == state.last_id and state.origin is not None and self._is_current(state.origin, now):
            waited = state.superseded
        self._live.after = waited
        self._extend_backlog(waited)
        self._outage, self._resumed = False, True

    def _is_current(self, origin: int, now: Moment) -> bool:
        if self._settings.clock == "data":
            return True
        if self._last_id > self._last_id_at_start:
            return now.steady - self._last_added_at < self._lifetime - self._settings.interval
        return 0 <= now.wall - origin < self._lifetime

    def _load_live(self, now: Moment, catching_up: bool) -> bool:
        live, state = self._live, self._outbox.state
        while not live.messages and live.after < state.last_id:
            batch = self._outbox.after(live.after)
            live.after = batch.id if batch else state.last_id
            if batch is None:
                break
            # The wall clock may be wrong, so it counts only while a queue of readings is being worked off.
            reached = max(state.origin or 0, now.wall if catching_up else 0)
            if self._settings.clock == "system" and reached >= batch.origin + self._lifetime:
                self._extend_backlog(batch.id)
            else:
                self._load(live, batch)
        return bool(live.messages)

    def _load_backlog(self, until: int, now: Moment) -> bool:
        queue = self._backlog
        batch = self._outbox.after(queue.after)
        if batch and batch.id <= until:
            queue.after = batch.id
            self._load(queue, batch)
        elif queue.after == BEFORE_ALL and not any(sent <= until for sent in self._outbox.in_flight):
            self._backlog_until = None
            self._problems.clear("publish_refused", "the broker takes forecasts again")
        else:  # start over, for what was refused
            queue.after, self._next_backlog_at = BEFORE_ALL, now.steady + 0.2
        return bool(queue.messages)

    def _extend_backlog(self, batch_id: int) -> None:
        if self._backlog_until is None or self._backlog_until < batch_id:
            self._backlog_until = batch_id

    def _load(self, queue: _SendQueue, batch: OutboxBatch) -> None:
        if messages := self._outbox.unpack(batch):
            sent = _BatchInFlight(batch, len(messages))
            queue.messages += [(sent, message) for message in messages]
            self._outbox.in_flight.add(batch.id)
        else:
            self._outbox.remove(batch)

    def _publish(self, queue: _SendQueue) -> None:
        sent, message = queue.messages.popleft()
        live = queue is self._live or not message.payload  # a retained forecast is cleared, however late
        kind: ForecastTopic = "forecast" if live else "backlog"
        topic = (
            self._topics.forecast(message.detector, message.quantity, kind)
            if message.detector
            else self._topics.batch(kind)
        )
        packet_id = self._link.publish(topic, message.payload, retain=live)
        if packet_id is None:
            self._outbox.count_dropped(1, "they are over the broker's packet size limit", sent.batch.origin)
            self._count_answer(sent)
        else:
            self._in_flight[packet_id] = queue, sent, message
            queue.in_flight += 1

    def _count_answer(self, sent: _BatchInFlight) -> None:
        sent.unanswered -= 1
        if not sent.unanswered:
            self._outbox.in_flight.remove(sent.batch.id)
            if len(sent.refused) < sent.batch.messages:
                self._outbox.remove(sent.batch, keep=sent.refused)
