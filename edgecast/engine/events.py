"""The events that the operator knows of in advance: matches, roadworks, school holidays, closures."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Ints
from edgecast.engine.durations import HOUR

MAX_EVENTS, MAX_NAMES = 5000, 50
# Traffic comes before an event and goes on after it. A closure has neither.
LEAD, TAIL = 2 * HOUR, 3 * HOUR


class Event(NamedTuple):
    name: str
    start: int
    end: int  # as scheduled
    detectors: tuple[str, ...] | None = None  # None is all
    closed: bool = False

    @property
    def key(self) -> str:
        """Events with one key are learned from each other."""
        return self.name.casefold()

    def overlaps(self, other: "Event") -> bool:
        """Under the same name, so that one is probably a correction of the other."""
        return self.start < other.end and other.start < self.end and self.key == other.key

    @property
    def reach(self) -> tuple[int, int]:
        """From when until when it applies."""
        return (self.start, self.end) if self.closed else (self.start - LEAD, self.end + TAIL)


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
