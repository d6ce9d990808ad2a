"""State held as arrays with a leading axis, so that many models step in one NumPy call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, NDArray[Any]]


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
        """Give some of this bank's own arrays new values."""
        for name, array in arrays.items():
            getattr(self, name)[...] = array

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        """Continue from the state of a bank that was built with the same arguments."""
        arrays = self.state()
        for name, array in arrays.items():
            if name not in saved or saved[name].shape != array.shape:
                raise ValueError(f"the saved state has no {name} of shape {array.shape}")
        for name, array in arrays.items():
            array[...] = saved[name]
