"""State held as arrays with a leading axis, so that many models step in one NumPy call."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import State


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

    def carry_over(self, old: Self, old_size: int, old_rows: Sequence[int]) -> None:
        """Give each row what that row of the old bank has learned, unless that is -1 or shaped otherwise."""
        rows = [row for row, was in enumerate(old_rows) if was >= 0]
        if not rows:
            return
        saved = old.state()
        for name, array in self.state().items():
            if not array.size or array.shape[1:] != saved[name].shape[1:]:
                continue
            if array.ndim == 0:
                array[...] = saved[name]
                continue
            # An inner bank may have several members per row. Splitting the first axis never copies.
            target = array.reshape(len(old_rows), -1, *array.shape[1:])
            source = saved[name].reshape(old_size, *target.shape[1:])
            for row in rows:
                target[row] = source[old_rows[row]]

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        """Continue from the state of a bank that was built with the same arguments."""
        arrays = self.state()
        for name, array in arrays.items():
            if name not in saved or saved[name].shape != array.shape:
                raise ValueError(f"the saved state has no {name} of shape {array.shape}")
        for name, array in arrays.items():
            array[...] = saved[name]
