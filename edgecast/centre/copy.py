"""One site's messages into the copy of its log. Taking them again changes nothing."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgecast.centre.applied import Applied
from edgecast.engine.durations import DAY
from edgecast.engine.plan import UNUSUAL
from edgecast.engine.records import OK
from edgecast.engine.settings import FORECASTABLE, MAX_HORIZON, MAX_HORIZONS, is_interval
from edgecast.errors import Rejected
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.corrections import CorrectionsMessage, Edit
from edgecast.formats.payloads import MAX_INSTANT, ForecastMessage, Instant, decode, decompressed, split_batch
from edgecast.formats.topics import checked_detector
from edgecast.mqtt.wire import Message
from edgecast.problems import Problems
from edgecast.store import edits, retention, rows
from edgecast.store.database import is_damage, open_database, salvage, set_aside
from edgecast.store.folder import DATABASE_FILE
from edgecast.store.schema import FORECAST_SCALE

_FORECAST = msgspec.json.Decoder(ForecastMessage)
_ALERT = msgspec.json.Decoder(AlertMessage)
_CORRECTIONS = msgspec.json.Decoder(CorrectionsMessage)
_LARGEST_VALUE = 1e15
# It fills a gap only. Whatever else the unit has logged comes as a correction, which must stand.
_OBSERVED = """
    INSERT INTO bin (start, detector, interval, {0}, {0}_quality, of_group)
    VALUES (?, ?, ?, ?, nullif(?, 0), nullif(?, 0))
    ON CONFLICT DO UPDATE SET {0} = excluded.{0}, {0}_quality = excluded.{0}_quality
    WHERE {0} ISNULL AND detail ISNULL AND interval = excluded.interval
"""
_FUTURE = "SELECT start FROM bin WHERE start >= ? AND detector = ? AND count_quality = ?"


class Limits(NamedTuple):
    retention_days: int
    max_database_mb: float


def keep(folder: Path, messages: Sequence[Message], limits: Limits, wall: float, problems: Problems) -> None:
    """In one transaction. Raises sqlite3.Error and OSError, after which it may be tried again."""
    path = folder / DATABASE_FILE
    try:
        with closing(open_database(path, single_file=True)) as db, db.atomic():
            copy = _Copy(db.conn, wall)
            # An alert's message has the threshold that its chances need.
            for message in sorted(messages, key=lambda one: one.topic.split("/")[2] != "alert"):
                try:
                    copy.take(message)
                except Rejected as error:
                    problems.reject(message.topic, error)
            if copy.latest is not None:
                _prune(db.conn, path, *copy.latest, limits, wall)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if is_damage(error):
            damaged = set_aside(path)
            problems.report("database", f"a copy was damaged ({error}) and is set aside as {damaged}", DAY)
            with closing(open_database(path, single_file=True)) as db:
                salvage(damaged, db)
        raise sqlite3.Error(error) from error


def _prune(
    db: sqlite3.Connection, path: Path, origin: int, interval: int, limits: Limits, wall: float
) -> None:
    """Rows grow old by the site's time, but never faster than by the centre's."""
    time = int(min(origin, wall))
    retention.prune_by_age(db, time - limits.retention_days * DAY, interval)
    retention.make_room(db, path, retention.size_limit(limits.max_database_mb), time, interval)


class _Copy:
    def __init__(self, connection: sqlite3.Connection, wall: float) -> None:
        self._applied, self._wall = Applied.load(connection), wall
        self._db, self._names = connection, rows.NameIds(connection)
        self.latest: tuple[int, int] | None = None  # the origin and interval of the last forecast

    def take(self, message: Message) -> None:
        kind, payload = message.topic.split("/")[2], message.payload
        if not payload:  # it only clears what the broker retains
            return
        if kind == "alert":
            self._take_alert(decode(payload, _ALERT))
        elif kind == "corrections":
            self._take_corrections(decode(decompressed(payload), _CORRECTIONS))
        else:
            for one in split_batch(payload) if kind == "batch" else [payload]:
                self._take_forecast(decode(one, _FORECAST))

    def _take_forecast(self, forecast: ForecastMessage) -> None:
        db, names, origin, interval = self._db, self._names, _seconds(forecast.origin), forecast.interval
        _check_forecast(forecast)
        if origin < self._applied.edited_before.get(forecast.detector, 0):
            return
        detector, quantity = names[forecast.detector], names[forecast.quantity]
        self.latest, quality = (origin, interval), names.quality(forecast.quality)
        bands = [
            (step.horizon, interval, *(round(x * FORECAST_SCALE) for x in (step.value, step.low, step.high)))
            for step in forecast.forecasts
        ]
        db.executemany(rows.INSERT_FORECAST, [(origin, detector, quantity, *band, quality) for band in bands])
        if forecast.observed is not None:
            # Only a correction says what the fault was.
            flag = names.quality("faulty" if forecast.quality == "estimated" else OK)
            row = origin, detector, interval, forecast.observed, flag, bool(forecast.kind)
            db.execute(_OBSERVED.format(forecast.quantity), row)
        for step in forecast.forecasts:
            if step.event:
                event = origin + step.horizon * interval, detector, names[step.event]
                db.execute("INSERT OR REPLACE INTO event VALUES (?, ?, ?)", event)
            for alert, chance in (step.chances or {}).items():
                if limits := self._threshold_of(alert):
                    key = origin, names[alert], step.horizon, interval
                    db.execute(
                        rows.INSERT_CHANCE,
                        (*key, round(chance * FORECAST_SCALE), detector, quantity, *limits),
                    )

    def _take_alert(self, alert: AlertMessage) -> None:
        time, text = _seconds(alert.time), msgspec.json.encode(alert).decode()
        checked_detector(alert.name.removeprefix(f"{UNUSUAL}/"))
        if alert.above is not None or alert.below is not None:
            limits = msgspec.json.encode((alert.above, alert.below))
            self._db.execute(
                "INSERT OR REPLACE INTO state VALUES (?, ?)", (f"threshold:{alert.name}", limits)
            )
        if alert.previous:
            self._db.execute(rows.INSERT_ALERT, (time, alert.name, alert.state, text))

    def _threshold_of(self, alert: str) -> list[float | None] | None:
        found = self._db.execute("SELECT value FROM state WHERE key = ?", (f"threshold:{alert}",)).fetchone()
        return msgspec.json.decode(found[0], type=list[float | None]) if found else None

    def _take_corrections(self, message: CorrectionsMessage) -> None:
        bins = []
        for logged in message.intervals:
            checked_detector(logged.detector)
            _check_interval(logged.interval)
            bins.append(rows.MarkedBin(logged.bin(), "imported" in logged.marks, "forgotten" in logged.marks))
        if not self._applied.add(message.serial):
            return
        # Imports only fill in, since the copy may have measurements that a new card lacks.
        if imported := [marked for marked in bins if marked.imported]:
            edits.add_bins(self._db, imported)
        for marked in bins:
            if not marked.imported:
                edits.put_bin(self._db, marked, self._names)
        if message.edit:
            self._take_edit(message.edit)
        self._applied.save(self._db)

    def _take_edit(self, edit: Edit) -> None:
        """Forecasts from after the edit may have come ahead of it, so it leaves their rows."""
        names, before = [checked_detector(edit.detector)], _seconds(edit.before)
        names += [checked_detector(edit.new_name)] if edit.new_name else []
        self._applied.edited_before |= dict.fromkeys(names, min(before, int(self._wall)))
        ahead = self._db.execute(
            _FUTURE, (before, self._names[edit.detector], self._names["future"])
        ).fetchall()
        for table, row_edit in edits.row_edits(edit.detector, edit.new_name or None, edit.delete).items():
            for (start,) in ahead:
                row_edit(self._db, (start, start + 1))
            end = before
            while end > -edits.END_OF_TIME:
                end, _ = edits.edit_before(end, table, row_edit, self._db)


def _check_forecast(forecast: ForecastMessage) -> None:
    steps = forecast.forecasts
    for name in (forecast.detector, forecast.quality, *(step.event for step in steps if step.event)):
        checked_detector(name)
    _check_interval(forecast.interval)
    if forecast.quantity not in FORECASTABLE:
        raise Rejected("invalid", f"`quantity` is none of {', '.join(FORECASTABLE)}")
    if len(steps) > MAX_HORIZONS or not all(1 <= step.horizon <= MAX_HORIZON for step in steps):
        raise Rejected("invalid", f"there must be at most {MAX_HORIZONS} horizons, from 1 to {MAX_HORIZON}")
    if not 0 <= (forecast.observed or 0) <= _LARGEST_VALUE or not all(
        0 <= step.low <= step.value <= step.high <= _LARGEST_VALUE
        and all(0 <= chance <= 1 for chance in (step.chances or {}).values())
        for step in steps
    ):
        raise Rejected("invalid", "a number is out of range")


def _check_interval(seconds: int) -> None:
    if not is_interval(seconds):
        raise Rejected("invalid", f"no unit has an interval of {seconds} s")


def _seconds(time: Instant) -> int:
    if not 0 <= (seconds := int(time.timestamp())) <= MAX_INSTANT:
        raise Rejected("invalid", "a time is outside the years 1970 to 2199")
    return seconds
