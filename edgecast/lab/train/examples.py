"""Training examples, taken from the engine as it runs, so a feature is computed in one place only."""

from typing import NamedTuple

import numpy as np

from edgecast.engine.features import FEATURES
from edgecast.engine.forecaster import Lesson
from edgecast.models.bank import Bools, Floats

_HORIZON, _IS_COUNT = FEATURES.index("horizon"), FEATURES.index("is_count")


class Examples(NamedTuple):
    inputs: Floats
    target: Floats
    weight: Floats
    time: Floats  # of the target interval

    @property
    def horizon(self) -> Floats:
        return self.inputs[:, _HORIZON]

    @property
    def is_count(self) -> Bools:
        return self.inputs[:, _IS_COUNT] > 0

    def where(self, chosen: Bools) -> "Examples":
        return Examples(*(column[chosen] for column in self))


def joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


class Collector:
    """An engine's `teach`. It keeps an even sample, of between half of `limit` and all of it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._share = 1.0
        self._random = np.random.default_rng(0)
        self._parts = [Examples(np.empty((0, len(FEATURES)), np.float32), *np.empty((3, 0), np.float32))]
        self._size = 0

    def __call__(self, lesson: Lesson) -> None:
        chosen = (lesson.weight > 0) & (self._random.random(lesson.weight.shape) < self._share)
        if not (size := int(chosen.sum())):
            return
        time = np.broadcast_to(lesson.origins, chosen.shape)[chosen].astype(float)
        self._parts.append(
            Examples(lesson.inputs[chosen], lesson.target[chosen], lesson.weight[chosen], time)
        )
        self._size += size
        if self._size > self._limit:
            self._parts = [self.examples().where(self._random.random(self._size) < 0.5)]
            self._size, self._share = len(self._parts[0].time), self._share / 2

    def examples(self) -> Examples:
        return joined(self._parts)
