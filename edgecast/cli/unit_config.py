"""The --config option of the commands that work on this unit."""

from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.errors import UsageError
from edgecast.text import printable

if TYPE_CHECKING:
    from edgecast.config import Config

config_option = click.option(
    "--config",
    "path",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The unit's config.  [default: /etc/edgecast/edgecast.toml]",
)


def written_config(path: Path | None) -> Config:
    """The file alone, without a pushed plan."""
    from edgecast.config import DEFAULT_CONFIG, load_config

    try:
        return load_config(path or DEFAULT_CONFIG)
    except UsageError as error:
        if str(error).endswith(os.strerror(errno.EACCES)):
            raise UsageError(f"{error}; use sudo, or join the group edgecast") from None
        raise


def unit_config(path: Path | None, state_dir: Path | None = None) -> Config:
    """With the plan in force, as the daemon would start with it."""
    from msgspec.structs import replace

    from edgecast.pushed import stored_plan, with_stored

    config = written_config(path)
    config = replace(config, state_dir=str(state_dir or config.state_dir))
    try:
        return with_stored(config, stored_plan(config.state_path)) if config.accept_plans else config
    except UsageError as error:
        click.echo(f"Warning: only the config's own plan is used, as {printable(str(error))}.", err=True)
        return config


def detector_name(name: str) -> str:
    """A click type."""
    from edgecast.formats.topics import id_fault

    if fault := id_fault(name):
        raise click.BadParameter(f"the name {fault}")
    return name
