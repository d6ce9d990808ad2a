"""A Forecaster's log: short, and in memory."""

from collections.abc import Iterable, Iterator, Mapping

from edgecast.engine.records import Bin

KEPT = 200  # intervals: for late readings, and for a later release to learn from


class RecentBins:
    """The engine's `History`."""

    def __init__(self) -> None:
        self._bins: dict[int, dict[str, Bin]] = {}

    def put(self, bins: Iterable[Bin], time: int | None) -> None:
        """Those farthest from the site's time go first, so misdated ones cannot push out the rest."""
        for one in bins:
            self._bins.setdefault(one.start, {})[one.detector] = one
        while len(self._bins) > KEPT:
            ends = min(self._bins), max(self._bins)
            del self._bins[max(ends, key=lambda start: abs(start - (time or 0)))]

    def bin(self, detector: str, start: int) -> Bin | None:
        return self._bins.get(start, {}).get(detector)

    def bins(self, after: int = -1, until: int = 2**62) -> Iterator[Bin]:
        for start in sorted(self._bins):
            if after < start <= until:
                yield from self._bins[start].values()

    def journal(self) -> Mapping[int, bytes]:
        """None is needed, as a snapshot is saved with every cursor."""
        return {}
