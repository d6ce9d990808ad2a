"""The sparsity test that KLMS and ALD-KRLS share: approximate linear dependence (Engel et al., 2004).

With b the kernel of x with the stored centres and K their Gram matrix, a = K⁻¹b is the combination of
them that best stands in for x, and δ = 1 - bᵀa is the squared distance that remains.
"""

import numpy as np

from edgecast.arrays import Floats
from edgecast.models.bank import Bank
from edgecast.models.kernel import check_setting

LEAST_DISTANCE = 1e-8  # a smaller δ drowns in rounding error, and its centre would make K singular


class Span(Bank):
    """Holds K⁻¹ as WᵀW, W being the inverse of K's Cholesky factor.

    W only gains rows, and its condition is the root of K's, which matters at small thresholds.
    Vectors are as long as the number of centres stored.
    """

    def __init__(self, budget: int, threshold: float) -> None:
        check_setting("threshold", threshold, 0, 0.999999)  # at 1 not even the first input is novel
        self._threshold = max(threshold, LEAST_DISTANCE)
        self.factor = np.zeros((budget, budget))

    def offer(self, b: Floats) -> tuple[Floats, float | None]:
        """a, and δ if the input was admitted as the next centre: it is novel and there is room."""
        stored = len(b)
        factor = self.factor[:stored, :stored]
        coordinates = factor @ b
        a, distance = coordinates @ factor, 1 - float(coordinates.dot(coordinates))
        if distance <= self._threshold or stored == len(self.factor):
            return a, None
        self.factor[stored, : stored + 1] = np.append(-a, 1) / np.sqrt(distance)
        return a, distance

    def solve(self, vector: Floats) -> Floats:
        """K⁻¹ times the vector."""
        factor = self.factor[: len(vector), : len(vector)]
        solution: Floats = factor @ vector @ factor
        return solution
