"""The Gaussian kernel, k(a, b) = exp(-|a - b|² / 2σ²), on fixed slots of centres."""

import numpy as np

from edgecast.models.bank import Floats

# An empty slot holds a centre so far from any input that its kernel is exactly 0.
NOWHERE = 1e100
LARGEST = 1e30  # of an input, a label or a setting


def check_setting(name: str, value: float, low: float = 1 / LARGEST, high: float = LARGEST) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value}")


def falloff_of(sigma: float, inputs: int) -> Floats:
    return np.full(inputs, -0.5 / sigma**2)


def gaussian(centres: Floats, x: Floats, falloff: Floats) -> Floats:
    """Centres (..., inputs, slots) against x (..., inputs) give (..., slots)."""
    # Differences, because |a|² - 2ab + |b|² cancels badly on unscaled inputs.
    gaps = centres - x[..., None]
    gaps *= gaps
    exponent = falloff @ gaps
    return np.exp(exponent, exponent)
