"""The models' inputs: how far each series stands from its profile, and what the profile does next.

Every signed input is divided by a scale that grows with the series' noise and with its present upset.
So none has a unit, a model fitted on one road works on another, and a large incident looks like a small one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.forecast.analogs import Analogs, Likeness
from edgecast.engine.observe.observer import Sighting
from edgecast.engine.observe.profile import Rows
from edgecast.engine.observe.trace import DAILY, LONG, MEDIUM, SHORT, Signals, Standing, rates_of
from edgecast.engine.scale import LOWEST
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank


class _Present(NamedTuple):
    """Signed inputs that are the same at every horizon. `upset_*` count only in a clear departure."""

    residual: Floats
    residual_1: Floats
    residual_2: Floats
    residual_size: Floats
    mean_short: Floats
    mean_medium: Floats
    soft_medium: Floats
    upset_residual: Floats
    upset_residual_1: Floats
    unrest_residual: Floats
    unrest_short_mean: Floats
    persistent_residual: Floats
    persistent_mean: Floats
    neighbours_mean: Floats
    leaders_residual: Floats
    leaders_surprise: Floats
    side_count_or_time: Floats
    side_speed: Floats
    side_occupancy: Floats
    broad_now: Floats
    weekday_now: Floats
    recent_now: Floats
    analog_now: Floats
    bias: Floats


class _Ahead(NamedTuple):
    """Signed inputs about the target interval. `young_*` fade as the profile gains history."""

    sharp: Floats
    broad: Floats
    weekday: Floats
    recent: Floats
    yesterday: Floats
    last_week: Floats
    other_days: Floats
    other_days_fit: Floats
    slope: Floats
    skew: Floats
    clear_broad: Floats
    ratio_now: Floats
    ratio_long: Floats
    ratio_daily: Floats
    standard_now: Floats
    standard_medium: Floats
    analog: Floats
    site_analog: Floats
    neighbours_weekday: Floats
    upset_slope: Floats
    upset_analog: Floats
    young_broad: Floats
    young_weekday: Floats
    young_slope: Floats
    young_mean: Floats


SIGNED = _Present._fields + _Ahead._fields
_ABOUT_TARGET = ("support", "spread", "spread_change", "level", "level_change", "stretch")
_ABOUT_SERIES = ("is_count", "unrest_short", "unrest_long", "persistence_1", "persistence_medium")
_ABOUT_TIME = ("horizon", "minutes_ahead", "hour", "rest_day")
FEATURES = SIGNED + _ABOUT_TARGET + _ABOUT_SERIES + _ABOUT_TIME
LIMIT = 30
SURGE = 0.5  # a surplus of this share of the height is as likely extra vehicles as a busier day
CONFIRMED = 3  # up to this many times the daily mean surplus is a new level, not a surge
SEVERAL_DAYS = 1.5  # of support; the shape of a single day may be that of a fault
_SUPPORT = Rows._fields.index("support")


class View(NamedTuple):
    """A run of intervals as the models see it. Arrays are (series, horizon, interval)."""

    inputs: Floats  # a further axis follows FEATURES
    anchor: Floats  # a model's output times `scale` is added to this
    scale: Floats
    known: Bools  # the profile has something to say; if not, the anchor is the forecast
    weight: Floats  # what one unit of error costs, against the series' usual; 0 if it will teach nothing
    profile_error: Floats  # the mean absolute error of the profile alone, on the model scale
    # These are as in `Standing`, and the same at every horizon.
    typical: Floats
    age: Floats
    lowest: Floats
    highest: Floats
    likeness: Likeness


def _surge(latest: Signals, means: Signals, height: Floats, support: Floats) -> tuple[Floats, Floats]:
    """How far the present departure will grow with the profile, and how much of it reaches each horizon.

    Both are near 1, except in a surge: a busy night is added to the morning's traffic and does not multiply
    it, and the same extra vehicles are a smaller step in the root where the profile is higher.
    """
    shares = np.maximum(means.residual / (means.height + 0.3), 0)
    surplus = np.maximum(latest.residual / height[0], shares[:DAILY].max(0))
    surge = np.square(np.maximum(surplus - CONFIRMED * shares[DAILY] * (support > SEVERAL_DAYS), 0) / SURGE)
    proportional = 1 / (1 + surge * surge)
    now, ahead = height[0], height[1:]
    busy = now * (1 + surplus)
    added = (busy + now) / (np.sqrt(ahead * ahead + (busy * busy - now * now)) + ahead)
    return proportional, proportional + (1 - proportional) * np.minimum(added, 1)


def _growth(ratio: Floats, proportional: Floats) -> Floats:
    """A departure shrinks with `ratio`, but grows with it only as far as it is proportional."""
    growth: Floats = np.minimum(ratio, 1 + proportional * (ratio - 1))
    return growth


class Features(Bank):
    def __init__(self, is_count: Bools, settings: Settings) -> None:
        self._is_count = is_count.astype(np.float32)
        self._horizons = np.array(settings.horizons)[:, None]
        self._ahead = np.array([self._horizons, self._horizons * settings.interval / 60], np.float32)
        self._slots = settings.slots
        rates = rates_of(settings.interval)[[MEDIUM, LONG]]
        self.analogs = Analogs(len(is_count), settings.days_kept, rates)

    def look(self, run: Sequence[Sighting]) -> View:
        """Changes nothing. Here the last axis has every series, for one interval after another."""
        parts = [(one.rows, one.days, one.scaled, one.sides, one.neighbours_weekday) for one in run]
        rows, days, values, sides, neighbours_weekday = map(np.concatenate, zip(*parts, strict=True))
        standing = Standing(*map(np.concatenate, zip(*[one.glance.standing for one in run], strict=True)))
        rows, sides, neighbours = np.ascontiguousarray(rows.T), sides.T, standing.neighbours.T
        noise, latest = standing.noise, Signals(*standing.latest.T)
        means = Signals(*np.ascontiguousarray(standing.means.transpose(1, 2, 0)))
        height = np.maximum(rows[0], LOWEST)
        scaled = rows / noise
        now, ahead = Rows(*scaled[:, 0]), Rows(*scaled[:, 1:])
        support = rows[_SUPPORT]
        spread_now, spread = now.spread + 0.3, ahead.spread + 0.3
        likeness = self.analogs.compare(days, latest.residual, spread_now * noise, standing.count > 0)
        site_analog = likeness.site / noise

        residual, lags = latest.residual / noise, standing.lags.T / noise
        mean = means.residual / noise
        short, unrest = mean[SHORT], means.unrest[SHORT]
        square = short * short
        upset = square / (square + 9)
        log_unrest = np.log(unrest + 0.3)
        # How well the last residual, and the medium mean, foretell the next.
        foretold = standing.products.T[1:] / (standing.products[:, 0] + 0.05)
        persistence = foretold - 0.4
        present = _Present(
            residual=residual,
            residual_1=lags[0],
            residual_2=lags[1],
            residual_size=abs(residual),
            mean_short=short,
            mean_medium=mean[MEDIUM],
            soft_medium=means.soft[MEDIUM],
            upset_residual=upset * residual,
            upset_residual_1=upset * lags[0],
            unrest_residual=log_unrest * residual,
            unrest_short_mean=log_unrest * short,
            persistent_residual=persistence[0] * residual,
            persistent_mean=persistence[1] * mean[MEDIUM],
            neighbours_mean=neighbours[1, 0],
            leaders_residual=neighbours[0, 1],
            leaders_surprise=neighbours[2, 1],
            side_count_or_time=sides[0] + sides[1],
            side_speed=sides[2],
            side_occupancy=sides[3],
            broad_now=now.broad,
            weekday_now=now.weekday,
            recent_now=now.recent,
            analog_now=site_analog[0],
            bias=np.ones(len(noise), np.float32),
        )

        slope = (ahead.usual - now.usual) * 0.3
        youth = 2 / np.sqrt(support[1:] + 0.5)
        proportional, carried = _surge(latest, means, height, support[0])
        rise, spread_rise = (
            _growth(height[1:] / height[0], proportional),
            _growth(spread / spread_now, proportional),
        )
        broad_square = ahead.broad * ahead.broad
        other_fit = means.other_product[MEDIUM] / (means.other_square[MEDIUM] + 4 * noise * noise)
        target = _Ahead(
            sharp=ahead.sharp,
            broad=ahead.broad,
            weekday=ahead.weekday,
            recent=ahead.recent,
            yesterday=ahead.yesterday,
            last_week=ahead.last_week,
            other_days=ahead.other_days * 0.2,
            other_days_fit=other_fit * ahead.other_days,
            slope=slope,
            skew=spread - 1,
            clear_broad=ahead.broad * broad_square / (broad_square + np.square(spread * youth)),
            ratio_now=residual * rise,
            ratio_long=mean[LONG] * _growth(height[1:] / (means.height[LONG] + 0.3), proportional),
            ratio_daily=mean[DAILY] / (means.height[DAILY] + 0.3) * height[1:],
            standard_now=latest.standard * spread_now * spread_rise,
            standard_medium=means.standard[MEDIUM] * spread_now * spread_rise,
            analog=likeness.own[1:] / noise,
            site_analog=site_analog[1:],
            neighbours_weekday=neighbours_weekday.T,
            upset_slope=upset * slope,
            upset_analog=upset * (site_analog[1:] - site_analog[0]),
            young_broad=youth * ahead.broad,
            young_weekday=youth * ahead.weekday,
            young_slope=youth * slope,
            young_mean=youth * short,
        )

        calm = 0.3 * spread * spread + 0.5
        unsettled = 0.1 * (residual * residual + square) + 0.2 * unrest**2
        stretch = np.sqrt(calm + unsettled)
        scale = noise * np.sqrt(calm + unsettled * carried * carried)
        ordinary = np.where(means.height[DAILY] > 0, means.height[DAILY] + 0.3, height[1:])
        level = height[1:] / ordinary
        about_target = support[1:], spread, spread / spread_now, level, rise, stretch
        about_series = np.concatenate([self._is_count] * len(run)), unrest, means.unrest[LONG], *foretold

        inputs = np.empty((len(FEATURES), *stretch.shape), np.float32)
        signed, series_from = inputs[: len(SIGNED)], len(SIGNED) + len(about_target)
        inputs[: len(present)] = np.array(present)[:, None]
        inputs[len(present) : series_from] = np.array(target + about_target)
        inputs[series_from : -len(_ABOUT_TIME)] = np.array(about_series)[:, None]
        inputs[-len(_ABOUT_TIME) : -2] = self._ahead
        by_interval = len(self._horizons), len(run), -1
        hours = (self._horizons + [one.slot for one in run]) % self._slots * 24 / self._slots
        inputs[-2].reshape(by_interval)[...] = hours[..., None]
        inputs[-1].reshape(by_interval)[...] = [[one.rest_day] for one in run]
        signed /= stretch
        np.maximum(np.minimum(signed, LIMIT, out=signed), -LIMIT, out=signed)

        missing = values != values
        known = (support[1:] > 0) & ((support[0] > 0) | missing)
        # An error in the root costs more vehicles, or seconds, where the value is high.
        swell = np.maximum(height[1:] + means.residual[SHORT], LOWEST) / ordinary
        weight = np.minimum(stretch, 20) * np.minimum(swell, 4) * (known & ~missing)
        # A young profile errs more than it seems to on the days that it was fitted to.
        profile_error = np.maximum(ahead.spread * (1 + 1 / (support[1:] + 0.5)), 1) * noise
        anchor = np.where(known, rows[0, 1:], standing.level)
        history = standing.typical, standing.age, -standing.extremes[:, 0], standing.extremes[:, 1]
        arrays = anchor, scale, known, weight, profile_error, *history
        by_series = (array.reshape(-1, len(run), len(self._is_count)).transpose(2, 0, 1) for array in arrays)
        inputs = inputs.reshape(len(FEATURES), *by_interval).transpose(3, 1, 2, 0)
        return View._make((inputs, *by_series, likeness))

    def learn(self, view: View) -> None:
        self.analogs.learn(view.likeness)
