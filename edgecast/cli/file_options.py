"""The FILE arguments and the options that `replay`, `train`, `compare` and `import` share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecast.cli.paths import EXISTING_FILE
from edgecast.cli.unit_config import unit_config
from edgecast.engine.durations import DAY
from edgecast.engine.settings import FORECASTABLE, MAX_HORIZON, MAX_HORIZONS, MAX_INTERVAL, MIN_INTERVAL

if TYPE_CHECKING:
    from edgecast.config import Config
    from edgecast.files import FileOptions, Recording


def _horizons(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    horizon = click.IntRange(1, MAX_HORIZON)
    horizons = sorted({horizon(word, param, ctx) for word in text.replace(",", " ").split()})
    if not 1 <= len(horizons) <= MAX_HORIZONS:
        raise click.BadParameter(f"give 1 to {MAX_HORIZONS} horizons, such as 1,2,4")
    return tuple(horizons)


def _interval(ctx: click.Context, param: click.Parameter, seconds: int | None) -> int | None:
    if seconds and DAY % seconds:
        raise click.BadParameter(f"{seconds} seconds do not divide a day")
    return seconds


def _encoding(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is not an encoding; try cp1252 or utf-16") from None
    return name


# Keyed by the field of FileOptions that each sets.
_OPTIONS = {
    "timezone": click.option(
        "--timezone",
        metavar="ZONE",
        help="The road's zone, such as Europe/Berlin. Default: the stamps' offsets.",
    ),
    "holidays": click.option("--holidays", metavar="REGION", help="Public holidays, such as DE-NW or GB."),
    "interval": click.option(
        "--interval",
        type=click.IntRange(MIN_INTERVAL, MAX_INTERVAL),
        callback=_interval,
        metavar="SECONDS",
        help="Sum finer rows to this interval. Default: the spacing of the stamps.",
    ),
    "horizons": click.option(
        "--horizons", callback=_horizons, metavar="1,2,4", help="How many intervals ahead to forecast."
    ),
    "quantity": click.option(
        "--quantity",
        type=click.Choice(FORECASTABLE, case_sensitive=False),
        help="Forecast only this; also what a column holds if its name does not say.",
    ),
    "time_columns": click.option(
        "--time-column",
        "time_columns",
        multiple=True,
        metavar="NAME",
        help="The column of stamps; twice for a date and a time.",
    ),
    "detector_columns": click.option(
        "--detector-column",
        "detector_columns",
        multiple=True,
        metavar="NAME",
        help="The column that names the detector; repeat it to join several.",
    ),
    "value_column": click.option("--value-column", metavar="NAME", help="The column to forecast."),
    "day_first": click.option(
        "--day-first/--month-first", default=None, help="Whether 04/01/2016 is in January or in April."
    ),
    "stamp": click.option(
        "--stamp",
        type=click.Choice(["start", "end"], case_sensitive=False),
        help="Which edge of its interval a stamp marks. Default: start.",
    ),
    "encoding": click.option(
        "--encoding", callback=_encoding, metavar="NAME", help="Of the files, such as cp1252. Default: UTF-8."
    ),
}
FILES = click.argument(
    "files",
    nargs=-1,
    required=True,
    metavar="FILE...",
    type=click.Path(allow_dash=True, readable=False, path_type=Path),
)
_CONFIG = click.option(
    "--config",
    type=EXISTING_FILE,
    help="Take the zone, holidays, interval, horizons and site plan from a unit's config.",
)


def file_options(function: Callable[..., None]) -> Callable[..., None]:
    """Put below `@click.command()`. Passes on `files: tuple[Path, ...]` and `options: FileOptions`.

    A command's own `--model` goes into the options too.
    """

    @functools.wraps(function)
    def gather(config: Path | None, **arguments: Any) -> None:
        given = {name: arguments.pop(name, None) for name in (*_OPTIONS, "model")}
        function(options=options_of(unit_config(config) if config else None, given), **arguments)

    command: Callable[..., None] = gather
    for parameter in reversed([FILES, _CONFIG, *_OPTIONS.values()]):
        command = parameter(command)
    return command


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Only those that say how to read a file, for `options_of`."""
    for name in reversed(_OPTIONS):
        command = command if name in ("holidays", "interval", "horizons") else _OPTIONS[name](command)
    return command


def options_of(config: Config | None, given: Mapping[str, Any]) -> FileOptions:
    from edgecast.files import FileOptions

    typed = {name: value for name, value in given.items() if value is not None}
    return FileOptions(**(_from_config(config) if config else {}) | typed)


def _from_config(config: Config) -> dict[str, Any]:
    settings = config.settings()
    return {
        "timezone": config.timezone,
        "holidays": config.holidays,
        "interval": config.interval,
        "horizons": config.horizons and settings.horizons,
        "quantities": settings.quantities,
        "out_of_service": settings.out_of_service,
        "aliases": config.aliases,
        "events": settings.events,
        "groups": settings.groups,
        "alerts": settings.alerts,
        "model": config.model_path,
    }


def read_with_progress(files: Sequence[Path], options: FileOptions) -> Recording:
    """Read the files, with progress and the reader's notes on stderr."""
    from edgecast.files import read_files
    from edgecast.progress import Progress

    with Progress("Reading", unit="rows") as progress:
        recording = read_files(files, options, progress.advance)
    for note in recording.notes:
        click.echo(note, err=True)
    return recording
