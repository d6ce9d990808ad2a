import lightgbm
import numpy as np
import pytest

from edgecast.lab.train.export import trees_of
from edgecast.models.trees import Forest, Tree


@pytest.mark.parametrize("leaves", [2, 8, 9, 31, 64])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_agrees_with_lightgbm_on_and_beside_each_threshold_and_on_nan(leaves, kind):
    random = np.random.default_rng(leaves)
    x = random.normal(size=(3000, 5))
    x[:, 3] = np.round(x[:, 3])
    y = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] + np.sign(x[:, 3])
    missing = random.random((3000, 2)) < 0.2
    x[:, :2][missing] = np.nan  # the other columns meet NaN only afterwards
    settings = {"num_leaves": leaves, "min_data_in_leaf": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, y + 2 * missing[:, 0]), 25)
    trees = trees_of(booster)

    probes = [(column, value) for column in range(5) for value in (np.nan, 0, -1e-35, np.inf, -np.inf)]
    for tree in trees:
        for column, threshold in zip(tree.features, tree.thresholds, strict=True):
            on = kind(min(threshold, 1e38))
            probes += [(column, value) for value in (on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf))]
    rows = x[random.integers(len(x), size=len(probes))].astype(kind)
    for row, (column, value) in zip(rows, probes, strict=True):
        row[column] = value
    np.testing.assert_allclose(Forest(trees, 5).predict(rows), booster.predict(rows), atol=1e-12)


def test_no_trees_and_trees_without_a_split():
    rows = np.ones((3, 2))
    assert Forest([], 2).predict(rows).tolist() == [0, 0, 0]
    assert Forest([Tree([], [], [], [], [1.5])] * 2, 2).predict(rows).tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (Tree([], [], [], [], []), "1 to 64 leaves"),
        (Tree([0], [], [True], [1], [0, 1]), "one split fewer"),
        (Tree([2], [0.5], [True], [1], [0, 1]), "does not exist"),
        (Tree([0], [0.5], [True], [2], [0, 1]), "past its leaves"),
        (Tree([0], [np.nan], [True], [1], [0, 1]), "not finite"),
    ],
)
def test_a_malformed_tree_is_refused(tree, cause):
    with pytest.raises(ValueError, match=cause):
        Forest([tree], 2)
