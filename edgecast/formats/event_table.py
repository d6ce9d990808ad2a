"""An `[[event]]` as a config has it."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from edgecast.engine.events import Event
from edgecast.formats.topics import id_fault, logged_name


class EventTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    start: Any  # TOML's date or date-time, or the same in quotes
    end: Any = None
    detectors: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    closed: bool = False

    def __post_init__(self) -> None:
        if fault := id_fault(self.name):
            raise ValueError(f"`name` {fault}")
        self.span()

    def event(self, zone: tzinfo, aliases: Mapping[str, str]) -> Event:
        """Raises ValueError."""
        start, end = (int(one.replace(tzinfo=one.tzinfo or zone).timestamp()) for one in self.span())
        if end <= start:
            shown = (f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M %Z}" for at in (end, start))
            raise ValueError("`end` is not after `start`: {} and {}".format(*shown))
        detectors = self.detectors and tuple(sorted({logged_name(name, aliases) for name in self.detectors}))
        return Event(self.name.strip(), start, end, detectors, self.closed)

    def span(self) -> tuple[datetime, datetime]:
        start = _parsed(self.start, "start")
        if self.end is None and isinstance(start, datetime):
            raise ValueError("the key `end` is missing; only a whole day needs none")
        end = start if self.end is None else _parsed(self.end, "end")
        return (
            start if isinstance(start, datetime) else datetime.combine(start, time()),
            end if isinstance(end, datetime) else datetime.combine(end + timedelta(days=1), time()),
        )


def _parsed(value: object, key: str) -> date:
    if isinstance(value, str):
        text = value.strip()
        try:
            value = (date if len(text) <= len("2026-03-14") else datetime).fromisoformat(text)
        except ValueError:
            value = None
    if isinstance(value, date) and not 1970 <= value.year < 2200:
        raise ValueError(f"`{key}` must be in the years 1970 to 2199")
    if not isinstance(value, date):
        raise ValueError(
            f"`{key}` must be a date or a date and time, such as 2026-03-14 or 2026-03-14T15:00:00"
        )
    return value
