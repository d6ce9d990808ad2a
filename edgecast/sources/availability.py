"""Whether messages come live from the broker, and which devices are alive."""

from math import inf
from typing import NamedTuple

NEVER = inf


class Uptime(NamedTuple):
    """Since when a device could be heard, and when it is known to be alive."""

    heard_since: float = NEVER
    alive_since: float = NEVER
    alive_until: float = inf


class Availability:
    """All times are on the steady clock. A device is known by its `alive_topic`."""

    def __init__(self, max_devices: int) -> None:
        self._max_devices = max_devices
        self._devices: dict[str, Uptime] = {}
        self._linked_since = NEVER

    @property
    def linked(self) -> bool:
        return self._linked_since != NEVER

    def link_up(self, steady: float) -> None:
        if self.linked:
            self._devices.clear()
        self._linked_since = steady

    def link_down(self) -> None:
        """What devices said before is void: they may die unheard."""
        if self.linked:
            self._devices.clear()
        self._linked_since = NEVER

    def note_device(self, topic: str, alive: bool, steady: float, lasts: float | None, just_on: bool) -> None:
        """A device says that it is alive, for `lasts` seconds or until further notice, or that it is not.

        With `just_on`, an unknown device is taken to have been off until now.
        """
        old = self._devices.pop(topic, Uptime() if just_on else Uptime(heard_since=-inf))
        if alive:
            since = min(old.alive_since, steady) if steady <= old.alive_until else steady
            self._devices[topic] = Uptime(min(old.heard_since, steady), since, steady + (lasts or inf))
        else:
            self._devices[topic] = Uptime()
        if len(self._devices) > self._max_devices:
            del self._devices[next(iter(self._devices))]

    def is_off(self, topic: str) -> bool:
        return topic in self._devices and self._devices[topic].heard_since == NEVER

    def uptime(self, topic: str | None, off_topics: tuple[str, ...] = ()) -> Uptime:
        """A word on one of `off_topics` can stop a detector, but never shows that it is alive."""
        linked = self._linked_since
        for switch in off_topics:
            if switch in self._devices:
                linked = max(linked, self._devices[switch].heard_since)
        if topic is None or topic not in self._devices:
            return Uptime(heard_since=linked)
        heard, alive, until = self._devices[topic]
        return Uptime(max(heard, linked), max(alive, linked), until)
