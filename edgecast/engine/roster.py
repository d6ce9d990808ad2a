"""Whichever series the site has now: they appear, vanish, and are saved and restored."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecast.engine.forecast.agenda import Agenda, Order
from edgecast.engine.forecast.features import FEATURES
from edgecast.engine.forecast.forecaster import Teach
from edgecast.engine.forecast.scores import score_of
from edgecast.engine.intake.feeds import SHORTEST_SILENCE, silence_allowed
from edgecast.engine.model import Model
from edgecast.engine.observe.observer import Observer, Sighting
from edgecast.engine.records import NO_VALUES, OK, QUANTITIES, Bin, Score, Series
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bools, Floats, State

STATE_VERSION = 1  # raise it when an array changes its meaning but not its shape
# In these, NaN means that nothing is known.
MAY_HOLD_NAN = {
    "profile.history",
    "profile.earlier",
    "sides.means",
    "baselines.weekly",
    "pending.records",
    "batch",
}
_WINTER_AND_SUMMER = (1768478400, 1784116800)


class Roster:
    def __init__(self, settings: Settings, model: Model, teach: Teach | None) -> None:
        self._settings = settings
        self._forecast = [(QUANTITIES.index(name), name) for name in settings.quantities]
        self._known: set[tuple[str, str]] = set()
        self._scores_of_departed: dict[Series, Floats] = {}
        self.series: list[Series] = []
        self.observer = Observer([], settings)
        self.agenda = Agenda(settings, model, teach)

    def look(self, origin: int, bins: Mapping[str, Bin]) -> Sighting | None:
        """None if there is no series. A new one gets its row here, but counts only once it is learned."""
        if new := self._newcomers(bins.values()):
            self._rearrange(self.series, new)
        if not self.series:
            return None
        fed = [bins[detector].fed if detector in bins else NO_VALUES for detector, _ in self.series]
        measured = np.array(fed, float)
        sighting = self.observer.look(origin, measured)
        if (broken := sighting.broken()) is not None:
            self._restart(broken)
            sighting = self.observer.look(origin, measured)
        return sighting

    def issue(self, sighting: Sighting, chosen: Bools) -> None:
        # A series whose every reading was faulty has nothing to forecast from.
        (rows,) = np.logical_and(chosen, sighting.glance.updates["count"]).nonzero()
        if not len(rows):
            return
        quality = [
            "estimated" if value != value else OK if warm else "warmup"
            for value, warm in zip(sighting.values.tolist(), sighting.warm.tolist(), strict=True)
        ]
        order = Order(slice(None), self.series, quality)
        if len(rows) < len(self.series):
            order = Order(rows, [self.series[row] for row in rows], [quality[row] for row in rows])
        self.agenda.issue(sighting, order)

    def learn(self, sighting: Sighting) -> None:
        if not np.count_nonzero(sighting.raw == sighting.raw):
            return
        observer = self.observer
        observer.learn(sighting)
        self.agenda.learn(sighting)
        reported, silent = observer.reported.tolist(), observer.silent.tolist()
        if all(reported) and max(silent) <= SHORTEST_SILENCE:
            return
        interval = self._settings.interval
        kept = [
            one
            for one, readings, silence in zip(self.series, reported, silent, strict=True)
            if readings and silence <= silence_allowed(readings, interval)
        ]
        if len(kept) < len(self.series):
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
        size = len(self.series)
        broken = np.zeros(size, bool)
        for name, array in self._state().items():
            if size and array.ndim and array.dtype.kind == "f" and name not in MAY_HOLD_NAN:
                broken |= np.isnan(array).reshape(size, -1).any(1)
        if broken.any():
            self._restart(broken)
        return self._state() | {
            "layout": np.array(self._layout()),
            "series": np.array(self.series, str).reshape(-1, 2),
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> bool:
        """False if it was saved by another version or under other settings. The roster is then of no use."""
        if "layout" not in snapshot or "series" not in snapshot or str(snapshot["layout"]) != self._layout():
            return False
        self._rearrange([], [Series(*pair) for pair in snapshot["series"].tolist()])
        try:
            self.observer.restore(snapshot)
            self.agenda.catch_up().restore(snapshot)
        except ValueError:
            return False
        return True

    def _state(self) -> State:
        return self.observer.state() | self.agenda.catch_up().state()

    def _newcomers(self, bins: Iterable[Bin]) -> list[Series]:
        return [
            Series(bin_.detector, name)
            for index, name in self._forecast
            for bin_ in bins
            if bin_.fed[index] is not None and (bin_.detector, name) not in self._known
        ]

    def _score_totals(self) -> dict[Series, Floats]:
        totals = dict(self._scores_of_departed)
        for series, reported, sums in zip(
            self.series, self.observer.reported, self.agenda.catch_up().totals(), strict=True
        ):
            if reported:
                totals[series] = sums + totals.get(series, 0)
        return totals

    def _layout(self) -> str:
        settings = self._settings
        offsets = [settings.utc_offset(instant) for instant in _WINTER_AND_SUMMER]
        grid = settings.interval, settings.phase, tuple(settings.horizons), sorted(settings.quantities)
        return repr((STATE_VERSION, grid, offsets, FEATURES))

    def _restart(self, broken: Bools) -> None:
        """Learn these series afresh. Their history is kept: it is data, not a result."""
        old = self.observer
        self._rearrange(
            [one for one, bad in zip(self.series, broken, strict=True) if not bad],
            [one for one, bad in zip(self.series, broken, strict=True) if bad],
        )
        self.observer.reported[...] = old.reported
        self.observer.profile.history[...] = np.where(
            np.isfinite(old.profile.history), old.profile.history, np.nan
        )

    def _rearrange(self, kept: Iterable[Series], new: Iterable[Series]) -> None:
        staying = set(kept)
        # Sorted, so that the forecasts do not depend on which detector spoke first.
        series = sorted([*staying, *new])
        row_of = {one: row for row, one in enumerate(self.series) if one in staying}
        old_rows = [row_of.get(one, -1) for one in series]
        self.agenda.catch_up()
        self.agenda.rearrange(series, old_rows)
        observer = Observer(series, self._settings)
        observer.carry_over(self.observer, len(self.series), old_rows)
        observer.trace.neighbours.line_up(self.observer.trace.neighbours, old_rows)
        self.series, self.observer, self._known = series, observer, set(series)
