"""How well an alert warned, from its chances, its changes of state and the readings that followed."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from operator import attrgetter
from statistics import median
from typing import NamedTuple

import msgspec
import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import HOUR
from edgecast.engine.metrics import ratio
from edgecast.engine.plan import UNUSUAL, Threshold
from edgecast.engine.records import ACTIVE, CLEAR, EXPECTED

BINS = 5
LONGEST_LULL = HOUR  # within one episode


class Change(NamedTuple):
    alert: str
    time: int  # the end of the interval that caused it
    state: str
    reason: str | None


class ReliabilityBin(msgspec.Struct, frozen=True):
    chance: float | None  # the mean
    observed: float | None  # the share of readings that were past the threshold
    points: int


class AlertScore(msgspec.Struct, frozen=True):
    name: str
    detector: str
    quantity: str
    above: float | None
    below: float | None
    chance: float | None  # from which it is `expected`; a unit does not log it
    episodes: int
    hits: int
    misses: int
    false_alarms: int
    median_lead: float | None  # seconds
    points: int
    brier: float | None
    brier_yes_no: float | None
    reliability: list[ReliabilityBin]


class AlertTally:
    """One alert. In order of time, `hold` what was issued, and then `observe` the same intervals."""

    def __init__(
        self, name: str, threshold: Threshold, interval: int, since: float, chance: float | None = None
    ) -> None:
        """What began before `since` is not scored."""
        self.name, self.threshold = name, threshold
        self._interval, self._since, self._chance = interval, since, chance
        self._first, self._last = inf, -inf  # origins
        self._held: Floats = np.empty((4, 0))
        self._episodes: list[list[int]] = []  # the start and the end of each
        self._sums = np.zeros((5, BINS))  # points, chances, readings past, and the two squared errors

    def hold(self, origins: Ints, horizons: Ints, chances: Floats, values: Floats) -> None:
        """The arrays broadcast together. `values` are the point forecasts."""
        columns = np.broadcast_arrays(origins, origins + horizons * self._interval, chances, values)
        self._held = np.hstack([self._held, np.reshape(columns, (4, -1))])
        self._first, self._last = min(self._first, int(origins.min())), max(self._last, int(origins.max()))

    def observe(self, starts: Ints, observed: Floats) -> None:
        """`observed` is NaN without a good reading."""
        # A reading from before the alert was in the plan is no miss.
        for start in starts[self._is_past(observed) & np.isin(starts, self._held[0])].tolist():
            if not self._episodes or start - self._episodes[-1][1] > LONGEST_LULL:
                self._episodes.append([start, start])
            self._episodes[-1][1] = start + self._interval
        due = self._held[1] <= starts[-1]
        (_, targets, chances, values), self._held = self._held[:, due], self._held[:, ~due]
        at = starts.searchsorted(targets)
        scored = (starts[at] == targets) & (targets >= self._since) & ~np.isnan(observed[at] + values)
        chances, past = chances[scored], self._is_past(observed[at[scored]])
        terms = None, chances, past, (chances - past) ** 2, self._is_past(values[scored]) != past
        bins = (chances * BINS).astype(int).clip(max=BINS - 1)
        self._sums += [np.bincount(bins, term, BINS) for term in terms]

    def score(self, changes: Iterable[Change]) -> AlertScore:
        """`changes` are in order of time, and may be of any alert."""
        own = [change for change in changes if change.alert == self.name]
        leads = self._leads(own)
        hits = [lead for lead in leads if lead is not None]
        points, _, _, error, yes_no_error = self._sums.sum(1).tolist()
        return AlertScore(
            self.name,
            self.threshold.detector,
            self.threshold.quantity,
            *self.threshold.limits,
            self._chance,
            episodes=len(leads),
            hits=len(hits),
            misses=len(leads) - len(hits),
            false_alarms=sum(self._is_false_alarm(*pair) for pair in pairwise(own)),
            median_lead=median(hits) if hits else None,
            points=round(points),
            brier=ratio(error, points),
            brier_yes_no=ratio(yes_no_error, points),
            reliability=[
                ReliabilityBin(ratio(chances, size), ratio(past, size), round(size))
                for size, chances, past in self._sums[:3].T.tolist()
            ],
        )

    def _is_past(self, values: Floats) -> Bools:
        return values > self.threshold.value if self.threshold.above else values < self.threshold.value

    def _leads(self, changes: Sequence[Change]) -> list[int | None]:
        """For each episode; None for a miss."""
        leads = []
        for start, _ in self._episodes:
            known = bisect_right(changes, start, key=attrgetter("time"))
            _, time, state, _ = changes[known - 1] if known else Change(self.name, 0, CLEAR, None)
            if start >= self._since and state != ACTIVE:  # or else the episode before is not over
                leads.append(start + self._interval - time if state == EXPECTED else None)
        return leads

    def _is_false_alarm(self, change: Change, following: Change) -> bool:
        """One that ended for want of readings cannot be judged."""
        if (change.state, following.state, following.reason) != (EXPECTED, CLEAR, None):
            return False
        begun = bisect_left(self._episodes, [following.time])
        came = begun > 0 and self._episodes[begun - 1][1] > change.time
        return not came and max(self._since, self._first) <= change.time <= self._last


def unusual_alarms(changes: Iterable[Change], since: float) -> dict[str, int]:
    """By detector, the most first."""
    prefix = f"{UNUSUAL}/"
    raised = (one.alert for one in changes if one.state == ACTIVE and one.time > since)
    names = sorted(name.removeprefix(prefix) for name in raised if name.startswith(prefix))
    return dict(Counter(names).most_common())
