"""A symmetric matrix that takes many rank-one updates."""

import numpy as np

from edgecast.arrays import Floats
from edgecast.models.bank import Bank

HELD = 32


class SymmetricMatrix(Bank):
    """Updates are held back and folded in together, as one matrix product.

    NumPy has no in-place rank-one update, and adding an outer product takes as long as ten products with
    a vector.
    """

    def __init__(self, start: Floats) -> None:
        self._order = len(start)
        # The held vectors lie below the matrix, so that one product serves both.
        self.rows = np.vstack([start, np.zeros((HELD, self._order))])
        self.scaled = np.zeros((HELD, self._order))
        self.held = np.zeros((), int)

    def add(self, scaled: Floats, vector: Floats) -> None:
        """Add the outer product of a multiple of a vector with that vector."""
        order, held = self._order, self.held.item()
        self.scaled[held] = scaled
        self.rows[order + held] = vector
        if held + 1 == HELD:
            self.rows[:order] += self.scaled.T.dot(self.rows[order:])
        self.held[()] = (held + 1) % HELD

    def times(self, vector: Floats) -> Floats:
        order, held = self._order, self.held.item()
        both = self.rows[: order + held].dot(vector)
        product: Floats = both[order:].dot(self.scaled[:held])
        product += both[:order]
        return product

    def row(self, index: int) -> Floats:
        order, held = self._order, self.held.item()
        row: Floats = self.rows[order : order + held, index].dot(self.scaled[:held])
        row += self.rows[index]
        return row

    def assign(self, matrix: Floats) -> None:
        self.rows[: self._order] = matrix
        self.held[()] = 0
