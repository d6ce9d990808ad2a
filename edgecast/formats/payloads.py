"""The JSON of readings and forecasts, and the limits on what is taken in."""

import codecs
import re
import zlib
from datetime import UTC, datetime
from itertools import accumulate
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, UnsetType

from edgecast.engine.durations import DAY
from edgecast.engine.records import Reading
from edgecast.errors import Rejected

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_NESTING = 32
MAX_VALUE = 1e9  # beyond any measurement; merely impossible values are the engine's to judge and log
MAX_INSTANT = 7_258_118_400  # the year 2200

T = TypeVar("T")
Amount = Annotated[float, Meta(ge=0, le=MAX_VALUE)]
Instant = Annotated[datetime, Meta(tz=True)]


class ReadingMessage(msgspec.Struct, omit_defaults=True):
    """What a detector measured from `start` on. It needs at least one value; other keys are ignored."""

    start: Instant
    count: Annotated[Amount, Meta(description="vehicles")] | None = None
    travel_time: Annotated[Amount, Meta(description="seconds")] | None = None
    speed: Annotated[Amount, Meta(description="km/h")] | None = None
    occupancy: Annotated[float, Meta(ge=0, le=1)] | None = None
    period: Annotated[int, Meta(ge=1, le=DAY, description="seconds covered")] | None = None


class Step(msgspec.Struct, gc=False, omit_defaults=True):
    """The forecast for one interval, with its 80% band."""

    horizon: int
    start: Instant
    value: float
    low: float
    high: float
    event: Annotated[str, Meta(description="the name of the known event that applies")] | None = None
    chances: Annotated[dict[str, float], Meta(description="of being past each alert's threshold")] | None = (
        None
    )


class ForecastMessage(msgspec.Struct, omit_defaults=True):
    """One series' forecasts. Site, detector, quantity and origin identify it; it may arrive twice."""

    schema: Literal[1]
    site: str
    detector: str
    quantity: str
    interval: int
    origin: Annotated[Instant, Meta(description="start of the last closed interval")]
    observed: Annotated[int | float, Meta(description="what that interval measured")] | None
    quality: Annotated[str, Meta(description="ok, warmup or estimated")]
    forecasts: list[Step]
    usual: Annotated[float, Meta(description="what it measures on an ordinary day")] | UnsetType | None = (
        UNSET
    )
    kind: Annotated[str, Meta(description="group or route; absent for a detector")] | None = None


_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
_READING = msgspec.json.Decoder(ReadingMessage)
_BATCH = msgspec.json.Decoder(list[msgspec.Raw])
_GZIP = 31  # as zlib names that format
_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)
# What printf, Python, JavaScript and Arduino write for a float that JSON cannot hold.
_NOT_FINITE = re.compile(
    _STRING.pattern + rb"|([-+]?\b(?:nan|inf|infinity|ovf)\b)", re.DOTALL | re.IGNORECASE
)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def as_time(instant: float) -> datetime:
    """Epoch seconds as a payload's time: whole seconds, UTC."""
    return datetime.fromtimestamp(int(instant), UTC)


def as_text(payload: bytes) -> str:
    """Without the NUL that ends a string in C."""
    _check_size(payload)
    return payload.rstrip(b"\0\r\n").decode("utf-8-sig", "backslashreplace")


def decode_json(payload: bytes) -> Any:
    """Any JSON value from a detector. A bare nan becomes text, as a sum would pass over a null."""
    return _decode_loosely(payload, _ANY, b'"nan"')


def decode(payload: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """What the decoder makes of a payload within the limits. Every fault is a Rejected."""
    _check_size(payload)
    if payload.count(b"[") + payload.count(b"{") > MAX_NESTING and _depth(payload) > MAX_NESTING:
        raise Rejected("too_deep", f"the payload is nested more than {MAX_NESTING} deep")
    payload = payload.removeprefix(codecs.BOM_UTF8)
    try:
        return decoder.decode(payload)
    except msgspec.ValidationError as error:
        raise Rejected("invalid", str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        at = re.search(r"\(byte (\d+)\)", str(error))
        place = f" near {payload[max(int(at[1]) - 12, 0) : int(at[1]) + 12]!r}" if at else ""
        nul = "; it holds a NUL byte" if b"\0" in payload else ""
        raise Rejected("not_json", f"the payload is not JSON{place} ({error}){nul}") from None


def compressed(payload: bytes) -> bytes:
    return zlib.compress(payload, wbits=_GZIP)


def decompressed(payload: bytes) -> bytes:
    """JSON as it is, or out of gzip. One byte past the limit is enough for `decode` to refuse it."""
    if not payload.startswith(b"\x1f\x8b"):
        return payload
    try:
        return zlib.decompressobj(_GZIP).decompress(payload, MAX_PAYLOAD_BYTES + 1)
    except zlib.error as error:
        raise Rejected("not_json", f"the payload is damaged gzip ({error})") from None


def split_batch(payload: bytes) -> list[bytes]:
    """The payloads of its forecasts."""
    return list(map(bytes, decode(decompressed(payload), _BATCH)))


def decode_reading(detector: str, payload: bytes) -> Reading:
    message = _decode_loosely(payload, _READING, b"null")
    values = message.count, message.travel_time, message.speed, message.occupancy
    if values == (None, None, None, None):
        raise Rejected(
            "invalid", "the reading has none of count, travel_time, speed and occupancy (nan is none)"
        )
    start = round(message.start.timestamp())
    if not 0 <= start < MAX_INSTANT:
        raise Rejected("invalid", "`start` is outside the years 1970 to 2199")
    return Reading(detector, start, *values, message.period)


def _decode_loosely(payload: bytes, decoder: msgspec.json.Decoder[T], for_nan: bytes) -> T:
    """Firmware often prints its JSON by hand. Only a payload that fails pays for the mending."""
    try:
        return decode(payload, decoder)
    except Rejected as rejected:
        if rejected.reason != "not_json":
            raise
    mended = _NOT_FINITE.sub(lambda found: for_nan if found[1] else found[0], as_text(payload).encode())
    return decode(mended, decoder)


def _check_size(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Rejected("too_large", f"the payload is over {MAX_PAYLOAD_BYTES // 1024} KiB")


def _depth(payload: bytes) -> int:
    brackets = _STRING.sub(b"", payload).translate(None, _NOT_BRACKETS)
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)
