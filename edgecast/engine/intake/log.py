"""The log as the engine sees it: what the caller has stored, under what it has not been handed yet."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

from edgecast.engine.records import Bin, History


def overlaid(
    stored: Iterable[Bin], changed: Mapping[tuple[int, str], Bin], after: int, until: int
) -> Iterator[Bin]:
    """The stored bins of a span, with the changed ones in their place. Keys are start and detector."""
    fresh = {key: changed[key] for key in sorted(changed) if after < key[0] <= until}
    kept = (bin_ for bin_ in stored if (bin_.start, bin_.detector) not in fresh)
    return heapq.merge(kept, fresh.values(), key=lambda bin_: bin_.start)


class Log:
    def __init__(self, history: History | None) -> None:
        self.history = history
        self._changed: dict[tuple[int, str], Bin] = {}

    def put(self, bin_: Bin) -> None:
        self._changed[bin_.start, bin_.detector] = bin_

    def drain(self) -> list[Bin]:
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def bin(self, detector: str, start: int) -> Bin | None:
        found = self._changed.get((start, detector))
        return self.history.bin(detector, start) if found is None and self.history else found

    def bins(self, after: int, until: int) -> Iterator[Bin]:
        """Those with after < start <= until, in order of start."""
        stored = self.history.bins(after, until) if self.history else ()
        return overlaid(stored, self._changed, after, until)
