"""`edgecast forget`."""

from pathlib import Path

import click

from edgecast.cli.unit_config import config_option, detector_name, unit_config
from edgecast.text import counted


@click.command()
@click.argument("detector", callback=detector_name)
@config_option
@click.option("--delete-readings", is_flag=True, help="Delete its readings and forecasts from the log too.")
def command(detector: str, path: Path | None, delete_readings: bool) -> None:
    """Drop what was learned of a detector and clear its retained topics.

    Its readings stay in the log, but are no longer learned from. If it reports again, it starts anew. The
    daemon may be running or stopped.
    """
    from edgecast.daemon.control.protocol import Forget
    from edgecast.history.access import edit_detector

    rows = edit_detector(unit_config(path), Forget(detector, delete_readings))
    if delete_readings:
        click.echo(f"Forgot {detector}, and deleted {counted(rows['deleted'], 'interval')}.")
    else:
        click.echo(f"Forgot {detector}. The log keeps its {counted(rows['kept'], 'interval')}.")
