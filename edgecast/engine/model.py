"""What was learned away from the site: linear weights to start from, and trees that correct them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgecast.models.bank import Floats
from edgecast.models.trees import Forest

PRIOR_HORIZONS = (1, 2, 4, 12)


@dataclass(frozen=True)
class Model:
    name: str
    linear: Floats  # (counts or other quantities, PRIOR_HORIZONS, features.SIGNED)
    forest: Forest

    def priors(self, horizons: Sequence[int]) -> Floats:
        """`linear` at these horizons."""
        known = np.log(PRIOR_HORIZONS)
        shares = [np.interp(np.log(horizons), known, unit) for unit in np.eye(len(known))]
        return (np.transpose(shares) @ self.linear).astype(np.float32)
