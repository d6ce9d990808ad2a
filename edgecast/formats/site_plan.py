"""The keys of a config that describe the road. SIGHUP reloads them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import tzinfo
from graphlib import CycleError
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edgecast.engine.events import MAX_EVENTS, MAX_NAMES, Event
from edgecast.engine.plan import (
    DEFAULT_CHANCE,
    MAX_ALERTS,
    MAX_DEPTH,
    MAX_GROUPS,
    MAX_MEMBERS,
    UNUSUAL,
    Alert,
    Group,
    Threshold,
    by_depth,
    detectors_in,
)
from edgecast.errors import UsageError
from edgecast.formats.event_table import EventTable
from edgecast.formats.payloads import Amount
from edgecast.formats.topics import id_fault, is_one_level, logged_name
from edgecast.text import listed

Quantity = Literal["count", "travel_time", "speed"]


class GroupTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    members: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_MEMBERS)]

    def __post_init__(self) -> None:
        if fault := id_fault(self.name):
            raise ValueError(f"`name` {fault}")
        if fault := next(filter(None, map(id_fault, self.members)), None):
            raise ValueError(f"a member's name {fault}")


class AlertTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    detector: str
    quantity: Quantity
    above: Amount | None = None
    below: Amount | None = None
    chance: Annotated[float, Meta(gt=0, le=1)] = DEFAULT_CHANCE

    def __post_init__(self) -> None:
        if fault := id_fault(self.name):
            raise ValueError(f"`name` {fault}")
        if not is_one_level(self.name):
            raise ValueError("`name` is part of a topic, so it cannot hold '/', '+' or '#'")
        if self.name == UNUSUAL:
            raise ValueError(f"the name {UNUSUAL!r} is that of the built-in alerts")
        if (self.above is None) == (self.below is None):
            raise ValueError("give either `above` or `below`; for both, write two alerts")
        if self.below == 0:
            raise ValueError("no reading can be below 0")


class SitePlan(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Its methods raise UsageError."""

    out_of_service: tuple[str, ...] = ()
    aliases: dict[str, str] = {}
    event: Annotated[tuple[EventTable, ...], Meta(max_length=MAX_EVENTS)] = ()
    group: Annotated[tuple[GroupTable, ...], Meta(max_length=MAX_GROUPS)] = ()
    route: Annotated[tuple[GroupTable, ...], Meta(max_length=MAX_GROUPS)] = ()
    alert: Annotated[tuple[AlertTable, ...], Meta(max_length=MAX_ALERTS)] = ()

    def groups(self, quantities: Sequence[str]) -> tuple[Group, ...]:
        """And routes. `quantities` are those forecast."""
        groups = tuple(
            Group(table.name, tuple(logged_name(name, self.aliases) for name in table.members), is_route)
            for is_route, tables in ((False, self.group), (True, self.route))
            for table in tables
        )
        if name := _repeated(group.name for group in groups):
            raise UsageError(f"two groups or routes are named {name!r}")
        if name := next((g.name for g in groups if g.name in self.aliases.values()), None):
            raise UsageError(f"{name!r} names both a detector under [aliases] and a group or route")
        if self.route and "travel_time" not in quantities:
            raise UsageError('route: it adds travel times, so `quantities` must have "travel_time"')
        try:
            if len(by_depth(groups)) > MAX_DEPTH:
                raise UsageError(f"groups and routes are nested more than {MAX_DEPTH} deep")
        except CycleError as error:
            raise UsageError(f"{error.args[1][0]!r} is among its own members; give it another name") from None
        inside = detectors_in(groups)
        for group in groups:
            if name := _repeated(one for member in group.members for one in inside.get(member, [member])):
                raise UsageError(f"{group.kind} {group.name!r} has {name!r} twice")
        return groups

    def alerts(self, quantities: Sequence[str]) -> tuple[Alert, ...]:
        if name := _repeated(table.name for table in self.alert):
            raise UsageError(f"two alerts are named {name!r}")
        alerts, groups = [], {table.name for table in (*self.group, *self.route)}
        for table in self.alert:
            if table.quantity not in quantities:
                raise UsageError(f'alert {table.name!r}: add "{table.quantity}" to `quantities`')
            if table.quantity != "travel_time" and any(route.name == table.detector for route in self.route):
                raise UsageError(f'alert {table.name!r}: a route has only the quantity "travel_time"')
            detector = (
                table.detector if table.detector in groups else logged_name(table.detector, self.aliases)
            )
            value = table.above or table.below or 0.0
            threshold = Threshold(detector, table.quantity, value, table.below is None)
            alerts.append(Alert(table.name, threshold, table.chance))
        return tuple(alerts)

    def detectors_out_of_service(self, groups: Sequence[Group]) -> frozenset[str]:
        inside = detectors_in(groups)
        names = (logged_name(name, self.aliases) for name in self.out_of_service)
        return frozenset(detector for name in names for detector in inside.get(name, [name]))

    def events(self, zone: tzinfo, groups: Sequence[Group]) -> tuple[Event, ...]:
        """An event at a group applies to its members, and one at a member to its groups."""
        events, inside = [], detectors_in(groups)
        for number, table in enumerate(self.event, 1):
            try:
                event = table.event(zone, self.aliases)
            except ValueError as error:
                raise UsageError(f"event no. {number}: {error}, for {table.name!r}") from None
            if event.detectors and groups:
                named = {detector for name in event.detectors for detector in inside.get(name, [name])}
                named |= {name for name, members in inside.items() if not members.isdisjoint(named)}
                event = event._replace(detectors=tuple(sorted(named)))
            events.append(event)
        if len({event.key for event in events}) > MAX_NAMES:
            raise UsageError(f"event: over {MAX_NAMES} names; events of one kind should share a name")
        return tuple(dict.fromkeys(events))


PLAN_KEYS = SitePlan.__struct_fields__


def unmet(groups: Sequence[Group], alerts: Sequence[Alert], series: Collection[tuple[str, str]]) -> list[str]:
    """What the plan names in vain. `series` are the detectors and quantities that have been forecast."""
    names, found = {name for name, _ in series}, []
    for group in (group for group in groups if group.name not in names):
        lacking = [
            member
            for member in group.members
            if ((member, "travel_time") not in series if group.is_route else member not in names)
        ]
        what = "travel time" if group.is_route else "reading"
        cause = f"there is no {what} of {listed(lacking, 3)}" if lacking else "its members share no quantity"
        found.append(f"{group.kind} {group.name} is not forecast: {cause}")
    for name, (detector, quantity, *_), _ in alerts:
        if (detector, quantity) not in series:
            found.append(f"alert {name} has no {quantity.replace('_', ' ')} of {detector} to watch")
    return found


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, times in Counter(names).items() if times > 1), None)
