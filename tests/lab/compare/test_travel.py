import numpy as np
import pytest
from statsmodels.tsa.arima.model import ARIMA

from edgecast.engine.metrics import rmse
from edgecast.lab.compare import boosting, travel
from edgecast.lab.compare.arima import Arima
from edgecast.lab.compare.pairs import pairs_of
from edgecast.lab.compare.plan import Plan
from tests.support.series_data import quiet, series_of, wave

COUNTS = np.random.default_rng(1).uniform(0, 100, 400)
VALUES = 60 + np.roll(COUNTS, 1) / 2 + np.random.default_rng(2).normal(0, 1, 400)  # follows the count before


@pytest.fixture(autouse=True)
def small_search(monkeypatch):
    monkeypatch.setattr(boosting, "TREES", (1, 10, 60))
    monkeypatch.setattr(boosting, "LEAVES", (2, 4))
    monkeypatch.setitem(travel.FOREST_SETTINGS, "n_estimators", 10)


def studied(values, counts):
    others = {"count": counts, "speed": np.full(400, np.nan)}
    return travel.study(series_of(values, 300, "travel_time", others=others), (1, 3), Plan(), quiet)


def test_the_trees_find_the_input_that_matters_and_the_peak_is_scored_apart():
    result = studied(VALUES, COUNTS).result
    influence, dependence = result.boosting.influence[1], result.boosting.partial_dependence["count t"]
    assert influence["count t"] > 95
    assert sum(influence.values()) == pytest.approx(100)
    assert "speed t" not in influence
    assert np.polyfit(dependence.values, dependence.forecasts, 1)[0] == pytest.approx(0.5, abs=0.05)

    rows = {(row.method, row.period): row for row in result.rows if row.horizon == 1}
    assert rows["GBRT", "all"].rmse < rows["ARIMA", "all"].rmse / 4
    # From Saturday noon to 16:00 on Wednesday: eight peak hours on Monday and Tuesday, five on Wednesday.
    assert [rows["ARIMA", period].points for period in ("all", "peak", "off-peak")] == [100, 21, 79]
    least = min(min(curve.rmse) for curve in result.boosting.trade_off if curve.learning_rate <= 0.1)
    chosen = rows["GBRT", "all"].settings
    (curve,) = (
        one
        for one in result.boosting.trade_off
        if (one.learning_rate, one.leaves) == (chosen["learning_rate"], chosen["leaves"])
    )
    assert curve.rmse[curve.trees.index(chosen["trees"])] == least


def test_later_readings_change_no_forecast():
    later = np.where(np.arange(400) < 310, 1, 3)
    by_horizon = (studied(wave(400) * factor, COUNTS * factor).by_horizon for factor in (1, later))
    for before, after in zip(*by_horizon, strict=True):
        issued = before.pairs.origins[before.pairs.test] < 310
        for method in ("GBRT", "random forest", "ARIMA"):
            old, new = before.methods[method].values, after.methods[method].values
            assert old[issued] == pytest.approx(new[issued], abs=1e-9)
            assert (old[~issued] != new[~issued]).any()


def test_each_point_of_a_trade_off_curve_is_a_model_of_that_many_trees():
    x, y = COUNTS[:-1, None], VALUES[1:]
    shape = {"learning_rate": 0.1, "leaves": 4}
    (curve,) = boosting.trade_off((x[:300], y[:300]), (x[300:], y[300:]), shape, quiet)
    models = [boosting.fit(shape | {"trees": trees}, x[:300], y[:300]) for trees in curve.trees]
    assert curve.rmse == pytest.approx([rmse(model.predict(x[300:]), y[300:]) for model in models])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("drift", "differences"), [(0, 0), (2, 1)])
def test_arima_forecasts_as_statsmodels_does_from_each_origin(drift, differences):
    values, missing = wave(200) + drift * np.arange(200), [50, 51, 160]
    data = series_of(values, 148, "travel_time", missing)
    pairs = pairs_of(data, 3, 3)
    predicted = Arima(data, quiet).forecasts(pairs)
    assert predicted.settings["d"] == differences

    values[missing] = np.nan
    mean, unit = np.nanmean(values[:150]), np.nanstd(values[:150])
    fitted = ARIMA((values[:150] - mean) / unit, order=tuple(predicted.settings.values()), trend="n").fit()
    for at in (0, 12, -1):
        hour = (data.times[pairs.origins[pairs.test[at]]] - data.times[0]) // 3600
        expected = fitted.apply((values[: hour + 1] - mean) / unit).forecast(3)[-1] * unit + mean
        assert predicted.values[at] == pytest.approx(expected, rel=1e-3)
