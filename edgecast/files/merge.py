"""One row per detector and start: repeats count once, and quantities from several rows are joined."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.errors import UsageError
from edgecast.files.disk_rows import DETECTOR, FILE, LINE, PERIOD, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import InputFile
from edgecast.files.notes import Unusable
from edgecast.text import counted

REPLACED = Unusable("a later row has another value for the same detector and time")
CROWDED = Unusable("another row is nearer to the start of the same interval")
COVERED = Unusable("a longer interval of the same detector covers it")


def merge(stored: DiskRows, files: Sequence[InputFile], ranks: Floats) -> DiskRows:
    """`ranks` renumbers the detectors, and so orders the rows of one start."""
    merged, merger = DiskRows(STAMP + 1), _Merger(files)
    for rows in stored.whole_times():
        rows[:, DETECTOR] = ranks[rows[:, DETECTOR].astype(int)]
        # Of the rows for one detector and start, the last in this order has the last word.
        distance = abs(rows[:, STAMP] - rows[:, TIME])
        keys = rows[:, LINE], rows[:, FILE], -distance, rows[:, PERIOD], rows[:, DETECTOR], rows[:, TIME]
        merged.append(merger.uncovered(merger.distinct(rows[np.lexsort(keys)])))
    merger.conclude()
    return merged


class _Merger:
    def __init__(self, files: Sequence[InputFile]) -> None:
        self._files = files
        self._repeats, self._clashes = np.zeros((2, len(files)), int)
        self._periods: set[float] = set()
        self._until: dict[float, float] = {}

    def distinct(self, rows: Floats) -> Floats:
        superseded = np.append((np.diff(rows[:, [TIME, DETECTOR]], axis=0) == 0).all(axis=1), False)
        # All groups at once: the row that is kept takes in the one before it, then the one before that.
        kept = at = np.flatnonzero(~superseded)
        while (more := superseded[at - 1]).any():
            kept, at = kept[more], at[more] - 1
            rows[kept, VALUES] = self._join(rows[at], rows[kept])
        return rows.compress(~superseded, axis=0)

    def _join(self, rows: Floats, kept: Floats) -> Floats:
        """The values of `kept`, with those that only `rows` have."""
        earlier, later, file = rows[:, VALUES], kept[:, VALUES], rows[:, FILE].astype(int)
        alike, shared = rows[:, PERIOD] == kept[:, PERIOD], ~np.isnan(earlier + later)
        clash = alike & (shared & (earlier != later)).any(axis=1)
        replaced = clash & (rows[:, STAMP] == kept[:, STAMP])
        for fault, faulty in ((COVERED, ~alike), (REPLACED, replaced), (CROWDED, clash & ~replaced)):
            for row in rows[faulty].tolist():
                self._skip(row, fault)
        np.add.at(self._clashes, file[clash & (file == kept[:, FILE])], 1)
        np.add.at(self._repeats, file[alike & ~clash & shared.any(axis=1)], 1)
        return np.where(np.isnan(later) & alike[:, None], earlier, later)

    def uncovered(self, rows: Floats) -> Floats:
        """Without rows that would count the same vehicles again, where exports of two periods overlap."""
        self._periods.update(np.unique(rows[:, PERIOD]).tolist())
        ends = rows[:, TIME] + rows[:, PERIOD]
        if len(self._periods) == 1:
            self._until.update(zip(rows[:, DETECTOR].tolist(), ends.tolist(), strict=True))
            return rows
        keep = np.ones(len(rows), bool)
        for at, row in enumerate(rows.tolist()):
            if row[TIME] < self._until.get(row[DETECTOR], 0):
                keep[at] = False
                self._skip(row, COVERED)
            else:
                self._until[row[DETECTOR]] = row[TIME] + row[PERIOD]
        return rows[keep]

    def _skip(self, row: list[float], fault: Unusable) -> None:
        self._files[int(row[FILE])].notes.skip(int(row[LINE]), fault)

    def conclude(self) -> None:
        for file in self._files:
            clashes, repeats = int(self._clashes[file.number]), int(self._repeats[file.number])
            if clashes >= 3 and 4 * clashes >= file.rows:
                raise file.notes.error(
                    f"{clashes:,} of {file.rows:,} readings share a detector and an interval with another "
                    f"({file.notes.commonest_fault()}). If a column such as a site or a lane tells them "
                    "apart, give each with --detector-column; if the clocks went back, give --timezone",
                    UsageError,
                )
            if repeats:
                file.notes.say(f"counted {counted(repeats, 'repeated reading')} once")
