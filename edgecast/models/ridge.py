"""Online ridge regression for many series, each drawn toward its group's fit, and that toward a prior."""

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.models.bank import Bank, blank

BLOCK = 3  # series solved at a time: bounds the temporaries


class RidgeBank(Bank):
    """One regression per series and output. Rows come in batches.

    `priors` is (group, output, input); `groups` gives each series' group. `half_life` is in rows, and
    so is `solve_every`.
    """

    def __init__(
        self,
        groups: Ints,
        priors: Floats,
        own_pull: float,
        group_pull: float,
        half_life: float,
        solve_every: int,
    ) -> None:
        size, (_, outputs, inputs) = len(groups), priors.shape
        self._groups, self._priors = groups, priors
        self._own_pull, self._group_pull = own_pull, group_pull
        self._half_life, self._solve_every = half_life, solve_every
        self._blocks = [slice(first, first + BLOCK) for first in range(0, size, BLOCK)]
        self.unsolved = np.array(0)  # rows
        # Of [x y]ᵀ[x y] only the upper triangle is kept, since it is much of a unit's memory.
        self._triangle = np.flatnonzero(np.tri(inputs + 1, inputs).T)
        places = np.zeros((inputs, inputs + 1), int)
        places.put(self._triangle, range(len(self._triangle)))
        places[:, :-1] += np.triu(places[:, :-1], 1).T
        self._square = places
        self.moments = blank((size, outputs, len(self._triangle)), 0, np.float32)
        self.coefficients = priors[groups].astype(np.float32)

    def draw_toward(self, priors: Floats) -> None:
        """Take new priors, from the next solution on."""
        self._priors = priors

    def predict(self, x: Floats) -> Floats:
        """(series, output, row, input) to (series, output, row)."""
        result: Floats = np.vecdot(x, self.coefficients[:, :, None])
        return result

    def update(self, x: Floats, y: Floats, weights: Floats) -> None:
        """A row of weight 0 changes nothing, but must be finite."""
        self.moments *= 0.5 ** (x.shape[2] / self._half_life)
        for block in self._blocks:
            rows = np.concatenate([x[block], y[block, :, :, None]], axis=3, dtype=np.float32)
            rows *= np.sqrt(weights[block, :, :, None])
            products = rows[..., :-1].mT @ rows
            self.moments[block] += products.reshape(*rows.shape[:2], -1).take(self._triangle, -1)
        self.unsolved += x.shape[2]
        if self.unsolved >= self._solve_every:
            self.unsolved %= self._solve_every
            self._refit()

    def _refit(self) -> None:
        centres = self._priors.astype(float)
        for group in set(self._groups.tolist()):
            pooled = sum(self.moments[row] for row in np.flatnonzero(self._groups == group))
            centres[group] = self._solve(np.asarray(pooled), centres[group], self._group_pull)
        for block in self._blocks:
            self.coefficients[block] = self._solve(
                self.moments[block], centres[self._groups[block]], self._own_pull
            )

    def _solve(self, moments: Floats, centre: Floats, pull: float) -> Floats:
        system = moments.astype(float).take(self._square, -1)
        diagonal = np.einsum("...ii->...i", system[..., :-1])
        # It also grows with the data, so that single-precision rounding cannot make the system singular.
        diagonal += 1e-4 * diagonal + pull
        system[..., -1] += pull * centre
        return np.linalg.solve(system[..., :-1], system[..., -1:])[..., 0]
