"""Findings from a replay, as its output passes."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgecast.engine.records import QUANTITIES, Bin, Output, Round, Series
from edgecast.engine.site import Engine
from edgecast.files import Recording
from edgecast.lab.report.findings import Findings
from edgecast.lab.report.frame import Frame, Stretch, state_code, without_strays


class Onlooker:
    """Pass the replay's outputs through `watch`; then `findings` is complete."""

    def __init__(self, recording: Recording, engine: Engine) -> None:
        settings, interval = recording.settings, recording.interval
        stamps = recording.starts()
        starts = np.unique(stamps - (stamps - settings.phase) % interval)
        self._starts = kept = without_strays(starts)
        series = tuple(Series(name, q) for name in recording.detectors for q in sorted(recording.quantities))
        frame = Frame(series, interval, settings.horizons, int(kept[0]), int(kept[-1]), settings.utc_offset)
        self.findings = Findings(frame)
        self.findings.note_strays(len(starts) - len(kept))
        self._frame, self._engine = frame, engine
        self._rows = {one: row for row, one in enumerate(series)}
        self._places = {
            detector: [(self._rows[Series(detector, q)], QUANTITIES.index(q)) for q in recording.quantities]
            for detector in recording.detectors
        }
        self._bins: dict[int, dict[str, Bin]] = {}
        self._rounds: dict[int, list[Round]] = {}
        self._stretch: Stretch | None = frame.blank(frame.first, frame.end)

    def watch(self, outputs: Iterable[Output]) -> Iterator[Output]:
        for output in outputs:
            for logged in output.bins:
                self._bins.setdefault(logged.start, {})[logged.detector] = logged
            rounds = [one for one in output.rounds if self._frame.first <= one.origin <= self._frame.last]
            for one in rounds:
                self._rounds.setdefault(one.origin, []).append(one)
            self.findings.blend.follow(rounds)
            # Until an interval is learned, the engine may still change its verdict.
            self._hand_over(self._engine.learned_until or 0)
            yield output
        self._hand_over(self._frame.last)

    def _hand_over(self, until: int) -> None:
        while (stretch := self._stretch) and stretch.starts[-1] <= until:
            self._fill(stretch)
            self.findings.add(stretch)
            following = self._starts[np.searchsorted(self._starts, stretch.starts[-1], "right") :]
            self._stretch = self._frame.blank(following[0], self._frame.end) if len(following) else None

    def _fill(self, stretch: Stretch) -> None:
        for at, start in enumerate(stretch.starts.tolist()):
            values, states = stretch.values[at], stretch.states[at]
            for detector, logged in self._bins.pop(start, {}).items():
                for row, quantity in self._places[detector]:
                    if (value := logged.values[quantity]) is not None:
                        values[row], states[row] = value, state_code(logged.qualities[quantity])
            for one in self._rounds.pop(start, ()):
                rows = [self._rows[series] for series in one.series]
                stretch.issued[at, rows] = np.stack([one.value, one.low, one.high], axis=2)
