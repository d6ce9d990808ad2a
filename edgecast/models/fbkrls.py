"""Fixed-budget kernel recursive least squares (Van Vaerenbergh, Santamaría, Liu and Príncipe, 2010).

A filter stores at most M pairs and Q = (K + λI)⁻¹, and forecasts kᵀα with α = Qy. Each step grows Q by
the new pair and drops the pair with the least |αᵢ| / Qᵢᵢ. Ageing of that score is our addition.

The results are the paper's, but nothing is ever resized. There are M + 1 slots, and the spare one has a
zero row and column in Q. What to drop is chosen before Q is touched; mostly it is the new pair itself.
"""

import numpy as np

from edgecast.models.bank import Bank, Bools, Floats, Ints
from edgecast.models.kernel import NOWHERE, check_setting, falloff_of, gaussian

REFACTOR_EVERY = 1024  # pairs taken in by a member
BLOCK_BYTES = 1 << 20  # of Q, stepped at a time: bounds the temporaries of a large bank


class FBKRLSBank(Bank):
    """`size` independent filters. The inputs and labels of active members must be finite.

    `half_life` is the age, in a member's own updates, that halves a pair's pruning score.
    """

    def __init__(
        self,
        size: int,
        inputs: int,
        budget: int,
        sigma: float,
        regularization: float,
        label_step: float = 0.0,
        half_life: float | None = None,
    ) -> None:
        check_setting("sigma", sigma)
        check_setting("regularization", regularization)
        check_setting("label_step", label_step, 0, 1)
        slots = budget + 1
        self._falloff = falloff_of(sigma, inputs)
        self._regularization = regularization
        self._label_step = label_step
        self._decay = 0.5 ** (1 / half_life) if half_life else 1.0
        self._block = max(1, BLOCK_BYTES // (8 * slots * slots))
        self._period = max(REFACTOR_EVERY, slots)

        # Empty slots start with a negative score, so they are dropped first and filling needs no code.
        self.centres = np.full((size, inputs, slots), NOWHERE)
        self.labels = np.full((size, slots), -1.0)
        self.alpha = np.ones((size, slots))
        self.inverse = np.tile(-np.eye(slots), (size, 1, 1))
        self.freshness = np.ones((size, slots))
        self.spare = np.full(size, budget)
        self.alpha[:, budget] = self.inverse[:, budget] = 0
        # Staggered, so that members seldom refactorise in the same step.
        self.until_refactor = self._period + np.arange(size) * 389 % self._period

    def predict(self, x: Floats) -> Floats:
        """(size, inputs) gives (size,), and (size, n, inputs) gives (size, n)."""
        if x.ndim == 2:
            return np.vecdot(gaussian(self.centres, x, self._falloff), self.alpha)  # type: ignore[no-any-return]
        return np.vecdot(gaussian(self.centres[:, None], x, self._falloff), self.alpha[:, None])  # type: ignore[no-any-return]

    def update(self, x: Floats, y: Floats, active: Bools | None = None) -> None:
        """Learn one pair for each member, or for the active ones; the others do not change."""
        if active is None:
            active = np.ones(len(y), bool)
        elif not active.all():
            x, y = np.where(active[:, None], x, 0), np.where(active, y, 0)
        for first in range(0, len(y), self._block):
            block = slice(first, first + self._block)
            self._step(block, x[block], y[block], active[block])

    def _step(self, block: slice, x: Floats, y: Floats, active: Bools) -> None:
        inverse, alpha, spare = self.inverse[block], self.alpha[block], self.spare[block]
        b = gaussian(self.centres[block], x, self._falloff)
        if self._label_step:
            labels = self.labels[block]
            labels -= self._label_step * active[:, None] * b * (labels - y[:, None])
            np.copyto(alpha, (inverse @ labels[..., None])[..., 0], where=active[:, None])

        q = (inverse @ b[..., None])[..., 0]
        g = 1 / np.maximum(1 + self._regularization - np.vecdot(b, q), self._regularization)
        q[np.arange(len(y)), spare] = -1
        gq = g[:, None] * q
        grown = alpha - (y - np.vecdot(b, alpha))[:, None] * gq
        score = np.abs(grown) / (inverse.diagonal(0, 1, 2) + gq * q)
        if self._decay < 1:
            freshness = self.freshness[block]
            freshness[np.arange(len(y)), spare] = 1
            score *= freshness
            freshness *= np.where(active, self._decay, 1)[:, None]
            freshness[np.arange(len(y)), spare] = 1
        drop = score.argmin(1)
        (rows,) = ((drop != spare) & active).nonzero()
        if len(rows):
            self._swap(rows + block.start, drop[rows], x[rows], y[rows], q[rows], gq[rows], grown[rows])

    def _swap(
        self, rows: Ints, drop: Ints, x: Floats, y: Floats, q: Floats, gq: Floats, grown: Floats
    ) -> None:
        each = np.arange(len(rows))
        f = self.inverse[rows, drop] + q[each, drop, None] * gq
        scaled = f / -f[each, drop, None]
        self.inverse[rows] += np.array([gq, scaled]).transpose(1, 2, 0) @ np.array([q, f]).transpose(1, 0, 2)
        self.alpha[rows] = grown + grown[each, drop, None] * scaled
        spare = self.spare[rows]
        self.centres[rows, :, spare] = x
        self.labels[rows, spare] = y
        self.spare[rows] = drop
        self.freshness[rows, drop] = 1
        self.until_refactor[rows] -= 1
        if not self.until_refactor.all():
            for row in np.flatnonzero(self.until_refactor == 0):
                self._refactor(int(row))

    def _refactor(self, row: int) -> None:
        centres, spare = self.centres[row], self.spare[row]
        centres[:, spare] = NOWHERE
        gram = gaussian(centres, centres.T, self._falloff)
        inverse = np.linalg.inv(gram + self._regularization * np.eye(len(gram)))
        inverse[spare, spare] = 0
        self.inverse[row] = (inverse + inverse.T) / 2
        self.alpha[row] = inverse @ self.labels[row]
        self.until_refactor[row] = self._period
