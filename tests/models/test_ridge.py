import numpy as np

from edgecast.models.ridge import RidgeBank


def test_matches_a_direct_weighted_solve():
    random = np.random.default_rng(0)
    x, y, weights = (
        random.normal(size=(40, 11, 2, 3)),
        random.normal(size=(40, 11, 2)),
        random.random((40, 11, 2)),
    )
    groups, priors = np.arange(11) % 2, random.normal(size=(2, 2, 3))
    bank = RidgeBank(groups, priors, own_pull=5, group_pull=9, half_life=np.inf, solve_every=20).allocated()
    for batch in np.arange(40).reshape(4, 10):
        bank.update(*(np.moveaxis(array[batch], 0, 2) for array in (x, y, weights)))

    def solve(rows, centre, pull):
        inputs, weight = x[:, rows, 1].reshape(-1, 3), weights[:, rows, 1].ravel()
        gram = inputs.T * weight @ inputs + pull * np.eye(3)
        return np.linalg.solve(gram, inputs.T @ (weight * y[:, rows, 1].ravel()) + pull * centre)

    expected = solve([9], solve(groups == 1, priors[1, 1], 9), 5)
    np.testing.assert_allclose(bank.predict(x[0, :, :, None])[9, 1, 0], x[0, 9, 1] @ expected, atol=1e-3)
