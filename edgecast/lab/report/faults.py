"""Gaps and faults: when they were, in how many intervals, and the longest of them."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.records import Series
from edgecast.lab.report.frame import GOOD, MISSING, STATES, Frame, Stretch, carried_forward

MOST_COLUMNS = 400
EPISODES_KEPT = 12
SITE = -1  # in place of a series: no detector at all reported
_ROUND_MINUTES = (5, 10, 15, 30, 60, 120, 180, 240, 360, 720)


class Episode(NamedTuple):
    row: int
    state: int
    start: int
    end: int


class _Runs:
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


class Faults:
    """Not held against a detector: the time before its first reading, and the whole site's silences."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        size = len(frame.series)
        least = -(-frame.intervals // MOST_COLUMNS) * frame.interval
        width = next((n * 60 for n in _ROUND_MINUTES if n * 60 >= least), -(-least // DAY) * DAY)
        self.per_column = width // frame.interval if frame.intervals > MOST_COLUMNS else 1
        self.columns = np.zeros((-(-frame.intervals // self.per_column), size, len(STATES)), np.int32)
        self.heard = np.zeros(len(self.columns), int)  # intervals in which something reported
        self._heard_until = frame.first
        self._born = np.zeros(size, bool)
        rows = {one: row for row, one in enumerate(frame.series)}
        self._count_rows = [rows.get(Series(one.detector, "count"), row) for one, row in rows.items()]
        # Apart, so that a lost message does not cut a dead loop's days into pieces.
        self._gaps, self._faults = _Runs(size, frame.interval), _Runs(size, frame.interval)
        self._ended = np.empty((0, len(Episode._fields)), int)

    def add(self, stretch: Stretch) -> None:
        heard = (stretch.states != MISSING).any(1)
        if not heard.any():
            return
        starts, states = stretch.starts[heard], stretch.states[heard]
        reported = states != MISSING
        born = np.logical_or.accumulate(reported) | self._born
        # Where no vehicle was counted, no travel time or speed is owed.
        empty = (states == GOOD) & (stretch.values[heard] == 0)
        missing = ~reported & ~empty[:, self._count_rows]
        if starts[0] >= self._frame.first:
            self._count(starts, np.where(reported | missing, states, GOOD), born)
        ends = np.append(self._heard_until, starts[:-1] + self._frame.interval)
        silences = np.column_stack([np.full((len(starts), 2), [SITE, MISSING]), ends, starts])[starts > ends]
        gaps = self._gaps.follow(starts, np.where(missing, MISSING, GOOD), born)
        self._keep(np.vstack([self._ended, silences, gaps, self._faults.follow(starts, states, reported)]))
        self._heard_until, self._born = int(starts[-1]) + self._frame.interval, born[-1]

    def totals(self) -> Ints:
        """Intervals, as (series, state)."""
        totals: Ints = self.columns.sum(0)
        return totals

    def ongoing(self) -> list[Episode]:
        """Faults with no good reading after them, then gaps with no reading after them."""
        found = self._faults.ongoing() + self._gaps.ongoing()
        if self._heard_until < self._frame.end:
            found.append(Episode(SITE, MISSING, self._heard_until, self._frame.end))
        return found

    def longest(self) -> list[Episode]:
        ongoing = [episode for episode in self.ongoing() if episode.end > self._frame.first]
        episodes = [*map(Episode._make, self._ended.tolist()), *ongoing]
        episodes.sort(key=lambda episode: (episode.start - episode.end, episode.start, episode.row))
        # Nightly gaps of the whole site would fill the list.
        surplus = [episode for episode in episodes if episode.row == SITE][EPISODES_KEPT // 3 :]
        return [episode for episode in episodes if episode not in surplus][:EPISODES_KEPT]

    def _count(self, starts: Ints, states: Ints, born: Bools) -> None:
        columns = (starts - self._frame.first) // self._frame.interval // self.per_column
        used, firsts, intervals = np.unique(columns, return_index=True, return_counts=True)
        self.heard[used] += intervals
        for state in np.unique(states).tolist():
            self.columns[used, :, state] += np.add.reduceat(born & (states == state), firsts, dtype=np.int32)

    def _keep(self, ended: Ints) -> None:
        ended = ended[ended[:, -1] > self._frame.first]
        rows, _, starts, ends = ended.T
        ended = ended[np.lexsort((rows, starts, starts - ends))]
        of_site = ended[:, 0] == SITE
        self._ended = np.vstack([ended[of_site][:EPISODES_KEPT], ended[~of_site][:EPISODES_KEPT]])
