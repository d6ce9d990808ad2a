"""The scale that the models work on, where noise is about even: the root of a count, the log of the rest."""

import numpy as np

from edgecast.models.bank import Bools, Floats

ANSCOMBE = 3 / 8
SMALLEST = 0.1  # keeps the logarithm of a standstill finite


def to_model_scale(values: Floats, is_count: Bools) -> Floats:
    scaled = np.where(is_count, np.sqrt(values + ANSCOMBE), np.log(np.maximum(values, SMALLEST)))
    return scaled.astype(np.float32)


def to_units(scaled: Floats, is_count: Bools) -> Floats:
    scaled = scaled.astype(float)
    return np.where(
        is_count, np.square(np.maximum(scaled, ANSCOMBE**0.5)) - ANSCOMBE, np.exp(np.minimum(scaled, 12))
    )
