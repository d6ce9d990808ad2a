"""The scale that the models work on: the square root.

It evens out the noise of counts. For travel times it does better than the logarithm, on which a
queue's forecast overshoots as it grows and then decays too fast.
"""

import numpy as np

from edgecast.arrays import Floats

ANSCOMBE = 3 / 8
LOWEST = ANSCOMBE**0.5


def to_model_scale(values: Floats) -> Floats:
    scaled: Floats = np.sqrt(values + ANSCOMBE).astype(np.float32)
    return scaled


def to_units(scaled: Floats) -> Floats:
    values: Floats = np.square(np.maximum(scaled, LOWEST, dtype=float)) - ANSCOMBE
    return values
