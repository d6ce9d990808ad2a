"""When the status goes out: soon after a change, but within what a metered link and a card can bear."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

import msgspec

from edgecast.clock import TokenBucket
from edgecast.daemon.plans import PlanKeeper
from edgecast.daemon.unit import Unit
from edgecast.daemon.uplink.publisher import ForecastPublisher
from edgecast.daemon.uplink.status import status_of
from edgecast.engine.records import OK, Moment
from edgecast.formats.status import STATUS_FILE, State, Status
from edgecast.mqtt.link import Link, PubAck
from edgecast.store.folder import replacing
from edgecast.systemd import SystemdNotifier

HEARTBEAT = 900
CHECK_EVERY = 0.5
DEFERRAL = 0.1  # seconds for which a check waits for forecasts that are going out
MAX_DETECTORS_SENT = 100
STARTING_AFTER = 10  # seconds without a subscription before the centre is told so


class _UpdateLimiter:
    """Decides whether a reader is due an update. Each kind of change has a rate limit of its own."""

    def __init__(self, *periods: float) -> None:
        self._buckets = [TokenBucket(30, period) for period in periods]
        self.last_sent: Sequence[object] | None = None

    def due(self, facts: Sequence[object], clock: float) -> bool:
        if self.last_sent is not None:
            kinds = zip(self._buckets, facts, self.last_sent, strict=True)
            if not sum(bucket.take(clock) for bucket, fact, last_sent in kinds if fact != last_sent):
                return False
        self.last_sent = facts
        return True


class StatusReporter:
    def __init__(
        self,
        unit: Unit,
        publisher: ForecastPublisher,
        links: Mapping[str, Link],
        plans: PlanKeeper,
        notifier: SystemdNotifier,
        now: Moment,
    ) -> None:
        self.state: State = "starting"
        self.packet_id: int | None = None  # of the status in flight
        self.window_was_full = False  # forecasts had filled the link's window at the last check
        self._unit, self._publisher, self._links, self._notifier = unit, publisher, links, notifier
        self._plans = plans
        self._uplink = links.get("centre", links["broker"])
        self._started = now.steady
        self._next_check, self._deferred = now.steady + CHECK_EVERY, False
        # For changes in the unit's plan, condition, rejections, progress, latest interval and alerts.
        self._to_centre = _UpdateLimiter(10, 600, HEARTBEAT, HEARTBEAT)
        self._to_file = _UpdateLimiter(10, 60, 300, HEARTBEAT, 30, 60)
        self._faults: dict[str, str] = {}
        self._origin = unit.engine.time
        self._time_gained = 0.0
        self._origin_at = now.steady
        # An MQTT 3.1.1 broker does not announce its size limit; it only hangs up.
        self._size_limit_unknown = False
        self._hang_ups = 0  # such connections in a row that ended with the status unanswered

    def link_lost(self) -> None:
        self._hang_ups += self.packet_id is not None and self._size_limit_unknown
        self.packet_id = self._to_centre.last_sent = None

    def on_puback(self, puback: PubAck) -> None:
        self.packet_id = None
        self._hang_ups = self._hang_ups if self._hang_ups >= 2 else 0
        if puback.refusal:
            self._unit.problems.report("status_refused", f"the broker refuses the status ({puback.refusal})")
        else:
            self._unit.problems.clear("status_refused")

    def update(self, now: Moment, at_once: bool = False) -> float:
        """Returns the seconds after which to call again, even if nothing else happens."""
        if not at_once:
            if now.steady >= self._next_check and self._publisher.busy and not self._deferred:
                self._next_check, self._deferred = now.steady + DEFERRAL, True
            if now.steady < self._next_check:
                return self._next_check - now.steady
        self._next_check, self._deferred = now.steady + CHECK_EVERY, False
        facts, clock = self._facts(now), self._clock(now)
        if self.state == "stopped":
            self._to_centre.last_sent = self._to_file.last_sent = None
        announce = self.state != "starting" or now.steady - self._started >= STARTING_AFTER
        free = self._uplink.connected and (self.packet_id is None or self.state == "stopped")
        self.window_was_full = free and self._uplink.free_slots <= 0
        to_centre = announce and free and not self.window_was_full and self._to_centre.due(facts[:4], clock)
        to_file = self._to_file.due(facts, clock)
        if to_centre or to_file:
            plan = self._plans.status
            status = status_of(self._unit, self._publisher, self._links, plan, self.state, self._started, now)
            if to_centre:
                self._publish(status)
            if to_file:
                self._write(status)
        return float("inf")

    def _facts(self, now: Moment) -> tuple[object, ...]:
        unit, problems, backlog_size = self._unit, self._unit.problems, self._publisher.backlog_size
        health = unit.health()
        faults = {name: detector.state for name, detector in health.items() if detector.state != OK}
        for name in faults.keys() | self._faults.keys():
            if name in health and faults.get(name) != self._faults.get(name):
                level = logging.WARNING if name in faults else logging.INFO
                problems.log_limited("detector", f"detector {name!r}: {health[name].state}", level)
        self._faults = faults
        links = [link.up for link in self._links.values()]
        condition = self.state, problems.current(), unit.model.name, faults, unit.engine.clock_trusted, links
        progress = (
            unit.rounds,
            backlog_size,
            unit.outbox.state.dropped,
            (now.steady - self._started) // HEARTBEAT,
        )
        return (
            self._plans.status,
            (*condition, backlog_size > 0, unit.last_arrival is None, unit.released),
            problems.rejected.total(),
            progress,
            unit.rounds,
            unit.engine.alerts(),
        )

    def _clock(self, now: Moment) -> float:
        """The steady clock, plus the time gained by playing data faster than it happened."""
        origin = self._unit.engine.time
        if origin != self._origin:
            if origin is not None and self._origin is not None:
                self._time_gained += max(origin - self._origin - 2 * (now.steady - self._origin_at), 0)
            self._origin, self._origin_at = origin, now.steady
        return now.steady + self._time_gained

    def _publish(self, status: Status) -> None:
        topic = self._unit.topics.status
        listed = dict(islice((status.detectors or {}).items(), MAX_DETECTORS_SENT))
        faulty = {name: detector for name, detector in islice(listed.items(), 5) if detector.state != OK}
        forms = [
            msgspec.structs.replace(status, detectors=listed, alerts=None),
            msgspec.structs.replace(
                status, detectors=faulty, links=None, last_rejection=None, groups=None, alerts=None
            ),
            Status(1, status.site, status.state),
        ]
        self._size_limit_unknown = self._uplink.protocol != "5"
        for payload in map(msgspec.json.encode, forms[min(self._hang_ups // 2, 2) :]):
            if (packet_id := self._uplink.publish(topic, payload, retain=True)) is not None:
                self.packet_id = packet_id
                return

    def _write(self, status: Status) -> None:
        summary = "; ".join((status.problems or {}).values()) or f"{status.detector_count} detectors"
        self._notifier.send(f"STATUS={status.state}: {summary}")
        # A disk that fails is reported by the store.
        with suppress(OSError), replacing(self._unit.config.state_path / STATUS_FILE, durable=False) as file:
            file.write(msgspec.json.encode(status))
