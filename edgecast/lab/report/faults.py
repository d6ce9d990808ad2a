"""Gaps and faults: when they were, in how many intervals, and the longest of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Bools, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.records import Series
from edgecast.lab.report.scope import GOOD, MISSING, STATES, Chunk, ReportScope

MAX_COLUMNS = 400
EPISODES_KEPT = 12
SITE = -1  # in place of a series: no detector at all reported
_ROUND_MINUTES = (5, 10, 15, 30, 60, 120, 180, 240, 360, 720)


class Episode(NamedTuple):
    row: int
    state: int
    start: int
    end: int


def carried_forward(before: NDArray[Any], values: NDArray[Any], taken: Bools) -> NDArray[Any]:
    """`before`, and then for each interval the latest value that was taken, per series."""
    latest = np.maximum.accumulate(taken * np.arange(1, len(values) + 1)[:, None])
    return np.vstack([before, np.take_along_axis(np.vstack([before, values]), latest, 0)])


class _StateRuns:
    """Each series' runs of one state. An interval that is not counted neither begins nor ends one."""

    def __init__(self, size: int, interval: int) -> None:
        self._interval = interval
        self._state, self._since, self._until = np.full(size, GOOD), np.zeros(size, int), np.zeros(size, int)

    def follow(self, starts: Ints, states: Ints, counted: Bools) -> Ints:
        """The runs other than good ones that end here, with the columns of an Episode."""
        starts = np.broadcast_to(starts[:, None], states.shape)
        state = carried_forward(self._state, states, counted)
        changed = state[1:] != state[:-1]
        since = carried_forward(self._since, starts, changed)
        until = carried_forward(self._until, starts + self._interval, counted)
        self._state, self._since, self._until = state[-1], since[-1], until[-1]
        at, rows = np.nonzero(changed & (state[:-1] != GOOD))
        return np.column_stack([rows, state[at, rows], since[at, rows], until[at, rows]])

    def ongoing(self) -> list[Episode]:
        runs = zip(self._state.tolist(), self._since.tolist(), self._until.tolist(), strict=True)
        return [Episode(row, *run) for row, run in enumerate(runs) if run[0] != GOOD]


class FaultHistory:
    """Not held against a detector: the time before its first reading, and the whole site's silences."""

    def __init__(self, scope: ReportScope) -> None:
        self._scope = scope
        size = len(scope.series)
        least = -(-scope.intervals // MAX_COLUMNS) * scope.interval
        width = next((n * 60 for n in _ROUND_MINUTES if n * 60 >= least), -(-least // DAY) * DAY)
        self.per_column = width // scope.interval if scope.intervals > MAX_COLUMNS else 1
        self.columns = np.zeros((-(-scope.intervals // self.per_column), size, len(STATES)), np.int32)
        self.reporting = np.zeros(len(self.columns), int)  # intervals in which something reported
        self._reported_until = scope.first
        self._started = np.zeros(size, bool)
        rows = {one: row for row, one in enumerate(scope.series)}
        self._count_rows = [rows.get(Series(one.detector, "count"), row) for one, row in rows.items()]
        # Apart, so that a lost message does not cut a dead loop's days into pieces.
        self._gaps, self._faults = _StateRuns(size, scope.interval), _StateRuns(size, scope.interval)
        self._ended = np.empty((0, len(Episode._fields)), int)

    def add(self, chunk: Chunk) -> None:
        reporting = (chunk.states != MISSING).any(1)
        if not reporting.any():
            return
        starts, states = chunk.starts[reporting], chunk.states[reporting]
        reported = states != MISSING
        started = np.logical_or.accumulate(reported) | self._started
        # Where no vehicle was counted, no travel time or speed is owed.
        empty = (states == GOOD) & (chunk.values[reporting] == 0)
        missing = ~reported & ~empty[:, self._count_rows]
        if starts[0] >= self._scope.first:
            self._count(starts, np.where(reported | missing, states, GOOD), started)
        ends = np.append(self._reported_until, starts[:-1] + self._scope.interval)
        silences = np.column_stack([np.full((len(starts), 2), [SITE, MISSING]), ends, starts])[starts > ends]
        # A group's gap is a member's gap or fault over again.
        gaps = self._gaps.follow(starts, np.where(missing, MISSING, GOOD), started & self._scope.pooled)
        self._keep(np.vstack([self._ended, silences, gaps, self._faults.follow(starts, states, reported)]))
        self._reported_until, self._started = int(starts[-1]) + self._scope.interval, started[-1]

    def totals(self) -> Ints:
        """Intervals, as (series, state)."""
        totals: Ints = self.columns.sum(0)
        return totals

    def ongoing(self) -> list[Episode]:
        """Faults with no good reading after them, then gaps with no reading after them."""
        found = self._faults.ongoing() + self._gaps.ongoing()
        if self._reported_until < self._scope.end:
            found.append(Episode(SITE, MISSING, self._reported_until, self._scope.end))
        return found

    def longest(self) -> list[Episode]:
        ongoing = [episode for episode in self.ongoing() if episode.end > self._scope.first]
        episodes = [*map(Episode._make, self._ended.tolist()), *ongoing]
        episodes.sort(key=lambda episode: (episode.start - episode.end, episode.start, episode.row))
        # Nightly gaps of the whole site would fill the list.
        surplus = [episode for episode in episodes if episode.row == SITE][EPISODES_KEPT // 3 :]
        return [episode for episode in episodes if episode not in surplus][:EPISODES_KEPT]

    def _count(self, starts: Ints, states: Ints, started: Bools) -> None:
        columns = (starts - self._scope.first) // self._scope.interval // self.per_column
        used, firsts, intervals = np.unique(columns, return_index=True, return_counts=True)
        self.reporting[used] += intervals
        for state in np.unique(states).tolist():
            self.columns[used, :, state] += np.add.reduceat(
                started & (states == state), firsts, dtype=np.int32
            )

    def _keep(self, ended: Ints) -> None:
        ended = ended[ended[:, -1] > self._scope.first]
        rows, _, starts, ends = ended.T
        ended = ended[np.lexsort((rows, starts, starts - ends))]
        of_site = ended[:, 0] == SITE
        self._ended = np.vstack([ended[of_site][:EPISODES_KEPT], ended[~of_site][:EPISODES_KEPT]])
