"""Boosted regression trees, evaluated with NumPy by the idea of QuickScorer (Lucchese et al., 2015).

Leaves are bits, numbered from the left. A split that sends a row right rules out the leaves to its left,
and the row ends in the leftmost leaf that no split rules out. So each feature's value picks one
precomputed mask per tree, and the masks are ANDed: no tree is walked.
"""

from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np

from edgecast.arrays import Floats, Ints

MAX_LEAVES = 64
MAX_TABLE_BYTES = 64 << 20
INFINITY = 1e300  # JSON has none, so LightGBM writes this for a split that only parts NaN from numbers
BLOCK_BYTES = 1 << 19  # of masks gathered at a time, so that they stay in the cache


class Tree(msgspec.Struct, array_like=True, frozen=True):
    """Split i lies between leaves i and i + 1; a value at or below its threshold goes left."""

    features: list[int]
    thresholds: list[float]
    nan_left: list[bool]
    left_sizes: list[int]  # leaves in the split's left branch
    leaves: list[float]


class Forest:
    """The sum of its trees. Raises ValueError for trees that are malformed or too large."""

    def __init__(self, trees: Sequence[Tree], inputs: int) -> None:
        for number, tree in enumerate(trees):
            _check(tree, number, inputs)
        self.trees = trees
        cuts: dict[int, set[float]] = {}
        for tree in trees:
            for feature, threshold in zip(tree.features, tree.thresholds, strict=True):
                cuts.setdefault(feature, set()).add(threshold)
        self._used = np.array(sorted(cuts), int)
        edges = [sorted(cuts[feature]) for feature in sorted(cuts)]
        # A feature has a row of masks for each gap between its thresholds, and then one for NaN.
        offsets = np.cumsum([0, *(len(row) + 2 for row in edges)])
        widest = max((len(tree.leaves) for tree in trees), default=1)
        kind = np.min_scalar_type(2**widest - 1)
        if offsets[-1] * max(len(trees) * kind.itemsize, 8 * len(edges)) > MAX_TABLE_BYTES:
            raise ValueError(f"the trees need more than {MAX_TABLE_BYTES >> 20} MB")

        self._first_row, self._nan_row = offsets[:-1, None], offsets[1:, None] - 1
        self._edges = np.full((max(map(len, edges), default=0), len(edges), 1), np.inf)
        row_after: dict[tuple[int, float], tuple[int, int]] = {}
        for column, (feature, row) in enumerate(zip(sorted(cuts), edges, strict=True)):
            self._edges[: len(row), column, 0] = row
            nan_row = int(offsets[column + 1]) - 1
            row_after |= {(feature, cut): (nan_row - len(row) + i, nan_row) for i, cut in enumerate(row)}
        self._edges[self._edges >= INFINITY] = np.inf
        with np.errstate(over="ignore"):
            single = self._edges.astype(np.float32)
        self._single_edges = np.where(single > self._edges, np.nextafter(single, -np.inf), single)
        self._bin_kind = np.min_scalar_type(len(self._edges))

        full = int(np.iinfo(kind).max)
        self._masks: Ints = np.full((offsets[-1], len(trees)), full, kind)
        self._leaves = np.zeros(len(trees) * widest)
        self._first_leaf = np.arange(len(trees)) * widest - 1
        for number, tree in enumerate(trees):
            self._leaves[number * widest :][: len(tree.leaves)] = tree.leaves
            splits = zip(tree.features, tree.thresholds, tree.nan_left, tree.left_sizes, strict=True)
            for split, (feature, threshold, nan_left, left) in enumerate(splits):
                mask = full ^ (((1 << left) - 1) << (split + 1 - left))
                row_above, nan_row = row_after[feature, threshold]
                self._masks[row_above, number] &= mask
                if not nan_left:
                    self._masks[nan_row, number] &= mask
        for first, end in pairwise(offsets):
            self._masks[first : end - 1] = np.bitwise_and.accumulate(self._masks[first : end - 1])
        self._block = max(BLOCK_BYTES // max(len(edges) * len(trees) * kind.itemsize, 1), 1)

    def predict(self, rows: Floats) -> Floats:
        """(rows, inputs) to (rows,)."""
        step = 6 * self._block  # larger temporaries would be handed back to the system after each use
        if len(rows) > step:
            return np.concatenate(
                [self.predict(rows[first : first + step]) for first in range(0, len(rows), step)]
            )
        values = rows.T.take(self._used, 0)
        edges = self._single_edges if values.dtype == np.float32 else self._edges
        places = self._first_row + (values > edges).view(np.uint8).sum(0, self._bin_kind)
        if (missing := np.isnan(values)).any():
            places = np.where(missing, self._nan_row, places)
        alive: Ints = np.empty((len(rows), len(self.trees)), self._masks.dtype)
        for first in range(0, len(rows), self._block):
            block = slice(first, first + self._block)
            np.bitwise_and.reduce(self._masks.take(places[:, block], axis=0), axis=0, out=alive[block])
        total: Floats = self._leaves.take(np.bitwise_count(alive ^ (alive - 1)) + self._first_leaf).sum(1)
        return total


def _check(tree: Tree, number: int, inputs: int) -> None:
    splits = len(tree.leaves) - 1
    if not 0 <= splits < MAX_LEAVES:
        raise ValueError(f"tree {number} must have 1 to {MAX_LEAVES} leaves")
    if any(len(part) != splits for part in (tree.features, tree.thresholds, tree.nan_left, tree.left_sizes)):
        raise ValueError(f"tree {number} must have one split fewer than it has leaves")
    if not all(0 <= feature < inputs for feature in tree.features):
        raise ValueError(f"tree {number} splits on an input that does not exist")
    if not all(1 <= left <= split + 1 for split, left in enumerate(tree.left_sizes)):
        raise ValueError(f"tree {number} has a branch that reaches past its leaves")
    if not np.isfinite(tree.thresholds + tree.leaves).all():
        raise ValueError(f"tree {number} holds a number that is not finite")
