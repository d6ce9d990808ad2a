"""The times that devices write: epoch numbers, ISO 8601, and start/end pairs."""

import re
from datetime import UTC, datetime
from reprlib import repr as brief

from edgecast.engine.durations import DAY
from edgecast.errors import Rejected, UsageError
from edgecast.formats.calendar import zone_named
from edgecast.formats.payloads import MAX_INSTANT
from edgecast.formats.timestamps import epoch_seconds, parse_iso
from edgecast.sources.block import blaming
from edgecast.sources.expressions import as_number

_YEAR_1990 = 631_152_000  # a smaller number is an uptime or a date in digits


class StampParser:
    def __init__(self, timezone: str | None, time_format: str | None) -> None:
        with blaming("timezone"):
            self._zone = zone_named(timezone) if timezone else None
        if time_format and not _spells_date_and_hour(time_format):
            raise UsageError(
                f'time_format: {time_format!r} does not spell a date and time as "%d.%m.%Y %H:%M" does'
            )
        self._format = time_format

    def span(self, key: str, value: object, wall: float) -> tuple[float, float | None]:
        if isinstance(value, str) and self._format is None and value.count("/") == 1:
            start, end = value.split("/")
            return self.instant(key, start, wall), self.instant(key, end, wall)
        return self.instant(key, value, wall), None

    def instant(self, key: str, value: object, wall: float) -> float:
        if value is None:
            raise Rejected("invalid", f"{key} is missing")
        number = None if self._format else as_number(value)
        seconds = self._written(key, value, wall) if number is None else epoch_seconds(number)
        if not (DAY if number is None else _YEAR_1990) <= seconds < MAX_INSTANT - DAY:
            raise Rejected("wrong_time", f"{key} is {brief(value)}, which cannot be the date")
        return seconds

    def _written(self, key: str, value: object, wall: float) -> float:
        text = str(value).strip()[:100]
        try:
            time = datetime.strptime(text, self._format) if self._format else parse_iso(text)
            if time.tzinfo is not None:
                return time.timestamp()
            if self._zone is None:
                raise Rejected("invalid", f"{key} is {text!r}, with no offset; set the source's `timezone`")
            # Of the two meanings in autumn's repeated hour, the one nearer to now.
            meanings = (time.replace(tzinfo=self._zone, fold=fold).timestamp() for fold in (0, 1))
            return min(meanings, key=lambda seconds: abs(seconds - wall))
        except (ValueError, OverflowError):
            wanted = repr(self._format) if self._format else "ISO 8601 or epoch time; see `time_format`"
            raise Rejected("invalid", f"{key} is {brief(value)}, not {wanted}") from None


def _spells_date_and_hour(time_format: str) -> bool:
    example = datetime(2026, 3, 10, 17, tzinfo=UTC)
    try:
        read_back = datetime.strptime(example.strftime(time_format), time_format)
    except (ValueError, re.error):
        return False
    return (read_back.date(), read_back.hour) == (example.date(), example.hour)
