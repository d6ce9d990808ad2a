"""Made-up series for the studies, without an engine behind them."""

import numpy as np

from edgecast.engine.records import Series
from edgecast.lab.compare.series_data import SeriesData

MONDAY = 1_704_067_200  # 1 January 2024


def wave(count, seed=0):
    """Hourly values with a daily rhythm."""
    return (
        100 + 60 * np.sin(np.arange(count) * 2 * np.pi / 24) + np.random.default_rng(seed).normal(0, 5, count)
    )


def series_of(values, train, quantity="count", missing=(), weekly_from=0, others=None):
    """Hourly from a Monday. The stand-ins for the engine and the weekly average say 1 and 2 too much."""
    hours = np.delete(np.arange(len(values)), missing)
    times = MONDAY + 3600 * hours
    ahead = {horizon: np.roll(values, -horizon)[hours] for horizon in (1, 2, 3)}
    return SeriesData(
        Series("d", quantity),
        3600,
        times,
        times,
        hours // 24 % 7 < 5,
        np.asarray(values, float)[hours],
        others or {},
        {horizon: true + 1 for horizon, true in ahead.items()},
        {horizon: np.where(hours < weekly_from, np.nan, true + 2) for horizon, true in ahead.items()},
        1.0,
        slice(0, train),
    )


def quiet():
    """In place of the progress display."""
