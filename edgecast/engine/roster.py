"""Whichever series the site has now: they appear, vanish, and are saved and restored."""

from ast import literal_eval
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgecast.arrays import Bools, Floats, Ints, State
from edgecast.engine.forecast.agenda import Agenda, Order
from edgecast.engine.forecast.features import FEATURES
from edgecast.engine.forecast.forecaster import Teach
from edgecast.engine.forecast.scores import score_of
from edgecast.engine.intake.feeds import SHORTEST_SILENCE, silence_allowed
from edgecast.engine.model import Model
from edgecast.engine.observe.health import VERDICTS
from edgecast.engine.observe.late import Recent
from edgecast.engine.observe.observer import Observer, Sighting
from edgecast.engine.records import NO_VALUES, OK, QUANTITIES, Score, Series, Values, ValuesByStart
from edgecast.engine.settings import Settings

STATE_VERSION = 2  # raise it when an array changes its meaning but not its shape
# In these, NaN means that nothing is known.
MAY_HOLD_NAN = (
    "profile.history",
    "profile.earlier",
    "sides.means",
    "baselines.weekly",
    "pending.records",
    "batch",
    "measured",
)
_WINTER_AND_SUMMER = (1768478400, 1784116800)


class Roster:
    def __init__(self, settings: Settings, model: Model, teach: Teach | None) -> None:
        self._settings = settings
        self._forecast = [(QUANTITIES.index(name), name) for name in settings.quantities]
        self._known: set[tuple[str, str]] = set()
        self._scores_of_departed: dict[Series, Floats] = {}
        self.series: list[Series] = []
        self.observer = Observer([], settings)
        self._recent = Recent([], settings, self.observer.profile.block)
        self.agenda = Agenda(settings, model, teach)

    @property
    def learned_until(self) -> int:
        return int(self.observer.origin)

    def active(self) -> Bools:
        """The series that are forecast even without a reading."""
        reported, silent = self.observer.reported, self.observer.silent
        active: Bools = reported > 0
        for row in (silent > SHORTEST_SILENCE).nonzero()[0].tolist():
            active[row] &= silent[row] <= silence_allowed(reported[row], self._settings.interval)
        return active

    def verdicts(self, codes: Ints) -> dict[str, dict[str, str]]:
        """Those other than ok, by detector and quantity."""
        found: dict[str, dict[str, str]] = {}
        for row in codes.nonzero()[0].tolist():
            detector, quantity = self.series[row]
            found.setdefault(detector, {})[quantity] = VERDICTS[codes[row]]
        return found

    def look(self, origin: int, values: Mapping[str, Values]) -> Sighting | None:
        """None if there is no series. A new one gets its row here, but counts only once it is learned."""
        if new := self._newcomers(values):
            self._rearrange(self.series, new)
        if not self.series:
            return None
        measured = self._measured(values)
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

    def learn(self, sighting: Sighting | None, forecast: bool = True) -> None:
        """Without `forecast`, the models do not see it."""
        if sighting is None or not np.count_nonzero(sighting.raw == sighting.raw):
            return
        self._recent.learn(self.observer, sighting)
        if forecast:
            self.agenda.learn(sighting)
        reported, silent = self.observer.reported.tolist(), self.observer.silent.tolist()
        if not all(reported) or max(silent) > SHORTEST_SILENCE:
            self._drop_departed()

    def learn_late(self, late: ValuesByStart) -> dict[tuple[int, str], dict[str, str]]:
        """Values for intervals that have passed. Returns the verdicts, by start and detector."""
        if new := {series for values in late.values() for series in self._newcomers(values)}:
            self._rearrange(self.series, new)
        if not self.series or not late:
            return {}
        self.agenda.catch_up()  # what waits there shares arrays with the observer
        readings = {
            start: (self._measured(values), np.array([detector in values for detector, _ in self.series]))
            for start, values in late.items()
        }
        judged = self._recent.learn_late(self.observer, readings)
        return {
            (start, detector): verdicts
            for start, values in late.items()
            for detector, verdicts in self.verdicts(judged[start]).items()
            if detector in values
        }

    def clear(self) -> None:
        self._rearrange([], [])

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
            if size and array.ndim and array.dtype.kind == "f" and not name.endswith(MAY_HOLD_NAN):
                broken |= np.isnan(array).reshape(size, -1).any(1)
        if broken.any():
            self._restart(broken)
        return self._state() | {
            "layout": np.array(self._layout()),
            "series": np.array(self.series, str).reshape(-1, 2),
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> bool:
        """False if it was saved by another version or under other settings."""
        if "layout" not in snapshot or "series" not in snapshot or str(snapshot["layout"]) != self._layout():
            return False
        self._rearrange([], [Series(*pair) for pair in snapshot["series"].tolist()])
        try:
            self.observer.restore(snapshot)
            self._recent.restore(snapshot)
            self.agenda.catch_up().restore(snapshot)
        except ValueError:
            self.clear()
            return False
        return True

    def fill_profile(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        """Take the weeks that the log no longer holds from a snapshot, even one of another version.

        The profile is raw history, so only the interval and the time zone must be the same.
        """
        profile, names = self.observer.profile, ("layout", "series", "profile.history", "profile.newest")
        if not all(name in snapshot for name in names) or _clock_of(str(snapshot["layout"])) != _clock_of(
            self._layout()
        ):
            return
        history, length = snapshot["profile.history"], profile.history.shape[1]
        until = int(snapshot["profile.newest"])
        if history.shape[1:] != (length,) or until > profile.newest:
            return
        places = np.arange(profile.newest - length + 1, until + 1) % length
        rows = {one: row for row, one in enumerate(self.series)}
        for pair, old in zip(snapshot["series"].tolist(), history, strict=True):
            if (row := rows.get(Series(*pair))) is not None:
                own = profile.history[row, places]
                profile.history[row, places] = np.where(np.isnan(own), old[places], own)
        profile.forget_outlook()

    def _state(self) -> State:
        return self.observer.state() | self._recent.state() | self.agenda.catch_up().state()

    def _newcomers(self, values: Mapping[str, Values]) -> list[Series]:
        return [
            Series(detector, name)
            for index, name in self._forecast
            for detector, own in values.items()
            if own[index] is not None and (detector, name) not in self._known
        ]

    def _measured(self, values: Mapping[str, Values]) -> Floats:
        return np.array([values.get(detector, NO_VALUES) for detector, _ in self.series], float)

    def _drop_departed(self) -> None:
        """A series with a day of history keeps it for as long as the profile does, in case it returns."""
        settings, observer, kept = self._settings, self.observer, self.active()
        worth_keeping = (observer.reported >= settings.slots) & (
            observer.silent < settings.days_kept * settings.slots
        )
        (dormant,) = (worth_keeping & ~kept).nonzero()
        kept[dormant[observer.silent[dormant].argsort(stable=True)[: settings.max_detectors]]] = True
        if kept.all():
            return
        staying = [self.series[row] for row in kept.nonzero()[0]]
        if settings.score_half_life is None:  # a whole run's scorecard keeps them
            totals = self._score_totals()
            self._scores_of_departed |= {one: totals[one] for one in totals.keys() - set(staying)}
        self._rearrange(staying, [])

    def _score_totals(self) -> dict[Series, Floats]:
        totals = dict(self._scores_of_departed)
        # Recent scores are those of the series that are still forecast.
        listed = self.observer.reported > 0 if self._settings.score_half_life is None else self.active()
        for series, wanted, sums in zip(self.series, listed, self.agenda.catch_up().totals(), strict=True):
            if wanted:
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
        for running in self.observer, self._recent.older, self._recent.newer:
            running.reported[...] = old.reported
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
        recent = Recent(series, self._settings, observer.profile.block)
        recent.carry_over(self._recent, len(self.series), old_rows)
        self.series, self.observer, self._recent, self._known = series, observer, recent, set(series)


def _clock_of(layout: str) -> object:
    """What gives a slot of the profile its meaning: the interval, its phase and the zone's offsets."""
    try:
        _, (interval, phase, *_), offsets, _ = literal_eval(layout)
    except (ValueError, SyntaxError, TypeError):
        return None
    return interval, phase, offsets
