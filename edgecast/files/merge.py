"""One row per detector and start: repeats count once, and quantities from several rows are joined."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.durations import DAY
from edgecast.files.disk_rows import DETECTOR, FILE, LINE, PERIOD, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import InputFile
from edgecast.files.notes import Answer, Question, Unusable
from edgecast.files.numbers import is_number
from edgecast.files.options import FileOptions
from edgecast.text import counted

REPLACED = Unusable("a later row has another value for the same detector and time")
CROWDED = Unusable("another row is nearer to the start of the same interval")
COVERED = Unusable("a longer interval of the same detector covers it")
BLOCK = 3  # so many clashes of one detector in a row are not corrections


def merge(stored: DiskRows, files: Sequence[InputFile], ranks: Floats, options: FileOptions) -> DiskRows:
    """`ranks` renumbers the detectors, and so orders the rows of one start."""
    merged, merger = DiskRows(STAMP + 1), _Merger(files, options)
    for rows in stored.whole_times():
        rows[:, DETECTOR] = ranks[rows[:, DETECTOR].astype(int)]
        # Of the rows for one detector and start, the last in this order has the last word.
        distance = abs(rows[:, STAMP] - rows[:, TIME])
        keys = rows[:, LINE], rows[:, FILE], -distance, rows[:, PERIOD], rows[:, DETECTOR], rows[:, TIME]
        merged.append(merger.uncovered(merger.distinct(rows[np.lexsort(keys)])))
    merger.conclude()
    return merged


class _Merger:
    def __init__(self, files: Sequence[InputFile], options: FileOptions) -> None:
        self._files, self._options = files, options
        self._runs: dict[
            float, tuple[float, int]
        ] = {}  # by detector: its latest clash, and how many in a row
        self._examples: dict[int, tuple[list[float], list[float]]] = {}  # by file: two rows that clash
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
        if not self._options.corrections:
            for row, other in zip(rows[clash].tolist(), kept[clash].tolist(), strict=True):
                self._clash(row, other)
        np.add.at(self._repeats, file[alike & ~clash & shared.any(axis=1)], 1)
        return np.where(np.isnan(later) & alike[:, None], earlier, later)

    def _clash(self, row: list[float], other: list[float]) -> None:
        file = self._files[int(row[FILE])]
        self._clashes[file.number] += 1
        self._examples.setdefault(file.number, (row, other))
        latest, run = self._runs.get(row[DETECTOR], (0, 0))
        run = run + (row[TIME] > latest) if row[TIME] - latest <= 2 * row[PERIOD] else 1
        # Without a zone, the hour that comes twice on a Sunday morning clashes with itself.
        twice = (row[TIME] - 3 * DAY) % (7 * DAY) < 4 * 3600 and run * row[PERIOD] <= 3600
        self._runs[row[DETECTOR]] = row[TIME], run
        if run >= BLOCK and not (twice and row[FILE] == other[FILE] and not file.offsets):
            raise self._question(row, other, "and so do the rows before them")

    def _question(self, row: list[float], other: list[float], extent: str) -> Question:
        file, second = self._files[int(row[FILE])], self._files[int(other[FILE])]
        where = f" of {second.notes.name}" * (file is not second)
        answers: list[Answer] = []
        if (table := file.table) and file.layout and second.table and table.header == second.table.header:
            one, two = table.row(int(row[LINE])), second.table.row(int(other[LINE]))
            differing = [
                i
                for i in table.left({*file.layout.taken(), *file.layout.skipped})
                if one[i : i + 1] != two[i : i + 1]
            ]
            # An id has few values; a measurement or a row number would tell any rows apart.
            few = [
                i
                for i in differing
                if 2 * len(table.distinct(i)) <= len(table.sample) or not table.most(i, is_number)
            ]
            for column in sorted(few, key=lambda i: len(table.distinct(i)))[:3]:
                answers.append({"detector_columns": table.spelled([*file.layout.detector, column])})
        if file is not second and file.table and second.table:
            answers.append({"name_by_file": True})
        return file.notes.question(
            f"line {row[LINE]:.0f} and line {other[LINE]:.0f}{where} give one detector two values for one "
            f"interval, {extent}. If a column such as a site or a lane "
            "tells them apart, give each with --detector-column; if the files do, give --name-by-file; if "
            "the clocks went back, give --timezone; if the later rows are right, give --corrections",
            *answers,
            {"corrections": True},
        )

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
            if clashes >= BLOCK and 4 * clashes >= file.rows:
                raise self._question(
                    *self._examples[file.number], f"as do {clashes:,} of {file.rows:,} readings"
                )
            if repeats:
                file.notes.say(f"counted {counted(repeats, 'repeated reading')} once")
