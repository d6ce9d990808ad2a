"""What was learned away from the site: linear weights to start from, and trees that correct them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.forecast.bands import BAND_INPUTS
from edgecast.engine.forecast.inputs import INPUTS, SIGNED
from edgecast.models.trees import Forest

PRIOR_HORIZONS = (1, 2, 4, 12)
TREE_INPUTS = (*INPUTS, "linear_forecast")


def families_of(is_count: Bools) -> Ints:
    """Places on the first axis of a model's `linear` and `band`."""
    return (~is_count).astype(int)


@dataclass(frozen=True)
class Model:
    name: str
    linear: Floats  # (counts or other quantities, PRIOR_HORIZONS, SIGNED)
    forest: Forest
    band: Floats  # (counts or other quantities, side, BAND_INPUTS): where a new series starts

    @classmethod
    def blank(cls) -> "Model":
        """One that has learned nothing."""
        linear, band = np.zeros((2, len(PRIOR_HORIZONS), len(SIGNED))), np.zeros((2, 2, len(BAND_INPUTS)))
        return cls("blank", linear, Forest([], len(TREE_INPUTS)), band)

    def priors(self, horizons: Sequence[int]) -> Floats:
        """`linear` at these horizons."""
        known = np.log(PRIOR_HORIZONS)
        shares = [np.interp(np.log(horizons), known, unit) for unit in np.eye(len(known))]
        weights: Floats = (np.transpose(shares) @ self.linear).astype(np.float32)
        return weights
