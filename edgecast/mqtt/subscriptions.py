"""The filters of one connection: what is asked for, and what the broker grants."""

from collections.abc import Collection, Sequence

from paho.mqtt.client import Client, topic_matches_sub
from paho.mqtt.reasoncodes import ReasonCode

FILTERS_PER_PACKET = 8  # some brokers take no more


class Subscriptions:
    def __init__(self, filters: Sequence[str], optional: Collection[str], left_out: Collection[str]) -> None:
        self.refused = [one for one in filters if one in left_out]
        self.downgraded = False  # to QoS 0
        self._filters, self._optional, self._left_out = filters, optional, left_out
        self._asked: dict[int | None, list[str]] = {}  # and not yet answered, by packet id
        self._dotted = [one for one in filters if "." in one]

    @property
    def answered(self) -> bool:
        return not self._asked

    @property
    def suspects(self) -> list[str]:
        """The filters over which the broker may have hung up."""
        unanswered = next(iter(self._asked.values()), [])
        return [one for one in self.refused if one not in self._left_out] or unanswered

    def ask(self, client: Client, wildcards: bool) -> None:
        """Optional ones go last and singly: a broker may refuse a whole packet for one filter."""
        if not wildcards:
            self.refused = [one for one in self._filters if one in self.refused or {"+", "#"} & set(one)]
        wanted = [one for one in self._filters if one not in self.refused]
        needed = [one for one in wanted if one not in self._optional]
        packets = [needed[at : at + FILTERS_PER_PACKET] for at in range(0, len(needed), FILTERS_PER_PACKET)]
        for filters in packets + [[one] for one in wanted if one in self._optional]:
            self._asked[client.subscribe([(one, 1) for one in filters])[1]] = filters

    def note_answer(self, packet_id: int, codes: Sequence[ReasonCode]) -> None:
        for one, code in zip(self._asked.pop(packet_id, ()), codes, strict=False):
            self.refused += [one] if code.is_failure else []
            self.downgraded |= code.value == 0

    def as_sent(self, topic: str) -> str:
        """With the dots of the filter that brought it, if the broker has made slashes of them."""
        for one in self._dotted:
            folded = one.replace(".", "/")
            if topic_matches_sub(folded, topic) and not any(
                topic_matches_sub(other, topic) for other in self._filters
            ):
                levels = topic.split("/")
                for at, level in enumerate(one.split("/")):
                    if "." in level:
                        levels[at : at + level.count(".") + 1] = [level]
                return "/".join(levels)
        return topic
