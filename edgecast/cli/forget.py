"""`edgecast forget`."""

from pathlib import Path

import click

from edgecast.cli.unit_config import config_option, detector_name, unit_config
from edgecast.text import counted


@click.command()
@click.argument("detectors", nargs=-1, required=True, type=detector_name, metavar="DETECTOR...")
@config_option
@click.option("--delete-readings", is_flag=True, help="Delete its readings and forecasts from the log too.")
@click.option("--imported", is_flag=True, help="Undo an import: delete only what came from exports.")
def command(detectors: tuple[str, ...], path: Path | None, delete_readings: bool, imported: bool) -> None:
    """Drop what was learned of a detector and clear its retained topics.

    Its readings stay in the log, but are no longer learned from. If it reports again, it starts anew. With
    --imported, it goes on from the unit's own readings. The daemon may be running or stopped.
    """
    from edgecast.daemon.control.protocol import Forget
    from edgecast.history.access import edit_detector

    config = unit_config(path)
    for name in detectors:
        rows = edit_detector(
            config, Forget(name, "imported" if imported else "all" if delete_readings else "nothing")
        )
        if imported:
            click.echo(f"Deleted {counted(rows['deleted'], 'imported interval')} of {name}.")
        elif delete_readings:
            click.echo(f"Forgot {name}, and deleted {counted(rows['deleted'], 'interval')}.")
        else:
            click.echo(f"Forgot {name}. The log keeps its {counted(rows['kept'], 'interval')}.")
