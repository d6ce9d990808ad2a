"""How the series of groups and routes are made from those of their members."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.plan import Group, by_depth
from edgecast.engine.records import QUANTITIES, Series
from edgecast.engine.settings import FORECASTABLE


def group_series(groups: Iterable[Group], series: Iterable[Series]) -> list[Series]:
    """A group has each quantity that all its members have, and a route only travel times."""
    known, found = set(series), []
    for level in by_depth(groups):
        found += [
            Series(group.name, quantity)
            for group in level
            for quantity in (["travel_time"] if group.is_route else FORECASTABLE)
            if all((member, quantity) in known for member in group.members)
        ]
        known.update(found)
    return found


def are_detectors(series: Sequence[Series], groups: Iterable[Group]) -> Bools:
    """Series learn only from these, so that a group changes no forecast of its members."""
    names = {group.name for group in groups}
    return np.array([one.detector not in names for one in series], bool)


class Level(NamedTuple):
    """Series whose members are all in earlier levels. The first axis of `own` is `members`."""

    rows: Ints
    members: Ints  # the rows of each one's members, one after another
    starts: Ints  # into `members`
    parents: Ints  # for each member, into `rows`
    adds: Bools  # (row, quantity); otherwise it is a mean by vehicles
    is_sum: Bools  # by row, for its own quantity
    counted: Bools  # by row: the counts of all its members are forecast
    counts: Ints  # for each member, the row of its count if so

    def total(self, own: Floats) -> Floats:
        totals: Floats = np.add.reduceat(own, self.starts)
        return totals

    def weights(self, vehicles: Floats, adds: Bools) -> Floats:
        """Of each member: 1 in a sum, and in a mean its share of the vehicles. Without any, all are alike."""
        alike = ~(self.total(vehicles) > 0)
        vehicles = np.where(alike[self.parents], 1, vehicles)
        return np.where(adds[self.parents], 1, vehicles / self.total(vehicles)[self.parents])


class Hierarchy:
    def __init__(self, series: Sequence[Series], groups: Sequence[Group]) -> None:
        row_of = {one: row for row, one in enumerate(series)}
        self.levels = [level for some in by_depth(groups) if (level := _level(some, row_of))]
        self.rows = [row for level in self.levels for row in level.rows.tolist()]

    def combine(self, measured: Floats) -> None:
        """Fill in the groups' rows of (series, interval, quantity). NaN is unknown, and never counts as 0."""
        for level in self.levels:
            own, counted = measured[level.members], level.counted[level.parents, None, None]
            vehicles, adds = (
                np.where(counted, measured[level.counts, :, :1], own[..., :1]),
                level.adds[:, None],
            )
            weights = level.weights(vehicles, adds)
            unknown = np.isnan(vehicles) & counted & ~adds[level.parents]
            parts = np.where(unknown, np.nan, np.where(weights > 0, weights * own, 0))
            measured[level.rows] = level.total(parts).round(6)

    def least(self, values: Floats) -> Floats:
        """What each value of (series, interval) is known to be at least, or NaN."""
        least = values.copy()
        for level in self.levels:
            partial = level.total(np.nan_to_num(least[level.members]))
            least[level.rows] = np.where(level.is_sum[:, None], partial, values[level.rows])
        return least

    def any(self, marks: Bools) -> Bools:
        """These marks, but with a group marked if any member is."""
        marks = marks.copy()
        for level in self.levels:
            marks[level.rows] = np.logical_or.reduceat(marks[level.members], level.starts)
        return marks

    def all(self, marks: Bools) -> Bools:
        return ~self.any(~marks)


def _level(groups: Sequence[Group], row_of: Mapping[Series, int]) -> Level | None:
    found = [
        (group, quantity)
        for group in groups
        for quantity in FORECASTABLE
        if all((name, quantity) in row_of for name in (group.name, *group.members))
    ]
    if not found:
        return None
    members = [Series(member, quantity) for group, quantity in found for member in group.members]
    counts = np.array([row_of.get(Series(one.detector, "count"), -1) for one in members])
    sizes = [len(group.members) for group, _ in found]
    starts = np.cumsum([0, *sizes[:-1]])
    summed = [("count", "travel_time") if group.is_route else ("count",) for group, _ in found]
    return Level(
        rows=np.array([row_of[Series(group.name, quantity)] for group, quantity in found]),
        members=np.array([row_of[one] for one in members]),
        starts=starts,
        parents=np.arange(len(found)).repeat(sizes),
        adds=np.array([np.isin(QUANTITIES, names) for names in summed]),
        is_sum=np.array([quantity in names for (_, quantity), names in zip(found, summed, strict=True)]),
        counted=np.logical_and.reduceat(counts >= 0, starts),
        counts=counts,
    )
