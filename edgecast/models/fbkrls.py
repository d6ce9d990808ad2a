"""Fixed-budget kernel recursive least squares (Van Vaerenbergh, Santamaría, Liu and Príncipe, 2010).

A filter stores at most M pairs and Q = (K + λI)⁻¹, and forecasts kᵀα with α = Qy. Each step grows Q by
the new pair and drops the pair with the least |αᵢ| / Qᵢᵢ. Ageing of that score is our addition.

The results are the paper's, but nothing is ever resized. There are M + 1 slots, and the spare one has a
zero row and column in Q. With b the new input's kernel, q = Qb, -1 in q's spare slot and
g = 1 / (1 + λ - bᵀQb), growing is Q += g qqᵀ. With f a row of that, dropping is Q -= ffᵀ / fᵢ, which
leaves the next spare slot. The choice needs only α and the diagonal, so it is made before Q is touched;
mostly it falls on the new pair, and Q stays as it is.

The step is spelt twice, over many small filters and for one large one: the first spends its time in
NumPy's call overhead, which scalars and held-back updates spare the second.
"""

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.models.bank import Bank
from edgecast.models.kernel import NOWHERE, check_budget, check_setting, falloff_of, gaussian
from edgecast.models.online import KernelFilter
from edgecast.models.symmetric import SymmetricMatrix

BLOCK_BYTES = 1 << 21  # of Q, stepped at a time: bounds the temporaries of a large bank


class _Recipe:
    """The settings, and the parts of the method that are not in the step."""

    def __init__(
        self, budget: int, regularization: float, label_step: float, half_life: float | None
    ) -> None:
        check_budget(budget)
        check_setting("regularization", regularization, 1e-6)  # rounding errors grow as 1e-15 / λ²
        check_setting("label_step", label_step, 0, 1)
        if half_life is not None:
            check_setting("half_life", half_life, budget / 500)  # below that, scores underflow
        self.slots = budget + 1
        self.regularization = regularization
        self.label_step = label_step
        self.decay = 0.5 ** (1 / half_life) if half_life else 1.0
        self.period = max(2048, 16 * budget)  # pairs taken in between two refactorisations

    def empty(self) -> tuple[Floats, Floats, Floats]:
        """Labels, α and Q, with the last slot spare.

        Empty slots get a negative score, so they are dropped first and filling needs no code.
        """
        alpha = np.append(np.ones(self.slots - 1), 0)
        return -alpha, alpha, np.diag(-alpha)

    def refactorised(self, centres: Floats, spare: int, falloff: Floats) -> Floats:
        """Q of a full filter from its centres, free of the rounding errors that the steps pile up."""
        centres[spare] = NOWHERE
        gram = np.array([gaussian(centres, centre, falloff) for centre in centres])
        inverse = np.linalg.inv(gram + self.regularization * np.eye(self.slots))
        inverse[spare, spare] = 0
        symmetric: Floats = (inverse + inverse.T) / 2
        return symmetric


class FBKRLS(KernelFilter):
    """One filter. `half_life` is the age, in updates, that halves a pair's pruning score.

    >>> f = FBKRLS(budget=30, sigma=0.5, regularization=0.25)
    >>> f.update([0.2, 0.4], 1.0)
    >>> f.predict([0.2, 0.4])
    0.8
    """

    def __init__(
        self,
        budget: int,
        sigma: float,
        regularization: float,
        label_step: float = 0.0,
        half_life: float | None = None,
    ) -> None:
        self._recipe = recipe = _Recipe(budget, regularization, label_step, half_life)
        super().__init__(recipe.slots, sigma)
        self.labels, self.alpha, inverse = recipe.empty()
        self.inverse = SymmetricMatrix(inverse)
        self.diagonal = inverse.diagonal().copy()
        self.freshness = np.ones(recipe.slots)
        self.spare = np.array(budget)
        self.until_refactor = np.array(recipe.period)

    def _learn(self, x: Floats, y: float, b: Floats, error: float) -> None:
        recipe, spare = self._recipe, self.spare.item()
        if recipe.label_step:
            pull = self.labels - y
            pull *= b
            pull *= recipe.label_step
            self.labels -= pull
            self.alpha[...] = self.inverse.times(self.labels)
            error = y - float(b.dot(self.alpha))

        q = self.inverse.times(b)
        schur = recipe.regularization + max(1 - float(b.dot(q)), 0)
        q[spare] = -1
        gq = q * (1 / schur)
        alpha = self.alpha - error * gq
        diagonal = self.diagonal + gq * q
        score = np.abs(alpha)
        score /= diagonal
        if recipe.decay < 1:
            self.freshness *= recipe.decay
            self.freshness[spare] = 1
            score *= self.freshness
        drop = int(score.argmin())
        if drop == spare:
            return

        self.inverse.add(gq, q)
        f = self.inverse.row(drop)
        scaled = f * (-1 / f.item(drop))
        self.inverse.add(scaled, f)
        np.add(alpha, alpha.item(drop) * scaled, self.alpha)
        np.add(diagonal, scaled * f, self.diagonal)
        self.diagonal[drop] = 0
        self.centres[:, spare], self.labels[spare], self.spare[()] = x, y, drop
        self.until_refactor[()] = left = self.until_refactor.item() - 1
        if not left:
            inverse = recipe.refactorised(self.centres.T, drop, self._falloff)
            self.inverse.assign(inverse)
            self.alpha[:], self.diagonal[:] = inverse @ self.labels, inverse.diagonal()
            self.until_refactor[()] = recipe.period


class FBKRLSBank(Bank):
    """`size` independent filters like FBKRLS, without its checks: active members' pairs must be finite."""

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
        self._recipe = recipe = _Recipe(budget, regularization, label_step, half_life)
        self._falloff = falloff_of(sigma, inputs)
        self._block = max(1, BLOCK_BYTES // (8 * recipe.slots**2))
        self._offsets = np.arange(size) * recipe.slots  # of each row in a flat (size, slots) array

        self.centres = np.full((size, inputs, recipe.slots), NOWHERE)
        self.labels, self.alpha, self.inverse = (np.repeat(one[None], size, 0) for one in recipe.empty())
        self.freshness = np.ones((size, recipe.slots))
        self.spare = np.full(size, budget)
        # Staggered, so that members seldom refactorise in the same step.
        self.until_refactor = recipe.period + np.arange(size) * 389 % recipe.period

    def predict(self, x: Floats) -> Floats:
        """(size, inputs) gives (size,), and (size, n, inputs) gives (size, n)."""
        centres, alpha = self.centres.mT, self.alpha
        if x.ndim == 3:
            centres, alpha = centres[:, None], alpha[:, None]
        b = gaussian(centres, np.ascontiguousarray(x, float)[..., None, :], self._falloff)
        forecasts: Floats = np.vecdot(b, alpha)
        return forecasts

    def update(self, x: Floats, y: Floats, active: Bools | None = None) -> None:
        """Learn one pair for each member, or for the active ones; the others do not change."""
        if active is not None and np.count_nonzero(active) == len(active):
            active = None
        if active is not None:
            x, y = np.where(active[:, None], x, 0), np.where(active, y, 0)
        x = np.ascontiguousarray(x, float)
        for first in range(0, len(y), self._block):
            block = slice(first, first + self._block)
            self._step(block, x[block], y[block], None if active is None else active[block])
        if np.count_nonzero(self.until_refactor) < len(y):
            for row in np.flatnonzero(self.until_refactor == 0).tolist():
                self._refactor(row)

    def _step(self, block: slice, x: Floats, y: Floats, active: Bools | None) -> None:
        recipe, inverse, alpha, spare = (
            self._recipe,
            self.inverse[block],
            self.alpha[block],
            self.spare[block],
        )
        b = gaussian(self.centres[block].mT, x[:, None], self._falloff)
        if recipe.label_step:
            labels, moving = self.labels[block], True if active is None else active[:, None]
            np.subtract(labels, recipe.label_step * b * (labels - y[:, None]), labels, where=moving)
            np.copyto(alpha, (inverse @ labels[..., None])[..., 0], where=moving)

        q = (inverse @ b[..., None])[..., 0]
        schur = np.maximum(1 + recipe.regularization - np.vecdot(b, q), recipe.regularization)
        new = self._offsets[: len(y)] + spare
        q.put(new, -1)
        gq = q / schur[:, None]
        alpha = alpha - (y - np.vecdot(b, alpha))[:, None] * gq
        score = np.abs(alpha)
        score /= inverse.diagonal(0, 1, 2) + gq * q
        if recipe.decay < 1:
            freshness = self.freshness[block]
            freshness *= recipe.decay if active is None else np.where(active, recipe.decay, 1.0)[:, None]
            freshness.put(new if active is None else new[active], 1)
            score *= freshness
        drop = score.argmin(1)
        taken = drop != spare
        if active is not None:
            taken &= active
        (rows,) = taken.nonzero()
        if len(rows):
            self.until_refactor[block] -= taken
            self._swap(rows + block.start, *[array.take(rows, 0) for array in (drop, x, y, q, gq, alpha)])

    def _swap(
        self, rows: Ints, drop: Ints, x: Floats, y: Floats, q: Floats, gq: Floats, alpha: Floats
    ) -> None:
        """Put the new pairs into these members' spare slots, and free the slots `drop`."""
        dropped = (self._offsets[: len(rows)] + drop)[:, None]
        inverse = self.inverse.take(rows, 0)
        f = inverse.reshape(-1, self._recipe.slots).take(dropped[:, 0], 0) + q.take(dropped) * gq
        scaled = f / -f.take(dropped)
        inverse += np.array([gq, scaled]).transpose(1, 2, 0) @ np.array([q, f]).swapaxes(0, 1)
        self.inverse[rows] = inverse
        self.alpha[rows] = alpha + alpha.take(dropped) * scaled
        spare = self.spare[rows]
        self.centres[rows, :, spare], self.labels[rows, spare], self.spare[rows] = x, y, drop

    def _refactor(self, row: int) -> None:
        self.inverse[row] = self._recipe.refactorised(self.centres[row].T, self.spare[row], self._falloff)
        self.alpha[row] = self.inverse[row] @ self.labels[row]
        self.until_refactor[row] = self._recipe.period
