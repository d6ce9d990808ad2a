"""Drive an engine over recorded readings."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from edgecast.engine.metrics import pooled
from edgecast.engine.model import Model
from edgecast.engine.records import Output, Reading
from edgecast.engine.site import Engine
from edgecast.files import Recording
from edgecast.lab.scorecard import FaultCounter, Scorecard
from edgecast.text import utc_stamp

BATCH = 2048  # readings between two drains


def feed(engine: Engine, readings: Iterable[Reading], advance: Callable[[int], None]) -> Iterator[Output]:
    """Add the readings, and yield the engine's output on the way. `advance` is for progress."""
    source, add = iter(readings), engine.add
    while batch := list(islice(source, BATCH)):
        for reading in batch:
            add(reading)
        yield engine.drain()
        advance(len(batch))


def replay(
    engine: Engine, readings: Iterable[Reading], advance: Callable[[int], None] = lambda readings: None
) -> Iterator[Output]:
    """`feed`, and then finish the engine."""
    yield from feed(engine, readings, advance)
    engine.finish()
    yield engine.drain()


class Backtest:
    """A replay from a cold start. Go through `outputs` once; then `scorecard` is complete."""

    def __init__(self, recording: Recording, model: Model) -> None:
        self.engine = Engine(recording.settings, model)
        self._recording, self._model = recording, model
        self._faults = FaultCounter()

    def outputs(self, advance: Callable[[int], None] = lambda readings: None) -> Iterator[Output]:
        for output in replay(self.engine, self._recording, advance):
            self._faults.add(output.bins)
            yield output

    def scorecard(self) -> Scorecard:
        recording = self._recording
        scores = sorted(
            self.engine.scores(), key=lambda score: (score.detector, score.quantity, score.horizon)
        )
        return Scorecard(
            interval=recording.interval,
            horizons=recording.settings.horizons,
            first=utc_stamp(recording.first),
            last=utc_stamp(recording.last),
            detectors=len(recording.detectors),
            readings=len(recording),
            skipped_rows=recording.skipped,
            model=self._model.name,
            overall=pooled(scores),
            scores=scores,
            not_learned=self._faults.by_detector(),
            notes=recording.notes,
        )
