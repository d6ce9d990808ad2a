"""The weights that the blend gives its members."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Floats
from edgecast.engine.forecast.ensemble import blend_weights
from edgecast.engine.forecast.members import MEMBERS
from edgecast.engine.records import Round, Series
from edgecast.engine.tuning import Tuning
from edgecast.lab.report.scope import ReportScope

SAMPLES = 200


class Blend:
    def __init__(self, scope: ReportScope) -> None:
        self._scope = scope
        self.latest: dict[Series, Floats] = {}  # (horizon, member)
        self.course: dict[int, Floats] = {}  # by origin, the mean over detectors and horizons

    def follow(self, rounds: Sequence[Round]) -> None:
        step = (self._scope.last - self._scope.first) / SAMPLES
        for one in rounds:
            if one.origin == self._scope.last or one.origin >= next(reversed(self.course), -step) + step:
                weights = one.weights[[series.detector not in self._scope.groups for series in one.series]]
                if len(weights):
                    self.course.setdefault(one.origin, weights.mean((0, 1)))
                self.latest.update(zip(one.series, one.weights, strict=True))

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """From a unit's snapshot, unless it is of another layout or for other horizons."""
        series, preference = snapshot.get("series"), snapshot.get("ensemble.preference")
        if series is None or preference is None:
            return
        if preference.shape == (len(series), len(self._scope.horizons), len(MEMBERS)):
            weights = blend_weights(preference, Tuning())
            self.latest = dict(zip(map(Series._make, series.tolist()), weights, strict=True))

    def by_horizon(self) -> Floats | None:
        """(horizon, member): the latest, as a mean over the report's detectors."""
        known = [
            self.latest[one] for one in compress(self._scope.series, self._scope.pooled) if one in self.latest
        ]
        return np.mean(known, axis=0) if known else None
