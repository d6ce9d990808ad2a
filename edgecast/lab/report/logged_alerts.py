"""The alerts in a unit's log. One whose threshold was changed is scored apart for each."""

from collections.abc import Sequence

import numpy as np

from edgecast.engine.plan import Threshold
from edgecast.engine.records import Series
from edgecast.lab.alerts.scores import AlertScore, AlertTally, Change, unusual_alarms
from edgecast.lab.conditions import measured
from edgecast.lab.report.scope import Chunk, ReportScope, good_values
from edgecast.store.columns import ColumnReader


class LoggedAlerts:
    def __init__(self, db: ColumnReader, scope: ReportScope) -> None:
        self._db, self._scope = db, scope
        self._rows = {one: row for row, one in enumerate(scope.series)}
        self._tallies: dict[tuple[str, Threshold], AlertTally] = {}

    def add(self, chunk: Chunk) -> None:
        """In order of time, with its readings and forecasts."""
        scope = self._scope
        for key, at, columns, chances in self._db.chance_columns(
            scope.horizons, chunk.starts, scope.interval
        ):
            if (row := self._rows.get(Series(*key[1][:2]))) is not None:
                if key not in self._tallies:
                    self._tallies[key] = AlertTally(*key, scope.interval, scope.first)
                horizons, values = np.take(scope.horizons, columns), chunk.issued[at, row, columns, 0]
                self._tallies[key].hold(chunk.starts[at], horizons, chances, values)
        if self._tallies:
            observed = measured(good_values(chunk.states, chunk.values), scope.series)
            for (_, threshold), tally in self._tallies.items():
                tally.observe(chunk.starts, observed[:, self._rows[Series(*threshold[:2])]])

    def scores(self) -> tuple[Sequence[AlertScore], dict[str, int]]:
        """And the alarms of unusual traffic."""
        changes: dict[tuple[float | None, ...], list[Change]] = {}
        for name, time, state, reason, *limits in self._db.alert_changes(self._scope.end):
            changes.setdefault(tuple(limits), []).append(Change(name, time, state, reason))
        scores = [tally.score(changes.get(tally.threshold.limits, ())) for tally in self._tallies.values()]
        alarms = unusual_alarms(changes.get((None, None), ()), self._scope.first)
        covered = {one.detector for one in self._scope.series}
        return (
            sorted((score for score in scores if score.points or score.episodes), key=lambda one: one.name),
            {name: count for name, count in alarms.items() if name in covered},
        )
