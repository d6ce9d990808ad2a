"""The travel-time study's benchmark: ARIMA from statsmodels, fitted once and then filtered forward."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.stattools import kpss

from edgecast.arrays import Floats
from edgecast.lab.compare.pairs import Pairs, UnsuitableSeries
from edgecast.lab.compare.scoring import Forecasts
from edgecast.lab.compare.series_data import SeriesData

ORDERS = ((1, 0), (1, 1), (2, 1), (2, 2))  # p and q
LONGEST_GAP = 12  # missing intervals that the filter steps through; bounds the work on a sparse file
MAX_READINGS = 6048  # that the coefficients are fitted on


class Arima:
    """The KPSS test at 5% decides on differencing, and the AIC on p and q."""

    def __init__(self, data: SeriesData, advance: Callable[[], None]) -> None:
        began = time.process_time()
        train = slice(max(data.train.start, data.train.stop - MAX_READINGS), data.train.stop)
        values = data.values[train]
        self._mean, self._unit = values.mean(), values.std() or 1.0
        steps = np.minimum(np.diff(data.times, prepend=data.times[0]) // data.interval, LONGEST_GAP + 1)
        self._places = (steps.cumsum() - steps[: train.start + 1].sum()).clip(0)
        series = np.full(self._places[-1] + 1, np.nan)
        series[self._places[train.start :]] = (data.values[train.start :] - self._mean) / self._unit

        fitted = _best_fit(series[: self._places[train.stop - 1] + 1], advance)
        self._fit_seconds = time.process_time() - began
        self._settings = dict(zip("pdq", fitted.model.order, strict=True))
        began = time.process_time()
        # Filtered states rest on the past alone; smoothed ones would not.
        self._filtered = fitted.model.clone(series).filter(fitted.params, return_ssm=True)
        self._cost = (time.process_time() - began) / len(series) * 1e6

    def forecasts(self, pairs: Pairs) -> Forecasts:
        filtered = self._filtered
        states = filtered.filtered_state[:, self._places[pairs.origins[pairs.test]]]
        ahead = filtered.design[0, :, 0] @ np.linalg.matrix_power(filtered.transition[..., 0], pairs.horizon)
        values = np.maximum(ahead @ states * self._unit + self._mean, 0)
        return Forecasts(values, self._fit_seconds, self._cost, self._settings)


def _best_fit(series: Floats, advance: Callable[[], None]) -> Any:
    fits, present = [], series[np.isfinite(series)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # starting values and convergence; the AIC sorts out a poor fit
        differences = int(np.ptp(present) > 0 and kpss(present, nlags="legacy")[1] < 0.05)
        for p, q in ORDERS:
            with suppress(np.linalg.LinAlgError):
                model = ARIMA(series, order=(p, differences, q), trend="n")
                fits.append(model.fit(cov_type="none", low_memory=True))
            advance()
    # On the edge of stationarity the likelihood can collapse to 0 or NaN, which is no fit.
    fits = [fit for fit in fits if np.isfinite(fit.llf) and fit.llf]
    if not fits:
        raise UnsuitableSeries("no ARIMA model could be fitted to its training part")
    return min(fits, key=lambda fit: fit.aic)
