"""Intervals that have been observed and wait for the forecaster.

At a small site most of a step is NumPy's call overhead, which a run of intervals pays once. So the work
is put off until a run is full or its result is asked for: at once on a unit, seldom in a replay.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Ints
from edgecast.engine.forecast.forecaster import Draft, Forecaster, Teach
from edgecast.engine.model import Model
from edgecast.engine.observe.observer import Sighting
from edgecast.engine.records import Round, Series
from edgecast.engine.settings import Settings

MOST_AT_ONCE = 200  # series times intervals in a run: bounds the temporaries


class Order(NamedTuple):
    """The series of an interval that are owed a forecast."""

    rows: slice | Ints
    series: Sequence[Series]
    quality: Sequence[str]


class Agenda:
    def __init__(self, settings: Settings, model: Model, teach: Teach | None) -> None:
        self._settings, self._model, self._teach = settings, model, teach
        self._series: Sequence[Series] = []
        self._forecaster = Forecaster([], settings, model)
        self._sealed: list[tuple[Sighting, Order | None]] = []
        self._closed: tuple[Sighting, Order] | None = None
        self._ahead: Draft | None = None  # of an interval that is not sealed yet
        self._rounds: list[Round] = []

    def issue(self, sighting: Sighting, order: Order) -> None:
        if self._closed:
            self.catch_up()
        self._closed = sighting, order

    def learn(self, sighting: Sighting) -> None:
        order = None
        if self._closed and self._closed[0] is sighting:
            order, self._closed = self._closed[1], None
        follows = not self._sealed or sighting.origin == self._sealed[-1][0].origin + self._settings.interval
        if self._closed or not follows:
            self.catch_up()
        self._sealed.append((sighting, order))
        if len(self._sealed) >= min(self._forecaster.room, MOST_AT_ONCE // len(self._series)):
            self.catch_up()

    def drain(self) -> list[Round]:
        self.catch_up()
        rounds, self._rounds = self._rounds, []
        return rounds

    def catch_up(self) -> Forecaster:
        """Do all that waits. The forecaster is only to be had this way, so it is never seen behind."""
        if self._sealed:
            draft = self._forecast(self._sealed)
            self._sealed, self._ahead = [], None
            try:
                self._forecaster.learn(draft, self._teach)
            except np.linalg.LinAlgError:
                self.rearrange(self._series, [-1] * len(self._series))
        if self._closed:
            self._ahead, self._closed = self._forecast([self._closed]), None
        return self._forecaster

    def use_model(self, model: Model) -> None:
        self.catch_up().ensemble.use(model)
        self._model, self._ahead = model, None

    def rearrange(self, series: Sequence[Series], old_rows: Sequence[int]) -> None:
        """Go on with these series. `old_rows` has -1 for one that starts afresh."""
        forecaster = Forecaster(series, self._settings, self._model)
        forecaster.carry_over(self._forecaster, len(self._series), old_rows)
        self._series, self._forecaster, self._ahead = series, forecaster, None

    def _forecast(self, work: Sequence[tuple[Sighting, Order | None]]) -> Draft:
        run = [sighting for sighting, _ in work]
        draft = self._ahead
        if draft is None or draft.run[0] is not run[-1]:
            draft = self._forecaster.draft(run)
            if np.count_nonzero(broken := np.isnan(draft.band)):
                self.rearrange(self._series, np.where(broken.any((1, 2, 3)), -1, range(len(broken))).tolist())
                draft = self._forecaster.draft(run)
        for at, (sighting, order) in enumerate(work):
            if order is not None:
                self._rounds.append(_round(sighting, order, draft, at))
        return draft


def _round(sighting: Sighting, order: Order, draft: Draft, at: int) -> Round:
    rows = order.rows
    band = draft.band[rows, :, at]
    return Round(
        sighting.origin,
        order.series,
        order.quality,
        observed=sighting.raw[rows],
        value=band[:, :, 0],
        low=band[:, :, 1],
        high=band[:, :, 2],
        last=sighting.last[rows, None].repeat(band.shape[1], 1),
        weekly=sighting.weekly[rows].astype(float),
        weights=draft.weights[rows],
    )
