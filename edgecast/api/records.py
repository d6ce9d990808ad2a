"""The engine's output as callers get it. Times are aware, in UTC."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from edgecast.engine.records import Output
from edgecast.engine.settings import Settings
from edgecast.formats.payloads import as_time


class Forecast(NamedTuple):
    """A row of `replay --out`. `low` and `high` are the 80% band."""

    detector: str
    quantity: str
    start: datetime  # of the interval that is forecast
    horizon: int
    value: float
    low: float
    high: float
    quality: str  # ok, warmup or estimated


class AlertChange(NamedTuple):
    """A row of `replay --alerts`."""

    alert: str
    time: datetime  # the end of the interval that caused it
    state: str  # clear, expected or active


class AlertChance(NamedTuple):
    """A row of `replay --chances`."""

    alert: str
    start: datetime
    horizon: int
    chance: float


class Issued(NamedTuple):
    """What one call to a `Forecaster` gave. All but the notes are empty unless an interval closed."""

    forecasts: list[Forecast]
    alerts: list[AlertChange]
    chances: list[AlertChance]
    notes: list[str]


def forecasts_in(output: Output, settings: Settings) -> Iterator[Forecast]:
    for one in output.rounds:
        ahead = _ahead(one.origin, settings)
        figures = ((part + 0.0).tolist() for part in (one.value, one.low, one.high))  # no -0.0
        for (detector, quantity), quality, *band in zip(one.series, one.quality, *figures, strict=True):
            for (start, horizon), value, low, high in zip(ahead, *band, strict=True):
                yield Forecast(detector, quantity, start, horizon, value, low, high, quality)


def changes_in(output: Output) -> list[AlertChange]:
    return [AlertChange(one.name, as_time(one.time), one.state) for one in output.alerts if one.changed]


def chances_in(output: Output, settings: Settings) -> list[AlertChance]:
    return [
        AlertChance(alert.name, start, horizon, chance)
        for one in output.rounds
        for alert, chances in one.chances.items()
        for (start, horizon), chance in zip(_ahead(one.origin, settings), chances, strict=True)
    ]


def _ahead(origin: int, settings: Settings) -> list[tuple[datetime, int]]:
    return [(as_time(origin + horizon * settings.interval), horizon) for horizon in settings.horizons]
