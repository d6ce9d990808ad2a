"""What the three public filters share: checked inputs, fixed slots of centres, and a kernel expansion."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import hypot
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgecast.arrays import Floats
from edgecast.models.bank import Bank
from edgecast.models.kernel import LARGEST, NOWHERE, check_setting, falloff_of, gaussian


class KernelFilter(Bank, ABC):
    """Forecasts Σ αᵢ k(centreᵢ, x). The first pair learned fixes the number of inputs.

    Bad input raises ValueError and changes nothing.
    """

    centres: Floats
    _falloff: Floats
    _seen: bytes | None

    def __init__(self, slots: int, sigma: float) -> None:
        check_setting("sigma", sigma)
        self.alpha: Floats = np.zeros(slots)
        self._sigma = sigma
        self._shape_for(0)

    def predict(self, x: ArrayLike) -> float:
        """The forecast for one input; 0.0 while nothing has been learned."""
        return self._evaluate(_vector(x))[1]

    def update(self, x: ArrayLike, y: float) -> None:
        """Learn that the target of `x` was `y`."""
        vector = _vector(x)
        try:
            label = float(y)
        except (TypeError, ValueError, OverflowError):
            label = np.nan
        if not abs(label) <= LARGEST:
            raise ValueError(f"y must be a finite number within ±{LARGEST:g}, not {y!r}")
        b, forecast = self._evaluate(vector)
        if not len(self._falloff):
            self._shape_for(len(vector))
        self._seen = None
        self._learn(vector, label, b, label - forecast)

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        before = self.centres, self._falloff
        if "centres" in saved:
            self._shape_for(len(saved["centres"]))
        try:
            super().restore(saved)
        except ValueError:
            self.centres, self._falloff = before
            raise

    @abstractmethod
    def _learn(self, x: Floats, y: float, b: Floats, error: float) -> None:
        """`b` is the kernel of x with each slot, and `error` is y less the forecast."""

    def _shape_for(self, inputs: int) -> None:
        self.centres = np.full((inputs, len(self.alpha)), NOWHERE)
        self._falloff = falloff_of(self._sigma, inputs)
        self._seen = None

    def _evaluate(self, x: Floats) -> tuple[Floats, float]:
        """Remembers its last answer, since an update mostly follows the forecast for the same input."""
        key = x.tobytes()
        if key != self._seen:
            inputs = len(self._falloff)
            if inputs and len(x) != inputs:
                raise ValueError(f"x has {len(x)} values, but the filter has learned from {inputs}")
            if not hypot(*x.tolist()) <= LARGEST:
                raise ValueError(f"x must be finite, with a norm up to {LARGEST:g}, not {x}")
            b = gaussian(self.centres.T, x, self._falloff) if inputs else np.zeros_like(self.alpha)
            self._seen, self._answer = key, (b, float(b.dot(self.alpha)))
        return self._answer


def _vector(x: ArrayLike) -> Floats:
    try:
        vector = np.asarray(x, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"x must be a 1-D array of numbers: {error}") from error
    if vector.ndim != 1 or not len(vector):
        raise ValueError(f"x must be a 1-D array of numbers, not of shape {vector.shape}")
    return vector
