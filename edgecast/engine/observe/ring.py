"""The last weeks of each series' readings, by slot."""

from collections.abc import Iterator

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.models.bank import Bank, blank

Rows = slice | Ints


class SlotRing(Bank):
    """Values are on the model scale, and NaN where missing. A slot takes the place of one `length` before.

    This is much of a unit's memory. So it has half precision, which is far finer than the noise, and an
    array for each week, so that only one week is held twice when a series joins or a snapshot is read.
    """

    def __init__(self, size: int, weeks: int, slots_a_day: int) -> None:
        self._week = 7 * slots_a_day
        self.length = weeks * self._week
        vars(self).update({f"week_{n}": blank((size, self._week), np.nan, np.float16) for n in range(weeks)})

    def read(self, first: int, length: int, rows: Rows = slice(None)) -> Floats:
        """(series, slot), in single precision."""
        parts = [week[rows, places] for week, places, _ in self._parts(first, length)]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def write(self, first: int, values: Floats, rows: Rows = slice(None)) -> None:
        for week, places, own in self._parts(first, values.shape[1]):
            week[rows, places] = values[:, own]

    def _parts(self, first: int, length: int) -> Iterator[tuple[Floats, slice, slice]]:
        """Each week's array, the places in it, and those among the slots asked for."""
        done = 0
        while done < length:
            week, place = divmod((first + done) % self.length, self._week)
            count = min(length - done, self._week - place)
            yield vars(self)[f"week_{week}"], slice(place, place + count), slice(done, done + count)
            done += count
