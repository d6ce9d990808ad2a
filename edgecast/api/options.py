"""Keyword arguments into a config, so that they are checked as a unit's keys are."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from edgecast.config import Config, converted, load_config, toml_table
from edgecast.errors import EdgecastError
from edgecast.formats.site_plan import PLAN_KEYS, SitePlan
from edgecast.pushed import stored_plan, with_stored

FilePath = str | os.PathLike[str]
# Those of a config that bear on a replay.
_KEYS = (*PLAN_KEYS, "timezone", "holidays", "interval", "horizons", "quantities", "model")


def config_of(config: FilePath | None, plan: Mapping[str, Any] | FilePath | None, **given: object) -> Config:
    """`plan` overrides the keys of `config`, and so does what is given and not None."""
    table = {} if config is None else table_of(_in_force(load_config(Path(config))))
    if plan is not None:
        keys = _plain(plan, "plan") if isinstance(plan, Mapping) else toml_table(Path(plan).read_bytes())
        converted(keys, SitePlan)
        table |= keys
    return from_table(table | {key: _plain(one, key) for key, one in given.items() if one is not None})


def table_of(config: Config) -> dict[str, Any]:
    return {key: msgspec.to_builtins(getattr(config, key)) for key in _KEYS}


def from_table(table: Mapping[str, Any]) -> Config:
    fixed = {"site": "python", "clock": "data", "max_detectors": 10_000}
    return converted({"timezone": "UTC", **table, **fixed}, Config)


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except EdgecastError as error:
        raise ValueError(reworded(str(error))) from None


def reworded(message: str) -> str:
    """With the command's options spelled as keywords."""
    return re.sub(r"(?<= )--([a-z-]+)", lambda found: f"`{found[1].replace('-', '_')}`", f" {message}")[1:]


def _in_force(config: Config) -> Config:
    return with_stored(config, stored_plan(config.state_path)) if config.accept_plans else config


def _plain(value: object, key: str) -> Any:
    if key == "timezone" and value is UTC:
        return "UTC"
    if key == "interval" and isinstance(value, timedelta) and not value.total_seconds() % 1:
        return int(value.total_seconds())

    def simpler(part: object) -> object:
        if isinstance(part, np.generic):
            return part.item()
        if isinstance(part, os.PathLike | ZoneInfo):
            return str(part)
        if isinstance(part, Iterable):
            return dict(part) if isinstance(part, Mapping) else list(part)
        if hasattr(part, "to_pydatetime"):
            return part.to_pydatetime()
        raise TypeError(f"{key}: cannot use {part!r}")

    return msgspec.to_builtins(value, enc_hook=simpler)
