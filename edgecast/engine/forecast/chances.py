"""The chance of being past a threshold: an online logistic regression for each, shared by all horizons.

Its main input is how far the forecast lies from the threshold, over the width of the band on that side.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Floats
from edgecast.engine.plan import Threshold
from edgecast.engine.records import Series
from edgecast.engine.scale import to_model_scale
from edgecast.engine.settings import Settings

# The weights to start from, in the order of `_regressors`. Counts have nearly normal tails; others heavy.
COUNT_WEIGHTS, OTHER_WEIGHTS = (2.2, 2.2, 1.9, 0, 0, 0), (2, 1.55, 0.8, -0.5, -0.15, -0.2)
LEAST_COUNT_WIDTH, LEAST_RELATIVE_WIDTH = 0.1, 0.002  # on the model scale; a band may have none


class Chances:
    """Records are the forecaster's, as (series, horizon, interval)."""

    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        self._tuning, row_of = settings.tuning, {one: row for row, one in enumerate(series)}
        # A quarter of an hour counts once, since short intervals and horizons tell much the same.
        self._weight = min(settings.interval / 900, 1) / len(settings.horizons)
        wanted = dict.fromkeys(alert.threshold for alert in settings.alerts)
        self.thresholds = [one for one in wanted if (one.detector, one.quantity) in row_of]
        self._rows = [row_of[Series(one.detector, one.quantity)] for one in self.thresholds]
        facts = [(one.value, one.above, one.quantity == "count") for one in self.thresholds]
        self._values, above, self._is_count = np.array(facts).reshape(-1, 3).T[..., None, None]
        self._sides = 2 * above - 1
        # Counts are whole, so the edge lies halfway to the first that is past.
        halfway = self._sides * (np.floor(self._sides * self._values) + 0.5)
        self._edges = to_model_scale(np.maximum(np.where(self._is_count, halfway, self._values), 0))
        self._first = np.where(self._is_count[:, 0], COUNT_WEIGHTS, OTHER_WEIGHTS)
        # By threshold: the weights, and under them the information that they rest on.
        self._tables = np.zeros((len(facts), 1 + len(COUNT_WEIGHTS), len(COUNT_WEIGHTS)))
        self._tables[:, 0] = self._first

    def tables(self) -> dict[Threshold, Floats]:
        return dict(zip(self.thresholds, self._tables, strict=True))

    def adopt(self, tables: Mapping[Threshold, Floats]) -> None:
        for threshold, table in self.tables().items():
            table[...] = tables.get(threshold, table)

    def predict(self, records: NDArray[Any]) -> Floats:
        """(threshold, horizon, interval), rounded as they are to be written."""
        return self._chances(self._regressors(records[self._rows])).round(3)

    def learn(self, records: NDArray[Any]) -> None:
        """One Newton step. What was learned fades by new information, so quiet weeks cost nothing."""
        records, tuning = records[self._rows], self._tuning
        regressors, weights = self._regressors(records), self._tables[:, 0]
        chances, share = self._chances(regressors), (records["weight"] > 0) * self._weight
        past = self._sides * (records["truth"] - self._values.astype(np.float32)) > 0
        errors = past - chances
        # A surprise counts as information too, or it would throw the weights far off.
        curvature = (chances * (1 - chances) + 0.1 * errors * errors) * share
        kept = np.exp(-curvature.sum((1, 2)) / tuning.chance_memory)[:, None]
        self._tables[:, 1:] *= kept[..., None]
        self._tables[:, 1:] += np.einsum("ahi,ahix,ahiy->axy", curvature, regressors, regressors)
        slope = np.einsum("ahi,ahix->ax", errors * share, regressors)
        slope += (1 - kept) * tuning.chance_pull * (self._first - weights)
        information = self._tables[:, 1:] + tuning.chance_pull * np.eye(len(COUNT_WEIGHTS))
        weights += np.linalg.solve(information, slope[..., None])[..., 0]

    def _chances(self, regressors: Floats) -> Floats:
        chances: Floats = 0.5 + 0.5 * np.tanh((regressors * self._tables[:, None, None, 0]).sum(-1) / 2)
        return chances

    def _regressors(self, records: NDArray[Any]) -> Floats:
        value, low, high = np.moveaxis(to_model_scale(records["band"]).astype(float), -1, 0)
        least = np.where(self._is_count, LEAST_COUNT_WIDTH, LEAST_RELATIVE_WIDTH * value)
        below, above = np.maximum(value - low, least), np.maximum(high - value, least)
        distance = self._sides * (value - self._edges) / np.where(self._edges > value, above, below)
        soft = np.arcsinh(1.5 * distance)
        near = np.clip(distance, -4, 4) - np.clip(soft, -2.5, 2.5)
        skew = self._sides * np.log(above / below)
        usual, own = np.arcsinh(
            (np.array([records["anchor"], value]) - self._edges) / np.maximum(records["scale"], least)
        )
        columns = (
            np.minimum(soft, 0),
            np.maximum(soft, 0),
            near,
            skew,
            self._sides * (usual - own),
            np.ones_like(soft),
        )
        return np.stack(columns, -1)
