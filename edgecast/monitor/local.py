"""This unit, from its state folder. It only reads, and never asks the daemon, which may be at fault."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edgecast.errors import EdgecastError
from edgecast.formats.payloads import Step, as_time
from edgecast.formats.status import Status, read_status
from edgecast.monitor.alerts import are_current
from edgecast.monitor.findings import LOG, Finding, findings_of, level_of
from edgecast.monitor.view import LatestForecast, UnitView
from edgecast.store.folder import DATABASE_FILE, STASH_FILE, is_running
from edgecast.store.reader import DatabaseReader

_START = f"Start it: `sudo systemctl start edgecast`. If it does not stay up, see `{LOG}`."


def read_unit(site: str, folder: Path, now: float) -> UnitView:
    try:
        running = folder.exists() and is_running(folder)
        status, unreadable = _status(folder)
    except PermissionError:
        raise EdgecastError(f"you may not read {folder}; use sudo, or join the group edgecast") from None
    silent_for = now - status.time.timestamp() if status and status.time else None
    if running and status and status.state != "stopped":
        state, findings = str(status.state), findings_of(status, silent_for)
    elif running:
        advice = "After an upgrade it may learn from its log for some minutes. Look again."
        state, findings = "starting", [Finding("warning", "starting", "the daemon is starting", advice)]
    else:
        how = "was stopped" if status and status.state == "stopped" else "ended without a clean stop"
        text = f"the daemon {how}" if status or unreadable else f"the daemon has never run on {folder}"
        state, findings = "not running", [Finding("critical", "not_running", text, _START)]
    forecasts: list[LatestForecast] = []
    try:
        forecasts = _latest_forecasts(folder / DATABASE_FILE, status)
    except sqlite3.Error as error:
        if state != "starting":
            advice = "Restart the daemon: it sets a damaged file aside and saves what it can."
            unreadable.append(Finding("warning", "unreadable", f"cannot read the database: {error}", advice))
    findings += unreadable
    age = _data_age(status, silent_for, now)
    with suppress(OSError):  # the status is renewed once an interval; what has trickled in since is stashed
        age = age and min(age, int(abs(now - (folder / STASH_FILE).stat().st_mtime)))
    alerts, current = (status.alerts if status else None) or [], are_current(state, findings)
    return UnitView(site, level_of(findings), state, age, findings, status, forecasts, alerts, current)


def _status(folder: Path) -> tuple[Status | None, list[Finding]]:
    try:
        return read_status(folder), []
    except EdgecastError as error:
        return None, [Finding("warning", "unreadable", str(error), "If this lasts, check the card.")]


def _latest_forecasts(database: Path, status: Status | None) -> list[LatestForecast]:
    """Raises sqlite3.Error."""
    if not database.exists():
        return []
    # The site's time may have been set back, which leaves later rows behind.
    until = status.origin.timestamp() + 3600 if status and status.origin else float("inf")
    with closing(DatabaseReader(database)) as db:
        rows = db.latest_forecasts(until)
    series: dict[tuple[str, str], LatestForecast] = {}
    kinds = (status.groups if status else None) or {}
    try:
        for detector, quantity, origin, observed, quality, horizon, interval, *band in rows:
            seen = None if observed is None else float(observed)
            first = LatestForecast(
                str(detector), str(quantity), as_time(origin), seen, str(quality), [], kinds.get(detector)
            )
            value, low, high = map(float, band)
            step = Step(horizon, as_time(origin + horizon * interval), value, low, high)
            series.setdefault((detector, quantity), first).forecasts.append(step)
    except (TypeError, ValueError, OverflowError, OSError):
        raise sqlite3.DatabaseError("a row is damaged") from None
    return list(series.values())


def _data_age(status: Status | None, silent_for: float | None, now: float) -> int | None:
    if status and status.data_age is not None:
        return status.data_age + int(max(silent_for or 0, 0))
    # Nothing has come since the daemon started, so only the stamps can tell.
    stamps = [one.last for one in (status.detectors or {}).values() if one.last] if status else []
    if status and stamps and status.clock and status.clock.mode == "system":
        return int(max(now - max(stamps).timestamp() - (status.interval or 0), 0))
    return None
