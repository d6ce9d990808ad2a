"""`edgecast status`."""

import shutil
import sys
import time
from pathlib import Path

import click

from edgecast.cli.unit_config import config_option, unit_config
from edgecast.errors import UsageError


@click.command()
@config_option
@click.option("--all", "everything", is_flag=True, help="List every detector, even past one screen.")
@click.option("--json", "as_json", is_flag=True, help="Print all of it as JSON.")
def command(path: Path | None, everything: bool, as_json: bool) -> None:
    """Show whether all is well with this unit, and what to do if not.

    It only reads the state folder, whether or not the daemon is running. The exit status is 0 if all is
    well, 1 if something needs a person, and 2 if the config is bad.
    """
    from edgecast.config import DEFAULT_CONFIG, load_config
    from edgecast.monitor.advice import fitted
    from edgecast.monitor.local import read_unit
    from edgecast.monitor.pages import unit_page
    from edgecast.monitor.terminal import show

    try:
        config, is_valid = unit_config(path), True
    except UsageError as error:
        # The daemon runs on with its old plan, so its status is still worth showing.
        try:
            config, is_valid = load_config(path or DEFAULT_CONFIG, tables=False), False
        except UsageError:
            raise error from None
        click.echo(f"Error: {error}", err=True)
    view = read_unit(config.site, config.state_path, time.time())
    for finding in view.findings:
        finding.advice = fitted(finding.advice, path, config)
    if as_json:
        click.echo(view.as_json(indent=2))
    else:
        width, height = shutil.get_terminal_size()
        lines = unit_page(view, width, None if everything else height - 1)
        show(lines, width if sys.stdout.isatty() and not everything else None)
    sys.exit(2 if not is_valid else 0 if view.level == "ok" else 1)
