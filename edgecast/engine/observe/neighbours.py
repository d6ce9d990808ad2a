"""Which other series of the site move with each one, and which move ahead of it."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.tuning import Tuning
from edgecast.models.bank import Bank

# Candidates are the nearest ids in sort order, which keeps the cost per series flat on a large site.
CANDIDATES = 24
REFRESH = 8  # intervals between updates of the weights


class Neighbours(Bank):
    def __init__(self, eligible: Bools, tuning: Tuning) -> None:
        self._tuning, size = tuning, len(eligible)
        first = np.clip(np.arange(size) - CANDIDATES // 2, 0, max(size - CANDIDATES, 0))
        places = first[:, None] + np.arange(CANDIDATES)
        self._others = (places < size) & (places != np.arange(size)[:, None])
        self._places = np.minimum(places, max(size - 1, 0))
        self._others &= eligible[self._places]
        self.steps = np.array(0)
        # Sums of products with each candidate: at the same time, and with its previous innovation.
        self.products = np.zeros((size, 2, CANDIDATES), np.float32)
        self.squares = np.zeros((size, 2), np.float32)
        self.weights = np.zeros((size, 2, CANDIDATES), np.float32)

    def means(self, signals: Floats) -> Floats:
        """(series, signal) to (series, 2, signal): over the neighbours that move with it, and ahead."""
        means: Floats = self.weights @ signals.take(self._places, 0)
        return means

    def learn(self, own: Floats, others: Floats) -> None:
        """Each is (series, 2), scaled, and zero where there is no reading."""
        self.products += own[:, :, None] * others.take(self._places, 0).transpose(0, 2, 1)
        self.squares += own * own
        self.steps += 1
        if self.steps % REFRESH:
            return
        decay = 0.5 ** (REFRESH / self._tuning.correlation_half_life)
        self.products *= decay
        self.squares *= decay
        norm = np.sqrt(self.squares + self._tuning.correlation_shrink)
        correlation = self.products / (norm[:, :, None] * norm[self._places].transpose(0, 2, 1))
        strength = np.maximum(correlation, 0) ** 2 * self._others[:, None]
        self.weights[...] = strength / (strength.sum(2, keepdims=True) + 0.01)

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
