"""The flow study's seven batch methods, on scikit-learn. Each is fitted once."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVR

from edgecast.lab.compare.plan import Parameters
from edgecast.lab.compare.scoring import Forecasts
from edgecast.models.bank import Floats

Predictor = Callable[[Floats], Floats]
CHUNK = 1000  # rows forecast at a time, which bounds the kernel matrix of a long test part
TIMED_STEPS = 10


def fit(method: str, settings: Parameters, x: Floats, y: Floats) -> Predictor:
    width = 0.5 / settings["sigma"] ** 2  # scikit-learn's gamma
    if method.startswith("KPCA-"):
        components = min(int(settings["components"]), len(np.unique(x, axis=0)) - 1, len(x) - 2)
        kpca = KernelPCA(
            max(components, 1), kernel="rbf", gamma=width, eigen_solver="randomized", random_state=0
        )
        reduced, inner = kpca.fit_transform(x), method.removeprefix("KPCA-")
        predict = (
            _svm(settings, reduced, y, kernel="linear")
            if inner == "SVM"
            else fit(inner, settings, reduced, y)
        )
        return lambda new: predict(kpca.transform(new))
    if method == "SVM":
        return _svm(settings, x, y, gamma=width)
    if method == "KELM":
        return _fitted(KernelRidge(alpha=1 / settings["gamma"], kernel="rbf", gamma=width), x, y)

    # An unpenalised bias is the same as centring the kernel and the targets.
    centerer, mean = KernelCenterer(), y.mean()
    gram = centerer.fit_transform(rbf_kernel(x, gamma=width))
    if method == "LSSVM":
        weights = KernelRidge(alpha=1 / settings["C"], kernel="precomputed").fit(gram, y - mean).dual_coef_
    else:
        weights = kernel_pls(gram, y - mean, int(settings["components"]))
    return lambda new: centerer.transform(rbf_kernel(new, x, gamma=width)) @ weights + mean


def _svm(settings: Parameters, x: Floats, y: Floats, **kernel: str | float) -> Predictor:
    return _fitted(SVR(C=settings["C"], epsilon=settings["epsilon"], **kernel), x, y)


def _fitted(estimator: Any, x: Floats, y: Floats) -> Predictor:
    predict: Predictor = estimator.fit(x, y).predict
    return predict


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


def timed(fitter: Callable[[], Predictor], x: Floats) -> Forecasts:
    """Fit and forecast. A step is timed as a unit would take it, one row at a time."""
    began = time.process_time()
    predict = fitter()
    seconds = time.process_time() - began
    values = np.concatenate([predict(x[at : at + CHUNK]) for at in range(0, len(x), CHUNK)])
    rows = x[:TIMED_STEPS, None]
    began = time.process_time()
    for row in rows:
        predict(row)
    return Forecasts(values, seconds, (time.process_time() - began) / len(rows) * 1e6)
