"""Splitting, pairing, scoring and ranking."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.lab.compare.pairs import UnsuitableSeries, pairs_of
from edgecast.lab.compare.plan import PRESETS, Split
from edgecast.lab.compare.scoring import Forecasts, ranking, score_series, with_baselines
from edgecast.lab.compare.series_data import split_readings
from tests.support.series_data import series_of, wave


@pytest.mark.parametrize(
    ("readings", "split", "expected"),
    [
        (9000, Split(2112, 288), (0, 2112, 2400)),
        (1200, Split(2112, 288), (0, 1056, 1200)),  # in proportion
        (9000, Split(285, 99), (387, 672, 771)),  # the test waits for the second week
        (500, Split(285, 99), (116, 401, 500)),
        (9000, Split(2112, None), (0, 2112, 9000)),
        (1200, Split(2112, None), (0, 900, 1200)),
    ],
)
def test_where_the_parts_lie(readings, split, expected):
    train, end = split_readings(np.arange(readings) * 900, split)
    assert (train.start, train.stop, end) == expected


@given(st.lists(st.integers(0, 299), max_size=12), st.integers(1, 4), st.integers(1, 3))
def test_pairs_are_all_those_without_a_gap_and_no_fold_sees_its_future(missing, lags, horizon):
    data = series_of(np.arange(300.0), 180, missing=missing)  # each value is its own hour
    pairs = pairs_of(data, lags, horizon)
    whole = [
        t
        for t in range(lags - 1, 300 - horizon)
        if not {*range(t - lags + 1, t + 1), t + horizon} & {*missing}
    ]
    assert pairs.lagged.tolist() == [list(range(t - lags + 1, t + 1)) for t in whole]
    assert data.values[pairs.targets].tolist() == [t + horizon for t in whole]
    for train, test in [(pairs.train, pairs.test), *pairs.folds(pairs.train, 3)]:
        assert pairs.targets[train].max() <= pairs.origins[test].min()


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (wave(110), "give 96 training and 10 test pairs at horizon 1"),
        (np.append(np.zeros(100), wave(50)), "stays at 0 throughout the training part"),
        (np.append(wave(100), np.full(50, 7)), "stays at 7 throughout the test part"),
    ],
)
def test_an_unsuitable_series_says_why(values, reason):
    with pytest.raises(UnsuitableSeries, match=reason):
        pairs_of(series_of(values, 100), 4, 1)


def scored(data, **errors):
    pairs = pairs_of(data, 4, 1)
    true = data.values[pairs.targets[pairs.test]]
    at_horizon = with_baselines(
        data, pairs, {name: Forecasts(true + error) for name, error in errors.items()}
    )
    return score_series(data, [at_horizon], {"busy": data.values > 10}).result


def test_the_measures_by_hand():
    rows = scored(series_of(np.tile([0, 10, 20, 10], 35), 100), ours=np.tile([3, -4, 0, 0], 10)).rows
    ours, last, weekly, engine, busy, *_ = rows
    assert (ours.points, ours.rmse, ours.mae) == (40, 2.5, 1.75)
    assert (ours.mape, ours.nrmse) == pytest.approx((40 / 3, 2.5 / 50**0.5))
    assert (last.rmse, weekly.rmse, engine.rmse) == (10, 2, 1)
    assert (busy.period, busy.points, busy.rmse, busy.nrmse) == ("busy", 10, 0, None)


def test_points_without_a_weekly_average_go_for_all_methods_unless_they_are_most():
    some = scored(series_of(wave(200), 100, weekly_from=129), ours=0)
    assert [row.points for row in some.rows if row.period == "all"] == [70] * 4
    most = scored(series_of(wave(200), 100, weekly_from=168), ours=0)
    assert {row.method: row.points for row in most.rows} == {"ours": 100, "last value": 100, "edgecast": 100}
    assert "No weekly average" in most.notes[0]


def test_the_ranking_weighs_quiet_and_busy_detectors_alike():
    results = [
        scored(series_of(np.tile([0, 10], 70), 100), KLMS=2, KELM=6),
        scored(series_of(np.tile([0, 1000], 70), 100), KLMS=800, KELM=600),
    ]
    ranked = [one for one in ranking(results, PRESETS["A"].published_rmse) if one.period == "all"]
    assert [(one.method, one.rank, one.published_rank) for one in ranked[2:]] == [
        ("KLMS", 3, 2),
        ("KELM", 4, 8),
        ("last value", 5, None),
    ]
    assert [one.relative_rmse for one in ranked[2:]] == pytest.approx([0.4, 0.6, 1])
