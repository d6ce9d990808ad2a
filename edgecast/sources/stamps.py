"""The times that devices write: epoch numbers, ISO 8601, and start/end pairs."""

from datetime import datetime, tzinfo
from reprlib import repr as brief

from edgecast.engine.durations import DAY
from edgecast.errors import Rejected
from edgecast.formats.payloads import MAX_INSTANT
from edgecast.sources.expressions import as_number

_YEAR_1990 = 631_152_000  # a smaller number is an uptime or a date in digits


class Stamps:
    def __init__(self, zone: tzinfo | None, layout: str | None) -> None:
        self._zone = zone
        self._layout = layout

    def span(self, key: str, value: object, wall: float) -> tuple[float, float | None]:
        if isinstance(value, str) and self._layout is None and value.count("/") == 1:
            start, end = value.split("/")
            return self.instant(key, start, wall), self.instant(key, end, wall)
        return self.instant(key, value, wall), None

    def instant(self, key: str, value: object, wall: float) -> float:
        if value is None:
            raise Rejected("invalid", f"{key} is missing")
        number = None if self._layout else as_number(value)
        if number is None:
            seconds = self._written(key, value, wall)
        else:  # seconds, or milli-, micro- or nanoseconds: the years allowed keep them apart
            seconds = next(
                (number / unit for unit in (1, 1e3, 1e6) if number / unit < MAX_INSTANT), number / 1e9
            )
        if not (DAY if number is None else _YEAR_1990) <= seconds < MAX_INSTANT - DAY:
            raise Rejected("wrong_time", f"{key} is {brief(value)}, which cannot be the date")
        return seconds

    def _written(self, key: str, value: object, wall: float) -> float:
        text = str(value).strip()[:100]
        try:
            time = (
                datetime.strptime(text, self._layout)
                if self._layout
                else datetime.fromisoformat(text.upper())
            )
            if time.tzinfo is not None:
                return time.timestamp()
            if self._zone is None:
                raise Rejected("invalid", f"{key} is {text!r}, with no offset; set the source's `timezone`")
            # Of the two meanings in autumn's repeated hour, the one nearer to now.
            meanings = (time.replace(tzinfo=self._zone, fold=fold).timestamp() for fold in (0, 1))
            return min(meanings, key=lambda seconds: abs(seconds - wall))
        except (ValueError, OverflowError):
            wanted = repr(self._layout) if self._layout else "ISO 8601 or epoch time; see `time_format`"
            raise Rejected("invalid", f"{key} is {brief(value)}, not {wanted}") from None
