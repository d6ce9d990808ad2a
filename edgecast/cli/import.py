"""`edgecast import`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from edgecast.cli.file_options import FILES, options_of, read_with_progress, table_options
from edgecast.cli.unit_config import config_option, detector_name, unit_config
from edgecast.errors import EdgecastError, UsageError
from edgecast.text import listed


@click.command()
@FILES
@config_option
@click.option(
    "--detector", type=detector_name, metavar="NAME", help="For files of one detector: its name here."
)
@click.option("--state-dir", type=click.Path(path_type=Path), help="In place of the config's `state_dir`.")
@table_options
def command(
    files: tuple[Path, ...], path: Path | None, detector: str | None, state_dir: Path | None, **given: Any
) -> None:
    """Take history into this unit, whether or not the daemon is running: exports, or another edgecast.db.

    Nothing is published, and what the unit has logged itself is never replaced. It is safe to run twice, or
    again after an interruption.
    """
    from edgecast.history.importer import import_history, is_unit_database
    from edgecast.history.summary import summary_of

    config = unit_config(path, state_dir)
    databases = [file for file in files if is_unit_database(file, config)]
    recording = None
    if tables := [file for file in files if file not in databases]:
        options = replace(options_of(config, given), detector=detector, keep_coarser=True)
        recording = read_with_progress(tables, options)
    if detector and (databases or not recording or len(recording.detectors) > 1):
        found = "a database" if databases or not recording else listed(recording.detectors, 5)
        raise UsageError(f"--detector is for exports of one detector, not for {found}; use [aliases]")
    result = import_history(config, databases, recording, detector and config.aliases.get(detector, detector))
    for line in summary_of(result, config):
        click.echo(line)
    if result.intervals["future"] and result.first > result.last:
        raise EdgecastError("nothing was imported")
