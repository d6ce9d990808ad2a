"""`edgecast backup`."""

from pathlib import Path

import click

from edgecast.cli.paths import NEW_FILE, check_output
from edgecast.cli.unit_config import config_option, unit_config
from edgecast.text import counted


@click.command()
@config_option
@click.option("--out", required=True, type=NEW_FILE, metavar="COPY", help="The file to write.")
def command(path: Path | None, out: Path) -> None:
    """Copy this unit's database to one whole file, whether or not the daemon is running.

    `import` restores it on a blank card, and `report` and `replay` read it.
    """
    from edgecast.history.backup import back_up

    config = unit_config(path)
    check_output(out, path)
    intervals = back_up(config, out)
    click.echo(
        f"Wrote {out}: {counted(sum(intervals.values()), 'interval')} of "
        f"{counted(len(intervals), 'detector')}, {out.stat().st_size / 1e6:.2f} MB."
    )
