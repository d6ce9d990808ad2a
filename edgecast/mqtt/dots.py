"""Whether a broker turns the dots in a topic into slashes, as those built on AMQP do."""

import secrets
import time
from contextlib import closing

from edgecast.clock import TokenBucket
from edgecast.engine.durations import HOUR
from edgecast.formats.endpoint import Endpoint
from edgecast.mqtt.link import Down, Link, Message, Poller, PubAck, Session, Up

TIMEOUT = 3


class DotProbe:
    """It sends itself an empty message, on a connection of its own, since a refusal may end that."""

    def __init__(self, endpoint: Endpoint, prefix: str) -> None:
        self._endpoint, self._prefix = endpoint, prefix
        self._answer: bool | None = None
        self._tries = TokenBucket(2, HOUR)

    def __call__(self) -> bool | None:
        """None if the broker will not tell. It blocks, so that the message in question is not passed over."""
        if self._answer is None and self._tries.take(time.monotonic()):
            self._answer = self._ask()
        return self._answer

    def _ask(self) -> bool | None:
        name, poller, deadline = secrets.token_hex(7), Poller(), time.monotonic() + TIMEOUT
        topic = f"{self._prefix}/{name}"
        with (
            closing(poller),
            closing(Link(self._endpoint, Session(f"edgecast-{name}", [f"{topic}/#"]), poller)) as link,
        ):
            while (now := time.monotonic()) < deadline:
                poller.wait([link], deadline - now)
                for event in link.poll(time.monotonic()):
                    if isinstance(event, Message):
                        return event.topic == f"{topic}/a/b"
                    if isinstance(event, Down) or (isinstance(event, PubAck) and event.refusal):
                        return None
                    if isinstance(event, Up) and link.connected:
                        link.publish(f"{topic}/a.b", b"", retain=False)
        return None
