"""All that the page shows, gathered in memory that does not grow with the length of the period."""

from collections.abc import Sequence

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.observe.baselines import Baselines
from edgecast.engine.observe.profile import EPOCH_WEEKDAY
from edgecast.engine.settings import Settings
from edgecast.lab.alerts.scores import AlertScore
from edgecast.lab.conditions import Classifier, measured
from edgecast.lab.report.accuracy import ErrorBreakdown, ForecastAligner
from edgecast.lab.report.blend import Blend
from edgecast.lab.report.faults import FaultHistory
from edgecast.lab.report.latest_days import LatestDays
from edgecast.lab.report.scope import Chunk, ReportScope, good_values


class ReportData:
    def __init__(self, scope: ReportScope) -> None:
        self.scope = scope
        self.accuracy = ErrorBreakdown(scope)
        # A unit logs no baselines, so they are made anew. Their week begins on Monday, in local time.
        self.baselines = Baselines(len(scope.series), Settings(scope.interval, scope.horizons)).allocated()
        self.baselines.last[:] = np.nan
        self.faults = FaultHistory(scope)
        self.latest_days = LatestDays(scope)
        self.blend = Blend(scope)
        self.alerts: Sequence[AlertScore] = ()
        self.unusual: dict[str, int] = {}  # alarms, by detector
        self.notes: list[str] = []
        self._classifier = Classifier(scope.series, scope.interval, scope.holidays)
        self._aligner = ForecastAligner(scope)

    def add(self, chunk: Chunk) -> None:
        """In order of time. Chunks from before the scope prepare the baselines and date the faults."""
        local = self.scope.local(chunk.starts)
        observed = measured(good_values(chunk.states, chunk.values), self.scope.series)
        slots = (local + EPOCH_WEEKDAY * DAY) // self.scope.interval
        last, weekly = self.baselines.learn_run(slots, observed)
        due = self._aligner.due(chunk, last)
        conditions = self._classifier.classify(local, observed, weekly)
        self.faults.add(chunk)
        if chunk.starts[0] >= self.scope.first:
            self.accuracy.add(observed, local, due, weekly, conditions)
            self.latest_days.add(chunk, due)

    def note_strays(self, intervals: int) -> None:
        if intervals:
            self.notes.append(f"Intervals left out, as they are stamped months from the rest: {intervals:,}.")
