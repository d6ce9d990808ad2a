"""What goes into the engine and what comes out. Times are UTC epoch seconds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import msgspec

from edgecast.engine.plan import Alert, Threshold

if TYPE_CHECKING:
    from edgecast.arrays import Bools, Floats

QUANTITIES = ("count", "travel_time", "speed", "occupancy")
OK = "ok"
CLEAR, EXPECTED, ACTIVE = "clear", "expected", "active"
SAME_BOOT = 5  # seconds by which the two clocks of a `Moment` may part across a mere restart

# One entry per quantity, in the order of QUANTITIES; None where there is none.
Values = tuple[float | None, ...]
NO_VALUES: Values = (None,) * len(QUANTITIES)
ALL_OK = (OK,) * len(QUANTITIES)
ValuesByStart = dict[int, dict[str, Values]]  # and then by detector


class Reading(NamedTuple):
    """What one detector measured from `start` on."""

    detector: str
    start: int
    count: float | None = None  # type: ignore[assignment]  # hides tuple.count
    travel_time: float | None = None
    speed: float | None = None
    occupancy: float | None = None
    period: int | None = None  # seconds covered; None leaves it to the spacing of the stamps
    partial: bool = False  # only part of the period was counted, so the count is a lower bound
    on_arrival: bool = False  # stamped by the unit, whose clock may have gone back; it replaces nothing
    trend: float | None = None  # of the count, from the times of its vehicles; see `trend_of`


def trend_of(lateness: float, period: int) -> float:
    """The share by which a rate rises from the middle of a period to its end, by a fitted line.

    `lateness` is the seconds by which the mean time of its vehicles lies after the middle.
    """
    return 6 * lateness / period


class Moment(NamedTuple):
    """The two clocks of the caller, in seconds."""

    wall: float  # may be wrong, and may step
    steady: float  # never steps; its zero means nothing


class Series(NamedTuple):
    detector: str
    quantity: str


class Bin(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One detector's interval, as logged. It replaces an earlier bin of that detector and start."""

    detector: str
    start: int
    interval: int
    values: Values
    # `ok`, or why the value was not learned from: partial, late, future, out_of_service, impossible,
    # wrong_period, stuck_at_zero, stuck. Entries without a value mean nothing.
    qualities: tuple[str, ...]
    # The values that the models are given, to be flagged. Nearly always equal to `values`.
    fed: Values
    # The readings summed, kept so that a repeat counts once. Empty if one reading covers the interval.
    parts: tuple[Reading, ...] = ()
    of_group: bool = False  # or route: made from its members' bins, and never learned from


class Binned(NamedTuple):
    """An interval on its way through the models."""

    origin: int
    values: dict[str, Values]  # by detector: what they are given
    bins: dict[str, Bin]  # which then get their flags


class History(Protocol):
    """What the engine has handed out: the latest version of each bin, and the journal."""

    def bin(self, detector: str, start: int) -> Bin | None: ...

    def bins(self, after: int, until: int) -> Iterable[Bin]:
        """Those with after < start <= until, in order of start, except those that were to be forgotten."""

    def journal(self) -> Mapping[int, bytes]:
        """At least the entries since the last snapshot, by serial number."""


class Departure(NamedTuple):
    """Unusual traffic, with its means since it began."""

    since: int
    observed: float
    usual: float


class Round(NamedTuple):
    """The forecasts issued when an interval closes. Arrays have one row per series.

    A series and origin is issued once. A detector that first reports after the close gets a further
    round with the same origin.
    """

    origin: int
    series: Sequence[Series]
    quality: Sequence[str]  # ok, warmup or estimated
    observed: Floats  # NaN without a whole reading
    usual: Floats  # at that time on an ordinary day; NaN without a history
    least: Floats  # what a sum is known to be at least, even without some members
    age: Floats  # intervals since the good reading that `last` has, which may have come late
    doubtful: Bools  # the reading may be the start of a fault
    # One column per horizon. These three are rounded as they are to be written.
    value: Floats
    low: Floats
    high: Floats
    last: Floats  # baseline: the last value
    weekly: Floats  # baseline: the mean at that time of week; NaN in the first week
    weights: Floats  # the blend's; a third axis follows the members
    chances: Mapping[Alert, list[float]]  # of being past its threshold, by horizon
    departures: Mapping[Series, Departure]


class AlertReport(msgspec.Struct, array_like=True, frozen=True):
    """An alert's state, as it is published. It is logged only if that has changed."""

    name: str
    state: str
    time: int  # the end of the interval that caused it
    since: int  # when the state, or the unusual traffic, began
    detector: str
    quantity: str
    threshold: Threshold | None = None  # unusual traffic has none
    previous: str | None = None  # the state before, if it has changed
    observed: float | None = None  # for unusual traffic, these two are means since it began
    usual: float | None = None
    quality: str = OK  # of the forecast
    chances: list[tuple[int, float]] = []  # with their horizons
    expected: int | None = None  # the start of the first interval whose chance is high enough
    reason: str | None = None  # no_data or removed, if it is not the traffic that is clear

    @property
    def changed(self) -> bool:
        return self.previous is not None


class Notice(NamedTuple):
    """Something that happened and that the operator should hear of."""

    kind: str  # relearned or time_jump
    text: str


class Output(NamedTuple):
    bins: list[Bin]
    rounds: list[Round]
    journal: Mapping[int, bytes] = {}
    notices: Sequence[Notice] = ()
    alerts: Sequence[AlertReport] = ()
    closed: Sequence[Bin] = ()  # of the intervals that have closed, as they were then; `bins` has any change


class Score(msgspec.Struct, frozen=True):
    """How one series was forecast at one horizon. A figure is None until there is something to score."""

    detector: str
    quantity: str
    horizon: int
    points: int
    mae: float | None
    rmse: float | None
    nrmse: float | None  # RMSE over the standard deviation of the true values
    mape: float | None  # percent; true zeros are left out
    geh: float | None  # share of intervals with GEH under 5, each scaled to an hourly flow; counts only
    coverage: float | None  # share of true values inside the band
    skill_last: float | None  # 1 - MAE / the last value's MAE
    skill_weekly: float | None  # 1 - MAE / the weekly average's MAE, where that exists
    # Summed absolute errors, from which the skills of several series can be pooled.
    last_error: float
    weekly_error: float
    paired_error: float  # our own, where there is a weekly average


class DetectorHealth(NamedTuple):
    # ok, silent, lagging, wrong_clock, or a bin's quality
    state: str
    last_start: int | None  # of its latest accepted reading
    lag: int | None = None  # seconds by which a lagging detector's readings come after the site's
