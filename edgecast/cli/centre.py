"""`edgecast centre`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.cli.broker_options import broker_options
from edgecast.systemd import caught_signals, log_to_stderr

if TYPE_CHECKING:
    from edgecast.formats.endpoint import Endpoint


@click.command()
@broker_options
@click.option(
    "--store",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Each unit's copy is FOLDER/<site>/edgecast.db.",
)
@click.option(
    "--listen",
    default="127.0.0.1:8080",
    metavar="HOST:PORT",
    help="Where to serve the page and /metrics. Default: 127.0.0.1:8080.",
)
@click.option(
    "--page-password-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A file with the password of the page and /metrics.",
)
@click.option(
    "--behind-proxy",
    is_flag=True,
    help="A proxy decides who may read: allow any address and host name without a password.",
)
@click.option(
    "--site", "sites", multiple=True, metavar="PATTERN", help="Only sites that match, as in 'cab-01*'."
)
@click.option(
    "--retention-days",
    type=click.IntRange(1, 36_500),
    default=90,
    metavar="N",
    help="How long each copy keeps its rows. Default: 90.",
)
@click.option(
    "--max-database-mb",
    type=click.FloatRange(1, 1e6),
    default=500,
    metavar="N",
    help="At this size a copy's oldest forecasts are deleted. Default: 500.",
)
def command(
    endpoint: Endpoint,
    store: Path,
    listen: str,
    page_password_file: Path | None,
    behind_proxy: bool,
    sites: tuple[str, ...],
    retention_days: int,
    max_database_mb: float,
) -> None:
    """Keep a copy of every unit's log, and serve the fleet's page and metrics (extra: centre)."""
    from edgecast.centre.web.access import access_from

    access = access_from(listen, page_password_file, behind_proxy)
    listener = access.listen()
    signals = caught_signals()

    from edgecast.centre.collector import Collector
    from edgecast.centre.copy import Limits
    from edgecast.centre.web.server import serve
    from edgecast.problems import log

    log_to_stderr()
    collector = Collector(endpoint, store, sites, Limits(retention_days, max_database_mb))
    log.info("the page is at %s", serve(collector, access, listener))
    collector.run(signals)
