"""Drive an engine over recorded readings."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from edgecast.engine.records import Output, Reading
from edgecast.engine.site import Engine

BATCH = 512


def replay(
    engine: Engine, readings: Iterable[Reading], advance: Callable[[int], None] = lambda readings: None
) -> Iterator[Output]:
    """Feed the readings, finish the engine, and yield its output on the way. `advance` is for progress."""
    source, add = iter(readings), engine.add
    while batch := list(islice(source, BATCH)):
        for reading in batch:
            add(reading)
        yield engine.drain()
        advance(len(batch))
    engine.finish()
    yield engine.drain()
