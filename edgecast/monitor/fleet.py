"""Every unit on a broker, from their status, alert and forecast messages. The caller brings the time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from edgecast.engine.records import ACTIVE, EXPECTED, Moment
from edgecast.errors import Rejected
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.payloads import ForecastMessage, decode, split_batch
from edgecast.formats.status import Status
from edgecast.formats.topics import Topics, matches
from edgecast.monitor.alerts import are_current
from edgecast.monitor.findings import RANK, Finding, clock_error, faulty_detectors, findings_of, level_of
from edgecast.monitor.terminal import natural_key
from edgecast.monitor.view import LatestForecast, UnitView
from edgecast.mqtt.wire import Message

MAX_UNITS = 10_000
MAX_SERIES = 200_000  # and alerts
_LARGEST_MESSAGE = 8192  # bytes; the longest ids with the most horizons take under half of it
_LARGEST_NUMBER = 1e15
_STATUS = msgspec.json.Decoder(Status)
_FORECAST = msgspec.json.Decoder(ForecastMessage)
_ALERT = msgspec.json.Decoder(AlertMessage)
_NO_STATUS = Finding(
    "warning", "no_status", "messages, but no status", "If none comes in 15 minutes, check the broker's ACL."
)
_T = TypeVar("_T")


class _SeriesKeys(msgspec.Struct):
    detector: str
    quantity: str


_SERIES = msgspec.json.Decoder(_SeriesKeys)


@dataclass
class _WatchedUnit:
    status: Status | None = None
    unreadable: Finding | None = None
    forecasts: dict[str, LatestForecast] = field(default_factory=dict)  # by topic
    alerts: dict[str, AlertMessage] = field(default_factory=dict)  # by topic
    # On our steady clock, so that only retained messages depend on anybody's wall clock.
    last_seen: float | None = None
    data_at: float | None = None


class FleetState:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.skipped = 0  # messages that were unreadable, or past the limits
        self._patterns = patterns
        self._units: dict[str, _WatchedUnit] = {}
        self._series = 0

    def receive(self, message: Message, now: Moment) -> None:
        """The site is the topic's, which the broker's ACL vouches for, and never the payload's."""
        _, site, rest = [*message.topic.split("/", 2), "", ""][:3]
        if not matches(site, self._patterns):
            return
        if site not in self._units and len(self._units) >= MAX_UNITS:
            self.skipped += 1
            return
        unit = self._units.setdefault(site, _WatchedUnit())
        if rest == "status":
            self._take_status(unit, message, now)
        elif rest.partition("/")[0] == "alert":
            self._take_alert(unit, site, message)
        elif rest == "batch/forecast":
            self._take_batch(unit, site, message, now)
        else:
            self._take_forecast(unit, message, now)
        if not (unit.status or unit.unreadable or unit.forecasts or unit.alerts):
            del self._units[site]

    def views(self, now: Moment) -> list[UnitView]:
        """Worst first."""
        return sorted((_view(site, unit, now) for site, unit in self._units.items()), key=_urgency)

    def view(self, site: str, now: Moment) -> UnitView | None:
        return _view(site, self._units[site], now) if site in self._units else None

    def _take_status(self, unit: _WatchedUnit, message: Message, now: Moment) -> None:
        unit.unreadable = None
        if not message.payload:  # that is how a retained message is cleared
            unit.status = None
            return
        try:
            status = decode(message.payload, _STATUS)
            _check_numbers(_numbers_in(status))
        except Rejected as error:
            advice = "If the unit runs a later release, upgrade edgecast here."
            unit.status = None
            unit.unreadable = Finding("warning", "unreadable", f"its status is unreadable: {error}", advice)
            return
        if status.time is None:  # the will, which leaves what was known
            unit.status = msgspec.structs.replace(unit.status or status, state=status.state)
            unit.last_seen = now.steady
            return
        unit.status = status
        dated = message.retained and not clock_error(status)
        unit.last_seen = now.steady - (max(now.wall - status.time.timestamp(), 0) if dated else 0)
        if status.data_age is not None:
            _note_data(unit, unit.last_seen - max(status.data_age, 0))

    def _admit(
        self,
        held: dict[str, Any],
        message: Message,
        decoder: msgspec.json.Decoder[_T],
        numbers: Callable[[_T], Sequence[float | None]],
    ) -> _T | None:
        """What the caller is to hold under the topic, if it is within the limits. An empty one removes it."""
        known = message.topic in held
        if not message.payload:
            self._series -= known
            held.pop(message.topic, None)
            return None
        try:
            if len(message.payload) > _LARGEST_MESSAGE or (not known and self._series >= MAX_SERIES):
                raise Rejected("too_large", "it is past the limits")
            new = decode(message.payload, decoder)
            _check_numbers(numbers(new))
        except Rejected:
            self.skipped += 1
            return None
        self._series += not known
        return new

    def _take_alert(self, unit: _WatchedUnit, site: str, message: Message) -> None:
        if new := self._admit(unit.alerts, message, _ALERT, lambda one: [c.horizon for c in one.chances]):
            unit.alerts[message.topic] = msgspec.structs.replace(new, site=site)

    def _take_batch(self, unit: _WatchedUnit, site: str, message: Message, now: Moment) -> None:
        try:
            for payload in split_batch(message.payload) if message.payload else ():
                topic = Topics(site).forecast(*msgspec.structs.astuple(decode(payload, _SERIES)))
                self._take_forecast(unit, Message(topic, payload, message.retained), now)
        except Rejected:
            self.skipped += 1
        for topic in () if message.payload else [*unit.forecasts]:
            self._take_forecast(unit, message._replace(topic=topic), now)

    def _take_forecast(self, unit: _WatchedUnit, message: Message, now: Moment) -> None:
        if not (new := self._admit(unit.forecasts, message, _FORECAST, _numbers_in_forecast)):
            return
        if message.retained and (held := unit.forecasts.get(message.topic)) and held.origin > new.origin:
            return  # from before the unit changed between batches and single messages
        unit.forecasts[message.topic] = LatestForecast(
            new.detector, new.quantity, new.origin, new.observed, new.quality, new.forecasts, new.kind
        )
        if not message.retained:
            unit.last_seen = now.steady
        if new.observed is None:
            return
        clock = unit.status.clock if unit.status else None
        if not message.retained:
            _note_data(unit, now.steady)
        elif clock is None or (clock.mode == "system" and clock.trusted):
            _note_data(unit, now.steady - max(now.wall - new.origin.timestamp() - new.interval, 0))


def _note_data(unit: _WatchedUnit, at: float) -> None:
    unit.data_at = at if unit.data_at is None else max(unit.data_at, at)


def _numbers_in(status: Status) -> list[int | None]:
    offset = status.clock.offset if status.clock else None
    lags = (detector.lag for detector in (status.detectors or {}).values())
    return [status.data_age, status.uptime, status.interval, status.accepted, status.delay, offset, *lags]


def _numbers_in_forecast(forecast: ForecastMessage) -> list[float | None]:
    return [forecast.interval, forecast.observed, *(step.horizon for step in forecast.forecasts)]


def _check_numbers(numbers: Sequence[float | None]) -> None:
    """JSON's integers have no limit, and these are calculated with."""
    if any(number and abs(number) > _LARGEST_NUMBER for number in numbers):
        raise Rejected("invalid", "a number is out of range")


def _view(site: str, unit: _WatchedUnit, now: Moment) -> UnitView:
    status = unit.status
    silent_for = None if unit.last_seen is None else now.steady - unit.last_seen
    findings = findings_of(status, silent_for) if status else [unit.unreadable or _NO_STATUS]
    state = "stale" if any(f.kind == "stale" for f in findings) else status.state if status else "unknown"
    age = None if unit.data_at is None else int(now.steady - unit.data_at)
    forecasts, alerts = list(unit.forecasts.values()), list(unit.alerts.values())
    current = are_current(state, findings) and not any(f.kind == "alert_refused" for f in findings)
    return UnitView(site, level_of(findings), state, age, findings, status, forecasts, alerts, current)


def _urgency(view: UnitView) -> tuple[int, bool, int, int, bool, bool, str]:
    """Nothing here ticks, so rows move only when something happens."""
    faults = len(faulty_detectors(view.status)) if view.level != "critical" else 0
    traffic = {alert.state for alert in view.alerts if view.alerts_current}
    return (
        RANK[view.level],
        view.state not in ("lost", "stale"),
        -faults,
        -len(view.findings),
        ACTIVE not in traffic,
        EXPECTED not in traffic,
        natural_key(view.site),
    )
