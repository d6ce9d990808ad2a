"""The JSON of an alert's state."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edgecast.engine.records import AlertReport
from edgecast.formats.payloads import Instant, as_time


class Chance(msgspec.Struct):
    """Of being past the threshold in one interval."""

    horizon: int
    start: Instant
    chance: float


class AlertMessage(msgspec.Struct, omit_defaults=True):
    """An alert's state, with what was known when it was sent. It may arrive twice."""

    schema: Literal[1]
    site: str
    name: Annotated[str, Meta(description="from the config, or unusual/<detector>")]
    state: Annotated[str, Meta(description="clear, expected or active")]
    time: Annotated[Instant, Meta(description="end of the interval that caused this message")]
    since: Annotated[Instant, Meta(description="when the state, or the unusual traffic, began")]
    detector: str
    quantity: str
    observed: Annotated[float, Meta(description="for unusual traffic, the mean since it began")] | None
    usual: Annotated[float, Meta(description="for the same time on an ordinary day")] | None
    above: float | None = None
    below: float | None = None
    chance: Annotated[float, Meta(description="the highest of `chances`")] | None = None
    expected_at: Annotated[Instant, Meta(description="start of the first interval that is likely")] | None = (
        None
    )
    chances: list[Chance] = []
    quality: Annotated[str, Meta(description="of the forecast: ok, warmup or estimated")] | None = None
    reason: Annotated[str, Meta(description="no_data or removed: the traffic is not known")] | None = None
    previous: Annotated[str, Meta(description="the state before; absent if it has not changed")] | None = None


def alert_message(report: AlertReport, site: str, interval: int) -> AlertMessage:
    above, below = report.threshold.limits if report.threshold else (None, None)
    origin = report.time - interval
    return AlertMessage(
        1,
        site,
        report.name,
        report.state,
        as_time(report.time),
        as_time(report.since),
        report.detector,
        report.quantity,
        report.observed,
        report.usual,
        above,
        below,
        chance=max((chance for _, chance in report.chances), default=None),
        expected_at=None if report.expected is None else as_time(report.expected),
        chances=[Chance(h, as_time(origin + h * interval), chance) for h, chance in report.chances],
        quality=report.quality if report.chances else None,
        reason=report.reason,
        previous=report.previous,
    )
