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
@click.option("--site", "sites", multiple=True, metavar="PATTERN", help="Only such sites, as in 'cab-01*'.")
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
    help="At this size a copy's oldest forecasts go early. Default: 500.",
)
def command(
    endpoint: Endpoint, store: Path, sites: tuple[str, ...], retention_days: int, max_database_mb: float
) -> None:
    """Keep a copy of every unit's log, and serve the fleet's page and metrics (extra: centre)."""
    signals = caught_signals()

    from edgecast.centre.collector import Collector
    from edgecast.centre.copy import Limits

    log_to_stderr()
    Collector(endpoint, store, sites, Limits(retention_days, max_database_mb)).run(signals)
