"""Kernel recursive least squares with approximate linear dependence (Engel, Mannor and Meir, 2004).

A novel input becomes a centre and is fitted exactly. Any other is a least-squares step on its stand-in
a = K⁻¹b, with P the inverse of Σ aaᵀ. The budget is our addition: at it, every input takes the second way.
"""

import numpy as np

from edgecast.arrays import Floats
from edgecast.models.kernel import check_budget
from edgecast.models.online import KernelFilter
from edgecast.models.sparse import Span
from edgecast.models.symmetric import SymmetricMatrix


class ALDKRLS(KernelFilter):
    """`threshold` is υ.

    >>> f = ALDKRLS(budget=30, sigma=0.5, threshold=1e-3)
    >>> f.update([0.2, 0.4], 1.0)
    >>> f.predict([0.2, 0.4])
    1.0
    """

    def __init__(self, budget: int, sigma: float, threshold: float) -> None:
        check_budget(budget)
        super().__init__(budget, sigma)
        self.span = Span(budget, threshold)
        self.p = SymmetricMatrix(np.eye(budget))  # an unused slot already has the unit entry it will need
        self.stored = np.zeros((), int)

    def _learn(self, x: Floats, y: float, b: Floats, error: float) -> None:
        stored = self.stored.item()
        a, distance = self.span.offer(b[:stored])
        if distance is None:
            padded = np.zeros_like(b)
            padded[:stored] = a
            pa = self.p.times(padded)
            r = pa / (1 + padded.dot(pa))
            self.p.add(-r, pa)
            self.alpha[:stored] += error * self.span.solve(r[:stored])
        else:
            self.alpha[:stored] -= a * (error / distance)
            self.centres[:, stored], self.alpha[stored] = x, error / distance
            self.stored += 1
