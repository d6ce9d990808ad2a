"""A unit's TOML config."""

import os
import re
import tomllib
import unicodedata
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from edgecast.engine.durations import DAY
from edgecast.engine.settings import (
    DEFAULT_QUANTITIES,
    MAX_HORIZON,
    MAX_HORIZONS,
    MAX_INTERVAL,
    MIN_INTERVAL,
    Settings,
    default_horizons,
    offsets_of,
)
from edgecast.errors import UsageError
from edgecast.formats.calendar import grid_phase, holidays_of, weekend_of, zone_named
from edgecast.formats.endpoint import Endpoint
from edgecast.formats.event_table import EventTable
from edgecast.formats.site_plan import AlertTable, GroupTable, Quantity, SitePlan
from edgecast.formats.topics import Topics, id_fault, is_one_level
from edgecast.sources import Source, check_overlaps, check_sources

DEFAULT_CONFIG = Path("/etc/edgecast/edgecast.toml")
DEFAULT_STATE_DIR = "/var/lib/edgecast"
MAX_CONFIG_BYTES = 1 << 20
SCORE_HALF_LIFE = DAY  # what "recent" means in the status

_Keys = TypeVar("_Keys", bound=SitePlan)
_AT_THE_TOP = "; it belongs at the top of the file, above the first [table]"

Horizons = Annotated[
    tuple[Annotated[int, Meta(ge=1, le=MAX_HORIZON)], ...], Meta(min_length=1, max_length=MAX_HORIZONS)
]
Quantities = Annotated[tuple[Quantity, ...], Meta(min_length=1)]


class Config(SitePlan, frozen=True):
    site: str
    timezone: str
    state_dir: str = DEFAULT_STATE_DIR
    interval: Annotated[int, Meta(ge=MIN_INTERVAL, le=MAX_INTERVAL)] = 300
    horizons: Horizons | None = None
    clock: Literal["system", "data"] = "system"
    holidays: str | None = None
    quantities: Quantities | None = None
    grace: Annotated[float, Meta(ge=0, le=3600)] = Settings.grace
    max_detectors: Annotated[int, Meta(ge=1, le=10_000)] = 256
    model: str | None = None
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] = 90
    max_database_mb: Annotated[float, Meta(ge=1, le=1e6)] = 500
    max_backlog_mb: Annotated[float, Meta(ge=0.01, le=1e6)] = 50
    backlog_rate: Annotated[float, Meta(ge=0.1, le=10_000)] = 100
    batch: bool = False
    corrections: bool = True
    accept_plans: bool = False
    broker: Endpoint = msgspec.field(default_factory=Endpoint)
    centre: Endpoint | None = None
    source: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        if fault := id_fault(self.site):
            raise ValueError(f"`site` {fault}")
        if not is_one_level(self.site):
            raise ValueError("`site` is part of every topic, so it cannot hold '/', '+' or '#'")
        if DAY % self.interval:
            raise ValueError(f"`interval` must divide a day evenly, which {self.interval} seconds do not")
        for id_, name in self.aliases.items():
            if id_ in self.__struct_fields__:
                raise ValueError(f"aliases: `{id_}` is a key{_AT_THE_TOP}")
            if fault := id_fault(id_) or id_fault(name):
                raise ValueError(f"aliases: in {id_!r} = {name!r}, one of the two {fault}")

    @property
    def state_path(self) -> Path:
        return Path(self.state_dir)

    @property
    def model_path(self) -> Path | None:
        return Path(self.model) if self.model else None

    def settings(self) -> Settings:
        zone, holidays = zone_named(self.timezone), holidays_of(self.holidays)
        quantities = tuple(dict.fromkeys(self.quantities or DEFAULT_QUANTITIES))
        groups = self.groups(quantities)
        return Settings(
            interval=self.interval,
            horizons=tuple(sorted(set(self.horizons or default_horizons(self.interval)))),
            quantities=quantities,
            utc_offset=offsets_of(zone),
            holidays=holidays,
            weekend=weekend_of(holidays),
            events=self.events(zone, groups),
            groups=groups,
            alerts=self.alerts(quantities),
            phase=grid_phase(zone, self.interval),
            clock=self.clock,
            grace=self.grace,
            max_detectors=self.max_detectors,
            out_of_service=self.detectors_out_of_service(groups),
            score_half_life=SCORE_HALF_LIFE,
        )


def load_config(path: Path, tables: bool = True) -> Config:
    """Read and check a config. Relative file names in it count from its folder. Raises UsageError.

    Without `tables`, only the keys above the first table are read.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise UsageError("over 1 MiB, which no config is")
        content = content if tables else re.split(rb"[\r\n]\s*\[", content)[0]
        return _rooted(_checked(toml_table(content)), path.absolute().parent)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def toml_table(content: bytes) -> dict[str, Any]:
    """As any editor may have saved it. Raises UsageError."""
    try:
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig")) + "\n"
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"not valid TOML: {error}{_look_alike(text, str(error))}") from None


def converted(table: dict[str, Any], kind: type[_Keys]) -> _Keys:
    """Raises UsageError."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise UsageError(_explain(str(error))) from None


def _checked(table: dict[str, Any]) -> Config:
    config = converted(table, Config)
    if config.centre and "url" not in table["centre"]:
        raise UsageError("centre: the key `url` is missing")
    for key in ("state_dir", "model"):
        if (name := getattr(config, key)) is not None and (not name or "\0" in name):
            raise UsageError(f"{key}: not a path")
    config.settings()
    check_overlaps(check_sources(config.source, config.interval), Topics(config.site).readings)
    return config


def _look_alike(text: str, complaint: str) -> str:
    """Text pasted from a web page brings spaces and quotes that only look right."""
    line = re.search(r"at line (\d+)", complaint)
    odd = line and re.search(
        "[\xa0\u2000-\u200b\u202f\ufeff\u2018-\u201e]", text.split("\n")[int(line[1]) - 1]
    )
    return f"; the line holds a {unicodedata.name(odd[0]).lower()}" if odd else ""


def _explain(complaint: str) -> str:
    """One of msgspec's complaints, in the words of a config file."""
    what, _, place = complaint.partition(" - at `$.")
    place = re.sub(r"\[(\d+)\]", lambda index: f" no. {int(index[1]) + 1}", place.rstrip("`"))
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", what, re.DOTALL):
        what = f"unknown key `{found[1]}`{_hint(found[1], place)}"
    elif found := re.fullmatch(r"Object missing required field (.*)", what):
        what = f"the key {found[1]} is missing"
    elif what.startswith("Invalid enum value"):
        what = what.replace("Invalid enum value", "unknown choice") + _CHOICES.get(_key(place), "")
    else:
        what = what.replace(" | null", "").replace("`object`", "`table`").replace("Expected", "expected")
        if place.startswith("aliases"):
            what += '; put ids in quotes, as in "K1.2" = "north-1", and other keys above the first [table]'
        elif place in _TABLES and "got `table`" in what:
            what += f"; write [[{place}]], with two brackets"
        elif _key(place) == "chance":
            what += "; give a share, such as 0.3 for 30%"
        elif _key(place) in ("above", "below"):
            what += "; give a bare number: vehicles in an interval, seconds or km/h"
        elif _key(place) in ("interval", "grace", "keepalive", "period"):
            what += "; give seconds as a bare number, such as 900 for 15 minutes"
        elif re.fullmatch("expected `(int|float|bool)`, got `str`", what):
            what += "; remove the quotes"
    return f"{place}: {what}" if place else what


_TABLES: dict[str, type[msgspec.Struct]] = {
    "source": Source,
    "event": EventTable,
    "group": GroupTable,
    "route": GroupTable,
    "alert": AlertTable,
}
_CHOICES = {
    "clock": '; use "system" or "data"',
    "quantities": '; use "count", "travel_time" or "speed"',
    "quantity": '; use "count", "travel_time" or "speed"',
    "protocol": '; use "auto", "5" or "3.1.1"',
}


def _key(place: str) -> str:
    return re.sub(r" no\. \d+", "", place).rpartition(".")[2]


def _hint(key: str, place: str) -> str:
    if place and key in Config.__struct_fields__:
        return _AT_THE_TOP
    table = _TABLES.get(_key(place), Endpoint) if place else Config
    near = get_close_matches(key.lower(), table.__struct_encode_fields__, n=1)
    return f"; did you mean `{near[0]}`?" if near else ""


def _rooted(config: Config, folder: Path) -> Config:
    def resolve(name: str) -> str:
        return str(folder / os.path.expanduser(name))  # noqa: PTH111 (Path's raises on an unknown user)

    return msgspec.structs.replace(
        config,
        state_dir=resolve(config.state_dir),
        model=config.model and resolve(config.model),
        broker=config.broker.resolved(resolve),
        centre=config.centre and config.centre.resolved(resolve),
    )
