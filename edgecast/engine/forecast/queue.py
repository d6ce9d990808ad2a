"""Intervals that have been observed and wait for the forecaster.

At a small site most of a step is NumPy's call overhead, which a run of intervals pays once. So the work
is put off until a run is full or its result is asked for: at once on a unit, seldom in a replay.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Ints
from edgecast.engine.forecast.forecaster import OnDue, Prediction, Predictor
from edgecast.engine.model import Model
from edgecast.engine.observe.departures import raised
from edgecast.engine.observe.observer import Observation
from edgecast.engine.observe.profile import SlotStats
from edgecast.engine.records import Round, Series
from edgecast.engine.scale import to_units
from edgecast.engine.settings import Settings

MOST_AT_ONCE = 200  # series times intervals in a run: bounds the temporaries


class Request(NamedTuple):
    """The series of an interval that are owed a forecast."""

    rows: slice | Ints
    series: Sequence[Series]
    quality: Sequence[str]


class ForecastQueue:
    def __init__(self, settings: Settings, model: Model, on_due: OnDue | None) -> None:
        self._settings, self._model, self._on_due = settings, model, on_due
        self._series: Sequence[Series] = []
        self._forecaster = Predictor([], settings, model)
        self._sealed: list[tuple[Observation, Request | None]] = []
        self._closed: tuple[Observation, Request] | None = None
        # Made when its interval closed, and used again when that is sealed.
        self._unsealed: Prediction | None = None
        self._rounds: list[Round] = []

    def issue(self, observation: Observation, request: Request) -> None:
        if self._closed:
            self.flush()
        self._closed = observation, request

    def learn(self, observation: Observation) -> None:
        request = None
        if self._closed and self._closed[0] is observation:
            request, self._closed = self._closed[1], None
        follows = (
            not self._sealed or observation.origin == self._sealed[-1][0].origin + self._settings.interval
        )
        if self._closed or not follows:
            self.flush()
        self._sealed.append((observation, request))
        if len(self._sealed) >= min(self._forecaster.room, MOST_AT_ONCE // len(self._series)):
            self.flush()

    def drain(self) -> list[Round]:
        self.flush()
        rounds, self._rounds = self._rounds, []
        return rounds

    def flush(self) -> Predictor:
        """Do all that waits. Only this gives out the forecaster, so that nobody sees it out of date."""
        if self._sealed:
            prediction = self._forecast(self._sealed)
            self._sealed, self._unsealed = [], None
            try:
                self._forecaster.learn(prediction, self._on_due)
            except np.linalg.LinAlgError:
                self.rearrange(self._series, [-1] * len(self._series))
        if self._closed:
            self._unsealed, self._closed = self._forecast([self._closed]), None
        return self._forecaster

    def use_model(self, model: Model) -> None:
        self.flush().ensemble.use(model)
        self._model, self._unsealed = model, None

    def rearrange(
        self, series: Sequence[Series], old_rows: Sequence[int], settings: Settings | None = None
    ) -> None:
        """Go on with these series. `old_rows` has -1 for one that starts afresh."""
        self._settings = settings or self._settings
        forecaster = Predictor(series, self._settings, self._model)
        forecaster.chances.adopt(self._forecaster.chances.tables())
        forecaster.carry_over(self._forecaster, len(self._series), old_rows)
        self._series, self._forecaster, self._unsealed = series, forecaster, None

    def _forecast(self, work: Sequence[tuple[Observation, Request | None]]) -> Prediction:
        run = [observation for observation, _ in work]
        prediction = self._unsealed
        if prediction is None or prediction.run[0] is not run[-1]:
            prediction = self._forecaster.predict(run)
            if np.count_nonzero(broken := np.isnan(prediction.band)):
                self.rearrange(self._series, np.where(broken.any((1, 2, 3)), -1, range(len(broken))).tolist())
                prediction = self._forecaster.predict(run)
        for at, (observation, request) in enumerate(work):
            if request is not None:
                self._rounds.append(self._round(observation, request, prediction, at))
        return prediction

    def _round(self, observation: Observation, request: Request, prediction: Prediction, at: int) -> Round:
        rows, thresholds = request.rows, self._forecaster.chances.thresholds
        band = prediction.band[rows, :, at]
        known = SlotStats(*observation.profile[:, 0].T).support > 0
        chances = dict(zip(thresholds, prediction.chances[:, :, at].tolist(), strict=True))
        departures = raised(observation.departures, observation.origin + self._settings.interval)
        issued = {*request.series} if chances or departures else set()
        return Round(
            observation.origin,
            request.series,
            request.quality,
            observed=observation.raw[rows],
            usual=np.where(known, to_units(observation.usual).round(1), np.nan)[rows],
            least=observation.least[rows],
            age=observation.residuals.stats.age[rows],
            doubtful=observation.doubtful[rows],
            value=band[:, :, 0],
            low=band[:, :, 1],
            high=band[:, :, 2],
            last=observation.last[rows, None].repeat(band.shape[1], 1),
            weekly=observation.weekly[rows].astype(float),
            weights=prediction.weights[rows],
            chances={
                one: chances[one.threshold] for one in self._settings.alerts if one.threshold[:2] in issued
            },
            departures={
                self._series[row]: own for row, own in departures.items() if self._series[row] in issued
            },
        )
