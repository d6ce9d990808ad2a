"""The page's queries of a copy."""

from collections.abc import Collection
from typing import Any

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.records import OK, Series
from edgecast.engine.settings import FORECASTABLE
from edgecast.formats.alert_message import AlertMessage
from edgecast.store.reader import DatabaseReader
from edgecast.store.schema import FORECAST_SCALE

_CHOSEN = "+{}.detector IN (SELECT id FROM name WHERE text IN (SELECT value FROM json_each(?)))".format
_text = "(SELECT text FROM name WHERE id = {})".format


class CopyReader(DatabaseReader):
    """Ranges are epoch seconds, without their end."""

    def last_time(self, before: float) -> int | None:
        """The latest start of a reading or origin of a forecast."""
        return self._nearest("max", "<", before)

    def first_time(self, since: float) -> int | None:
        return self._nearest("min", ">=", since)

    def last_round(self, first: int, end: int) -> list[list[Any]]:
        """Detector, quantity, horizon and interval of the forecasts of the range's last origin."""
        columns = f"{_text('detector')}, {_text('quantity')}, horizon, interval"
        last = "SELECT max(origin) FROM forecast WHERE origin >= ? AND origin < ?"
        return self._rows(columns, f"forecast WHERE origin = ({last})", first, end)

    def measured(self, first: int, end: int) -> dict[Series, bool]:
        """Each series with a reading, and whether it is a group's or a route's."""
        marks = ", ".join(f"count({quantity}) AS {quantity}" for quantity in FORECASTABLE)
        source = f"""(SELECT detector, count(of_group) AS grouped, {marks}
            FROM bin WHERE start >= ? AND start < ? GROUP BY detector)"""
        columns = ", ".join([_text("detector"), "grouped", *FORECASTABLE])
        return {
            Series(detector, quantity): bool(grouped)
            for detector, grouped, *counts in self._rows(columns, source, first, end)
            for quantity, count in zip(FORECASTABLE, counts, strict=True)
            if count
        }

    def readings_of(self, detectors: Collection[str], quantity: str, first: int, end: int) -> list[list[Any]]:
        """Detector, start, interval, value and quality."""
        quality = f"ifnull({_text(f'{quantity}_quality')}, '{OK}')"
        source = f"bin WHERE start >= ? AND start < ? AND {quantity} NOTNULL AND {_CHOSEN('bin')}"
        columns = f"{_text('detector')}, start, interval, {quantity}, {quality}"
        return self._rows(columns, source, first, end, _as_json(detectors))

    def forecasts_of(
        self, detectors: Collection[str], horizon: int, latest: int, first: int, end: int
    ) -> list[list[Any]]:
        """By a range of origins: those of one horizon, and all that the `latest` origin has.

        Detector, quantity, start, interval, horizon, value, low and high. The newest come last.
        """
        figures = ", ".join(f"{name} / {FORECAST_SCALE}" for name in ("value", "low", "high"))
        names = f"{_text('detector')}, {_text('quantity')}"
        source = f"""forecast WHERE origin >= ? AND origin < ? AND (horizon = ? OR origin = ?)
            AND {_CHOSEN("forecast")}"""
        columns = f"{names}, origin + horizon * interval, interval, horizon, {figures}"
        return self._rows(columns, source, first, min(end, latest + 1), horizon, latest, _as_json(detectors))

    def events_of(self, detectors: Collection[str], first: int, end: int) -> dict[tuple[str, int], str]:
        """Their names, by detector and start."""
        source = f"event WHERE start >= ? AND start < ? AND {_CHOSEN('event')}"
        columns = f"{_text('event.detector')}, start, {_text('event.name')}"
        return {
            (row[0], row[1]): row[2] for row in self._rows(columns, source, first, end, _as_json(detectors))
        }

    def thresholds(self, first: int, end: int) -> list[list[Any]]:
        """Detector, quantity, alert, above and below."""
        source = """(SELECT DISTINCT detector, quantity, alert, above, below
            FROM chance WHERE origin >= ? AND origin < ?)"""
        columns = f"{_text('detector')}, {_text('quantity')}, {_text('alert')}, above, below"
        return self._rows(columns, source, first, end)

    def alert_changes(self, first: int, end: int) -> list[AlertMessage]:
        """In order, from each alert's last one before the range. A day more, as one can be dated back."""
        source = """(SELECT message, max(time) FROM alert WHERE time < ?1 GROUP BY alert
            UNION ALL SELECT message, time FROM alert WHERE time >= ?1 AND time < ?2)"""
        rows = self._rows("message", source, first, end + DAY)
        return sorted(
            (msgspec.json.decode(text, type=AlertMessage) for (text,) in rows), key=lambda a: a.time
        )

    def _nearest(self, pick: str, side: str, time: float) -> int | None:
        source = f"""(SELECT {pick}(start) AS at FROM bin WHERE start {side} ?1
            UNION ALL SELECT {pick}(origin) FROM forecast WHERE origin {side} ?1)"""
        ((found,),) = self._db.execute(f"SELECT {pick}(at) FROM {source}", (time,)).fetchall()
        return None if found is None else int(found)

    def _rows(self, columns: str, source: str, *parameters: object) -> list[list[Any]]:
        """As one text. Row by row, the copy would stay locked while this thread waits for its turns."""
        query = f"SELECT json_group_array(json_array({columns})) FROM {source}"
        ((text,),) = self._db.execute(query, parameters).fetchall()
        return msgspec.json.decode(text, type=list[list[Any]])


def _as_json(names: Collection[str]) -> str:
    return msgspec.json.encode(list(names)).decode()
