"""A unit's present: its local time, whether its data is old, and its alerts in words."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import msgspec

from edgecast.formats.alert_message import AlertMessage
from edgecast.monitor.alerts import alert_text
from edgecast.monitor.pages import facts_of
from edgecast.monitor.view import UnitView

_LATE = 600  # seconds past two intervals


def zone_of(view: UnitView) -> tzinfo:
    """`UTC` itself if the unit names none that is known here."""
    return _zone(view.status.timezone if view.status else None)


@lru_cache(maxsize=64)
def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        return UTC


def local(instant: datetime, zone: tzinfo) -> datetime:
    return instant.astimezone(zone) if 1 < instant.year < 9999 else instant  # which could overflow


def is_stale(view: UnitView) -> bool:
    """Whether data has come, and no longer does."""
    interval = (view.status and view.status.interval) or 0
    return view.data_age is not None and view.data_age > 2 * interval + _LATE


def alert_words(alert: AlertMessage, timezone: str | None, current: bool) -> str:
    zone = _zone(timezone)
    times = {key: local(at, zone) for key in ("time", "since", "expected_at") if (at := getattr(alert, key))}
    return alert_text(msgspec.structs.replace(alert, **times), current)


def facts(view: UnitView) -> list[tuple[str, str]]:
    status = view.status
    if status and status.time:
        status = msgspec.structs.replace(status, time=local(status.time, zone_of(view)))
    return list(facts_of(msgspec.structs.replace(view, status=status)))
