"""`edgecast run`."""

import gc
import sys
from pathlib import Path

import click

from edgecast.systemd import caught_signals, log_to_stderr


@click.command()
@click.option(
    "--config",
    "path",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The unit's config.",
)
def command(path: Path) -> None:
    """Run the daemon: readings in over MQTT, forecasts logged and published.

    SIGTERM or Ctrl-C stops it cleanly. SIGHUP reloads the site plan and the model file.
    """
    # Before the slow imports, so that an early signal is neither fatal nor missed.
    signals = caught_signals()

    # sqlite-utils imports pandas wherever it is installed, which would double the daemon's memory.
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]

    from edgecast.daemon.service import Service

    # Going through the modules' objects again would hold up a forecast now and then.
    gc.collect()
    gc.freeze()
    log_to_stderr()
    Service(path, signals).run()
