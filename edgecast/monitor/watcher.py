"""A fleet that is kept up to date from a broker, and how it is shown when there is no screen."""

import threading
import time
from collections.abc import Iterator, Sequence

import click
from msgspec.structs import replace

from edgecast.clock import clocks
from edgecast.errors import EdgecastError
from edgecast.formats.endpoint import Endpoint
from edgecast.formats.topics import Topics, named_sites
from edgecast.monitor.alerts import alert_text, condition, is_notable
from edgecast.monitor.findings import plan_text
from edgecast.monitor.fleet import FleetState
from edgecast.monitor.pages import fleet_alerts, fleet_summary, fleet_table, unit_page
from edgecast.monitor.terminal import Line, show
from edgecast.monitor.view import UnitView
from edgecast.mqtt.link import Down, Message, Up, listen
from edgecast.text import printable, utc_stamp

SETTLED_AFTER = 1  # seconds without a retained message; MQTT does not say when they are all sent
_PAGE_WIDTH = 100
_ONLY_LIVE = "the broker sent nothing retained, so units show only as they report; try --site NAME"


class Watcher:
    """It listens on its own thread, so that a slow terminal and the broker never hold each other up."""

    def __init__(self, endpoint: Endpoint, patterns: Sequence[str]) -> None:
        self.address = str(endpoint.address)
        self.fault: str | None = None  # why what is known may be out of date
        self.refusal: str | None = None  # why no alert is shown
        self._endpoint, self._patterns = endpoint, patterns
        self._shown: FleetState | None = None
        self._heard: set[bool] = set()  # the retain flags of the messages so far
        self._lock, self._settled = threading.Lock(), threading.Event()
        self._failure: BaseException | None = None

    def start(self) -> None:
        """Returns once the broker has said what it knows. Only this first connection must succeed."""
        threading.Thread(target=self._listen, daemon=True).start()
        self._settled.wait()

    def views(self) -> list[UnitView]:
        if self._failure:
            raise self._failure
        assert self._shown
        with self._lock:
            return self._shown.views(clocks())

    def notice(self) -> str | None:
        if self.fault:
            return f"{self.address}: {self.fault}; this is out of date, trying again"
        count = self._shown.skipped if self._shown else 0
        skipped = f"{count} messages were unreadable or past the limits" if count else None
        only_live = _ONLY_LIVE if self._heard == {False} else None
        return "; ".join(filter(None, [self.refusal, skipped, only_live])) or None

    def _listen(self) -> None:
        try:
            self._follow()
        except BaseException as failure:
            self._failure = failure
            self._settled.set()

    def _follow(self) -> None:
        # Each connection fills a new fleet, so units that were cleared meanwhile do not linger.
        fleet, retained_at = FleetState(self._patterns), float("inf")
        sites = [Topics(site) for site in named_sites(self._patterns) or ["+"]]
        alerts = [site.alerts for site in sites]
        # Statuses first: a broker with a short queue drops the last of the retained messages.
        filters = [site.status for site in sites] + alerts
        filters += [one for site in sites for one in (site.forecasts, site.batch())]
        for event in listen(self._endpoint, filters):
            now = clocks()
            if isinstance(event, Message):
                with self._lock:
                    fleet.receive(event, now)
                self._heard.add(event.retained)
                if event.retained:
                    retained_at = now.steady
            elif isinstance(event, Up):
                if needed := [one for one in event.refused if one not in alerts]:
                    raise EdgecastError(f"{self.address} refuses a subscription to {needed[0]}")
                self.refusal = (
                    f"no alerts are shown: the broker refuses {event.refused[0]}" if event.refused else None
                )
                retained_at = now.steady
            elif isinstance(event, Down):
                if self._shown is None:
                    raise EdgecastError(f"{self.address}: {printable(event.reason)}")
                self.fault = event.reason
                fleet, retained_at = FleetState(self._patterns), float("inf")
            elif now.steady - retained_at >= SETTLED_AFTER:
                self._shown, self.fault = fleet, None
                self._settled.set()


def print_fleet(views: Sequence[UnitView], as_json: bool, detail: bool) -> None:
    if as_json:
        for view in views:
            click.echo(view.as_json())
        return
    show([fleet_summary(views), *(fleet_table(views) if views else [])])
    if not detail and (alerts := fleet_alerts(views)):
        show([Line(""), *alerts])
    for view in views if detail else ():
        show([Line(""), *unit_page(view, _PAGE_WIDTH)])


def print_changes(watcher: Watcher, views: Sequence[UnitView], as_json: bool) -> None:
    """For ever: a line whenever a unit's state, findings or alerts differ from what was last printed."""
    fault = refusal = None
    while True:
        time.sleep(0.5)
        if fault != (fault := watcher.fault):
            click.echo(printable(f"{watcher.address}: {fault or 'connected again'}"), err=True)
        if refusal != (refusal := watcher.refusal):
            click.echo(refusal or "alerts are shown again", err=True)
        if fault:
            continue  # silence now says nothing about the units
        printed, views = {view.site: view for view in views}, watcher.views()
        for view in views:
            before = printed.get(view.site)
            if before and refusal:  # its alerts are hidden, and have not been removed
                before = replace(before, alerts=[])
            changes = list(changes_of(view, before))
            if not as_json:
                show([Line(f"{utc_stamp(time.time())}  {view.site}  {text}") for text in changes])
            elif changes:
                click.echo(view.as_json())


def changes_of(view: UnitView, before: UnitView | None) -> Iterator[str]:
    if before is None or _fingerprint(before) != _fingerprint(view):
        findings = "; ".join(finding.text for finding in view.findings) or "all is well"
        yield f"{view.level}  {view.state}  {findings}"
    plan, earlier = (one.status.plan if one and one.status else None for one in (view, before))
    if plan and earlier and plan_text(plan) != plan_text(earlier):
        yield f"plan  {plan_text(plan)}"
    said = {alert.name: alert for alert in (before.alerts if before else ()) if is_notable(alert)}
    turned = before is not None and before.alerts_current != view.alerts_current
    for alert in view.alerts:
        old = said.pop(alert.name, None)
        same = old and not turned and (condition(old), old.since) == (condition(alert), alert.since)
        if not same and (old or is_notable(alert)):
            yield f"alert  {alert_text(alert, view.alerts_current)}"
    yield from (f"alert  {name} is removed" for name in said)


def _fingerprint(view: UnitView) -> object:
    """Without the texts that hold a running count or time."""
    steady = "detector", "plan_refused"
    return view.state, [(one.kind, one.kind.startswith(steady) and one.text) for one in view.findings]
