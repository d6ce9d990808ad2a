"""The latest forecasts in a unit's database."""

import sqlite3
from contextlib import closing
from pathlib import Path

from edgecast.formats.payloads import Step, as_time
from edgecast.monitor.view import Outlook
from edgecast.store.reader import DatabaseReader


def latest_forecasts(database: Path, until: float) -> list[Outlook]:
    """Raises sqlite3.Error."""
    with closing(DatabaseReader(database)) as db:
        rows = db.latest_forecasts(until)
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
