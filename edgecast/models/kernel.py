"""The Gaussian kernel, k(a, b) = exp(-|a - b|² / 2σ²), and the limits of the filters that use it."""

from numbers import Integral, Real

import numpy as np

from edgecast.arrays import Floats

LARGEST = 1e30  # of an input, a label or a setting
NOWHERE = 1e100  # an empty slot's centre: its kernel with any input is exactly 0
MAX_BUDGET = 10_000  # one matrix of this order takes 800 MB


def check_setting(name: str, value: float, low: float = 1 / LARGEST, high: float = LARGEST) -> None:
    if not (isinstance(value, Real) and low <= value <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")


def check_budget(budget: int, most: int = MAX_BUDGET) -> None:
    if not (isinstance(budget, Integral) and 1 <= budget <= most):
        raise ValueError(f"budget must be a whole number from 1 to {most}, not {budget!r}")


def falloff_of(sigma: float, inputs: int) -> Floats:
    return np.full(inputs, -0.5 / sigma**2)


def gaussian(centres: Floats, x: Floats, falloff: Floats) -> Floats:
    """The kernel of two arrays that broadcast against each other and end in the inputs' axis."""
    # Differences, because |a|² - 2ab + |b|² cancels badly on unscaled inputs.
    gaps = centres - x
    gaps *= gaps
    exponent: Floats = gaps @ falloff
    np.exp(exponent, exponent)
    return exponent
