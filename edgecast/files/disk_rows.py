"""Rows of numbers in a temporary file, so that memory does not grow with the input."""

import sqlite3
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, pairwise

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.records import QUANTITIES
from edgecast.errors import EdgecastError

# A row as the readers give it: these four, then one value or NaN per quantity.
TIME, DETECTOR, FILE, LINE = range(4)
VALUES = slice(4, 4 + len(QUANTITIES))
COUNT, OCCUPANCY = (VALUES.start + QUANTITIES.index(name) for name in ("count", "occupancy"))
# Added when it is put on the grid: the seconds it covers, and its time as first read.
PERIOD, STAMP = VALUES.stop, VALUES.stop + 1
Row = Sequence[float]
CHUNK = 4096


class DiskRows:
    def __init__(self, width: int = VALUES.stop) -> None:
        self._width = width
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._size = 0
        self._latest = -np.inf
        self._in_order = True

    def __len__(self) -> int:
        return self._size

    def append(self, rows: Floats) -> None:
        if len(rows):
            self._in_order &= bool((np.diff(rows[:, TIME], prepend=self._latest) >= 0).all())
            self._latest = rows[-1, TIME]
            self._file.seek(self._size * self._width * 8)
            self._file.write(rows.tobytes())
            self._size += len(rows)

    def take_chunk(self, rows: Iterator[Row]) -> int:
        """Append the next chunk of the rows, and say how many that was."""
        chunk = np.fromiter(chain.from_iterable(islice(rows, CHUNK)), float).reshape(-1, self._width)
        self.append(chunk)
        return len(chunk)

    def chunks(self) -> Iterator[Floats]:
        for first in range(0, self._size, CHUNK):
            self._file.seek(first * self._width * 8)
            yield np.frombuffer(self._file.read(CHUNK * self._width * 8)).reshape(-1, self._width)

    def whole_times(self) -> Iterator[Floats]:
        """The chunks of rows in order of time, cut so that all rows of one time are in the same chunk."""
        held: list[Floats] = []
        for rows in self.chunks():
            cut = int(np.searchsorted(rows[:, TIME], rows[-1, TIME]))
            if cut:
                yield np.concatenate([*held, rows[:cut]])
                held = []
            held.append(rows[cut:])
        yield np.concatenate(held)

    def by_time(self) -> "DiskRows":
        """These rows in order of time. SQLite sorts them on disk, a run of equal times to a record."""
        if self._in_order:
            return self
        ordered = DiskRows(self._width)
        try:
            with closing(sqlite3.connect("")) as db:
                db.execute("CREATE TABLE runs (time, rows)")
                db.executemany(
                    "INSERT INTO runs VALUES (?, ?)", chain.from_iterable(map(_runs, self.chunks()))
                )
                cursor = db.execute("SELECT rows FROM runs ORDER BY time, rowid")
                while runs := cursor.fetchmany(256):
                    ordered.append(np.frombuffer(b"".join(run for (run,) in runs)).reshape(-1, self._width))
        except sqlite3.OperationalError as error:
            raise EdgecastError(f"cannot sort the rows: {error}; set TMPDIR to a folder with room") from error
        return ordered


def _runs(rows: Floats) -> Iterator[tuple[float, bytes]]:
    rows = rows[np.argsort(rows[:, TIME], kind="stable")]
    times, firsts = np.unique(rows[:, TIME], return_index=True)
    data, edges = rows.tobytes(), (np.append(firsts, len(rows)) * rows[0].nbytes).tolist()
    return zip(times.tolist(), (data[a:b] for a, b in pairwise(edges)), strict=True)
