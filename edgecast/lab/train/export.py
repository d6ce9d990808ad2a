"""A LightGBM booster as plain trees."""

import math
from typing import Any

from lightgbm import Booster

from edgecast.models.trees import Tree

# LightGBM reads any value this close to zero as zero.
LIGHTGBM_ZERO = 1.0000000180025095e-35


def trees_of(booster: Booster) -> list[Tree]:
    trees = []
    for info in booster.dump_model()["tree_info"]:
        trees.append(Tree([], [], [], [], []))
        _append(trees[-1], info["tree_structure"])
    return trees


def _append(tree: Tree, node: dict[str, Any]) -> int:
    """Add a branch from left to right, and return its number of leaves."""
    if "leaf_value" in node:
        tree.leaves.append(node["leaf_value"])
        return 1
    if node["decision_type"] != "<=" or node["missing_type"] == "Zero":
        raise ValueError("categorical splits and zero_as_missing cannot be exported")
    left = _append(tree, node["left_child"])
    threshold = float(node["threshold"])
    if abs(threshold) <= LIGHTGBM_ZERO:
        threshold = LIGHTGBM_ZERO if threshold >= 0 else math.nextafter(-LIGHTGBM_ZERO, -1)
    tree.features.append(node["split_feature"])
    tree.thresholds.append(threshold)
    # A feature that had no NaN in training reads NaN as zero.
    tree.nan_left.append(node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0)
    tree.left_sizes.append(left)
    return left + _append(tree, node["right_child"])
