"""The report's data from a replay, as its output passes."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgecast.engine.hierarchy import group_series
from edgecast.engine.records import QUANTITIES, Bin, Output, Round, Series
from edgecast.engine.site import Engine
from edgecast.errors import UsageError
from edgecast.files import Recording
from edgecast.lab.report.data import ReportData
from edgecast.lab.report.labels import local_time
from edgecast.lab.report.scope import Chunk, ReportScope, state_code, without_strays


class ReplayRecorder:
    """Pass the replay's outputs through `record`; then `data` is complete."""

    def __init__(self, recording: Recording, engine: Engine, since: int | None = None) -> None:
        """The report covers the intervals from `since` on."""
        settings, interval = recording.settings, recording.interval
        stamps = recording.starts()
        starts = np.unique(stamps - (stamps - settings.phase) % interval)
        self._starts = kept = without_strays(starts)
        series = tuple(Series(name, q) for name in recording.detectors for q in sorted(recording.quantities))
        series += tuple(sorted(group_series(settings.groups, series)))
        groups = frozenset(group.name for group in settings.groups)
        self._first, last = int(kept[0]), int(kept[-1])
        first = max(self._first, since or self._first)
        if first > last:
            raise UsageError("from --score-from on there are only stray readings, which a report leaves out")
        scope = ReportScope(
            series, interval, settings.horizons, first, last, settings.utc_offset, settings.holidays, groups
        )
        self.data = ReportData(scope)
        self.data.note_strays(len(starts) - len(kept))
        if first > self._first:
            began = local_time(scope, self._first, "%-d %b %Y")
            self.data.notes.append(
                f"The replay began on {began}. What came before this period is not scored."
            )
        self._scope, self._engine = scope, engine
        self._rows = {one: row for row, one in enumerate(series)}
        self._places: dict[str, list[tuple[int, int]]] = {}
        for (detector, quantity), row in self._rows.items():
            self._places.setdefault(detector, []).append((row, QUANTITIES.index(quantity)))
        self._bins: dict[int, dict[str, Bin]] = {}
        self._rounds: dict[int, list[Round]] = {}
        self._chunk: Chunk | None = scope.blank(self._first)

    def record(self, outputs: Iterable[Output]) -> Iterator[Output]:
        for output in outputs:
            for logged in output.bins:
                self._bins.setdefault(logged.start, {})[logged.detector] = logged
            rounds = [one for one in output.rounds if self._first <= one.origin <= self._scope.last]
            for one in rounds:
                self._rounds.setdefault(one.origin, []).append(one)
            self.data.blend.follow([one for one in rounds if one.origin >= self._scope.first])
            # Until an interval is learned, the engine may still change its quality.
            self._flush(self._engine.learned_until or 0)
            yield output
        self._flush(self._scope.last)

    def _flush(self, until: int) -> None:
        while (chunk := self._chunk) and chunk.starts[-1] <= until:
            self._fill(chunk)
            self.data.add(chunk)
            following = self._starts[np.searchsorted(self._starts, chunk.starts[-1], "right") :]
            self._chunk = self._scope.blank(following[0]) if len(following) else None

    def _fill(self, chunk: Chunk) -> None:
        for at, start in enumerate(chunk.starts.tolist()):
            values, states = chunk.values[at], chunk.states[at]
            for detector, logged in self._bins.pop(start, {}).items():
                for row, quantity in self._places[detector]:
                    if (value := logged.values[quantity]) is not None:
                        values[row], states[row] = value, state_code(logged.qualities[quantity])
            for one in self._rounds.pop(start, ()):
                rows = [self._rows[series] for series in one.series]
                chunk.issued[at, rows] = np.stack([one.value, one.low, one.high], axis=2)
