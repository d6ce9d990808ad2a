"""What to run: the papers' settings, and the user's choices. Light enough for `--help`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

Parameters = Mapping[str, float]

FLOW_HORIZONS = (1, 2)
FLOW_LAGS = 4
MAX_BATCH_PAIRS = 3000  # a kernel matrix of this order takes 72 MB
MAX_TREE_PAIRS = 20_000
SCALINGS = ("unit", "symmetric", "standard")


class Split(NamedTuple):
    """Readings in the training part and in the test part."""

    train: int
    test: int | None  # None: all the rest


TRAVEL_SPLIT = Split(6048, 2016)  # three weeks and one at 5 minutes


@dataclass(frozen=True)
class Preset:
    """One of Li and Wang's experiments."""

    road: str
    split: Split
    scaling: str
    methods: Mapping[str, Parameters]
    published_rmse: Mapping[str, float]  # at horizon 1, on their data


def _methods(
    sigma: float, epsilon: float, gamma: float, kpca: int, kpls: int, filters: Mapping[str, Parameters]
) -> dict[str, Parameters]:
    plain: dict[str, Parameters] = {
        "SVM": {"C": 0.5, "epsilon": epsilon},
        "LSSVM": {"C": 0.5},
        "KELM": {"gamma": gamma},
    }
    reduced = {f"KPCA-{name}": {"components": kpca, **rest} for name, rest in plain.items()}
    methods = {**plain, **reduced, "KPLS": {"components": kpls}, **filters}
    return {name: {"sigma": sigma, **rest} for name, rest in methods.items()}


def _preset(road: str, split: Split, scaling: str, methods: Mapping[str, Parameters], *rmse: float) -> Preset:
    return Preset(road, split, scaling, methods, dict(zip(methods, rmse, strict=True)))


# Not in the paper: A's lags (as B's), KLMS's budget and threshold (as ALD-KRLS's), B's label step (none),
# and the scaling (that under which the preset's ten methods do best on public data).
_A: dict[str, Parameters] = {
    "ALD-KRLS": {"budget": 500, "threshold": 1e-5},
    "KLMS": {"budget": 500, "threshold": 1e-5, "step": 0.3},
    "FB-KRLS": {"budget": 300, "regularization": 0.1, "label_step": 0.1},
}
_B: dict[str, Parameters] = {
    "ALD-KRLS": {"budget": 90, "threshold": 0.01},
    "KLMS": {"budget": 90, "threshold": 0.01, "step": 0.2},
    "FB-KRLS": {"budget": 90, "regularization": 1e-4, "label_step": 0},
}
PRESETS = {
    "A": _preset(
        "urban link",
        Split(2112, 288),
        "standard",
        _methods(sigma=0.5, epsilon=0.3, gamma=200, kpca=15, kpls=20, filters=_A),
        *(68.65, 67.56, 67.80, 67.50, 67.51, 67.46, 68.10, 65.92, 65.69, 65.46),
    ),
    "B": _preset(
        "highway",
        Split(285, 99),
        "unit",
        _methods(sigma=1, epsilon=0.01, gamma=50, kpca=10, kpls=10, filters=_B),
        *(23.45, 23.02, 23.26, 23.18, 22.85, 22.59, 22.54, 22.48, 22.47, 22.46),
    ),
}


@dataclass(frozen=True)
class Plan:
    """None or empty leaves a matter to the study."""

    preset: str = "A"
    cross_validate: bool = False
    scaling: str | None = None
    lags: int | None = None
    train: int | None = None
    test: int | None = None
    to_end: bool = False
    since: date | None = None
    detectors: tuple[str, ...] = ()
    horizons: tuple[int, ...] | None = None
    peak_hours: tuple[tuple[int, int], ...] = ((6, 10), (15, 19))

    def split(self, quantity: str) -> Split:
        usual = PRESETS[self.preset].split if quantity == "count" else TRAVEL_SPLIT
        return Split(self.train or usual.train, None if self.to_end else self.test or usual.test)
