"""What a unit has logged and its forecasts do not tell: the JSON by which the centre's copy stays equal."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edgecast.engine.durations import DAY
from edgecast.engine.records import ALL_OK, OK, Bin, Reading
from edgecast.formats.payloads import Instant, as_time

Value = Annotated[float, Meta(ge=0, le=1e15)] | None
Values = tuple[Value, Value, Value, Value]  # count, travel time, speed and occupancy
Quality = Annotated[str, Meta(max_length=32)]
Deletion = Literal["nothing", "imported", "all"]
Seconds = Annotated[int, Meta(ge=-DAY, le=DAY)]


class SummedReading(msgspec.Struct, array_like=True):
    """One of the readings that an interval was summed from."""

    offset: Annotated[Seconds, Meta(description="from the interval's start")]
    period: Annotated[int, Meta(ge=1, le=DAY)] | None
    values: Values
    partial: bool


class LoggedInterval(msgspec.Struct, array_like=True, omit_defaults=True):
    """It replaces all that was known of that detector and start. Trailing defaults are left out."""

    detector: str
    start: Instant
    interval: Seconds
    values: Annotated[Values, Meta(description="count, travel time, speed and occupancy")]
    marks: tuple[Literal["group", "imported", "forgotten"], ...] = ()
    qualities: tuple[Quality, Quality, Quality, Quality] | None = None
    parts: Annotated[tuple[SummedReading, ...], Meta(description="only with qualities")] = ()

    @classmethod
    def of(cls, bin_: Bin, imported: bool = False, forgotten: bool = False) -> "LoggedInterval":
        marks = {"group": bin_.of_group, "imported": imported, "forgotten": forgotten}
        fields = [
            bin_.detector,
            as_time(bin_.start),
            bin_.interval,
            bin_.values,
            [m for m in marks if marks[m]],
        ]
        if bin_.qualities != ALL_OK:  # without its parts, a partial count would be learned as a whole one
            fields += [
                bin_.qualities,
                [(p.start - bin_.start, p.period, p[2:6], p.partial) for p in bin_.parts],
            ]
        return msgspec.convert(fields, cls)

    def bin(self) -> Bin:
        start, qualities = int(self.start.timestamp()), self.qualities or ALL_OK
        fed = tuple(
            value if quality == OK else None for value, quality in zip(self.values, qualities, strict=True)
        )
        parts = tuple(
            Reading(self.detector, start + p.offset, *p.values, p.period, p.partial) for p in self.parts
        )
        return Bin(
            self.detector, start, self.interval, self.values, qualities, fed, parts, "group" in self.marks
        )


class Edit(msgspec.Struct, omit_defaults=True):
    """`edgecast rename` or `forget`, for the rows before a time."""

    detector: str
    before: Instant
    new_name: str | None = None
    delete: Deletion = "nothing"


class CorrectionsMessage(msgspec.Struct, omit_defaults=True):
    """Changes to a unit's log, in order. It may arrive twice."""

    schema: Literal[1]
    site: str
    serial: Annotated[
        int, Meta(ge=0, le=2**53, description="counts on from a random start; drop repeats by it")
    ]
    intervals: list[LoggedInterval] = []
    edit: Edit | None = None
