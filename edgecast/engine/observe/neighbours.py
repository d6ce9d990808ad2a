"""Which other series of the site move with each one, and which move ahead of it."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.tuning import Tuning
from edgecast.models.bank import Bank

# Candidates are the nearest ids in sort order, which keeps the cost per series flat on a large site.
CANDIDATES = 24


class Neighbours(Bank):
    def __init__(self, eligible: Bools, tuning: Tuning) -> None:
        self._tuning, size = tuning, len(eligible)
        first = np.clip(np.arange(size) - CANDIDATES // 2, 0, max(size - CANDIDATES, 0))
        places = first[:, None] + np.arange(CANDIDATES)
        self._others = (places < size) & (places != np.arange(size)[:, None])
        self._places = np.minimum(places, max(size - 1, 0))
        self._others &= eligible[self._places]
        self.steps = np.array(0)  # since the weights were worked out
        # Sums of products with each candidate: at the same time, and with its previous innovation.
        self.products = np.zeros((size, 2, CANDIDATES), np.float32)
        self.squares = np.zeros((size, 2), np.float32)
        self.weights = np.zeros((size, 2, CANDIDATES), np.float32)

    def means(self, signals: Floats) -> Floats:
        """(..., series, signal) to (..., series, 2, signal): over those that move with it, and ahead."""
        means: Floats = self.weights @ signals.take(self._places, -2)
        return means

    def learn(self, own: Floats, others: Floats) -> None:
        """Each is (interval, series, 2), scaled, and zero where there is no reading."""
        products = np.multiply(own[..., None], others.take(self._places, 1).mT, order="C")
        squares = np.square(own, order="C")
        for total, terms in (self.products, products), (self.squares, squares):
            terms[0] += total  # so that they are added in the same order in a run of any length
            terms.sum(0, out=total)
        self.steps += len(own)

    def refreshed(self) -> Self:
        """A copy whose weights follow from all that has been learned."""
        new, decay = copy(self), 0.5 ** (int(self.steps) / self._tuning.correlation_half_life)
        new.steps, new.products, new.squares = np.array(0), self.products * decay, self.squares * decay
        norm = np.sqrt(new.squares + self._tuning.correlation_shrink)
        correlation = new.products / (norm[:, :, None] * norm[self._places].transpose(0, 2, 1))
        strength = np.maximum(correlation, 0) ** 2 * self._others[:, None]
        new.weights = np.ascontiguousarray(strength / (strength.sum(2, keepdims=True) + 0.01))
        return new

    def line_up(self, old: "Neighbours", old_rows: Sequence[int]) -> None:
        """Line up what was learned with the new candidates. `old_rows` has -1 for a new series."""
        rows = np.array(old_rows)
        kept = np.flatnonzero(rows >= 0)
        if not len(kept):
            return
        wanted = rows[self._places[kept]]
        columns = wanted - old._places[rows[kept], :1]
        found = (wanted >= 0) & (columns >= 0) & (columns < CANDIDATES) & self._others[kept]
        columns = np.clip(columns, 0, CANDIDATES - 1)[:, None]
        for new, was in ((self.products, old.products), (self.weights, old.weights)):
            new[kept] = np.take_along_axis(was[rows[kept]], columns, axis=2) * found[:, None]
