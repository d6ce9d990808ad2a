"""Forecasts set against what came, and against the two baselines, on the scorecard's terms."""

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY, HOUR, WEEK
from edgecast.engine.metrics import ErrorSums, error_terms, ratio
from edgecast.lab.conditions import CONDITIONS, conditions_of
from edgecast.lab.report.scope import Chunk, ReportScope

MAX_PERIODS = 120
# The weekly average begins in the second week. With a smaller share of the points it is not quoted.
MIN_PAIRED_SHARE = 0.2


class ReportSums(ErrorSums):
    """With the page's rule for when the weekly average is quoted."""

    @property
    def has_weekly(self) -> bool:
        return self.paired_points > MIN_PAIRED_SHARE * self.points

    @property
    def skill_weekly(self) -> float | None:
        return super().skill_weekly if self.has_weekly else None

    def maes(self, paired: bool) -> list[float | None]:
        """Of edgecast, the last value and the weekly average, each over the same forecasts."""
        if paired:
            errors = self.paired_error, self.paired_last_error, self.weekly_error
            return [ratio(error, self.paired_points) for error in errors]
        return [self.mae, ratio(self.last_error, self.points), None]


class ForecastAligner:
    """Moves forecasts from the interval in which they were issued to the one that they are for."""

    def __init__(self, scope: ReportScope) -> None:
        self._scope = scope
        self._carried = np.empty((0, len(scope.series), len(scope.horizons), 4))
        self._next = 0

    def due(self, chunk: Chunk, last: Floats) -> Floats:
        """(interval, series, horizon, 4): value, low, high and the last value at the time."""
        interval, horizons, length = self._scope.interval, self._scope.horizons, len(chunk.starts)
        carried = self._carried[(chunk.starts[0] - self._next) // interval :]
        due = np.full((length + horizons[-1], *carried.shape[1:]), np.nan)
        due[: len(carried)] = carried
        for column, horizon in enumerate(horizons):
            due[horizon : horizon + length, :, column, :3] = chunk.issued[:, :, column]
            due[horizon : horizon + length, :, column, 3] = last
        self._carried, self._next = due[length:], chunk.starts[-1] + interval
        return due[:length]


class ErrorBreakdown:
    """Each array's last axis follows ReportSums."""

    def __init__(self, scope: ReportScope) -> None:
        self._scope = scope
        self._in_quantity = np.array(
            [[one.quantity == q for one in scope.series] for q in scope.quantities], float
        )
        self._in_quantity *= scope.pooled
        span = scope.end - scope.first
        self.period = HOUR if span <= 3 * DAY else DAY
        if span > MAX_PERIODS * DAY:
            self.period = WEEK * -(-span // (MAX_PERIODS * WEEK))
        first, last = scope.local(np.array([scope.first, scope.last])).tolist()
        self._zero = first - first % min(self.period, DAY)
        self.first_period = scope.first - (first - self._zero)
        shape = len(scope.horizons), len(ReportSums._fields)
        self.by_series = np.zeros((len(scope.series), *shape))
        self._by_condition = np.zeros((len(CONDITIONS), *self.by_series.shape))
        self.by_hour = np.zeros((24, len(scope.quantities), *shape))
        self.by_period = np.zeros(
            (max(last - self._zero, 0) // self.period + 1, len(scope.quantities), *shape)
        )

    def add(self, observed: Floats, local: Ints, due: Floats, weekly: Floats, conditions: Bools) -> None:
        """`observed` is NaN where there was no good reading. `conditions` is from the `Classifier`."""
        value, low, high, last = np.moveaxis(due, 3, 0)
        truth = np.where(np.isnan(value + last), np.nan, observed[:, :, None])
        terms = error_terms(value, low, high, last, weekly[:, :, None], truth, self._scope.interval)
        self.by_series += np.moveaxis(terms.sum(1), 0, -1)
        # For each series and sum, (condition, interval) times (interval, horizon).
        held = conditions.transpose(2, 0, 1).astype(float) @ terms.swapaxes(1, 2)
        self._by_condition += held.transpose(2, 1, 3, 0)
        pooled = np.moveaxis(self._in_quantity @ terms, 0, -1)
        np.add.at(self.by_hour, local % DAY // HOUR, pooled)
        periods = np.clip((local - self._zero) // self.period, 0, len(self.by_period) - 1)
        np.add.at(self.by_period, periods, pooled)

    def of_series(self, rows: int | Ints) -> list[ReportSums]:
        """One per horizon."""
        return [ReportSums.of(self.by_series[rows, column]) for column in range(len(self._scope.horizons))]

    def by_condition(self, quantity: str) -> dict[str, list[ReportSums]]:
        """Of the conditions that apply to the quantity, one per horizon."""
        totals = self._by_condition[:, self._scope.rows_of(quantity)].sum(1)
        sums = {name: list(map(ReportSums.of, own)) for name, own in zip(CONDITIONS, totals, strict=True)}
        return {name: sums[name] for name in conditions_of(quantity)}

    def by_quantity(self) -> dict[str, list[ReportSums]]:
        """Of the quantities that have been scored."""
        totals = {
            quantity: self.of_series(self._scope.rows_of(quantity)) for quantity in self._scope.quantities
        }
        return {quantity: sums for quantity, sums in totals.items() if sums[0].points}
