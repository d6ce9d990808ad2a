"""One local day of a unit, series by series, from its copy."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import msgspec

from edgecast.centre.web.log import CopyReader
from edgecast.centre.web.paging import Paging, page_of
from edgecast.centre.web.unit import zone_of
from edgecast.engine.records import CLEAR, OK, Series
from edgecast.formats.payloads import MAX_INSTANT, as_time
from edgecast.monitor.findings import faulty_detectors
from edgecast.monitor.terminal import natural_key
from edgecast.monitor.view import UnitView
from edgecast.store.reader import unreadable

SERIES_A_PAGE = 18
USUAL_WEEKS = 4
_AT_ONCE = 32  # series in one query, which keeps the copy's lock short


class Choice(NamedTuple):
    day: dt.date | None = None  # by default the latest
    horizon: int | None = None  # by default the nearest
    search: str = ""
    detector: str | None = None
    page: int | None = None


class Point(msgspec.Struct, omit_defaults=True, gc=False):
    start: dt.datetime
    interval: int
    observed: float | None = None
    quality: str | None = None  # of the reading
    horizon: int | None = None
    forecast: float | None = None
    low: float | None = None
    high: float | None = None
    usual: float | None = None
    event: str | None = None


class Mark(msgspec.Struct):
    kind: str  # event, expected or active
    name: str
    start: dt.datetime
    end: dt.datetime


class Limit(msgspec.Struct):
    alert: str
    above: float | None
    below: float | None


class Trace(msgspec.Struct):
    detector: str
    quantity: str
    kind: str | None  # group or route
    health: str | None  # now, so only on the latest day
    mae: float | None = None  # of the day's forecasts, against its good readings
    coverage: float | None = None
    points: list[Point] = []
    marks: list[Mark] = []
    limits: list[Limit] = []


class Day(msgspec.Struct):
    date: dt.date
    timezone: str
    start: dt.datetime
    end: dt.datetime
    latest: dt.date
    paging: Paging
    now: dt.datetime | None = None  # the end of the unit's last interval
    earlier: dt.date | None = None  # the nearest days with data
    later: dt.date | None = None
    interval: int | None = None
    horizon: int | None = None
    horizons: list[int] = []
    series: list[Trace] = []


def read_day(path: Path, view: UnitView, choice: Choice) -> Day:
    """Raises EdgecastError if the copy cannot be read."""
    zone = zone_of(view)
    if not path.exists():
        today = dt.datetime.now(zone).date()
        return _empty_day(choice.day or today, today, zone)
    with CopyReader.open(path, "the copy") as copy:
        try:
            return _DayReader(copy, view, choice).day
        except (ValueError, TypeError, OverflowError) as error:  # damage that SQLite does not notice
            raise unreadable("the copy", error) from error


def _empty_day(date: dt.date, latest: dt.date, zone: dt.tzinfo) -> Day:
    start, end = map(as_time, _bounds(date, zone))
    return Day(date, str(zone), start, end, latest, Paging(1, 1, 0))


def _bounds(date: dt.date, zone: dt.tzinfo) -> tuple[int, int]:
    midnight = dt.datetime.combine(date, dt.time(), zone)
    return int(midnight.timestamp()), int((midnight + dt.timedelta(1)).timestamp())


class _DayReader:
    def __init__(self, copy: CopyReader, view: UnitView, choice: Choice) -> None:
        self._copy, self._view = copy, view
        self._zone = zone = zone_of(view)
        self._local = cache(lambda time: dt.datetime.fromtimestamp(time, zone))
        # What the unit last said bounds it, as a wrong clock may have left rows in the future.
        said = max((one.origin.timestamp() for one in view.forecasts), default=MAX_INSTANT)
        self._origin = copy.last_time(said + 1) or int(dt.datetime.now(zone).timestamp())
        latest = self._local(self._origin).date()
        self.day = day = _empty_day(choice.day or latest, latest, zone)
        self._first, self._end = first, end = _bounds(day.date, zone)
        earlier, later = copy.last_time(first), copy.first_time(end)
        day.earlier, day.later = (self._local(at).date() if at else None for at in (earlier, later))

        issued = copy.last_round(first, end)
        day.interval = issued[0][3] if issued else view.status.interval if view.status else None
        day.horizons = sorted({row[2] for row in issued})
        day.horizon = choice.horizon if choice.horizon in day.horizons else min(day.horizons, default=None)
        day.now = as_time(self._origin + (day.interval or 0))
        series = {Series(*row[:2]): False for row in issued} | copy.measured(first, end)
        traces, day.paging = page_of(self._chosen(series, choice), choice.page, SERIES_A_PAGE)
        day.series = list(traces)
        for at in range(0, len(traces), _AT_ONCE):
            self._add_points(traces[at : at + _AT_ONCE])
        self._add_alerts({Series(trace.detector, trace.quantity): trace for trace in traces})

    def _chosen(self, series: dict[Series, bool], choice: Choice) -> list[Trace]:
        """On the latest day, those with an alert or a fault come first. Then groups and routes."""
        view, words = self._view, choice.search.casefold().split()
        kinds = {one.detector: one.kind for one in view.forecasts}
        present = self.day.date == self.day.latest
        states = (view.status.detectors if view.status and present else None) or {}
        alerted = {alert.detector for alert in view.alerts if alert.state != CLEAR}
        urgent = alerted | faulty_detectors(view.status).keys() if present else set()
        traces = []
        for (name, quantity), grouped in series.items():
            kind = kinds.get(name) or ("group" if grouped else None)
            health = states[name].state if name in states else None
            text = f"{name} {quantity} {kind or ''} {health or ''}".casefold()
            if choice.detector in (None, name) and all(word in text for word in words):
                traces.append(Trace(name, quantity, kind, health))
        return sorted(
            traces, key=lambda t: (t.detector not in urgent, not t.kind, natural_key(t.detector), t.quantity)
        )

    def _add_points(self, traces: Sequence[Trace]) -> None:
        copy, day, first, end = self._copy, self.day, self._first, self._end
        names, quantities = {trace.detector for trace in traces}, {trace.quantity for trace in traces}
        points: dict[tuple[str, str], dict[int, Point]] = defaultdict(dict)
        for quantity in quantities:
            for name, start, interval, value, quality in copy.readings_of(names, quantity, first, end):
                points[name, quantity][start] = Point(as_time(start), interval, value, quality)
        if day.horizon and day.interval:
            since = first - day.horizon * day.interval
            for name, quantity, start, interval, *figures in copy.forecasts_of(
                names, day.horizon, self._origin, since, end
            ):
                if first <= start < end:
                    point = points[name, quantity].setdefault(start, Point(as_time(start), interval))
                    point.horizon, point.forecast, point.low, point.high = figures
        for quantity in quantities:
            for name, start, interval, value in self._usual(names, quantity):
                point = points[name, quantity].setdefault(start, Point(as_time(start), interval))
                if point.interval == interval:
                    point.usual = value
        events = copy.events_of(names, first, end)
        for trace in traces:
            for start, point in sorted(points[trace.detector, trace.quantity].items()):
                trace.points.append(point)
                point.event = events.get((trace.detector, start))
            trace.marks = _event_marks(trace.points)
            trace.mae, trace.coverage = _scores(trace.points)

    def _usual(self, names: set[str], quantity: str) -> Iterator[tuple[str, int, int, float]]:
        """Detector, start, interval, and the median of good, ordinary readings at that time of the week."""
        date, interval = self.day.date, self.day.interval
        seen = defaultdict(list)

        @cache
        def same_time(start: int) -> int:
            return int(dt.datetime.combine(date, self._local(start).timetz()).timestamp())

        for weeks in range(1, USUAL_WEEKS + 1):
            bounds = _bounds(date - dt.timedelta(weeks=weeks), self._zone)
            events = self._copy.events_of(names, *bounds)
            for name, start, length, value, quality in self._copy.readings_of(names, quantity, *bounds):
                if quality == OK and length == (interval or length) and (name, start) not in events:
                    seen[name, same_time(start), length].append(value)
        return ((*key, round(median(values), 3)) for key, values in seen.items())

    def _add_alerts(self, traces: dict[Series, Trace]) -> None:
        day = self.day
        for detector, quantity, *limit in self._copy.thresholds(self._first, self._end):
            if trace := traces.get(Series(detector, quantity)):
                trace.limits.append(Limit(*limit))
        ends: dict[str, dt.datetime] = {}
        for alert in reversed(self._copy.alert_changes(self._first, self._end)):
            start, end = min(alert.since, alert.time), ends.get(alert.name, day.now or day.end)
            ends[alert.name] = alert.time if alert.state == CLEAR else start
            trace = traces.get(Series(alert.detector, alert.quantity))
            if trace and alert.state != CLEAR and start < day.end and end > day.start and start <= end:
                trace.marks.append(Mark(alert.state, alert.name, max(start, day.start), min(end, day.end)))
        for trace in traces.values():
            trace.marks.sort(key=lambda mark: mark.start)


def _scores(points: Sequence[Point]) -> tuple[float | None, float | None]:
    scored = [
        (abs(p.observed - p.forecast), (p.low or 0) <= p.observed <= (p.high or 0))
        for p in points
        if p.quality == OK and p.observed is not None and p.forecast is not None
    ]
    if not scored:
        return None, None
    errors, inside = zip(*scored, strict=True)
    return round(fmean(errors), 3), round(fmean(inside), 3)


def _event_marks(points: Sequence[Point]) -> list[Mark]:
    marks: list[Mark] = []
    before = None
    for point in points:
        end = point.start + dt.timedelta(seconds=point.interval)
        if point.event and point.event == before:
            marks[-1].end = end
        elif point.event:
            marks.append(Mark("event", point.event, point.start, end))
        before = point.event
    return marks
