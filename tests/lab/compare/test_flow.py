import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import KernelPCA
from sklearn.svm import SVR

from edgecast.lab.compare import batch, flow
from edgecast.lab.compare.pairs import pairs_of
from edgecast.lab.compare.plan import PRESETS, SCALINGS, Plan
from tests.support.series_data import quiet, series_of, wave
from tests.support.textbook import TextbookFBKRLS, flows, kernel

X, Y = (np.array(column) for column in zip(*flows(120), strict=True))
NEW = X[:20] + 0.03
SETTINGS = {"sigma": 0.5, "C": 0.5, "epsilon": 0.05, "gamma": 200, "components": 6}


def gram(a, b):
    return kernel(a[:, None], b, 0.5)


def kelm(x, new):
    return gram(new, x) @ np.linalg.solve(gram(x, x) + np.eye(len(x)) / 200, Y)


def lssvm(x, new):
    ones = np.ones((len(x), 1))
    system = np.block([[0, ones.T], [ones, gram(x, x) + np.eye(len(x)) / 0.5]])
    bias, *weights = np.linalg.solve(system, [0, *Y])
    return gram(new, x) @ weights + bias


def components(count):
    kpca = KernelPCA(count, kernel="precomputed", eigen_solver="dense")
    return kpca.fit_transform(gram(X, X)), kpca.transform(gram(NEW, X))


def svm(x, new, kind):
    return SVR(kernel=kind, C=0.5, epsilon=0.05).fit(x, Y).predict(new)


def pls(x, new):
    return PLSRegression(6, scale=False).fit(x, Y).predict(new)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("SVM", lambda: svm(gram(X, X), gram(NEW, X), "precomputed")),
        ("LSSVM", lambda: lssvm(X, NEW)),
        ("KELM", lambda: kelm(X, NEW)),
        ("KPCA-SVM", lambda: svm(*components(6), "linear")),
        ("KPCA-LSSVM", lambda: lssvm(*components(6))),
        ("KPCA-KELM", lambda: kelm(*components(6))),
        ("KPLS", lambda: pls(*components(None))),
    ],
)
def test_each_batch_method_equals_its_definition(method, expected):
    tolerance = 1e-3 if method in ("SVM", "KPCA-SVM") else 1e-6  # libsvm stops at 1e-3
    assert batch.fit(method, SETTINGS, X, Y)(NEW) == pytest.approx(expected(), abs=tolerance)


def test_a_filter_learns_each_pair_only_when_its_target_is_measured():
    data, settings = series_of(wave(150), 100), {"budget": 20, "sigma": 0.5, "regularization": 0.1}
    pairs = pairs_of(data, 4, 2)
    low, high = data.values[:100].min(), data.values[:100].max()
    scaled, book, expected = (data.values - low) / (high - low), TextbookFBKRLS(**settings), []
    for now in range(5, 148):
        book.update(scaled[now - 5 : now - 1], scaled[now])
        expected.append(low + (high - low) * book.predict(scaled[now - 3 : now + 1]))
    predicted = flow.forecast("FB-KRLS", data, pairs, "unit", settings, pairs.train, pairs.test)
    assert predicted.values == pytest.approx(expected[99 - 5 :])


@pytest.mark.parametrize(
    "plan", [*(Plan(scaling=scaling) for scaling in SCALINGS), Plan(preset="B", cross_validate=True)]
)
def test_later_readings_change_no_forecast_no_scale_and_no_setting(plan, monkeypatch):
    monkeypatch.setattr(flow, "CANDIDATES", {"sigma": (0.25, 2)})
    monkeypatch.setattr(batch, "TIMED_STEPS", 1)
    values = wave(110)
    (before,), (after,) = (
        flow.study(series_of(series, 70), (2,), plan, quiet).by_horizon
        for series in (values, np.append(values[:75], 9 * values[75:]))
    )
    issued = before.pairs.origins[before.pairs.test] < 75
    for method in PRESETS[plan.preset].methods:
        old, new = before.methods[method], after.methods[method]
        assert old.settings == new.settings
        assert old.values[issued] == pytest.approx(new.values[issued], abs=1e-9)
        assert (old.values[~issued] != new.values[~issued]).any()
    tuned = [
        name
        for name, preset in PRESETS[plan.preset].methods.items()
        if before.methods[name].settings != preset
    ]
    assert bool(tuned) == plan.cross_validate


def test_cross_validation_mends_a_hopeless_setting():
    data = series_of(wave(250), 200)
    pairs = pairs_of(data, 4, 1)

    def run(*arguments):
        return flow.forecast("SVM", data, pairs, "unit", *arguments)

    assert flow.cross_validated(run, {"sigma": 0.5, "C": 0.5, "epsilon": 0.45}, data, pairs)["epsilon"] <= 0.1


@pytest.mark.filterwarnings("error")
def test_a_nearly_empty_road_has_fewer_distinct_inputs_than_components():
    values = np.zeros(130)
    values[[40, 110]] = 1
    rows = flow.study(series_of(values, 100), (1,), Plan(), quiet).result.rows
    assert len(rows) == 13
    assert all(0 < row.rmse <= 2 for row in rows)


def test_batch_methods_get_only_the_latest_pairs_and_forecast_in_chunks(monkeypatch):
    data = series_of(wave(300), 200)
    pairs = pairs_of(data, 4, 1)
    sizes = []

    def fit(method, settings, x, y):
        sizes.append(len(x))
        return lambda new: sizes.append(len(new)) or np.full(len(new), y[-1])

    monkeypatch.setattr(batch, "fit", fit)
    monkeypatch.setattr(batch, "CHUNK", 40)
    monkeypatch.setattr(flow, "MAX_BATCH_PAIRS", 60)
    predicted = flow.forecast("KELM", data, pairs, "unit", {}, pairs.train, pairs.test)
    assert sizes[:4] == [60, 40, 40, 20]
    assert predicted.values == pytest.approx(np.full(100, data.values[199]))
