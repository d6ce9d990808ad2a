"""A group's forecast is the one that its members' forecasts add up to. Its band is its own.

Its own models would do no better, and only its members know what is happening while it lacks a reading.
"""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.hierarchy import Hierarchy
from edgecast.engine.observe.observation import Observation
from edgecast.engine.records import Series
from edgecast.engine.scale import to_model_scale, to_units
from edgecast.engine.settings import Settings


class BottomUp:
    def __init__(self, series: Sequence[Series], settings: Settings) -> None:
        self._tuning, self._hierarchy = settings.tuning, Hierarchy(series, settings.groups)
        self.rows = self._hierarchy.rows

    def has_own_band(self, run: Observation) -> Bools:
        """(series, horizon, interval). Not without a reading or a history, nor with a closed member."""
        own = (run.warm & (run.scaled == run.scaled)).T[:, None]
        return own > self._hierarchy.any(np.isfinite(run.closure_flow).transpose(1, 2, 0))

    def reconcile(self, band: Floats, own: Bools) -> None:
        """In place, for (series, horizon, interval, value low high)."""
        for level in self._hierarchy.levels:
            vehicles = band[level.counts, :, :, 0] * level.counted[level.parents, None, None]
            parts = band[level.members] * level.weights(vehicles, level.is_sum[:, None, None])[..., None]
            value, distances = level.total(parts[..., :1]), parts - parts[..., :1]
            # The members' errors partly cancel.
            together, apart = level.total(distances), level.total(distances * distances)
            variance = apart + self._tuning.member_correlation * (together * together - apart)
            combined = np.maximum(value + np.sign(together) * np.sqrt(variance), 0)
            edges, middle = to_model_scale(band[level.rows]), to_model_scale(value)
            moved = value + (to_units(middle + (edges - edges[..., :1])) - to_units(middle))
            band[level.rows] = np.where(own[level.rows, ..., None], np.maximum(moved, 0), combined)
