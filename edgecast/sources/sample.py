"""What one message says about one detector."""

import msgspec


class Counter(msgspec.Struct, array_like=True, frozen=True):
    """How to read a running total."""

    basis: int  # names what is being counted; totals of another basis cannot be subtracted
    marker: int | None = None  # changes when the device starts again from zero
    modulus: int | None = None
    on_change: bool = False  # sent when a vehicle passes, not on a timer


class Sample(msgspec.Struct, array_like=True, frozen=True):
    detector: str
    time: float
    count: float  # vehicles, or the counter's total
    travel_time: float | None = None
    speed: float | None = None
    id: bytes | None = None
    counter: Counter | None = None
    alive_topic: str | None = None  # where the evidence that this detector is alive comes from
    delayed: bool = False  # retained or queued, so its stamp does not tell the time
    on_arrival: bool = False  # stamped by the unit
