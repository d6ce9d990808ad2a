"""Online ridge regression for many series, each drawn toward its group's fit, and that toward a prior."""

import numpy as np

from edgecast.models.bank import Bank, Floats, Ints

BLOCK = 3  # series solved at a time: bounds the temporaries


class RidgeBank(Bank):
    """One regression per series and output. Rows are held back and folded in `batch` at a time.

    `priors` is (group, output, input); `groups` gives each series' group.
    """

    def __init__(
        self, groups: Ints, priors: Floats, own_pull: float, group_pull: float, half_life: float, batch: int
    ) -> None:
        size, (_, outputs, inputs) = len(groups), priors.shape
        self._groups, self._priors = groups, priors
        self._own_pull, self._group_pull = own_pull, group_pull
        self._decay = 0.5 ** (batch / half_life)
        self.filled = np.array(0)
        self.rows = np.zeros((size, outputs, batch, inputs + 1), np.float32)
        self.moments = np.zeros((size, outputs, inputs, inputs + 1), np.float32)
        self.coefficients = priors[groups].astype(np.float32)

    def draw_toward(self, priors: Floats) -> None:
        """Take new priors, from the next fold on."""
        self._priors = priors

    def predict(self, x: Floats) -> Floats:
        """(series, output, input) to (series, output)."""
        result: Floats = np.vecdot(x, self.coefficients)
        return result

    def update(self, x: Floats, y: Floats, weights: Floats) -> None:
        """A row of weight 0 changes nothing, but must be finite."""
        root = np.sqrt(weights)
        row = self.rows[:, :, int(self.filled)]
        np.multiply(x, root[:, :, None], out=row[:, :, :-1])
        np.multiply(y, root, out=row[:, :, -1])
        self.filled += 1
        if self.filled == self.rows.shape[2]:
            self.filled[...] = 0
            self._fold()

    def _fold(self) -> None:
        blocks = [slice(first, first + BLOCK) for first in range(0, len(self.rows), BLOCK)]
        self.moments *= self._decay
        for block in blocks:
            self.moments[block] += self.rows[block, :, :, :-1].swapaxes(2, 3) @ self.rows[block]
        centres = self._priors.astype(float)
        for group in set(self._groups.tolist()):
            pooled = sum(self.moments[row] for row in np.flatnonzero(self._groups == group))
            centres[group] = self._solve(np.asarray(pooled), centres[group], self._group_pull)
        for block in blocks:
            self.coefficients[block] = self._solve(
                self.moments[block], centres[self._groups[block]], self._own_pull
            )

    def _solve(self, moments: Floats, centre: Floats, pull: float) -> Floats:
        system = moments.astype(float)
        diagonal = np.einsum("...ii->...i", system[..., :-1])
        # It also grows with the data, so that single-precision rounding cannot make the system singular.
        diagonal += 1e-4 * diagonal + pull
        system[..., -1] += pull * centre
        return np.linalg.solve(system[..., :-1], system[..., -1:])[..., 0]
