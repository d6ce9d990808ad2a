"""Sending a plan to the units that match, and hearing what they make of it."""

import secrets
import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from edgecast.clock import clocks
from edgecast.errors import EdgecastError, UsageError
from edgecast.formats.endpoint import Endpoint
from edgecast.formats.site_plan import SitePlan
from edgecast.formats.topics import Topics, matches, named_sites
from edgecast.monitor.fleet import FleetState
from edgecast.monitor.terminal import natural_key
from edgecast.monitor.view import UnitView
from edgecast.monitor.watcher import SETTLED_AFTER
from edgecast.mqtt.link import Down, Link, Message, Poller, PubAck, Session, Up
from edgecast.pushed import digest, entries_of, name_of
from edgecast.text import listed, printable

BROKER_WAIT = 60  # seconds for each of its answers
Result = Literal["took", "offline", "refused", "no_answer", "not_accepting", "not_sent"]


class Outcome(NamedTuple):
    result: Result
    detail: str = ""


class Push:
    """`find`, then `send`, then `outcomes`."""

    def __init__(self, endpoint: Endpoint, patterns: Sequence[str], plan: SitePlan, payload: bytes) -> None:
        self.sites: list[str] = []  # all that match
        self.retained: dict[str, bytes] = {}  # by site
        # An empty message would clear the topic, and never reach a unit that is away.
        self._patterns, self._payload = patterns, payload or b"\n"
        self._name = name_of(plan) if entries_of(plan) else None
        # A unit that cannot parse a plan names it by its bytes.
        self._names = name_of(plan), digest(self._payload)
        self._fleet, self._poller = FleetState(patterns), Poller()
        sites = [Topics(site) for site in named_sites(patterns) or ["+"]]
        filters = [site.status for site in sites] + [site.plan for site in sites]
        session = Session(f"edgecast-{secrets.token_hex(7)}", filters)
        self._sends_retained = False
        self._link = Link(endpoint, session, self._poller)
        self._settled_at = float("inf")
        self._in_flight: dict[int, str] = {}  # sites, by packet id
        self._not_sent: dict[str, str] = {}  # why, by site

    def find(self) -> list[str]:
        """The sites to send it to.

        A plan left for a unit that takes none would spring on whoever turns that on, so none is left. One
        that is there already is kept up to date.
        """
        self._await_broker(lambda: time.monotonic() >= self._settled_at)
        if "retain" in self._link.lacks:
            raise self._failure("the broker retains no messages, and a push needs that")
        # Else those that happen to report in this second would pass for all that match.
        if not self._sends_retained and not named_sites(self._patterns):
            raise UsageError(
                "the broker sent no retained status, so nothing was sent. Some brokers send none for a "
                "pattern: name each unit in full with --site. Or this user may not read edgecast/#"
            )
        self.sites = sorted((view.site for view in self._fleet.views(clocks())), key=natural_key)
        for pattern in self._patterns:
            if not any(matches(site, [pattern]) for site in self.sites):
                raise UsageError(
                    f"no unit matches {pattern!r}, so nothing was sent; `edgecast watch` lists the units "
                    "that this user may read"
                )
        return [site for site in self.sites if site in self.retained or not self._declines(site)]

    def send(self, sites: Sequence[str], wait: float) -> None:
        """Even where it is retained already, for a unit that missed it."""
        link = self._link
        for site in sites:
            self._await_broker(lambda: link.free_slots > 0)
            if (packet_id := link.publish(Topics(site).plan, self._payload, retain=True)) is None:
                self._not_sent[site] = "the plan is over its size limit"
            else:
                self._in_flight[packet_id] = site
        self._await_broker(lambda: not self._in_flight)
        # A refusal in the status may be of an earlier try, so a unit is given a moment to take it back.
        earliest = time.monotonic() + SETTLED_AFTER

        def is_over() -> bool:
            results = {outcome.result for outcome in self.outcomes().values()}
            return "no_answer" not in results and (results == {"took"} or time.monotonic() >= earliest)

        self._run(is_over, wait)
        # MQTT 3.1.1 and QoS 0 have no refusal. The only sign is that the plan does not come back to us.
        if link.protocol != "5" or "qos_1" in link.lacks:
            self._run(lambda: all(self.retained.get(site) == self._payload for site in sites), SETTLED_AFTER)
            lost = (site for site in sites if self.retained.get(site) != self._payload)
            self._not_sent = dict.fromkeys(lost, _refused("it was dropped")) | self._not_sent

    def outcomes(self) -> dict[str, Outcome]:
        return {site: self._outcome(site) for site in self.sites}

    def unknown_names(self, sites: Sequence[str], plan: SitePlan) -> list[str]:
        """Those that the plan uses and none of these units has, if they all say what they have."""
        known = {*plan.aliases, *plan.aliases.values(), *(table.name for table in (*plan.group, *plan.route))}
        for view in map(self._view, sites):
            status = view and view.status
            if not status or not status.detectors or len(status.detectors) < (status.detector_count or 0):
                return []
            known |= {*status.detectors, *(status.groups or ())}
        named = {*plan.out_of_service, *(alert.detector for alert in plan.alert)}
        named.update(*(table.members for table in (*plan.group, *plan.route)))
        return sorted(named.union(*(event.detectors or () for event in plan.event)) - known)

    def close(self) -> None:
        self._link.close(linger=1)

    def _view(self, site: str) -> UnitView | None:
        return self._fleet.view(site, clocks())

    def _declines(self, site: str) -> str | None:
        """Why it takes no plans, if that is known. A last will does not say."""
        if not (view := self._view(site)) or not (status := view.status):
            return "no readable status"
        if status.plan:
            return None if status.plan.accepts else "`accept_plans = true` is not in its config"
        return status.version and f"release {status.version} cannot take plans"

    def _outcome(self, site: str) -> Outcome:
        if site in self._not_sent:
            return Outcome("not_sent", self._not_sent[site])
        if reason := self._declines(site):
            return Outcome("not_accepting", reason)
        view = self._view(site)
        assert view
        assert view.status
        plan = view.status.plan
        if view.state not in ("online", "starting"):
            return Outcome("offline", "" if plan else "if it accepts plans")
        if plan and plan.refused:
            if plan.refused.name in self._names:
                return Outcome("refused", plan.refused.reason)
        elif plan and plan.pushed == self._name:
            return Outcome("took", f"in place of its own {plan.replaces}" if plan.replaces else "")
        return Outcome("no_answer", (view.status.problems or {}).get("plan_subscription", ""))

    def _await_broker(self, condition: Callable[[], bool]) -> None:
        if not self._run(condition, BROKER_WAIT):
            raise self._failure("the broker does not answer")

    def _run(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Says whether the condition was met in time."""
        deadline = time.monotonic() + seconds
        while not (met := condition()) and time.monotonic() < deadline:
            self._poller.wait([self._link], 0.1)
            for event in self._link.poll(time.monotonic()):
                self._handle(event)
            self._link.acknowledge()
        return met

    def _handle(self, event: Message | Up | PubAck | Down) -> None:
        if isinstance(event, Down):
            raise self._failure(event.reason)
        if isinstance(event, PubAck):
            site = self._in_flight.pop(event.packet_id, None)
            if site is not None and event.refusal:
                self._not_sent[site] = _refused(event.refusal)
            return
        if isinstance(event, Up) or event.retained:
            self._settled_at = time.monotonic() + SETTLED_AFTER
            self._sends_retained |= isinstance(event, Message)
        if isinstance(event, Up):
            if event.refused:
                raise self._failure(f"the broker refuses a subscription to {listed(event.refused, 2)}")
        elif not event.topic.endswith("/plan"):
            self._fleet.receive(event, clocks())
        elif matches(site := event.topic.split("/")[1], self._patterns):
            self.retained[site] = event.payload
            if not event.payload:
                del self.retained[site]

    def _failure(self, reason: str) -> EdgecastError:
        then = "some units may have the plan, so push it again" if self.sites else "nothing was sent"
        return EdgecastError(f"{self._link.endpoint.address}: {printable(reason)}; {then}")


def _refused(reason: str) -> str:
    return f"{reason}; this user needs `topic readwrite {Topics('+').plan}` in its ACL"
