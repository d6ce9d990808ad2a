"""The flow study's seven batch methods, on scikit-learn. Each is fitted once."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVR

from edgecast.arrays import Floats
from edgecast.lab.compare.plan import Parameters
from edgecast.lab.compare.scoring import Forecasts

Predictor = Callable[[Floats], Floats]
CHUNK = 1000  # rows forecast at a time, which bounds the kernel matrix of a long test part
TIMED_STEPS = 10


def fit(method: str, settings: Parameters, x: Floats, y: Floats) -> Predictor:
    width = _width(settings)
    if method.startswith("KPCA-"):
        kpca, reduced, _ = _components(settings, x)
        inner = method.removeprefix("KPCA-")
        predict = (
            _svm(settings, reduced, y, kernel="linear")
            if inner == "SVM"
            else fit(inner, settings, reduced, y)
        )
        return lambda new: predict(kpca.transform(new))
    if method == "SVM":
        return _svm(settings, x, y, gamma=width)
    if method == "KELM":
        weights = _ridge(_gaussian(x, x, width), y, 1 / settings["gamma"])
        return lambda new: _gaussian(new, x, width) @ weights

    # An unpenalised bias is the same as centring the kernel and the targets.
    gram, mean = _gaussian(x, x, width), y.mean()
    centerer = KernelCenterer().fit(gram)
    gram = centerer.transform(gram, copy=False)
    if method == "LSSVM":
        weights = _ridge(gram, y - mean, 1 / settings["C"])
    else:
        weights = kernel_pls(gram, y - mean, int(settings["components"]))
    return lambda new: centerer.transform(_gaussian(new, x, width)) @ weights + mean


def _width(settings: Parameters) -> float:
    """scikit-learn's gamma."""
    return 0.5 / settings["sigma"] ** 2


def _gaussian(a: Floats, b: Floats, width: float) -> Floats:
    """The kernel matrix from one product, in under half the time of scikit-learn's rbf_kernel."""
    left = np.column_stack([2 * a, -np.vecdot(a, a), np.ones(len(a))]) * width
    exponents: Floats = left @ np.column_stack([b, np.ones(len(b)), -np.vecdot(b, b)]).T
    return np.exp(exponents, out=exponents)


def _components(settings: Parameters, x: Floats) -> tuple[Any, Floats, float]:
    """The fitted KPCA, the reduced inputs, and the seconds that took. Three methods share them."""
    return _fit_components(int(settings["components"]), _width(settings), x.astype(float).tobytes(), len(x))


@lru_cache(64)  # enough for the folds and candidates of a cross-validation
def _fit_components(wanted: int, width: float, inputs: bytes, rows: int) -> tuple[Any, Floats, float]:
    began, x = time.process_time(), np.frombuffer(inputs).reshape(rows, -1)
    components = max(min(wanted, len(np.unique(x, axis=0)) - 1, rows - 2), 1)
    kpca = KernelPCA(components, kernel="rbf", gamma=width, eigen_solver="randomized", random_state=0)
    return kpca, kpca.fit_transform(x), time.process_time() - began


def _svm(settings: Parameters, x: Floats, y: Floats, **kernel: str | float) -> Predictor:
    predict: Predictor = SVR(C=settings["C"], epsilon=settings["epsilon"], **kernel).fit(x, y).predict
    return predict


def _ridge(gram: Floats, y: Floats, penalty: float) -> Floats:
    """Overwrites `gram`. KernelRidge takes over twice as long, on copies and checks."""
    gram.flat[:: len(gram) + 1] += penalty
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    weights: Floats = cho_solve(factor, y, check_finite=False)
    return weights


def kernel_pls(gram: Floats, y: Floats, components: int) -> Floats:
    """The dual weights of kernel PLS (Rosipal and Trejo, 2001), which scikit-learn lacks. Both are centred.

    Each score is K times what is left of y, made orthogonal to the earlier scores; no matrix is deflated.
    """
    scores, duals = np.zeros((2, components, len(y)))  # scores = duals @ gram
    left, weights = y.copy(), np.zeros_like(y)
    for at in range(components):
        score, dual = gram @ left, left.copy()
        for _ in range(2):  # the second pass removes the first one's rounding error
            overlap = scores @ score
            score -= overlap @ scores
            dual -= overlap @ duals
        length = np.linalg.norm(score)
        if length <= 1e-9 * np.linalg.norm(y):  # the inputs have no further component
            break
        scores[at], duals[at] = score / length, dual / length
        loading = scores[at] @ left
        left -= loading * scores[at]
        weights += loading * duals[at]
    return weights


def forecasts(method: str, settings: Parameters, x: Floats, y: Floats, new: Floats) -> Forecasts:
    """Each method that shares the components is charged with their cost."""
    shared = _components(settings, x)[2] if method.startswith("KPCA-") else 0
    began = time.process_time() - shared
    return timed(fit(method, settings, x, y), settings, began, new)


def timed(predict: Predictor, settings: Parameters, fit_began: float, x: Floats) -> Forecasts:
    """Forecast with a model that has just been fitted. A step is timed as on a unit, one row at a time."""
    seconds = time.process_time() - fit_began
    values = np.concatenate([predict(x[at : at + CHUNK]) for at in range(0, len(x), CHUNK)])
    rows = x[:TIMED_STEPS, None]
    began = time.process_time()
    for row in rows:
        predict(row)
    return Forecasts(values, seconds, (time.process_time() - began) / len(rows) * 1e6, settings)
