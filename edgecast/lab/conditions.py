"""The traffic conditions that are scored apart, since a mean over all intervals hides them."""

from collections.abc import Container, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import DAY, HOUR
from edgecast.engine.records import Series
from edgecast.engine.settings import FORECASTABLE
from edgecast.formats.calendar import is_workday
from edgecast.lab.compare.plan import Plan

CONGESTED_INDEX = 1.5  # the travel time index: travel time over that in free flow
FREE_FLOW_PERCENTILE, FREE_FLOW_DAYS = 85, 7  # of the speeds
UNUSUAL_SHARE, UNUSUAL_DEVIATIONS = 0.25, 3


class Condition(NamedTuple):
    quantities: tuple[str, ...]
    definition: str


OVERALL = "overall"  # the row of all intervals, beside those of the conditions
CONDITIONS = {
    "peak": Condition(
        FORECASTABLE,
        " and ".join(f"{start:02}:00-{end:02}:00" for start, end in Plan.peak_hours)
        + " on workdays, in local time.",
    ),
    "congested": Condition(
        ("travel_time", "speed"),
        f"travel takes at least {CONGESTED_INDEX} times as long as in free flow "
        f"(the {FREE_FLOW_PERCENTILE}th percentile speed of the {FREE_FLOW_DAYS} days before).",
    ),
    "unusual": Condition(
        ("count",),
        f"the count is off the weekly average by over {UNUSUAL_SHARE:.0%}, "
        f"and by over {UNUSUAL_DEVIATIONS} standard deviations of counting noise.",
    ),
}


def conditions_of(*quantities: str) -> dict[str, str]:
    """The definitions of those that apply to any of these, by name."""
    return {name: one.definition for name, one in CONDITIONS.items() if set(one.quantities) & set(quantities)}


def measured(values: Floats, series: Sequence[Series]) -> Floats:
    """(interval, series), with NaN for a travel time or speed of 0, which means that none was measured."""
    return np.where((values == 0) & [one.quantity != "count" for one in series], np.nan, values)


class Classifier:
    """Says which conditions held. It looks only back, so a run may be cut into pieces anywhere."""

    def __init__(self, series: Sequence[Series], interval: int, holidays: Container[date]) -> None:
        self._interval, self._holidays = interval, holidays
        quantities = np.array([one.quantity for one in series])
        self._is_count = quantities == "count"
        self._is_speed = quantities[~self._is_count] == "speed"
        # A pace is a travel time, or one over a speed.
        shape = len(self._is_speed), FREE_FLOW_DAYS, -(-DAY // interval)
        self._paces = np.full(shape, np.nan, np.float32)
        self._free_flow: Floats = np.full(len(self._paces), np.nan)
        self._day = -FREE_FLOW_DAYS

    def classify(self, local: Ints, observed: Floats, weekly: Floats) -> Bools:
        """(condition, interval, series), for intervals in order of time. NaN stands for what is not known."""
        found = {
            "peak": np.broadcast_to(self._peak(local)[:, None], observed.shape),
            "congested": self._congested(local, observed),
            "unusual": self._unusual(observed, weekly),
        }
        return np.array([found[name] for name in CONDITIONS])

    def _peak(self, local: Ints) -> Bools:
        days, at = np.unique((local // DAY).astype("M8[D]"), return_inverse=True)
        workday = np.array([is_workday(day, self._holidays) for day in days.tolist()], bool)
        hour = local % DAY // HOUR
        peak: Bools = workday[at] & np.any([(a <= hour) & (hour < b) for a, b in Plan.peak_hours], 0)
        return peak

    def _unusual(self, observed: Floats, weekly: Floats) -> Bools:
        # That of the difference of two Poisson counts, as the average may rest on a single week.
        noise = np.sqrt(observed + weekly)
        least = np.maximum(UNUSUAL_SHARE * weekly, UNUSUAL_DEVIATIONS * noise)
        unusual: Bools = (abs(observed - weekly) > least) & self._is_count
        return unusual

    def _congested(self, local: Ints, observed: Floats) -> Bools:
        congested = np.zeros(observed.shape, bool)
        if not len(self._paces):
            return congested
        paces = observed[:, ~self._is_count]
        paces[:, self._is_speed] **= -1
        free_flow, days, slots = np.empty_like(paces), local // DAY, local % DAY // self._interval
        for first, end in pairwise([0, *(np.flatnonzero(np.diff(days)) + 1).tolist(), len(days)]):
            if (day := int(days[first])) > self._day:
                self._begin(day)
            free_flow[first:end] = self._free_flow
            self._paces[:, day % FREE_FLOW_DAYS, slots[first:end]] = paces[first:end].T
        # The margin keeps rounding from deciding a tie.
        congested[:, ~self._is_count] = paces / free_flow >= CONGESTED_INDEX - 1e-6
        return congested

    def _begin(self, day: int) -> None:
        for skipped in range(max(self._day + 1, day - FREE_FLOW_DAYS), day):
            self._paces[:, skipped % FREE_FLOW_DAYS] = np.nan
        # np.nanpercentile would go through the series one by one. NaN sorts last.
        ranked = np.sort(self._paces.reshape(len(self._paces), -1))
        rank = (ranked == ranked).sum(1) * (100 - FREE_FLOW_PERCENTILE) // 100
        self._free_flow = ranked[np.arange(len(ranked)), rank]
        self._paces[:, day % FREE_FLOW_DAYS], self._day = np.nan, day
