"""One unit as it is shown, wherever the facts came from."""

import json
from typing import Any

import msgspec

from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.payloads import Instant, Step
from edgecast.formats.status import Status
from edgecast.monitor.findings import Finding, Level


class LatestForecast(msgspec.Struct, omit_defaults=True):
    """Of one series."""

    detector: str
    quantity: str
    origin: Instant
    observed: float | None
    quality: str
    forecasts: list[Step]
    kind: str | None = None  # group or route


class UnitView(msgspec.Struct):
    """Its JSON is what --json prints."""

    site: str
    level: Level
    state: str
    data_age: int | None  # seconds, as of now
    findings: list[Finding]
    status: Status | None
    forecasts: list[LatestForecast]
    alerts: list[AlertMessage] = []  # the latest message of each, clear ones too
    alerts_current: bool = False  # or else they are only the last that was heard

    def current_forecasts(self) -> list[LatestForecast]:
        """A retained forecast outlives its detector."""
        newest = max((latest.origin for latest in self.forecasts), default=None)
        return [latest for latest in self.forecasts if latest.origin == newest]

    def as_json(self, **options: Any) -> str:
        """In ASCII, so that no control character reaches a terminal."""
        return json.dumps(msgspec.to_builtins(self), **options)
