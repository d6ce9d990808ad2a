"""The metrics and baselines that the engine and the lab share."""

import numpy as np
import pytest

from edgecast.engine.metrics import ErrorSums, error_terms, rmse
from edgecast.engine.observe.baselines import Baselines
from edgecast.engine.settings import Settings

NAN = np.nan


def test_every_metric_by_hand():
    truth = np.array([0, 100, 200, NAN])
    value, last, weekly = np.array([[3, 60, 200, 9], [10, 50, 226, 9], [NAN, 20, 220, 9]])
    sums = ErrorSums.of(error_terms(value, value - 5, value + 5, last, weekly, truth, 900).T)
    squares = 3**2 + 40**2
    expected = {
        "points": 3,
        "mean": 100,
        "mae": 43 / 3,
        "rmse": (squares / 3) ** 0.5,
        "nrmse": (squares / 20_000) ** 0.5,
        "mape": 20,
        "wape": 43 / 300,
        "geh": 2 / 3,  # as hourly flows, 12 against 0 gives 4.9, and 240 against 400 gives 8.9
        "coverage": 2 / 3,
        "skill_last": 0.5,
        "skill_weekly": 0.6,
        "paired_points": 2,
        "paired_last_error": 76,
    }
    assert {name: getattr(sums, name) for name in expected} == pytest.approx(expected)


def test_a_method_that_diverges_does_not_look_good():
    assert rmse(np.array([1, NAN]), np.array([1.0, 2.0])) == np.inf


def test_baselines_learn_a_run_as_they_learn_its_intervals():
    # Over the end of a week, with the clocks going back and later forward.
    slots = np.concatenate([np.arange(150, 400), np.arange(399, 420), np.arange(421, 510)])
    values = np.random.default_rng(0).integers(0, 99, (len(slots), 2)).astype(float)
    values[5::7, 0] = NAN
    single, batched = (Baselines(2, Settings(3600, (1,))).allocated() for _ in range(2))
    expected = []
    for slot, row in zip(slots[:, None], values[:, None], strict=True):
        expected.append(single.forecasts(slot, row)[0])
        single.learn(slot, row, expected[-1])
    last = [batched.learn_run(slots[run], values[run])[0] for run in np.split(np.arange(len(slots)), 15)]
    np.testing.assert_array_equal(np.vstack(last), np.vstack(expected))
    np.testing.assert_array_equal(batched.weekly, single.weekly)
