"""Drive an engine over recorded readings."""

from calendar import timegm
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from itertools import count, islice

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_before
from edgecast.engine.metrics import pooled
from edgecast.engine.model import Model
from edgecast.engine.records import Output, Reading, Series
from edgecast.engine.site import Engine
from edgecast.errors import UsageError
from edgecast.files import Recording
from edgecast.formats.site_plan import unmet
from edgecast.lab.conditions import CONDITIONS, OVERALL, conditions_of
from edgecast.lab.scorecard import ConditionScores, FaultCounter, Scorecard, of_detectors
from edgecast.lab.scorer import Scorer
from edgecast.text import utc_stamp

BATCH = 8192  # readings between two drains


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


def detectors_only(recording: Recording) -> Recording:
    """For training and studies, in which a group would count its vehicles a second time."""
    return replace(recording, settings=replace(recording.settings, groups=(), alerts=()))


class Backtest:
    """A replay from a cold start. Go through `outputs` once; then `scorecard` is complete."""

    def __init__(self, recording: Recording, model: Model, score_from: date | None = None) -> None:
        self.since = _first_start(recording, score_from) if score_from else None
        self.engine = Engine(recording.settings, model)
        self._recording, self._model, self._score_from = recording, model, score_from
        names = [*recording.detectors, *(group.name for group in recording.settings.groups)]
        self._scorer = Scorer(names, recording.settings, self.since)
        self._faults = FaultCounter()

    def outputs(self, advance: Callable[[int], None] = lambda readings: None) -> Iterator[Output]:
        for output in replay(self.engine, self._recording, advance):
            self._faults.add(output.bins)
            self._scorer.add(output, self.engine.learned_until or 0)
            yield output

    def scorecard(self) -> Scorecard:
        recording, settings = self._recording, self._recording.settings
        groups = tuple(sorted(group.name for group in settings.groups))
        series = sorted({Series(score.detector, score.quantity) for score in self.engine.scores()})
        scores, conditions = self._scorer.scores(series, OVERALL), {}
        for name, definition in conditions_of(*recording.quantities).items():
            own = self._scorer.scores([s for s in series if s.quantity in CONDITIONS[name].quantities], name)
            conditions[name] = ConditionScores(definition, pooled(of_detectors(own, groups)), own)
        return Scorecard(
            interval=recording.interval,
            horizons=settings.horizons,
            first=utc_stamp(recording.first),
            last=utc_stamp(recording.last),
            detectors=len(recording.detectors),
            readings=len(recording),
            skipped_rows=recording.skipped,
            model=self._model.name,
            overall=pooled(of_detectors(scores, groups)),
            scores=scores,
            not_learned=self._faults.by_detector(),
            notes=recording.notes,
            score_from=self._score_from,
            conditions=conditions,
            groups=groups,
            alerts=self._scorer.alerts(series),
            unusual=self._scorer.unusual(),
            unmet=unmet(settings.groups, settings.alerts, set(series)),
        )


def _first_start(recording: Recording, day: date) -> int:
    """Of the intervals of a local day. It is searched for, since a change of the clocks may skip midnight."""
    settings, midnight = recording.settings, timegm(day.timetuple())
    starts = count(edge_before(midnight - DAY, settings.interval, settings.phase), settings.interval)
    first = next(start for start in starts if start + settings.utc_offset(start) >= midnight)
    if first > recording.last:
        last_day = utc_stamp(recording.last + settings.utc_offset(recording.last)).partition("T")[0]
        raise UsageError(f"--score-from {day} is after the last reading, which is of {last_day}")
    return first
