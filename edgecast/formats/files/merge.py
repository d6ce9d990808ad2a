"""One row per detector and start: repeats count once, and quantities from several rows are joined."""

from collections import Counter
from collections.abc import Sequence
from math import isnan

import numpy as np

from edgecast.errors import UsageError
from edgecast.formats.files.notes import Unusable
from edgecast.formats.files.source import Source
from edgecast.formats.files.spool import DETECTOR, LINE, PERIOD, SOURCE, STAMP, TIME, VALUES, Spool
from edgecast.models.bank import Floats

REPLACED = Unusable("a later row has another value for the same detector and time")
CROWDED = Unusable("another row is nearer to the start of the same interval")
COVERED = Unusable("a longer interval of the same detector covers it")


def merge(spool: Spool, sources: Sequence[Source], ranks: Floats) -> Spool:
    """`ranks` renumbers the detectors, and so orders the rows of one start."""
    merged, merger = Spool(STAMP + 1), _Merger(sources)
    for rows in spool.whole_times():
        rows[:, DETECTOR] = ranks[rows[:, DETECTOR].astype(int)]
        # Of the rows for one detector and start, the last in this order has the last word.
        distance = abs(rows[:, STAMP] - rows[:, TIME])
        keys = rows[:, LINE], rows[:, SOURCE], -distance, rows[:, PERIOD], rows[:, DETECTOR], rows[:, TIME]
        merged.append(merger.uncovered(merger.distinct(rows[np.lexsort(keys)])))
    merger.conclude()
    return merged


class _Merger:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._repeats: Counter[int] = Counter()
        self._clashes: Counter[int] = Counter()
        self._periods: set[float] = set()
        self._until: dict[float, float] = {}

    def distinct(self, rows: Floats) -> Floats:
        superseded = np.append((np.diff(rows[:, [TIME, DETECTOR]], axis=0) == 0).all(axis=1), False)
        kept = following = 0
        for at in np.flatnonzero(superseded)[::-1].tolist():
            kept = kept if at + 1 == following else at + 1
            rows[kept, VALUES], following = self._join(rows[at].tolist(), rows[kept].tolist()), at
        return rows.compress(~superseded, axis=0)

    def _join(self, row: list[float], kept: list[float]) -> list[float]:
        number, pairs = int(row[SOURCE]), list(zip(row[VALUES], kept[VALUES], strict=True))
        shared = [one == other for one, other in pairs if not isnan(one + other)]
        if row[PERIOD] != kept[PERIOD]:
            self._skip(row, COVERED)
            return kept[VALUES]
        if not all(shared):
            self._skip(row, REPLACED if row[STAMP] == kept[STAMP] else CROWDED)
            self._clashes[number] += row[SOURCE] == kept[SOURCE]
        elif shared:
            self._repeats[number] += 1
        return [one if isnan(other) else other for one, other in pairs]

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
        self._sources[int(row[SOURCE])].notes.skip(int(row[LINE]), fault)

    def conclude(self) -> None:
        for source in self._sources:
            clashes, repeats = self._clashes[source.number], self._repeats[source.number]
            if clashes >= 3 and 4 * clashes >= source.rows:
                raise source.notes.error(
                    f"{clashes:,} of {source.rows:,} readings share a detector and an interval with another "
                    f"({source.notes.commonest_fault()}). If a column such as a site or a lane tells them "
                    "apart, give each with --detector-column; if the clocks went back, give --timezone",
                    UsageError,
                )
            if repeats:
                source.notes.say(f"counted {repeats:,} repeated reading{'s' * (repeats > 1)} once")
