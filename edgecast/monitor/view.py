"""One unit as it is shown, wherever the facts came from."""

import json
from typing import Any

import msgspec

from edgecast.formats.payloads import Instant, Step
from edgecast.formats.status import Status
from edgecast.monitor.findings import Finding, Level


class LatestForecast(msgspec.Struct):
    """Of one series."""

    detector: str
    quantity: str
    origin: Instant
    observed: float | None
    quality: str
    forecasts: list[Step]


class UnitView(msgspec.Struct):
    """Its JSON is what --json prints."""

    site: str
    level: Level
    state: str
    data_age: int | None  # seconds, as of now
    findings: list[Finding]
    status: Status | None
    forecasts: list[LatestForecast]

    def as_json(self, **options: Any) -> str:
        """In ASCII, so that no control character reaches a terminal."""
        return json.dumps(msgspec.to_builtins(self), **options)
