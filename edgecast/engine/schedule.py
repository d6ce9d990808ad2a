"""Looking events up by time and detector. It is apart from `events`, which a config needs without NumPy."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from edgecast.arrays import Bools, Ints
from edgecast.engine.events import Event


class Schedule:
    """Where and when events apply. An event applies to an interval if it does at the interval's middle."""

    def __init__(self, events: Iterable[Event], detectors: Sequence[str]) -> None:
        """`detectors` has each series' detector."""
        # Closures come last, and then short events, so that the most particular one has the last word.
        self._events = sorted(events, key=lambda event: (event.closed, event.start - event.end, event.name))
        self._from, self._until = np.array([event.reach for event in self._events]).reshape(-1, 2).T
        self._rows = cache(lambda named: np.array([not named or one in named for one in detectors], bool))

    def __bool__(self) -> bool:
        return bool(self._events)

    def applying(self, times: Ints) -> list[tuple[Event, Bools, Bools]]:
        """Each event that applies at any of these times, with the series and the times at which it does."""
        found = []
        for number in np.flatnonzero((self._from <= times.max()) & (self._until > times.min())).tolist():
            event, when = self._events[number], (self._from[number] <= times) & (times < self._until[number])
            if when.any():
                found.append((event, self._rows(event.detectors), when))
        return found

    def names(self, times: Ints) -> dict[tuple[int, int], str]:
        """Of the most particular event that applies, by the place of the series and of the time."""
        return {
            (row, step): event.name
            for event, rows, when in self.applying(times)
            for row, step in np.argwhere(np.outer(rows, when)).tolist()
        }
