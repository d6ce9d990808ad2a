"""Scores a replay's forecasts as its output passes: over all intervals, in each condition, and its alerts.

The engine's own sums know neither conditions nor a first day. This works on a whole output at once, since
NumPy calls for each interval would slow a small site's replay.
"""

from collections.abc import Container, Mapping, Sequence
from math import inf

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.metrics import ErrorSums, error_terms, score_of
from edgecast.engine.records import OK, QUANTITIES, Bin, Output, Round, Score, Series
from edgecast.engine.settings import Settings
from edgecast.lab.alerts.scores import AlertScore, AlertTally, Change, unusual_alarms
from edgecast.lab.conditions import CONDITIONS, OVERALL, Classifier, measured

_FIGURES = "value", "low", "high", "last", "weekly"  # of a Round, as `error_terms` takes them


class Scorer:
    def __init__(self, detectors: Sequence[str], settings: Settings, since: int | None) -> None:
        """Forecasts for intervals that start before `since` are not scored."""
        self._settings, self._since = settings, -inf if since is None else since
        self._detectors = {name: index for index, name in enumerate(detectors)}
        self._series = [Series(name, quantity) for name in detectors for quantity in settings.quantities]
        self._rows = {one: row for row, one in enumerate(self._series)}
        self._classifier = Classifier(self._series, settings.interval, settings.holidays)
        self._bins: list[Bin] = []
        # The forecasts that wait for their interval. A cell is a series and horizon.
        self._targets: Ints = np.empty(0, int)
        self._cells: Ints = np.empty(0, int)
        self._figures: Floats = np.empty((len(_FIGURES), 0))
        cells = len(self._series) * len(settings.horizons)
        self._sums = {name: np.zeros((len(ErrorSums._fields), cells)) for name in (OVERALL, *CONDITIONS)}
        self._changes: list[Change] = []
        self._tallies = {
            alert: AlertTally(alert.name, alert.threshold, settings.interval, self._since, alert.chance)
            for alert in settings.alerts
            if alert.threshold[:2] in self._rows
        }

    def add(self, output: Output, learned_until: int) -> None:
        """Until an interval is learned, the engine may still change its bins."""
        if output.rounds:
            self._hold(output.rounds)
            self._hold_chances(output.rounds)
        self._changes += [Change(r.name, r.time, r.state, r.reason) for r in output.alerts if r.changed]
        bins = self._bins + output.bins
        self._bins = [one for one in bins if one.start > learned_until]
        if final := [one for one in bins if one.start <= learned_until]:
            due = self._targets <= learned_until
            self._score(final, self._targets[due], self._cells[due], self._figures.compress(due, 1))
            self._targets, self._cells = self._targets[~due], self._cells[~due]
            self._figures = self._figures.compress(~due, 1)

    def scores(self, series: Sequence[Series], condition: str) -> list[Score]:
        horizons = self._settings.horizons
        totals = self._sums[condition].T.reshape(len(self._series), len(horizons), -1)
        return [
            score_of(one, horizon, sums)
            for one in series
            for horizon, sums in zip(horizons, totals[self._rows[one]].tolist(), strict=True)
        ]

    def alerts(self, series: Container[tuple[str, str]]) -> list[AlertScore]:
        """Those that watch one of these."""
        return [one.score(self._changes) for one in self._tallies.values() if one.threshold[:2] in series]

    def unusual(self) -> dict[str, int]:
        return unusual_alarms(self._changes, self._since)

    def _hold_chances(self, rounds: Sequence[Round]) -> None:
        for alert, tally in self._tallies.items():
            series = Series(*alert.threshold[:2])
            if issued := [
                ([one.origin], chances, one.value[one.series.index(series)])
                for one in rounds
                if (chances := one.chances.get(alert))
            ]:
                origins, all_chances, values = map(np.array, zip(*issued, strict=True))
                tally.hold(origins, np.array(self._settings.horizons), all_chances, values)

    def _hold(self, rounds: Sequence[Round]) -> None:
        horizons = np.array(self._settings.horizons)
        rows = np.array([self._rows[series] for one in rounds for series in one.series])
        origins = np.repeat([one.origin for one in rounds], [len(one.series) for one in rounds])
        figures = [np.concatenate([getattr(one, name) for one in rounds]).ravel() for name in _FIGURES]
        self._targets = np.append(self._targets, origins[:, None] + horizons * self._settings.interval)
        self._cells = np.append(self._cells, rows[:, None] * len(horizons) + np.arange(len(horizons)))
        self._figures = np.hstack([self._figures, figures])

    def _score(self, bins: Sequence[Bin], targets: Ints, cells: Ints, figures: Floats) -> None:
        settings = self._settings
        starts, observed = good_readings(bins, self._detectors, settings.quantities)
        for tally in self._tallies.values():
            tally.observe(starts, observed[:, self._rows[Series(*tally.threshold[:2])]])
        at = starts.searchsorted(targets).clip(max=len(starts) - 1)
        scored = (starts[at] == targets) & (targets >= self._since)
        at, cells, figures = at[scored], cells[scored], figures.compress(scored, 1)
        places = at * len(self._series) + cells // len(settings.horizons)
        value, low, high, last, weekly = figures
        averages = np.full(observed.shape, np.nan)
        averages.put(places, weekly)
        local = starts + np.array(list(map(settings.utc_offset, starts.tolist())))
        held = self._classifier.classify(local, observed, averages).reshape(len(CONDITIONS), -1)
        terms = error_terms(value, low, high, last, weekly, observed.take(places), settings.interval)
        self._add(OVERALL, cells, terms)
        for name, chosen in zip(CONDITIONS, held.take(places, 1), strict=True):
            self._add(name, cells[chosen], terms.compress(chosen, 1))

    def _add(self, condition: str, cells: Ints, terms: Floats) -> None:
        for sums, term in zip(self._sums[condition], terms, strict=True):
            sums += np.bincount(cells, term, len(sums))


def good_readings(
    bins: Sequence[Bin], places: Mapping[str, int], quantities: Sequence[str]
) -> tuple[Ints, Floats]:
    """The starts, and their good readings as (interval, series). A later bin replaces an earlier."""
    starts, at = np.unique([one.start for one in bins], return_inverse=True)
    detectors = np.array([places[one.detector] for one in bins])
    observed = np.full((len(starts), len(places), len(quantities)), np.nan)
    for column, index in enumerate(map(QUANTITIES.index, quantities)):
        good = [one.fed[index] if one.qualities[index] == OK else None for one in bins]
        observed[at, detectors, column] = np.array(good, float)
    series = [Series(name, quantity) for name in places for quantity in quantities]
    return starts, measured(observed.reshape(len(starts), -1), series)
