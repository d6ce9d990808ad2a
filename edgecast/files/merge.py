"""One row per detector and start: repeats count once, and quantities from several rows are joined."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.durations import DAY
from edgecast.files.columns import repeat
from edgecast.files.disk_rows import DETECTOR, FILE, LINE, PERIOD, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import Answer, InputFile, Question, Unusable
from edgecast.files.options import FileOptions
from edgecast.files.propose import may_be_id
from edgecast.files.table import Table
from edgecast.text import counted

REPLACED = Unusable("a later row has another value for the same detector and time")
CROWDED = Unusable("another row is nearer to the start of the same interval")
COVERED = Unusable("a longer interval of the same detector covers it")
# So many clashes in a row are not corrections. It takes more if no column or file could tell the rows apart.
BLOCK, BARE_BLOCK = 3, 5


def merge(stored: DiskRows, files: Sequence[InputFile], ranks: Floats, options: FileOptions) -> DiskRows:
    """`ranks` renumbers the detectors, and so orders the rows of one start."""
    merged, clashes, repeats = DiskRows(STAMP + 1), _Clashes(files), np.zeros(len(files), int)
    is_mixed = len({period for rows in stored.chunks() for period in np.unique(rows[:, PERIOD])}) > 1
    until = np.zeros(len(ranks))

    def skip(rows: Floats, fault: Unusable) -> None:
        for row in rows.tolist():
            files[int(row[FILE])].skip(int(row[LINE]), fault)

    for rows in stored.whole_times():
        rows[:, DETECTOR] = ranks[rows[:, DETECTOR].astype(int)]
        # Of the rows for one detector and start, the last in this order has the last word.
        nearness = -abs(rows[:, STAMP] - rows[:, TIME])
        rows = rows[np.lexsort([*rows.T[[LINE, FILE]], nearness, *rows.T[[PERIOD, DETECTOR, TIME]]])]
        keep = np.append(np.diff(rows[:, [TIME, DETECTOR]], axis=0).any(axis=1), True)
        # All groups at once: the row that is kept takes in the one before it, then the one before that.
        kept = at = np.flatnonzero(keep)
        while (more := ~keep[at - 1]).any():
            kept, at = kept[more], at[more] - 1
            old, new = rows[at], rows[kept]
            alike, difference = old[:, PERIOD] == new[:, PERIOD], abs(old - new)[:, VALUES]
            clash, same_stamp = alike & (difference > 0).any(axis=1), old[:, STAMP] == new[:, STAMP]
            for fault, faulty in (
                (COVERED, ~alike),
                (REPLACED, clash & same_stamp),
                (CROWDED, clash & ~same_stamp),
            ):
                skip(old[faulty], fault)
            for pair in () if options.corrections else np.stack([old, new], axis=1)[clash].tolist():
                clashes.add(*pair)
            np.add.at(repeats, old[alike & ~clash & (difference == 0).any(axis=1), FILE].astype(int), 1)
            rows[kept] = np.where(np.isnan(new) & alike[:, None], old, new)
        # Where exports of two periods overlap, the shorter rows would count the same vehicles again.
        for n in np.flatnonzero(keep) if is_mixed else ():
            detector, start, period = rows[n, [DETECTOR, TIME, PERIOD]].tolist()
            if start < until[int(detector)]:
                keep[n] = False
                skip(rows[n : n + 1], COVERED)
            else:
                until[int(detector)] = start + period
        merged.append(rows[keep])
    for number in np.flatnonzero(repeats).tolist():
        files[number].said.append(f"counted {counted(int(repeats[number]), 'repeated reading')} once")
    return merged


class _Clashes:
    """Tells corrections from a detector that was missed."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        self._files, self._counts = files, Counter[InputFile]()
        self._runs: dict[
            float, tuple[float, int]
        ] = {}  # by detector: its latest clash, and how many in a row
        self._bare = {file for file in files if isinstance(file, Table) and not file.free(may_be_id)}

    def add(self, row: list[float], other: list[float]) -> None:
        file, within = self._files[int(row[FILE])], row[FILE] == other[FILE]
        self._counts[file] += 1
        latest, run = self._runs.get(row[DETECTOR], (0, 0))
        run = run + (row[TIME] > latest) if row[TIME] - latest <= 2 * row[PERIOD] else 1
        self._runs[row[DETECTOR]] = row[TIME], run
        # Without a zone, the hour that comes twice on a Sunday morning clashes with itself.
        twice = (row[TIME] - 3 * DAY) % (7 * DAY) < 4 * 3600 and run * row[PERIOD] <= 3600
        block, count = BARE_BLOCK if within and file in self._bare else BLOCK, self._counts[file]
        if run >= block and not (twice and within and not file.offsets):
            raise self._question(row, other, "and so do the rows before them")
        if (count >= block and 4 * count >= file.rows) or (count >= BLOCK and 2 * count >= file.rows):
            raise self._question(row, other, f"as do at least {count:,} of {file.rows:,} readings")

    def _question(self, row: list[float], other: list[float], extent: str) -> Question:
        file, second = self._files[int(row[FILE])], self._files[int(other[FILE])]
        answers: list[Answer] = []
        if isinstance(file, Table) and isinstance(second, Table):
            one, two = (
                next(r for n, r in t.lines() if n == at[LINE]) for t, at in ((file, row), (second, other))
            )
            # An id has few values; a measurement or a row number would tell any rows apart.
            apart = file.free(lambda c: one[c.at :][:1] != two[c.at :][:1] and (repeat(c) or not c.numeric))
            for column in sorted(apart, key=lambda c: len(c.distinct))[: 3 * (file.header == second.header)]:
                answers.append({"detector_columns": file.spelled(*file.layout.detector, column)})
            answers += [{"name_by_file": True}] * (file is not second)
        return file.question(
            f"line {row[LINE]:.0f} and line {other[LINE]:.0f}{f' of {second.name}' * (file is not second)} give "
            f"one detector two values for one interval, {extent}. If a column such as a site or a lane "
            "tells them apart, give each with --detector-column; if the files do, give --name-by-file; if "
            "the clocks went back, give --timezone; if the later rows are right, give --corrections",
            *answers,
            {"corrections": True},
        )
