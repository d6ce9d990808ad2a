"""Snapping a time to a grid, whose edges are where (time - phase) % step == 0.

It is the same arithmetic for live readings, vendors' messages and files, and for one time or an array.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from edgecast.arrays import Floats

Seconds = TypeVar("Seconds", int, float, "Floats")


def edge_before(time: Seconds, step: Seconds | int, phase: int) -> Seconds:
    """The start of the step that holds this time."""
    return (time - phase) // step * step + phase


def nearest_edge(time: Seconds, step: Seconds | int, phase: int) -> Seconds:
    """The start of the step that holds the middle of a reading from this time on. A tie goes to the later."""
    return edge_before(time + step // 2, step, phase)


def edge_tolerance(period: float) -> float:
    """How far a device's stamp may be from the edge that it means."""
    return min(period / 4, 60)
