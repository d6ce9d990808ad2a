"""State held as arrays with a leading axis, so that many models step in one NumPy call."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from edgecast.arrays import State


def blank(shape: tuple[int, ...], value: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """For a large array of a bank. It takes no memory until `carry_over` replaces it."""
    return np.broadcast_to(np.array(value, dtype), shape)


class Bank:
    """All that a bank has learned is in its array attributes and in those of the banks that it holds.

    An array has one leading row per member, or no axis at all if the members share it (a step counter).
    Rows are independent: a row copied into a new bank, with the shared arrays, carries on there.
    Names that start with an underscore are constants or scratch space, and no part of the state.
    """

    def state(self) -> State:
        """The live arrays by name; copy them to keep them."""
        arrays: State = {}
        for name, value in vars(self).items():
            if name.startswith("_"):
                continue
            if isinstance(value, Bank):
                arrays |= {f"{name}.{inner}": array for inner, array in value.state().items()}
            elif isinstance(value, np.ndarray):
                arrays[name] = value
        return arrays

    def adopt(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Replace some of this bank's own arrays with others of the same shape and type."""
        vars(self).update(arrays)

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int], move: bool = False) -> None:
        """Give each row what that row of the old bank has learned, unless that is -1 or shaped otherwise.

        With `move`, the old bank gives up each large array as soon as it is copied, so little is held twice.
        """
        for name, array in vars(self).items():
            if isinstance(array, Bank) and not name.startswith("_"):
                array.carry_over(getattr(old, name), old_size, old_rows, move)
            if name.startswith("_") or not isinstance(array, np.ndarray):
                continue
            saved = getattr(old, name)
            if not array.flags.writeable:
                setattr(self, name, array := array.copy())
                if move:
                    delattr(old, name)
            if max(old_rows, default=-1) >= 0:
                _copy_rows(saved, array, old_size, old_rows)

    def allocated(self) -> Self:
        """A new bank that takes over from no other."""
        self.carry_over(self, 0, [])
        return self

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        """Continue from the state of a bank that was built with the same arguments."""
        arrays = self.state()
        for name, array in arrays.items():
            if name not in saved or saved[name].shape != array.shape:
                raise ValueError(f"the saved state has no {name} of shape {array.shape}")
        for name, array in arrays.items():
            array[...] = saved[name]


def _copy_rows(source: NDArray[Any], target: NDArray[Any], old_size: int, old_rows: Sequence[int]) -> None:
    if target.ndim == 0:
        target[...] = source
    elif target.size and target.shape[1:] == source.shape[1:]:
        # An inner bank may have several members per row. Splitting the first axis never copies.
        target = target.reshape(len(old_rows), -1, *target.shape[1:])
        source = source.reshape(old_size, *target.shape[1:])
        for row, was in enumerate(old_rows):
            if was >= 0:
                target[row] = source[was]
