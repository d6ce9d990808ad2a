"""The site plan that the models work under, and whether they have learned the past under it."""

from collections.abc import Iterable, Set
from dataclasses import replace

from edgecast.engine.durations import DAY
from edgecast.engine.events import Event
from edgecast.engine.settings import Settings


class LearnedPlan:
    """`origin` is that of the last interval learned, and negative if there is none."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.is_partly_learned = False  # new groups or thresholds, or only the log's end was replayed
        self._missed_events: set[Event] = set()

    @property
    def is_behind(self) -> bool:
        return self.is_partly_learned or bool(self._missed_events)

    def start_afresh(self) -> None:
        self.is_partly_learned, self._missed_events = False, set()

    def known_events(self, origin: int) -> set[Event]:
        """Those that were in the plan when their time was learned."""
        events = self.settings.events + self.settings.former_events
        return self._in_history(events, origin) - self._missed_events

    def change_to(self, plan: Settings, known: Set[Event], origin: int) -> None:
        before, events = self.settings, plan.events
        past = self._in_history(known - {*events}, origin)
        former = sorted((e for e in past if e.end <= origin and not any(map(e.overlaps, events))), key=repr)
        self.settings = replace(
            before, events=events, former_events=tuple(former), groups=plan.groups, alerts=plan.alerts
        )
        self._missed_events = self._in_history({*events} - known, origin)
        self.is_partly_learned |= origin >= 0 and not _parts(plan) <= _parts(before)

    def _in_history(self, events: Iterable[Event], origin: int) -> set[Event]:
        until = origin + self.settings.interval
        since = until - self.settings.days_kept * DAY
        return {event for event in events if event.reach[0] < until and event.reach[1] > since}


def _parts(plan: Settings) -> set[object]:
    return {*plan.groups, *(alert.threshold for alert in plan.alerts)}
