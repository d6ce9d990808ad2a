"""When the status goes out: soon after a change, but within what a metered link and a card can bear."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

import msgspec

from edgecast.clock import Allowance
from edgecast.daemon.systemd import Notifier
from edgecast.daemon.unit import Unit
from edgecast.daemon.uplink.courier import Courier
from edgecast.daemon.uplink.status import status_of
from edgecast.engine.records import OK, Moment
from edgecast.formats.status import STATUS_FILE, State, Status
from edgecast.mqtt.link import Link, Receipt
from edgecast.store.folder import replacing

HEARTBEAT = 900
LOOK_EVERY = 0.5
GIVE_WAY = 0.1  # seconds, to forecasts that are going out
MAX_DETECTORS_SENT = 100
STARTING_AFTER = 10  # seconds without a subscription before the centre is told so


class _Pace:
    """Decides whether a reader is due an update. Each kind of change has an allowance of its own."""

    def __init__(self, *periods: float) -> None:
        self._allowances = [Allowance(30, period) for period in periods]
        self.told: Sequence[object] | None = None

    def due(self, facts: Sequence[object], clock: float) -> bool:
        if self.told is not None:
            kinds = zip(self._allowances, facts, self.told, strict=True)
            if not sum(allowance.take(clock) for allowance, fact, told in kinds if fact != told):
                return False
        self.told = facts
        return True


class Reporter:
    def __init__(
        self, unit: Unit, courier: Courier, links: Mapping[str, Link], notifier: Notifier, now: Moment
    ) -> None:
        self.state: State = "starting"
        self.ticket: int | None = None  # of the status on its way
        self.crowded_out = False  # forecasts had filled the link's window at the last look
        self._unit, self._courier, self._links, self._notifier = unit, courier, links, notifier
        self._uplink = links.get("centre", links["broker"])
        self._started = now.steady
        self._next_look, self._gave_way = now.steady + LOOK_EVERY, False
        # News, rejections, progress and the latest interval.
        self._to_centre = _Pace(600, HEARTBEAT, HEARTBEAT)
        self._to_file = _Pace(60, 300, HEARTBEAT, 30)
        self._faults: dict[str, str] = {}
        self._origin = unit.engine.time
        self._played_ahead = 0.0
        self._origin_at = now.steady
        # An MQTT 3.1.1 broker does not announce its size limit; it only hangs up.
        self._sent_blind = False
        self._losses = 0  # such connections in a row that ended with the status unanswered

    def link_lost(self) -> None:
        self._losses += self.ticket is not None and self._sent_blind
        self.ticket = self._to_centre.told = None

    def receipt(self, receipt: Receipt) -> None:
        if receipt.ticket == self.ticket:
            self.ticket = None
            self._losses = self._losses if self._losses >= 2 else 0
            if receipt.refusal:
                self._unit.problems.report(
                    "status_refused", f"the broker refuses the status ({receipt.refusal})"
                )
            else:
                self._unit.problems.clear("status_refused")

    def update(self, now: Moment, at_once: bool = False) -> float:
        """Returns the seconds after which to call again, even if nothing else happens."""
        if not at_once:
            if now.steady >= self._next_look and self._courier.busy and not self._gave_way:
                self._next_look, self._gave_way = now.steady + GIVE_WAY, True
            if now.steady < self._next_look:
                return self._next_look - now.steady
        self._next_look, self._gave_way = now.steady + LOOK_EVERY, False
        facts, clock = self._facts(now), self._clock(now)
        if self.state == "stopped":
            self._to_centre.told = self._to_file.told = None
        announce = self.state != "starting" or now.steady - self._started >= STARTING_AFTER
        free = self._uplink.connected and (self.ticket is None or self.state == "stopped")
        self.crowded_out = free and self._uplink.room <= 0
        to_centre = announce and free and not self.crowded_out and self._to_centre.due(facts[:3], clock)
        to_file = self._to_file.due(facts, clock)
        if to_centre or to_file:
            status = status_of(self._unit, self._courier, self._links, self.state, self._started, now)
            if to_centre:
                self._publish(status)
            if to_file:
                self._write(status)
        return float("inf")

    def _facts(self, now: Moment) -> tuple[object, ...]:
        unit, problems, held_up = self._unit, self._unit.problems, self._courier.held_up
        health = unit.engine.health()
        faults = {name: detector.state for name, detector in health.items() if detector.state != OK}
        for name in faults.keys() | self._faults.keys():
            if name in health and faults.get(name) != self._faults.get(name):
                level = logging.WARNING if name in faults else logging.INFO
                problems.say("detector", f"detector {name!r}: {health[name].state}", level)
        self._faults = faults
        links = [link.up for link in self._links.values()]
        news = self.state, problems.current(), unit.model.name, faults, unit.engine.clock_trusted, links
        progress = (
            unit.rounds,
            held_up,
            unit.outbox.ledger.dropped,
            (now.steady - self._started) // HEARTBEAT,
        )
        return (
            (*news, held_up > 0, unit.last_arrival is None),
            problems.rejected.total(),
            progress,
            unit.rounds,
        )

    def _clock(self, now: Moment) -> float:
        """The steady clock, plus the time gained by playing data faster than it happened."""
        origin = self._unit.engine.time
        if origin != self._origin:
            if origin is not None and self._origin is not None:
                self._played_ahead += max(origin - self._origin - 2 * (now.steady - self._origin_at), 0)
            self._origin, self._origin_at = origin, now.steady
        return now.steady + self._played_ahead

    def _publish(self, status: Status) -> None:
        topic = self._unit.topics.status
        listed = dict(islice((status.detectors or {}).items(), MAX_DETECTORS_SENT))
        faulty = {name: detector for name, detector in islice(listed.items(), 5) if detector.state != OK}
        forms = [
            msgspec.structs.replace(status, detectors=listed),
            msgspec.structs.replace(status, detectors=faulty, links=None, last_rejection=None),
            Status(1, status.site, status.state),
        ]
        self._sent_blind = self._uplink.protocol != "5"
        for payload in map(msgspec.json.encode, forms[min(self._losses // 2, 2) :]):
            if self._uplink.fits(topic, payload):
                self.ticket = self._uplink.publish(topic, payload, retain=True)
                return

    def _write(self, status: Status) -> None:
        summary = "; ".join((status.problems or {}).values()) or f"{status.detector_count} detectors"
        self._notifier.send(f"STATUS={status.state}: {summary}")
        # A disk that fails is reported by the store.
        with suppress(OSError), replacing(self._unit.config.state_path / STATUS_FILE, durable=False) as file:
            file.write(msgspec.json.encode(status))
