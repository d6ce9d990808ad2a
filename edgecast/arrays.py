"""Types and helpers for NumPy arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, NDArray[Any]]  # what has been learned, by name


def bounded(values: Floats, limit: float | Floats) -> Floats:
    """Within ±limit. `np.clip` takes three times as long on small arrays."""
    result: Floats = np.maximum(np.minimum(values, limit), -limit)
    return result


def moving_means(first: Floats, rates: Floats | np.float32, values: Floats) -> Floats:
    """Along the first axis: the mean after each value, which moves it by its rate from `first` on.

    They are taken in turn, so that a run gives bit for bit what its parts give.
    """
    means = np.multiply(rates, values, order="C", dtype=first.dtype)
    kept = np.empty_like(means)
    kept[...] = 1 - rates
    for mean, share in zip(means, kept, strict=True):
        mean += share * first
        first = mean
    return means


def preceded(first: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """Along the first axis: what came before each value."""
    return np.concatenate([first[None], values[:-1]])


def last_present(present: Bools) -> Ints:
    """For (interval, series): the latest interval so far that is marked, or -1."""
    places: Ints = np.maximum.accumulate(np.where(present, np.arange(len(present))[:, None], -1))
    return places


def as_tuples(arrays: Sequence[Floats]) -> Iterator[tuple[float, ...]]:
    """Of (interval, series) arrays: their values for each interval, for one series after another."""
    return zip(*np.array(arrays).mT.reshape(len(arrays), -1).tolist(), strict=True)
