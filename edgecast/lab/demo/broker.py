"""The demo's own broker: amqtt on loopback, in a thread."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker  # type: ignore[import-untyped]


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its URL. It keeps nothing, so it is left to end with the process."""
    for name in ("amqtt", "transitions", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    config = {
        "listeners": {"default": {"type": "tcp", "bind": address}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> Broker:
        broker = Broker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"mqtt://{address}"
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop)
