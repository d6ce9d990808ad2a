"""The forecaster for whichever series the site has now: they appear, vanish, and are saved and restored."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecast.engine.features import FEATURES
from edgecast.engine.feeds import SHORTEST_SILENCE, silence_allowed
from edgecast.engine.forecaster import Draft, Forecaster, Lesson
from edgecast.engine.model import Model
from edgecast.engine.records import NO_VALUES, QUANTITIES, Bin, Score, Series
from edgecast.engine.scores import score_of
from edgecast.engine.settings import Settings
from edgecast.models.bank import Floats, State

STATE_VERSION = 1  # raise it when an array changes its meaning but not its shape
# In these, NaN means that nothing is known.
MAY_HOLD_NAN = {"profile.history", "profile.earlier", "features.side_means", "pending.records", "scores.held"}
_WINTER_AND_SUMMER = (1768478400, 1784116800)


class Roster:
    def __init__(self, settings: Settings, model: Model, teach: Callable[[Lesson], None] | None) -> None:
        self._settings = settings
        self._model = model
        self._teach = teach
        self._forecast = [(QUANTITIES.index(name), name) for name in settings.quantities]
        self._known: set[tuple[str, str]] = set()
        self._scores_of_departed: dict[Series, Floats] = {}
        self.forecaster = Forecaster([], settings, model)

    def use_model(self, model: Model) -> None:
        self._model = model
        self.forecaster.ensemble.use(model)

    def newcomers(self, bins: Iterable[Bin]) -> list[Series]:
        return [
            Series(bin_.detector, name)
            for index, name in self._forecast
            for bin_ in bins
            if bin_.fed[index] is not None and (bin_.detector, name) not in self._known
        ]

    def draft(self, origin: int, bins: Mapping[str, Bin]) -> Draft | None:
        """None if there is no series. A new one gets its row here, but counts only once it is learned."""
        if new := self.newcomers(bins.values()):
            self._rearrange(self.forecaster.series, new)
        if not self.forecaster.series:
            return None
        fed = [
            bins[one.detector].fed if one.detector in bins else NO_VALUES for one in self.forecaster.series
        ]
        measured = np.array(fed, float)
        draft = self.forecaster.draft(origin, measured)
        if np.isnan(draft.band).any():
            self._restart(np.isnan(draft.band.sum(axis=(1, 2))))
            draft = self.forecaster.draft(origin, measured)
        return draft

    def learn(self, draft: Draft) -> None:
        if not np.count_nonzero(draft.present):
            return
        forecaster = self.forecaster
        try:
            forecaster.learn(draft, self._teach)
        except np.linalg.LinAlgError:
            self._restart(np.ones(len(forecaster.series), bool))
            return
        if forecaster.reported.all() and forecaster.silent.max() <= SHORTEST_SILENCE:
            return
        ages = zip(forecaster.series, forecaster.reported.tolist(), forecaster.silent.tolist(), strict=True)
        interval = self._settings.interval
        kept = [
            one
            for one, reported, silent in ages
            if reported and silent <= silence_allowed(reported, interval)
        ]
        if len(kept) < len(forecaster.series):
            if self._settings.score_half_life is None:  # a whole run's scorecard keeps them
                totals = self._score_totals()
                self._scores_of_departed |= {one: totals[one] for one in totals.keys() - set(kept)}
            self._rearrange(kept, [])

    def scores(self) -> list[Score]:
        return [
            score_of(series, horizon, sums)
            for series, totals in sorted(self._score_totals().items())
            for horizon, sums in zip(self._settings.horizons, totals.tolist(), strict=True)
        ]

    def snapshot(self) -> State:
        size = len(self.forecaster.series)
        broken = np.zeros(size, bool)
        for name, array in self.forecaster.state().items():
            if size and array.ndim and array.dtype.kind == "f" and name not in MAY_HOLD_NAN:
                broken |= np.isnan(array).reshape(size, -1).any(1)
        if broken.any():
            self._restart(broken)
        return self.forecaster.state() | {
            "layout": np.array(self._layout()),
            "series": np.array(self.forecaster.series, str).reshape(-1, 2),
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> bool:
        """False, with nothing changed, if it was saved by another version or under other settings."""
        if "layout" not in snapshot or "series" not in snapshot or str(snapshot["layout"]) != self._layout():
            return False
        series = [Series(*pair) for pair in snapshot["series"].tolist()]
        forecaster = Forecaster(series, self._settings, self._model)
        try:
            forecaster.restore(snapshot)
        except ValueError:
            return False
        self.forecaster, self._known = forecaster, set(series)
        return True

    def _score_totals(self) -> dict[Series, Floats]:
        forecaster, totals = self.forecaster, dict(self._scores_of_departed)
        for series, reported, sums in zip(
            forecaster.series, forecaster.reported, forecaster.scores.totals(), strict=True
        ):
            if reported:
                totals[series] = sums + totals.get(series, 0)
        return totals

    def _layout(self) -> str:
        settings = self._settings
        offsets = [settings.utc_offset(instant) for instant in _WINTER_AND_SUMMER]
        grid = settings.interval, settings.phase, tuple(settings.horizons), sorted(settings.quantities)
        return repr((STATE_VERSION, grid, offsets, FEATURES))

    def _restart(self, broken: NDArray[np.bool_]) -> None:
        """Learn these series afresh. Their history is kept: it is data, not a result."""
        old = self.forecaster
        self._rearrange(
            [one for one, bad in zip(old.series, broken, strict=True) if not bad],
            [one for one, bad in zip(old.series, broken, strict=True) if bad],
        )
        self.forecaster.reported[...] = old.reported
        self.forecaster.profile.history[...] = np.where(
            np.isfinite(old.profile.history), old.profile.history, np.nan
        )

    def _rearrange(self, kept: Iterable[Series], new: Iterable[Series]) -> None:
        old = self.forecaster
        staying = set(kept)
        # Sorted, so that the forecasts do not depend on which detector spoke first.
        series = sorted([*staying, *new])
        row_of = {one: row for row, one in enumerate(old.series) if one in staying}
        old_rows = [row_of.get(one, -1) for one in series]
        self.forecaster, self._known = Forecaster(series, self._settings, self._model), set(series)
        if not staying:
            return
        saved = old.state()
        rows = [row for row, was in enumerate(old_rows) if was >= 0]
        for name, array in self.forecaster.state().items():
            if array.ndim == 0:
                array[...] = saved[name]
                continue
            # A bank may have several members per series. Splitting the first axis never copies.
            target = array.reshape(len(series), -1, *array.shape[1:])
            source = saved[name].reshape(len(old.series), *target.shape[1:])
            for row in rows:
                target[row] = source[old_rows[row]]
        self.forecaster.features.trace.neighbours.carry_over(old.features.trace.neighbours, old_rows)
