"""Intervals that have been observed and wait for the forecaster.

At a small site most of a step is NumPy's call overhead, which a run of intervals pays once. So the work
is put off until a batch is full or its result is asked for: at once on a unit, seldom in a replay.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from edgecast.arrays import Bools
from edgecast.engine.forecast.forecaster import (
    SERIES_INTERVALS,
    OnDue,
    Prediction,
    Predictor,
    batch_length,
)
from edgecast.engine.model import Model
from edgecast.engine.observe.observation import Observation, joined
from edgecast.engine.observe.profile import SlotStats
from edgecast.engine.records import OK, Round, Series
from edgecast.engine.scale import to_units
from edgecast.engine.settings import Settings

_QUALITIES = np.array(["warmup", OK, "estimated"], object)


class ForecastQueue:
    """`owed` is (interval, series): where a forecast is to be issued."""

    def __init__(self, settings: Settings, model: Model, on_due: OnDue | None) -> None:
        self._settings, self._model, self._on_due = settings, model, on_due
        self._series: Sequence[Series] = []
        self._forecaster = Predictor([], settings, model)
        self._sealed: list[Observation] = []
        self._owed: list[Bools] = []
        # Made when its interval closed, and used again when that is sealed.
        self._unsealed: Prediction | None = None
        self._rounds: list[Round] = []

    def issue(self, observation: Observation, owed: Bools) -> None:
        """For an interval that is not sealed."""
        self.flush()
        self._unsealed = self._forecast(observation, owed)

    def learn(self, observation: Observation, owed: Bools) -> None:
        if self._sealed and observation.origins[0] != self._sealed[-1].origins[-1] + self._settings.interval:
            self.flush()
        self._sealed.append(observation)
        self._owed.append(owed)
        self._work(whole_runs=True)

    def drain(self) -> list[Round]:
        self.flush()
        rounds, self._rounds = self._rounds, []
        return rounds

    def flush(self) -> Predictor:
        """Do all that waits. Only this gives out the forecaster, so that nobody sees it out of date."""
        self._work(whole_runs=False)
        return self._forecaster

    def use_model(self, model: Model) -> None:
        self.flush().ensemble.use(model)
        self._model, self._unsealed = model, None

    def rearrange(
        self, series: Sequence[Series], old_rows: Sequence[int], settings: Settings | None = None
    ) -> None:
        """Go on with these series. `old_rows` has -1 for one that starts afresh."""
        self._settings, old = settings or self._settings, self._forecaster
        if batch_length(series, self._settings) != old.batch.shape[2]:
            old.end_batch()
        forecaster = Predictor(series, self._settings, self._model)
        forecaster.chances.adopt(old.chances.tables())
        forecaster.carry_over(old, len(self._series), old_rows, move=True)
        self._series, self._forecaster, self._unsealed = series, forecaster, None

    def _work(self, whole_runs: bool) -> None:
        while waiting := sum(map(len, self._owed)):
            length = min(self._forecaster.room, max(SERIES_INTERVALS // len(self._series), 1))
            if whole_runs and waiting < length:
                return
            run, owed = joined(self._sealed), np.concatenate(self._owed)
            self._sealed, self._owed = [], []
            if waiting > length:
                self._sealed, self._owed = [run.part(slice(length, None))], [owed[length:]]
                run, owed = run.part(slice(length)), owed[:length]
            prediction, self._unsealed = self._forecast(run, owed), None
            try:
                self._forecaster.learn(prediction, self._on_due)
            except np.linalg.LinAlgError:
                self.rearrange(self._series, [-1] * len(self._series))

    def _forecast(self, run: Observation, owed: Bools) -> Prediction:
        prediction = self._unsealed
        if prediction is None or prediction.run is not run:
            prediction = self._forecaster.predict(run)
            if np.count_nonzero(broken := np.isnan(prediction.band)):
                self.rearrange(self._series, np.where(broken.any((1, 2, 3)), -1, range(len(broken))).tolist())
                prediction = self._forecaster.predict(run)
        if np.count_nonzero(owed):
            self._rounds += self._rounds_of(run, owed, prediction)
        return prediction

    def _rounds_of(self, run: Observation, owed: Bools, prediction: Prediction) -> Iterator[Round]:
        known = SlotStats(*run.profile[:, :, 0].transpose(2, 0, 1)).support > 0
        value, low, high = prediction.band.transpose(3, 2, 0, 1)
        columns = (  # in the order of `Round`
            run.raw,
            np.where(known, to_units(run.usual).round(1), np.nan),
            run.least,
            run.residuals.age,
            run.doubtful,
            value,
            low,
            high,
            run.last[..., None].repeat(value.shape[2], 2),
            run.weekly.astype(float),
            [prediction.weights] * len(owed),
        )
        qualities = _QUALITIES[np.where(run.values == run.values, run.warm, 2)].tolist()
        thresholds, counts = self._forecaster.chances.thresholds, owed.sum(1).tolist()
        for at, (origin, *arrays) in enumerate(zip(run.origins.tolist(), *columns, strict=True)):
            series, quality, chances, departures = self._series, qualities[at], {}, {}
            if counts[at] < len(series):
                rows = owed[at].nonzero()[0].tolist()
                series, quality = [series[row] for row in rows], [quality[row] for row in rows]
                arrays = [array[rows] for array in arrays]
            if thresholds:
                own, issued = (
                    dict(zip(thresholds, prediction.chances[:, :, at].tolist(), strict=True)),
                    {*series},
                )
                chances = {a: own[a.threshold] for a in self._settings.alerts if a.threshold[:2] in issued}
            if alarms := run.departures[at]:
                departures = {self._series[row]: alarm for row, alarm in alarms.items() if owed[at, row]}
            if series:
                yield Round._make((origin, series, quality, *arrays, chances, departures))
