"""One row per detector and start: repeats count once, and quantities from several rows are joined."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.files import names
from edgecast.files.columns import repeat
from edgecast.files.disk_rows import DETECTOR, FILE, LINE, PERIOD, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import Answer, InputFile, Unusable
from edgecast.files.options import FileOptions
from edgecast.files.table import Table
from edgecast.text import counted

REPLACED = Unusable("a later row has another value for the same detector and time")
CROWDED = Unusable("another row is nearer to the start of the same interval")
COVERED = Unusable("a longer interval of the same detector covers it")
# So many clashes in a row are not corrections. It takes more if no column or file tells the rows apart.
BLOCK, BARE_BLOCK = 3, 5


def merge(stored: DiskRows, files: Sequence[InputFile], ranks: Ints, options: FileOptions) -> DiskRows:
    """`ranks` renumbers the detectors, and so orders the rows of one start."""
    merged, clashes, repeats = DiskRows(STAMP + 1), _Clashes(files), np.zeros(len(files), int)
    is_mixed = len({period for rows in stored.chunks() for period in np.unique(rows[:, PERIOD])}) > 1
    until = [0] * len(ranks)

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
            skip(old[~alike], COVERED)
            skip(old[clash & same_stamp], REPLACED)
            skip(old[clash & ~same_stamp], CROWDED)
            for pair in () if options.corrections else np.stack([old, new], axis=1)[clash].tolist():
                clashes.add(*pair)
            np.add.at(repeats, old[alike & ~clash & (difference == 0).any(axis=1), FILE].astype(int), 1)
            rows[kept] = np.where(np.isnan(new) & alike[:, None], old, new)
        # Where exports of two periods overlap, the shorter rows would count the same vehicles again.
        spans = rows[:, [DETECTOR, TIME, PERIOD]].astype(int).tolist() if is_mixed else []
        for n, (detector, start, period) in compress(enumerate(spans), keep):
            if start < until[detector]:
                keep[n] = False
                skip(rows[n : n + 1], COVERED)
            else:
                until[detector] = start + period
        merged.append(rows[keep])
    for number in np.flatnonzero(repeats).tolist():
        files[number].said.append(f"counted {counted(int(repeats[number]), 'repeated reading')} once")
    return merged


class _Clashes:
    """Tells corrections from a detector that was missed."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        self._files, self._counts = files, Counter[InputFile]()
        # By detector: its latest clash, and how many in a row.
        self._runs: dict[float, tuple[float, int]] = {}
        self._corrected: set[InputFile] = set()  # where nothing told a block's rows apart

    def add(self, row: list[float], other: list[float]) -> None:
        file, second = self._files[int(row[FILE])], self._files[int(other[FILE])]
        self._counts[file] += 1
        latest, run = self._runs.get(row[DETECTOR], (0, 0))
        run = run + (row[TIME] > latest) if row[TIME] - latest <= 2 * row[PERIOD] else 1
        self._runs[row[DETECTOR]] = row[TIME], run
        # Without a zone, the hour that comes twice on a Sunday morning clashes with itself.
        twice = (row[TIME] - 3 * DAY) % (7 * DAY) < 4 * 3600 and run * row[PERIOD] <= 3600
        count, block = self._counts[file], 0 if twice and file is second and not file.offsets else run
        size = max(block, count if 4 * count >= file.rows else 0)
        is_sure = size >= BARE_BLOCK or file is not second or 2 * count >= file.rows
        if size < BLOCK or (file in self._corrected and not is_sure):
            return
        if (answers := _told_apart(file, row[LINE], second, other[LINE])) or is_sure:
            where = f" of {second.name}" * (file is not second)
            extent = "the rows before them" if block >= BLOCK else f"{count:,} of {file.rows:,} readings"
            raise file.question(
                f"line {row[LINE]:.0f} and line {other[LINE]:.0f}{where} give one detector two values for "
                f"one interval, and so do {extent}. If a column such as a site or a lane tells them apart, "
                "give each with --detector-column; if the files do, give --name-by-file; if the clocks went "
                "back, give --timezone; if the later rows are right, give --corrections",
                *answers,
                {"corrections": True},
            )
        self._corrected.add(file)


def _told_apart(file: InputFile, line: float, second: InputFile, other_line: float) -> list[Answer]:
    if not isinstance(file, Table) or not isinstance(second, Table):
        return []
    one = next(row for number, row in file.lines() if number == line)
    two = next(row for number, row in second.lines() if number == other_line)
    apart = file.free(lambda c: one[c.at :][:1] != two[c.at :][:1] and not names.CONDITION.search(c.name))
    # A measurement or a row number would tell any rows apart.
    named = [c for c in apart if repeat(c) and (not c.numeric or names.KEY.search(c.name))]
    apart = [c for c in apart if c in named or c.is_like_id(file.layout.time)]
    apart = sorted(apart, key=lambda c: len(c.distinct))[:3] if file.header == second.header else []
    answers: list[Answer] = [{"detector_columns": file.spelled(*file.layout.detector, c)} for c in apart]
    return answers if file is second else [*answers, {"name_by_file": True}]
