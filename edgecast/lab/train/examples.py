"""Training examples, taken from the engine as it runs, so a feature is computed in one place only."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.forecast.forecaster import Records
from edgecast.engine.forecast.inputs import COLUMN, INPUTS


class Examples(NamedTuple):
    inputs: Floats
    target: Floats
    weight: Floats
    time: Floats  # of the target interval

    @property
    def horizon(self) -> Floats:
        return self.inputs[:, COLUMN["horizon"]]

    @property
    def is_count(self) -> Bools:
        return self.inputs[:, COLUMN["is_count"]] > 0

    def where(self, chosen: Bools) -> "Examples":
        return Examples(*(column[chosen] for column in self))


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


class ExampleCollector:
    """An engine's `on_due`. It keeps an even sample of at most `limit` examples, by reservoir sampling."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._seen = 0
        self._random = np.random.default_rng(0)
        # Pages that are never written take no memory.
        inputs, target, weight = (np.empty((limit, *shape), np.float32) for shape in ([len(INPUTS)], [], []))
        self._kept = Examples(inputs, target, weight, np.empty(limit))

    def __call__(self, origins: Ints, due: Records) -> None:
        usable = np.argwhere(due["weight"] > 0)
        numbers = self._seen + np.arange(len(usable))
        self._seen += len(usable)
        places = np.where(numbers < self._limit, numbers, self._random.integers(numbers + 1))
        kept = places < self._limit
        chosen = tuple(usable[kept].T)
        new = due["inputs"][chosen], due["target"][chosen], due["weight"][chosen], origins[chosen[-1]]
        for column, values in zip(self._kept, new, strict=True):
            column[places[kept]] = values

    def examples(self) -> Examples:
        """Views, which the next call may change."""
        return Examples(*(column[: self._seen] for column in self._kept))
