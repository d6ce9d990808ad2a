"""The unit's side of the detectors' broker: what it subscribes to, and what it makes of the answers."""

from collections.abc import Sequence
from math import inf

from edgecast.daemon.unit import Unit
from edgecast.engine.durations import DAY
from edgecast.engine.records import Moment
from edgecast.mqtt.drain import SPELL, Drain
from edgecast.mqtt.link import Down, Link, Message, Up
from edgecast.problems import log

# Seconds for which no interval counts as silent: before the broker is reached, and while its queue comes.
BROKER_WAIT, LONGEST_QUEUE_WAIT = 5, 30


class Inflow:
    def __init__(self, unit: Unit, link: Link, now: Moment) -> None:
        self._unit, self._link, self._problems = unit, link, unit.problems
        self._started = now.steady
        self._hold_until, self._hold_limit = now.steady + BROKER_WAIT, now.steady + LONGEST_QUEUE_WAIT
        self._drain: Drain | None = None
        self._live = self._native_refused = False
        state = unit.store.state()
        self._had_session = "filters" in state
        self._session_was_lost = bool(state.get("session_lost"))

    @property
    def draining(self) -> bool:
        return self._drain is not None

    @property
    def ack_time(self) -> float:
        """When unacknowledged messages would begin to hold up the broker."""
        return (self._drain or self._link.window).ack_time

    def held_for(self, now: Moment) -> float:
        """Seconds for which silence says nothing about the detectors."""
        return (self._hold_limit if self._drain else self._hold_until) - now.steady

    def wait(self, now: Moment) -> float:
        """Seconds until `follow_queue` may have something to do."""
        return self._drain.due - now.steady if self._drain else inf

    def receive(self, message: Message, now: Moment) -> None:
        if not self._live and self._link.is_new_session:  # it has no queue, whatever SUBACK is still due
            self._go_live(now)
        self._unit.receive(message, now)
        if self._drain:
            self._drain.note_message(now.steady)
        if now.steady < self._hold_until:
            self._hold_until = min(max(self._hold_until, now.steady + SPELL), self._hold_limit)

    def follow_queue(self, now: Moment) -> None:
        if self._drain and not self._link.has_more and self._drain.is_over(now.steady):
            self._go_live(now)

    def on_up(self, up: Up, now: Moment) -> None:
        link = self._link
        self._hold_until, self._hold_limit = now.steady + SPELL, now.steady + LONGEST_QUEUE_WAIT
        if up.session_present:
            self._drain = Drain(link.window, now.steady, link.delay)
        else:
            self._go_live(now)
        if needed := [one for one in up.refused if one not in link.session.optional]:
            self._report_refusal(needed)
        else:
            self._problems.clear("subscription")
        native = self._unit.topics.readings
        was_refused, self._native_refused = self._native_refused, native in up.refused
        if self._native_refused and not (was_refused or needed):
            log.info("the broker refuses %s, so only the [[source]] blocks are heard", native)
        self._check_session(up)
        self._unit.store.put_state({"filters": "\0".join(link.session.filters).encode()})

    def on_down(self, down: Down, now: Moment) -> None:
        self._drain, self._live = None, False
        self._unit.sources.link_down(now, down.unnoticed)
        if down.refused:
            self._report_refusal(down.refused)

    def check_for_data(self, now: Moment) -> None:
        """A broker may grant a subscription that its ACL forbids, so silence is the only sign."""
        unit = self._unit
        silence = now.steady - (unit.last_reading or self._started)
        overdue = silence - 3 * unit.config.interval - unit.config.grace
        # This runs at every step, and `usual_silence` reads every detector.
        if overdue > 0 and overdue > unit.engine.usual_silence:
            text = (
                "no readings arrive; check the detectors, their topics, and that the broker's ACL allows them"
            )
            refusal = f"; it refuses {unit.topics.readings}" if self._native_refused else ""
            self._problems.report("no_data", text + refusal)
        else:
            self._problems.clear("no_data", "readings arrive again")

    def _go_live(self, now: Moment) -> None:
        """The sources take all that came before this as queued."""
        self._drain = None
        if not self._live:
            self._live = True
            self._unit.sources.link_up(now)

    def _report_refusal(self, filters: Sequence[str]) -> None:
        self._problems.report("subscription", f"the broker refuses the subscription to {', '.join(filters)}")

    def _check_session(self, up: Up) -> None:
        """One loss is an event. A broker that loses it every time keeps none, and nobody can mend that."""
        lost = self._had_session and not up.session_present
        if lost and self._session_was_lost:
            self._link.lacks.add("sessions")
        elif lost and "sessions" not in self._link.lacks:
            text = "the broker had lost this unit's session, and with it any readings that it held for it"
            self._problems.report("session", text, DAY)
        if lost != self._session_was_lost:
            self._unit.store.put_state({"session_lost": b"1" if lost else None})
        self._had_session, self._session_was_lost = True, lost
