"""The terms that the inputs are defined in, and the scale on which the models forecast."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.forecast.analogs import Analogs
from edgecast.engine.forecast.beat import Beat
from edgecast.engine.observe.observation import Observation
from edgecast.engine.observe.profile import SlotStats
from edgecast.engine.observe.residuals import DAILY, MEDIUM, SHORT, ResidualStats, Signals, soften
from edgecast.engine.scale import LOWEST
from edgecast.engine.settings import Settings

# Added before dividing: to a height on the model scale, and to a spread or volatility in noise units.
LEAST_HEIGHT, LEAST_SPREAD = 0.3, 0.3
ANOMALY = 3  # noise units at which a departure is half an anomaly
SURGE = 0.5  # a surplus of this share of the height is as likely extra vehicles as a busier day
CONFIRMED = 3  # up to this many times the daily mean surplus is a new level, not a surge
SLOPE_FACTOR = 0.3  # brings the profile's rise to the size of the other inputs
LONG_BEFORE = 6  # hours before an event's end; as good as no event
SEVERAL_DAYS = 1.5  # of support; the shape of a single day may be that of a fault


class Scaling(NamedTuple):
    """How a model's output becomes a value. Arrays are (series, horizon or 1, interval)."""

    anchor: Floats  # the output times `scale` is added to this
    scale: Floats
    known: Bools  # the profile has something to say; if not, the anchor is the forecast
    weight: Floats  # what one unit of error costs, against the series' usual; 0 if there is nothing to learn
    profile_error: Floats  # the mean absolute error of the profile alone, on the model scale
    # As in `ResidualStats`:
    typical: Floats
    age: Floats
    lowest: Floats
    highest: Floats


class Terms:
    """A run of intervals. The last axis has every series, for one interval after another.

    Terms about the target have a horizon axis before it. Differences are in noise units.
    """

    def __init__(
        self, run: Observation, is_count: Bools, analogs: Analogs, beat: Beat, settings: Settings
    ) -> None:
        arrays = run.profile, run.days, run.scaled, run.covariates, run.neighbours_ahead, run.trend
        profile, days, values, covariates, ahead, trend = map(_flat, arrays)
        effect, hours = _flat(run.event_effect), _flat(run.hours_from_end)
        self._stats = stats = ResidualStats._make(map(_flat, run.residuals))
        self.settings, self.intervals, self._missing = settings, len(run.origins), values != values
        self.covariates, self.neighbours = covariates.T, stats.neighbours.T
        self.neighbours_weekday, self.neighbours_trend = ahead[:, :-1].T, ahead[:, -1]
        self.noise = noise = stats.noise
        self.trend, self.event = trend / noise, effect.T / noise
        self.hours_from_end = np.fmax(hours.T[1:], -LONG_BEFORE)
        sizes = np.square(self.event)
        self.event_share = 1 - 1 / (1 + 0.25 * (sizes[0] + sizes[1:]))

        self.is_count = _flat(is_count[None].repeat(self.intervals, 0).astype(np.float32))
        self.horizon = np.array(settings.horizons)[:, None]
        slots = (self.horizon + run.slots) % settings.slots
        self.hour = (slots * 24 / settings.slots).repeat(len(is_count), 1)
        self.rest_day = run.rest_days.repeat(len(is_count))

        profile = np.ascontiguousarray(profile.T)
        self._profile, in_noise_units = SlotStats(*profile), profile / noise
        self.now, self.ahead = SlotStats(*in_noise_units[:, 0]), SlotStats(*in_noise_units[:, 1:])
        heights = np.maximum(self._profile.usual, LOWEST)
        self.height, self.support = heights[1:], self._profile.support[1:]
        self.youth = 2 / np.sqrt(self.support + 0.5)
        self.slope = (self.ahead.usual - self.now.usual) * SLOPE_FACTOR
        self.spread_now, self.spread = self.now.spread + LEAST_SPREAD, self.ahead.spread + LEAST_SPREAD
        self.spread_change = self.spread / self.spread_now

        self.latest = Signals(*stats.latest.T)
        self.means = means = Signals(*np.ascontiguousarray(stats.means.transpose(1, 2, 0)))
        self.residual, self.lags = self.latest.residual / noise, stats.lags.T / noise
        self.mean = means.residual / noise
        self.mean_short, self.volatility = self.mean[SHORT], means.volatility[SHORT]
        self.log_volatility = np.log(self.volatility + LEAST_SPREAD)
        square = self.mean_short * self.mean_short
        self.anomaly = square / (square + ANOMALY**2)
        # Of the residual with the one before, and with the medium mean.
        self.autocorrelation = stats.products.T[1:] / (stats.products[:, 0] + 0.05)
        self.mean_height = np.where(means.height[DAILY] > 0, means.height[DAILY] + LEAST_HEIGHT, self.height)

        self.analogs = analogs.compare(days, self.latest.residual, self.spread_now * noise, stats.count > 0)
        self.site_analog = self.analogs.site / noise

        swings = (
            soften(self.residual - self.mean[MEDIUM], settings.tuning.beat_largest_swing) * ~self._missing
        )
        self.beat = beat.compare(int(run.origins[0]) // settings.interval, swings.reshape(self.intervals, -1))

        self._proportional, self._carried = _surge(self.latest, means, heights, self._profile.support[0])
        self.rise, self.spread_rise = self.growth(self.height / heights[0]), self.growth(self.spread_change)
        self._usual_variance = 0.3 * self.spread * self.spread + 0.5 + 0.1 * np.square(self.event[1:])
        self._extra_variance = 0.1 * (self.residual * self.residual + square) + 0.2 * self.volatility**2
        self.expected_error = np.sqrt(self._usual_variance + self._extra_variance)

    def growth(self, ratio: Floats) -> Floats:
        """A departure shrinks with `ratio`, but grows with it only as far as it is proportional."""
        growth: Floats = np.minimum(ratio, 1 + self._proportional * (ratio - 1))
        return growth

    def scaling(self) -> Scaling:
        stats, profile, missing = self._stats, self._profile, self._missing
        known = (self.support > 0) & ((profile.support[0] > 0) | missing)
        variance = self._usual_variance + self._extra_variance * self._carried * self._carried
        # An error in the root costs more vehicles, or seconds, where the value is high.
        cost = np.maximum(self.height + self.means.residual[SHORT], LOWEST) / self.mean_height
        scaling = Scaling(
            anchor=np.where(known, profile.usual[1:], stats.level),
            scale=self.noise * np.sqrt(variance),
            known=known,
            weight=np.minimum(self.expected_error, 20) * np.minimum(cost, 4) * (known & ~missing),
            # A young profile errs more than it seems to on the days that it was fitted to.
            profile_error=np.maximum(self.ahead.spread * (1 + 1 / (self.support + 0.5)), 1) * self.noise,
            typical=stats.typical,
            age=stats.age,
            lowest=-stats.extremes[:, 0],
            highest=stats.extremes[:, 1],
        )
        shape = -1, self.intervals, len(missing) // self.intervals
        return Scaling._make([array.reshape(shape).transpose(2, 0, 1) for array in scaling])


def _flat(array: Floats) -> Floats:
    return array.reshape(-1, *array.shape[2:])


def _surge(latest: Signals, means: Signals, heights: Floats, support: Floats) -> tuple[Floats, Floats]:
    """How far the present departure will grow with the profile, and how much of it reaches each horizon.

    Both are near 1, except in a surge: a busy night is added to the morning's traffic and does not multiply
    it, and the same extra vehicles are a smaller step in the root where the profile is higher.
    """
    now, ahead = heights[0], heights[1:]
    shares = np.maximum(means.residual / (means.height + LEAST_HEIGHT), 0)
    surplus = np.maximum(latest.residual / now, shares[:DAILY].max(0))
    surge = np.square(np.maximum(surplus - CONFIRMED * shares[DAILY] * (support > SEVERAL_DAYS), 0) / SURGE)
    proportional = 1 / (1 + surge * surge)
    busy = now * (1 + surplus)
    added = (busy + now) / (np.sqrt(ahead * ahead + (busy * busy - now * now)) + ahead)
    return proportional, proportional + (1 - proportional) * np.minimum(added, 1)
