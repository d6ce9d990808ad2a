"""Types and helpers for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, NDArray[Any]]  # what has been learned, by name


def bounded(values: Floats, limit: float) -> Floats:
    """Within ±limit. `np.clip` takes three times as long on small arrays."""
    result: Floats = np.maximum(np.minimum(values, limit), -limit)
    return result
