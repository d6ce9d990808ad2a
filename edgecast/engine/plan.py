"""The groups, routes and alerts of a site plan. Like `events`, a config needs them without NumPy."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import NamedTuple

MAX_GROUPS, MAX_MEMBERS, MAX_DEPTH, MAX_ALERTS = 256, 1000, 8, 256
UNUSUAL = "unusual"  # the built-in alerts are named unusual/<detector>
DEFAULT_CHANCE = 0.25  # in one interval; over all horizons, most such warnings come true


class Group(NamedTuple):
    """Detectors side by side, or as a route one after another. A member may be another group."""

    name: str
    members: tuple[str, ...]
    is_route: bool = False

    @property
    def kind(self) -> str:
        return "route" if self.is_route else "group"


class Threshold(NamedTuple):
    detector: str  # or group
    quantity: str
    value: float
    above: bool  # or else below

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """`above` and `below`, as a config has them."""
        return (self.value, None) if self.above else (None, self.value)

    def is_past(self, value: float) -> bool:
        return value > self.value if self.above else value < self.value


class Alert(NamedTuple):
    name: str
    threshold: Threshold
    chance: float = DEFAULT_CHANCE  # from which it is `expected`


def by_depth(groups: Iterable[Group]) -> list[list[Group]]:
    """Each list's members are detectors, or in the lists before it. Raises `graphlib.CycleError`."""
    named = {group.name: group for group in groups}
    sorter = TopologicalSorter({name: named.keys() & group.members for name, group in named.items()})
    sorter.prepare()
    levels = []
    while ready := sorter.get_ready():
        levels.append([named[name] for name in sorted(ready)])
        sorter.done(*ready)
    return levels


def detectors_in(groups: Iterable[Group]) -> dict[str, set[str]]:
    """By group: its members, with each group among them replaced by its own."""
    found: dict[str, set[str]] = {}
    for level in by_depth(groups):
        for group in level:
            found[group.name] = set().union(*(found.get(member, {member}) for member in group.members))
    return found


def redefined(before: Iterable[Group], after: Iterable[Group]) -> set[str]:
    """The names that no longer mean what they did."""
    after = [*after]
    names = {group.name for group in {*before} ^ {*after}}
    for level in by_depth(after):
        names |= {group.name for group in level if names.intersection(group.members)}
    return names
