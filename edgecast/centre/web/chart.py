"""The geometry of a day's chart. Both axes run from 0 to SIZE, and the page stretches them."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo

from edgecast.centre.web.day import Day, Point, Trace
from edgecast.engine.records import OK

SIZE = 1000
_Place = tuple[int, int]


class Chart:
    def __init__(self, trace: Trace, day: Day, zone: tzinfo) -> None:
        self._day, self._zone, self._points = day, zone, trace.points
        self._is_count = trace.quantity == "count"
        self._start, self._length = day.start.timestamp(), (day.end - day.start).total_seconds()
        good = [(point.observed or 0) * self._factor(point) for point in trace.points if point.quality == OK]
        expected = [
            (v or 0) * self._factor(point) for point in trace.points for v in (point.high, point.usual)
        ]
        # One impossible reading must not flatten the rest, nor a threshold that is far off.
        top = max(filter(None, good + expected), default=0)
        top = top or max((point.observed or 0 for point in trace.points), default=0)
        limits = [(one.alert, one.below if one.above is None else one.above) for one in trace.limits]
        self.limits = [(name, value) for name, value in limits if value is not None and value <= 2 * top]
        top = max([top, 1, *(value for _, value in self.limits)])
        unit = 10 ** math.floor(math.log10(top / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if 5 * unit * factor >= top)
        self.ticks = [step * at for at in range(math.ceil(top / step) + 1)]

    def x(self, time: datetime, later: float = 0) -> int:
        return round(SIZE * (time.timestamp() + later - self._start) / self._length)

    def y(self, value: float) -> int:
        return round(SIZE * (1 - min(value / self.ticks[-1], 1)))

    def hours(self) -> Iterator[tuple[int, str]]:
        """By the local clock, so a day of 23 or 25 hours is labelled truly."""
        midnight = datetime.combine(self._day.date, datetime.min.time(), self._zone)
        return ((self.x(midnight + timedelta(hours=hour)), f"{hour:02}:00") for hour in range(0, 25, 3))

    def readings(self) -> str:
        return self._line(lambda point: point.observed if point.quality == OK else None)

    def faults(self) -> str:
        faulty = (point for point in self._points if point.quality != OK)
        return "".join(_path([self._place(p, p.observed)]) for p in faulty if p.observed is not None)

    def forecast(self) -> str:
        return self._line(lambda point: point.forecast)

    def usual(self) -> str:
        return self._line(lambda point: point.usual)

    def band(self) -> str:
        sides = zip(self._runs(lambda point: point.high), self._runs(lambda point: point.low), strict=True)
        return "".join(_path(high + low[::-1]) + "z" for high, low in sides)

    def _line(self, value_of: Callable[[Point], float | None]) -> str:
        return "".join(map(_path, self._runs(value_of)))

    def _runs(self, value_of: Callable[[Point], float | None]) -> list[list[_Place]]:
        """A missing interval breaks the line. Ahead of now, the gaps between horizons do not."""
        runs: list[list[_Place]] = []
        last, now = None, self._day.now
        for point in self._points:
            if (value := value_of(point)) is not None:
                joined = last and (point.start - last.start).total_seconds() <= last.interval
                if not (joined or (last and now and last.start >= now and point.horizon)):
                    runs.append([])
                runs[-1].append(self._place(point, value))
                last = point
        return runs

    def _place(self, point: Point, value: float) -> _Place:
        return self.x(point.start, point.interval / 2), self.y(value * self._factor(point))

    def _factor(self, point: Point) -> float:
        """On the day that the interval changes, all counts are drawn for the later one."""
        return self._day.interval / point.interval if self._is_count and self._day.interval else 1


def _path(places: Sequence[_Place]) -> str:
    """With a round cap, `h0` makes a lone point a dot."""
    return "M" + " ".join(f"{x},{y}" for x, y in places) + "h0"
