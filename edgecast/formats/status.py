"""The status message, and its copy in the state folder."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edgecast.errors import EdgecastError
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.payloads import Instant

STATUS_FILE = "status.json"
State = Literal["starting", "online", "stopped", "lost"]
Lack = Literal["retain", "qos_1", "queue", "wildcards", "sessions"]


class Clock(msgspec.Struct):
    mode: Literal["system", "data"]
    trusted: Annotated[bool, Meta(description="whether the unit's clock agrees with the readings")]
    offset: Annotated[int, Meta(description="seconds by which it is ahead of them")] | None


class Detector(msgspec.Struct, omit_defaults=True):
    """Error and skill are recent, at the first horizon, for the count or else what is forecast."""

    state: Annotated[str, Meta(description="ok, or the fault")]
    last: Annotated[Instant, Meta(description="start of its latest reading")] | None = None
    mae: float | None = None
    skill: Annotated[float, Meta(description="1 - MAE / the last value's MAE")] | None = None
    lag: Annotated[int, Meta(description="seconds by which a lagging one's readings are late")] | None = None


class Accuracy(msgspec.Struct):
    """Recent means over the detectors, at the first horizon."""

    mae: float | None
    skill_last: float | None
    skill_weekly: float | None
    coverage: float | None


class Backlog(msgspec.Struct):
    messages: Annotated[int, Meta(description="forecasts held up")]
    dropped: Annotated[int, Meta(description="forecasts given up, ever")]


class Disk(msgspec.Struct):
    database_mb: float
    free_mb: int
    unsaved: Annotated[int, Meta(description="readings held only in memory, as the disk is failing")]
    lost: Annotated[int, Meta(description="readings that did not fit there either, since the start")]


class Connection(msgspec.Struct, omit_defaults=True):
    url: str
    connected: bool
    protocol: str | None
    lacks: Annotated[list[str], Meta(description="what the broker does not offer")] | None = None


class RefusedPlan(msgspec.Struct):
    name: str
    reason: str


class PlanStatus(msgspec.Struct, omit_defaults=True):
    """The site plan in use."""

    name: Annotated[str, Meta(description="from its content, so equal plans have one name")]
    source: Annotated[str, Meta(description="config or pushed")]
    accepts: Annotated[bool, Meta(description="whether the unit takes pushed plans")]
    refused: Annotated[RefusedPlan, Meta(description="the latest push, if it was not taken")] | None = None
    pushed: Annotated[str, Meta(description="the name of the push that is part of it")] | None = None
    replaces: Annotated[str, Meta(description="what of the config's own that push replaces")] | None = None


class Status(msgspec.Struct, omit_defaults=True):
    """How a unit is doing. The last will (`lost`) has only the first three keys."""

    schema: Literal[1]
    site: str
    state: State
    version: str | None = None
    model: str | None = None
    time: Annotated[Instant, Meta(description="by the unit's clock")] | None = None
    uptime: int | None = None
    interval: int | None = None
    timezone: str | None = None
    origin: Annotated[Instant, Meta(description="start of the last closed interval with data")] | None = None
    data_age: Annotated[int, Meta(description="seconds since data last arrived")] | None = None
    delay: Annotated[int, Meta(description="seconds from an interval's end to its forecasts")] | None = None
    clock: Clock | None = None
    problems: Annotated[dict[str, str], Meta(description="what needs a person, by kind")] | None = None
    detector_count: int | None = None
    detectors: Annotated[dict[str, Detector], Meta(description="faulty ones first")] | None = None
    accuracy: Annotated[dict[str, Accuracy], Meta(description="by quantity")] | None = None
    accepted: Annotated[int, Meta(description="readings since the start")] | None = None
    rejected: Annotated[dict[str, int], Meta(description="messages since the start, by reason")] | None = None
    last_rejection: str | None = None
    backlog: Backlog | None = None
    disk: Disk | None = None
    links: Annotated[dict[str, Connection], Meta(description="broker and centre")] | None = None
    plan: PlanStatus | None = None
    groups: Annotated[dict[str, str], Meta(description="group or route, by name")] | None = None
    alerts: Annotated[list[AlertMessage], Meta(description="only in the state folder's copy")] | None = None


def read_status(state_dir: Path) -> Status | None:
    """The latest status that the daemon wrote, or None if it never ran here."""
    path = state_dir / STATUS_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Status)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise EdgecastError(f"{path} is damaged ({error}); the daemon writes it anew as it runs") from None
