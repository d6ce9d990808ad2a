"""The FILE arguments and the options that `replay`, `train`, `compare` and `import` share."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from math import prod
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

_TYPED = "edgecast.typed"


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


def _periods(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[range, ...]:
    found = (re.fullmatch(r"(\d{1,5})-(\d{1,5})(?:/([1-9]\d?))?", text) for text in texts)
    periods = tuple(range(int(n[1]), int(n[2]) + 1, int(n[3] or 1)) if n else range(0) for n in found)
    if not all(periods) or DAY % prod(map(len, periods)):
        raise click.BadParameter("give the first and last number of a whole day, such as 0-95 or 1-24")
    return periods


def _time_format(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    try:
        if text and ("%Z" in text or not re.search("%[YyGFDcx]", text)) and "%d" in text:
            raise ValueError("it needs a year, and a zone as %z or in --timezone")
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(text or ""), text or "")
    except (ValueError, re.error) as error:
        raise click.BadParameter(f"{error}; an example is '%d.%m.%y %H:%M'") from None
    return text


def _date(ctx: click.Context, param: click.Parameter, day: datetime | None) -> str | None:
    return day.date().isoformat() if day else None


class _Files(click.Argument):
    def handle_parse_result(
        self, ctx: click.Context, opts: Mapping[str, Any], args: list[str]
    ) -> tuple[Any, list[str]]:
        ctx.meta[_TYPED] = dict(opts)  # only here does click show the options as they were typed
        return super().handle_parse_result(ctx, opts, args)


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
        help="The column of stamps; repeat it for a date and a time, or their parts.",
    ),
    "detector_columns": click.option(
        "--detector-column",
        "detector_columns",
        multiple=True,
        metavar="NAME",
        help="The column that names the detector; repeat it to join several.",
    ),
    "value_columns": click.option(
        "--value-column",
        "value_columns",
        multiple=True,
        metavar="NAME",
        help="A column to forecast; repeat it for several. Columns may also be given as 3, 3-6 or 'Lane*'.",
    ),
    "skip_columns": click.option(
        "--skip-column", "skip_columns", multiple=True, metavar="NAME", help="A column to leave out."
    ),
    "skip_detectors": click.option(
        "--skip-detector", "skip_detectors", multiple=True, metavar="ID", help="A detector to leave out."
    ),
    "keep_totals": click.option(
        "--keep-totals", is_flag=True, help="Read a detector even if it seems to be the total of others."
    ),
    "no_header": click.option("--no-header", is_flag=True, help="The first row is data."),
    "header_line": click.option(
        "--header-line", type=click.IntRange(1), metavar="N", help="The line that has the columns' names."
    ),
    "time_format": click.option(
        "--time-format",
        callback=_time_format,
        metavar="FORMAT",
        help="The time columns, joined by spaces, as for strptime: '%y%m%d %H'.",
    ),
    "date": click.option(
        "--date",
        type=click.DateTime(["%Y-%m-%d"]),
        callback=_date,
        metavar="YYYY-MM-DD",
        help="The day of a table that has only times of day.",
    ),
    "period_columns": click.option(
        "--period-column",
        "period_columns",
        multiple=True,
        metavar="NAME",
        help="The column that numbers the periods of a day; repeat it for an hour and its quarter.",
    ),
    "periods": click.option(
        "--periods",
        multiple=True,
        callback=_periods,
        metavar="FIRST-LAST",
        help="The numbers of a day's periods, such as 0-95, 1-24 or 15-60/15; one for each --period-column.",
    ),
    "units": click.option(
        "--unit",
        "units",
        multiple=True,
        metavar="UNIT",
        help="The values' unit, such as veh/h, mph, min or percent; one for each quantity.",
    ),
    "decimal_mark": click.option(
        "--decimal-mark",
        type=click.Choice([".", ","]),
        help="The decimal mark, if the file does not make it clear.",
    ),
    "parts": click.option(
        "--part",
        "parts",
        multiple=True,
        metavar="NAME",
        help="A sheet of a workbook or a file in a zip archive; '*.csv' takes several.",
    ),
    "name_by_file": click.option(
        "--name-by-file", is_flag=True, help="Begin each detector's id with the name of its file."
    ),
    "corrections": click.option(
        "--corrections", is_flag=True, help="If rows conflict, always use the later ones."
    ),
    "day_first": click.option(
        "--day-first/--month-first", default=None, help="Whether 04/01/2016 is in January or in April."
    ),
    "stamp": click.option(
        "--stamp",
        type=click.Choice(["start", "end"], case_sensitive=False),
        help="Which edge of its interval a stamp marks. Default: start.",
    ),
    "encoding": click.option(
        "--encoding",
        callback=_encoding,
        metavar="NAME",
        help="The files' encoding, such as cp1252. Default: UTF-8.",
    ),
}
FILES = click.argument(
    "files",
    cls=_Files,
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
    if typed.pop("no_header", False):
        typed["header_line"] = 0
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
    from edgecast.files.input_file import Question
    from edgecast.progress import Progress

    try:
        with Progress("Reading", unit="rows") as progress:
            recording = read_files(files, options, progress.advance)
    except Question as question:
        raise Question(f"{question}{_advice(question.answers, files)}") from question
    for note in recording.notes:
        click.echo(note, err=True)
    return recording


def advice_for(file: Path, options: FileOptions) -> str:
    """The commands that would read one file of a fleet. Its worker sends back only the message."""
    from edgecast.files import read_files
    from edgecast.files.input_file import Question

    try:
        if file.is_file():
            read_files([file], options)
    except Question as question:
        return _advice([{**answer, "files": [str(file)]} for answer in question.answers], [file])
    except Exception:  # that failure has been reported
        pass
    return ""


def _advice(answers: Sequence[Mapping[str, Any]], files: Sequence[Path]) -> str:
    ctx = click.get_current_context(silent=True)
    if not (ctx and answers and _TYPED in ctx.meta):
        return ""
    lead = "Run the one that is right" if len(answers) > 1 else "If that is right, run"
    lead += ", with the same input" * (Path("-") in files)
    return f"\n{lead}:" + "".join(f"\n  {_command(ctx, answer)}" for answer in answers)


def _command(ctx: click.Context, answer: Mapping[str, Any]) -> str:
    """The command as it was typed, with these options in place of its own."""
    given = {**ctx.meta[_TYPED], **answer}
    words = ["edgecast", ctx.info_name or ""]
    words += [f"./{file}" if file.startswith("-") and file != "-" else file for file in given["files"]]
    for param in ctx.command.params:
        value = given.get(param.name or "")
        if isinstance(value, bool):
            words.append(param.opts[0] if value else param.secondary_opts[0])
        elif isinstance(param, click.Option) and isinstance(value, str | int | list | tuple):
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [param.opts[0], _spelled(each)]
    return shlex.join(words)


def _spelled(value: object) -> str:
    if isinstance(value, range):
        return f"{value[0]}-{value[-1]}" + f"/{value.step}" * (value.step > 1)
    return str(value)
