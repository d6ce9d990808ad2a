"""Boosted regression trees, evaluated with NumPy for 64 rows in each machine word.

Each distinct split is tested once, which gives a bit for each row. A node's rows are its parent's, ANDed
with one side of the parent's split, so all trees go down a level in one call. The leaves' bits are then
ORed into the binary digits of each row's leaf number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Floats, Ints

MAX_LEAVES = 64
MAX_NODES = 500_000
INFINITY = 1e300  # JSON has none, so LightGBM writes this for a split that only parts NaN from numbers
ROWS_AT_ONCE, SPLITS_AT_ONCE = 384, 128  # so that the temporaries stay in the cache


class Tree(msgspec.Struct, array_like=True, frozen=True):
    """Split i lies between leaves i and i + 1; a value at or below its threshold goes left."""

    features: list[int]
    thresholds: list[float]
    nan_left: list[bool]
    left_sizes: list[int]  # leaves in the split's left branch
    leaves: list[float]


class _Node(NamedTuple):
    tree: int
    first: int  # leaves
    last: int
    parent: int  # its place among the nodes
    side: int  # twice the number of the parent's split, and 1 more on the right


class Forest:
    """The sum of its trees. Raises ValueError for trees that are malformed or too large."""

    def __init__(self, trees: Sequence[Tree], inputs: int) -> None:
        for number, tree in enumerate(trees):
            _check(tree, number, inputs)
        widest = max((len(tree.leaves) for tree in trees), default=1)
        if 2 * widest * len(trees) > MAX_NODES:
            raise ValueError(f"the trees have more than {MAX_NODES:,} nodes")
        self.trees = trees
        digits = max((widest - 1).bit_length(), 1)
        self._leaves = np.zeros((len(trees), 2**digits))
        places = np.zeros(self._leaves.shape, int)  # node 0 has no rows, and node 1 has all
        splits = {(0, -np.inf, False): 0}
        level = [_Node(number, 0, len(tree.leaves) - 1, 1, 1) for number, tree in enumerate(trees)]
        sides, self._levels = [0, 1], list[tuple[slice, Ints]]()
        while level:
            start, below = len(sides), list[_Node]()
            self._levels.append((slice(start, start + len(level)), np.array([node.parent for node in level])))
            sides += [node.side for node in level]
            for place, (number, first, last, _, _) in enumerate(level, start):
                tree = trees[number]
                if first == last:
                    self._leaves[number, first], places[number, first] = tree.leaves[first], place
                    continue
                at = _top_split(tree, number, first, last)
                key = tree.features[at], tree.thresholds[at], tree.nan_left[at]
                side = 2 * splits.setdefault(key, len(splits))
                below += _Node(number, first, at, place, side), _Node(number, at + 1, last, place, side + 1)
            level = below
        self._sides = np.array(sides)
        self._features, thresholds, nan_left = (np.array(column) for column in zip(*splits, strict=True))
        self._nan_right = ~nan_left[:, None]
        self._thresholds = np.where(thresholds >= INFINITY, np.inf, thresholds)[:, None]
        with np.errstate(over="ignore"):
            single = self._thresholds.astype(np.float32)
        self._single_thresholds = np.where(single > self._thresholds, np.nextafter(single, -np.inf), single)
        # (leaf, digit, tree): the nodes of the leaves whose number has that digit.
        having = [np.flatnonzero(np.arange(2**digits) >> digit & 1) for digit in range(digits)]
        self._with_digit = np.ascontiguousarray(places[:, having].T)
        self._first_leaf = np.arange(len(trees))[:, None] << digits

    def predict(self, rows: Floats) -> Floats:
        """(rows, inputs) to (rows,)."""
        parts = (rows[first : first + ROWS_AT_ONCE] for first in range(0, len(rows), ROWS_AT_ONCE))
        return np.concatenate(
            [self._sum(self._leaf_digits(part), len(part)) for part in parts] or [np.zeros(0)]
        )

    def _leaf_digits(self, rows: Floats) -> NDArray[np.uint8]:
        """(digit, tree, byte), where a byte has 8 rows."""
        values = np.zeros((rows.shape[1], -(-len(rows) // 64) * 64), rows.dtype)
        values[:, : len(rows)] = rows.T
        thresholds = self._single_thresholds if values.dtype == np.float32 else self._thresholds
        right, any_missing = np.empty((len(thresholds), values.shape[1]), bool), np.isnan(values).any()
        for first in range(0, len(right), SPLITS_AT_ONCE):
            some = slice(first, first + SPLITS_AT_ONCE)
            tested = values.take(self._features[some], 0)
            np.greater(tested, thresholds[some], out=right[some])
            if any_missing:
                right[some] |= np.isnan(tested) & self._nan_right[some]
        right[0] = True
        words = np.packbits(right, axis=1).view(np.uint64)
        reached = np.hstack([~words, words]).reshape(-1, words.shape[1]).take(self._sides, 0)
        for nodes, parents in self._levels[1:]:
            reached[nodes] &= reached.take(parents, 0)
        digits: NDArray[np.uint8] = np.bitwise_or.reduce(reached.take(self._with_digit, 0)).view(np.uint8)
        return digits

    def _sum(self, digits: NDArray[np.uint8], rows: int) -> Floats:
        # Whole bytes, to shift eight rows at once. It also keeps the order of the sum for a single row.
        numbers, *higher = np.unpackbits(digits, axis=2, count=-(-rows // 8) * 8).view(np.uint64)
        for shift, digit in enumerate(higher, 1):
            numbers |= digit << shift
        totals: Floats = self._leaves.take(numbers.view(np.uint8) + self._first_leaf).sum(0)[:rows]
        return totals


def _top_split(tree: Tree, number: int, first: int, last: int) -> int:
    """Of the branch with these leaves."""
    for split in range(last - 1, first - 1, -1):
        if tree.left_sizes[split] == split + 1 - first:
            return split
    raise ValueError(f"tree {number} has a branch that reaches past its leaves")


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
