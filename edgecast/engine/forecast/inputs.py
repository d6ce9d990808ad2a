"""The models' inputs, by name. To add one, add a line to a table and train the shipped model again.

Model files name their inputs, so an older file simply does not use a new one. For the same reason a
definition must not change: give the changed one a new name.
"""

from collections.abc import Callable, Mapping

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.forecast.terms import LEAST_HEIGHT, Terms
from edgecast.engine.observe.residuals import DAILY, LONG, MEDIUM

Definitions = Mapping[str, Callable[[Terms], Floats | Bools | float]]

# Departures from the profile, in noise units. All members use these.
SIGNED: Definitions = {
    # The series itself
    "residual": lambda t: t.residual,
    "residual_1": lambda t: t.lags[0],
    "residual_2": lambda t: t.lags[1],
    "residual_size": lambda t: abs(t.residual),
    "mean_short": lambda t: t.mean_short,
    "mean_medium": lambda t: t.mean[MEDIUM],
    "soft_medium": lambda t: t.means.soft[MEDIUM],
    "anomaly_residual": lambda t: t.anomaly * t.residual,
    "anomaly_residual_1": lambda t: t.anomaly * t.lags[0],
    "volatility_residual": lambda t: t.log_volatility * t.residual,
    "volatility_short_mean": lambda t: t.log_volatility * t.mean_short,
    "persistent_residual": lambda t: (t.autocorrelation[0] - 0.4) * t.residual,
    "persistent_mean": lambda t: (t.autocorrelation[1] - 0.4) * t.mean[MEDIUM],
    # The series that move with it and ahead of it, and its detector's other quantities
    "neighbours_mean": lambda t: t.neighbours[1, 0],
    "leaders_residual": lambda t: t.neighbours[0, 1],
    "leaders_innovation": lambda t: t.neighbours[2, 1],
    "covariate_count_or_time": lambda t: t.covariates[0] + t.covariates[1],
    "covariate_speed": lambda t: t.covariates[2],
    "covariate_occupancy": lambda t: t.covariates[3],
    # Other estimates of the profile at the origin, as gaps from it
    "broad_now": lambda t: t.now.broad,
    "weekday_now": lambda t: t.now.weekday,
    "recent_now": lambda t: t.now.recent,
    "analog_now": lambda t: t.site_analog[0],
    "bias": lambda t: 1,
    # The same at the target
    "sharp": lambda t: t.ahead.sharp,
    "broad": lambda t: t.ahead.broad,
    "weekday": lambda t: t.ahead.weekday,
    "recent": lambda t: t.ahead.recent,
    "yesterday": lambda t: t.ahead.yesterday,
    "last_week": lambda t: t.ahead.last_week,
    "other_days": lambda t: t.ahead.other_days * 0.2,
    "other_days_fit": lambda t: _other_days_fit(t) * t.ahead.other_days,
    "slope": lambda t: t.slope,
    "skew": lambda t: t.spread - 1,
    "clear_broad": lambda t: _where_clear(t.ahead.broad, t.spread * t.youth),
    # The present departure, carried to the target in proportion to the profile or to its spread
    "ratio_now": lambda t: t.residual * t.rise,
    "ratio_long": lambda t: t.mean[LONG] * t.growth(t.height / (t.means.height[LONG] + LEAST_HEIGHT)),
    "ratio_daily": lambda t: t.mean[DAILY] / (t.means.height[DAILY] + LEAST_HEIGHT) * t.height,
    "standard_now": lambda t: t.latest.standard * t.spread_now * t.spread_rise,
    "standard_medium": lambda t: t.means.standard[MEDIUM] * t.spread_now * t.spread_rise,
    # What came next on the most similar days
    "analog": lambda t: t.analogs.own[1:] / t.noise,
    "site_analog": lambda t: t.site_analog[1:],
    "neighbours_weekday": lambda t: t.neighbours_weekday,
    "anomaly_slope": lambda t: t.anomaly * t.slope,
    "anomaly_analog": lambda t: t.anomaly * (t.site_analog[1:] - t.site_analog[0]),
    # The beat of a signal
    "beat": lambda t: t.beat.swings[1:],
    "beat_now": lambda t: t.beat.swings[0],
    # The order within the interval
    "trend": lambda t: t.trend,
    "neighbours_trend": lambda t: t.neighbours_trend,
    # The effect of known events, which is part of the profile
    "event": lambda t: t.event[1:],
    "event_now": lambda t: t.event[0],
    "event_mean": lambda t: t.event_share * t.mean_short,
    # These fade as the profile gains history
    "young_broad": lambda t: t.youth * t.ahead.broad,
    "young_weekday": lambda t: t.youth * t.ahead.weekday,
    "young_slope": lambda t: t.youth * t.slope,
    "young_mean": lambda t: t.youth * t.mean_short,
}

# The situation. A linear model has no use for these; the trees, FB-KRLS and the band have.
CONTEXT: Definitions = {
    "support": lambda t: t.support,
    "spread": lambda t: t.spread,
    "spread_change": lambda t: t.spread_change,
    "level": lambda t: t.height / t.mean_height,
    "level_change": lambda t: t.rise,
    "expected_error": lambda t: t.expected_error,
    "is_count": lambda t: t.is_count,
    "volatility_short": lambda t: t.volatility,
    "volatility_long": lambda t: t.means.volatility[LONG],
    "persistence_1": lambda t: t.autocorrelation[0],
    "persistence_medium": lambda t: t.autocorrelation[1],
    "horizon": lambda t: t.horizon,
    "minutes_ahead": lambda t: t.horizon * t.settings.interval / 60,
    "hour": lambda t: t.hour,
    "rest_day": lambda t: t.rest_day,
    "beat_match": lambda t: t.beat.match,
    "event_share": lambda t: t.event_share,
    "hours_from_event_end": lambda t: t.hours_from_end,
}

INPUTS: Definitions = {**SIGNED, **CONTEXT}
COLUMN = {name: number for number, name in enumerate(INPUTS)}
LARGEST = 30  # of a signed input, or of a member's forecast


def inputs_of(terms: Terms) -> Floats:
    """(series, horizon, interval, INPUTS).

    Signed inputs are divided by the error to be expected. So none has a unit, a model fitted on one road
    works on another, and a large incident looks like a small one.
    """
    inputs = np.empty((len(INPUTS), *terms.height.shape), np.float32)
    for column, definition in enumerate(INPUTS.values()):
        inputs[column] = definition(terms)
    signed = inputs[: len(SIGNED)]
    signed /= terms.expected_error
    np.maximum(np.minimum(signed, LARGEST, out=signed), -LARGEST, out=signed)
    return inputs.reshape(*inputs.shape[:2], terms.intervals, -1).transpose(3, 1, 2, 0)


def _other_days_fit(t: Terms) -> Floats:
    """How far today has gone like the other kind of day."""
    fit: Floats = t.means.other_product[MEDIUM] / (t.means.other_square[MEDIUM] + 4 * t.noise * t.noise)
    return fit


def _where_clear(gap: Floats, error: Floats) -> Floats:
    square = gap * gap
    shrunk: Floats = gap * square / (square + np.square(error))
    return shrunk
