"""Kernel least mean squares, with the sparsity test of Li and Wang's traffic study.

A novel input becomes a centre with the weight ηe, e being the forecast error. The paper leaves open what
any other input does, and has no budget. Here its step is projected on the stored centres, α += ηe K⁻¹b,
so the filter never stops learning. Without the test, a full filter adds ηe to the nearest centre's weight.
"""

import numpy as np

from edgecast.arrays import Floats
from edgecast.models.kernel import MAX_BUDGET, check_budget, check_setting
from edgecast.models.online import KernelFilter
from edgecast.models.sparse import Span


class KLMS(KernelFilter):
    """`step` is η and `threshold` υ; None admits every input until the budget is full.

    >>> f = KLMS(budget=30, sigma=0.5, step=0.25)
    >>> f.update([0.2, 0.4], 1.0)
    >>> f.predict([0.2, 0.4])
    0.25
    """

    def __init__(self, budget: int, sigma: float, step: float, threshold: float | None = None) -> None:
        # Without the test there is no matrix.
        check_budget(budget, MAX_BUDGET * (100 if threshold is None else 1))
        check_setting("step", step, high=2)  # a longer step diverges
        super().__init__(budget, sigma)
        self._step = step
        self.span = None if threshold is None else Span(budget, threshold)
        self.stored = np.zeros((), int)

    def _learn(self, x: Floats, y: float, b: Floats, error: float) -> None:
        stored, weight = self.stored.item(), self._step * error
        if self.span is not None:
            a, distance = self.span.offer(b[:stored])
            if distance is None:
                self.alpha[:stored] += weight * a
                return
        elif stored == len(b):
            # By distance, since far from all centres every kernel value is 0.
            self.alpha[np.square(self.centres.T - x).sum(1).argmin()] += weight
            return
        self.centres[:, stored], self.alpha[stored] = x, weight
        self.stored += 1
