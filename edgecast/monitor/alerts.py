"""What an alert's message means for a person. Traffic is never a finding: those are about the unit."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from edgecast.engine.records import ACTIVE, CLEAR, EXPECTED
from edgecast.formats.alert_message import AlertMessage
from edgecast.monitor.figures import UNITS, number, percent, when
from edgecast.monitor.findings import Finding
from edgecast.monitor.terminal import natural_key

BLIND, REMOVED = "blind", "removed"
_ORDER = ACTIVE, EXPECTED, BLIND  # of those that are shown
_STANDSTILL = ("stale", "no_data", "broker")  # findings with which an alert may not move on


def condition(alert: AlertMessage) -> str:
    """Its state, unless `clear` would hide that the traffic is not known."""
    if alert.reason == "no_data":
        return BLIND
    return REMOVED if alert.reason == REMOVED else alert.state


def is_notable(alert: AlertMessage) -> bool:
    """A built-in alert without data is left out, as its detector's fault is a finding already."""
    return condition(alert) in (ACTIVE, EXPECTED) or (condition(alert) == BLIND and _has_limit(alert))


def notable(alerts: Iterable[AlertMessage]) -> list[AlertMessage]:
    """Most urgent first."""
    return sorted(filter(is_notable, alerts), key=lambda a: (_ORDER.index(condition(a)), natural_key(a.name)))


def are_current(state: str, findings: Iterable[Finding]) -> bool:
    """Whether a unit's alerts say how the traffic is now."""
    return state == "online" and not any(finding.kind in _STANDSTILL for finding in findings)


def tally(alerts: Iterable[AlertMessage]) -> str:
    """As in `2 active, 1 blind`."""
    counts = Counter(map(condition, filter(is_notable, alerts)))
    return ", ".join(f"{counts[name]} {name}" for name in _ORDER if counts[name])


def alert_text(alert: AlertMessage, current: bool = True) -> str:
    """Plain text that holds a stranger's names: the caller escapes it for its medium."""

    def at(instant: datetime) -> str:
        return when(instant, near=began)

    def amount(value: float | None) -> str:
        return "unknown" if value is None else number(value).removesuffix(".0") + unit

    state, unit = condition(alert), UNITS.get(alert.quantity, "")
    began = alert.time if alert.reason else alert.since
    subject = f"the {alert.quantity.replace('_', ' ')} of {alert.detector}"
    limit = f"below {amount(alert.below)}" if alert.above is None else f"above {amount(alert.above)}"
    usual = "" if alert.usual is None else f", usually {amount(alert.usual)}"
    # A message is sent only on a change, so its figures are of that time.
    seen = f"{amount(alert.observed)} in the interval to {at(alert.time)}"
    if state == BLIND:
        facts = f"no good reading of {subject}, so the traffic is not known"
    elif state == REMOVED:
        facts = f"it no longer watches {subject}"
    elif not _has_limit(alert) and state == ACTIVE:
        facts = f"{subject} averaged {amount(alert.observed)} until {at(alert.time)}{usual}"
    elif not _has_limit(alert):
        facts = f"{subject} was {seen}{usual}"
    elif state == EXPECTED:
        likely = "may" if alert.chance is None else f"is {percent(alert.chance)} likely to"
        start = f", from {at(alert.expected_at)}" if alert.expected_at else ""
        facts = f"{subject} {likely} go {limit}{start}; it was {seen}{usual}"
    else:
        facts = f"{subject} was {seen}, {'not ' * (state == CLEAR)}{limit}{usual}"
    if state == EXPECTED and alert.quality == "warmup":
        facts += "; the forecast is still warming up"
    if current:
        return f"{alert.name} is {state} since {when(began)}: {facts}"
    return f"out of date: {alert.name} was {state} from {when(began)}: {facts}"


def _has_limit(alert: AlertMessage) -> bool:
    return alert.above is not None or alert.below is not None
