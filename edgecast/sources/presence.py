"""Since when edgecast could hear a detector, and since when it has known it to be alive."""

from math import inf
from typing import NamedTuple

NEVER = inf


class Contact(NamedTuple):
    """Times on the steady clock."""

    heard_since: float = NEVER
    alive_since: float = NEVER
    alive_until: float = inf


class Presence:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.linked_since = NEVER
        self._contacts: dict[str, Contact] = {}

    def link_down(self) -> None:
        """What devices said before is void: they may die unheard."""
        self.linked_since = NEVER
        self._contacts.clear()

    def report(self, topic: str, alive: bool, steady: float, lasts: float | None) -> None:
        old = self._contacts.pop(topic, Contact(heard_since=-inf))
        if alive:
            since = min(old.alive_since, steady) if steady <= old.alive_until else steady
            self._contacts[topic] = Contact(min(old.heard_since, steady), since, steady + (lasts or inf))
        else:
            self._contacts[topic] = Contact()
        if len(self._contacts) > self._limit:
            del self._contacts[next(iter(self._contacts))]

    def contact(self, topic: str | None) -> Contact:
        linked = self.linked_since
        if topic is None or topic not in self._contacts:
            return Contact(heard_since=linked)
        heard, alive, until = self._contacts[topic]
        return Contact(max(heard, linked), max(alive, linked), until)
