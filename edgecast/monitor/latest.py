"""The latest forecasts in a unit's database. Only the tables' ends are read, so size does not matter."""

import sqlite3
from contextlib import closing
from pathlib import Path

from edgecast.formats.payloads import Step, as_time
from edgecast.monitor.view import Outlook
from edgecast.store.read_only import connect_read_only

_LATEST = """
    SELECT detector.text, quantity.text, origin,
        CASE quantity.text WHEN 'count' THEN count WHEN 'speed' THEN speed ELSE travel_time END,
        coalesce((SELECT text FROM name WHERE id = forecast.quality), 'ok'),
        horizon, forecast.interval, value / 1000.0, low / 1000.0, high / 1000.0
    FROM forecast
    CROSS JOIN name AS detector ON detector.id = forecast.detector
    CROSS JOIN name AS quantity ON quantity.id = forecast.quantity
    LEFT JOIN bin ON bin.start = origin AND bin.detector = forecast.detector
    WHERE origin = (SELECT max(origin) FROM forecast WHERE origin <= ?)
    ORDER BY forecast.detector, forecast.quantity, horizon
"""


def latest_forecasts(database: Path, until: float) -> list[Outlook]:
    """Raises sqlite3.Error."""
    with closing(connect_read_only(database)) as db:
        rows = db.execute(_LATEST, (until,)).fetchall()
    outlooks: dict[tuple[str, str], Outlook] = {}
    try:
        for detector, quantity, origin, observed, quality, horizon, interval, *band in rows:
            seen = None if observed is None else float(observed)
            first = Outlook(str(detector), str(quantity), as_time(origin), seen, str(quality), [])
            step = Step(horizon, as_time(origin + horizon * interval), *map(float, band))
            outlooks.setdefault((detector, quantity), first).forecasts.append(step)
    except (TypeError, ValueError, OverflowError, OSError):
        raise sqlite3.DatabaseError("a row is damaged") from None
    return list(outlooks.values())
