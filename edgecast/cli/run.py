"""`edgecast run`."""

import gc
import signal
import sys
from pathlib import Path

import click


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
    signals: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.add(received))

    # sqlite-utils imports pandas wherever it is installed, which would double the daemon's memory.
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]

    from edgecast.daemon.service import Service
    from edgecast.daemon.systemd import log_to_stderr

    # Going through the modules' objects again would hold up a forecast now and then.
    gc.collect()
    gc.freeze()
    log_to_stderr()
    Service(path, signals).run()
