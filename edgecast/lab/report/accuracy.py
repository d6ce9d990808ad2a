"""Forecasts set against what came, and against the two baselines, on the scorecard's terms."""

from typing import NamedTuple, Self

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.durations import DAY, HOUR, WEEK
from edgecast.engine.forecast.scores import GOOD_GEH
from edgecast.engine.observe.profile import EPOCH_WEEKDAY
from edgecast.lab.report.frame import GOOD, Frame, Stretch, carried_forward

MOST_PERIODS = 120
# The weekly average begins in the second week. With a smaller share of the points it is not quoted.
FAIR_SHARE = 0.2


class Sums(NamedTuple):
    """Over some forecasts. The last four are over those for which there was a weekly average."""

    points: float
    observed: float
    error: float
    last_error: float
    covered: float
    good_geh: float
    paired: float
    paired_error: float
    paired_last_error: float
    weekly_error: float

    @classmethod
    def of(cls, terms: Floats) -> Self:
        return cls(*terms.reshape(-1, len(cls._fields)).sum(0).tolist())

    @property
    def mean(self) -> float | None:
        return _ratio(self.observed, self.points)

    @property
    def mae(self) -> float | None:
        return _ratio(self.error, self.points)

    @property
    def relative_error(self) -> float | None:
        return _ratio(self.error, self.observed)

    @property
    def coverage(self) -> float | None:
        return _ratio(self.covered, self.points)

    @property
    def geh(self) -> float | None:
        return _ratio(self.good_geh, self.points)

    @property
    def has_weekly(self) -> bool:
        return self.paired > FAIR_SHARE * self.points

    @property
    def skill_last(self) -> float | None:
        return _ratio(self.last_error - self.error, self.last_error)

    @property
    def skill_weekly(self) -> float | None:
        return _ratio(self.weekly_error - self.paired_error, self.weekly_error) if self.has_weekly else None

    def maes(self, paired: bool) -> list[float | None]:
        """Of edgecast, the last value and the weekly average, each over the same forecasts."""
        if paired:
            errors = self.paired_error, self.paired_last_error, self.weekly_error
            return [_ratio(error, self.paired) for error in errors]
        return [self.mae, _ratio(self.last_error, self.points), None]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 1e-9 else None


class Baselines:
    """The last good value, and the mean at that time of week. A unit logs neither, so they are made anew."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._last = np.full(len(frame.series), np.nan)
        self._totals = np.zeros((WEEK // frame.interval, len(frame.series)), np.float32)
        self._weeks = np.zeros(self._totals.shape, np.uint16)

    def week(self) -> Floats:
        """(slot, series), from Monday 00:00 local time."""
        return self._means(np.arange(len(self._totals)))

    def step(self, stretch: Stretch, local: Ints) -> tuple[Floats, Floats]:
        """The last value once each interval had closed, and the weekly average before it had."""
        good = stretch.states == GOOD
        last = carried_forward(self._last, stretch.values, good)[1:]
        self._last = last[-1]

        slots = (local + EPOCH_WEEKDAY * DAY) % WEEK // self._frame.interval
        weekly = self._means(slots)
        # A slot comes twice when the clocks go back, and += would add only one of them.
        np.add.at(self._totals, slots, np.where(good, stretch.values, 0).astype(np.float32))
        np.add.at(self._weeks, slots, good.astype(np.uint16))
        return last, weekly

    def _means(self, slots: Ints) -> Floats:
        weeks = self._weeks[slots]
        return np.where(weeks > 0, self._totals[slots] / np.maximum(weeks, 1), np.nan)


class Waiting:
    """Moves forecasts from the interval in which they were issued to the one that they are for."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._carried = np.empty((0, len(frame.series), len(frame.horizons), 4))
        self._next = 0

    def due(self, stretch: Stretch, last: Floats) -> Floats:
        """(interval, series, horizon, 4): value, low, high and the last value at the time."""
        interval, horizons, length = self._frame.interval, self._frame.horizons, len(stretch.starts)
        carried = self._carried[(stretch.starts[0] - self._next) // interval :]
        due = np.full((length + horizons[-1], *carried.shape[1:]), np.nan)
        due[: len(carried)] = carried
        for column, horizon in enumerate(horizons):
            due[horizon : horizon + length, :, column, :3] = stretch.issued[:, :, column]
            due[horizon : horizon + length, :, column, 3] = last
        self._carried, self._next = due[length:], stretch.starts[-1] + interval
        return due[:length]


class Accuracy:
    """Each array's last axis follows Sums."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._members = np.array(
            [[one.quantity == q for one in frame.series] for q in frame.quantities], float
        )
        span = frame.end - frame.first
        self.period = HOUR if span <= 3 * DAY else DAY
        if span > MOST_PERIODS * DAY:
            self.period = WEEK * -(-span // (MOST_PERIODS * WEEK))
        first, last = frame.local(np.array([frame.first, frame.last])).tolist()
        self._zero = first - first % min(self.period, DAY)
        self.first_period = frame.first - (first - self._zero)
        shape = len(frame.horizons), len(Sums._fields)
        self.by_series = np.zeros((len(frame.series), *shape))
        self.by_hour = np.zeros((24, len(frame.quantities), *shape))
        self.by_period = np.zeros(
            (max(last - self._zero, 0) // self.period + 1, len(frame.quantities), *shape)
        )

    def add(self, stretch: Stretch, local: Ints, due: Floats, weekly: Floats) -> None:
        value, low, high, last = np.moveaxis(due, 3, 0)
        truth = np.where(stretch.states == GOOD, stretch.values, np.nan)[:, :, None]
        error, last_error = abs(value - truth), abs(last - truth)
        weekly_error = abs(weekly[:, :, None] - truth)
        scored = ~np.isnan(error + last_error)
        paired = scored & ~np.isnan(weekly_error)
        hourly = HOUR / self._frame.interval
        good_geh = 2 * hourly * error * error < GOOD_GEH**2 * np.maximum(value + truth, 1e-9)
        of_all = 1, truth, error, last_error, (low <= truth) & (truth <= high), good_geh
        columns = [np.where(scored, term, 0.0) for term in of_all]
        columns += [np.where(paired, term, 0.0) for term in (1, error, last_error, weekly_error)]
        self.by_series += np.stack([column.sum(0) for column in columns], axis=-1)
        pooled = np.stack([self._members @ column for column in columns], axis=-1)
        np.add.at(self.by_hour, local % DAY // HOUR, pooled)
        periods = np.clip((local - self._zero) // self.period, 0, len(self.by_period) - 1)
        np.add.at(self.by_period, periods, pooled)

    def of_quantity(self, quantity: str) -> list[Sums]:
        """One per horizon."""
        return [Sums.of(terms) for terms in self.by_series[self._frame.rows_of(quantity)].swapaxes(0, 1)]
