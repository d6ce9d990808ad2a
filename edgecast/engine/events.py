"""The events that the operator knows of in advance: matches, roadworks, school holidays, closures."""

from typing import NamedTuple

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
