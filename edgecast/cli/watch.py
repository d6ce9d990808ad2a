"""`edgecast watch`."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from edgecast.cli.broker_options import broker_options

if TYPE_CHECKING:
    from edgecast.formats.endpoint import Endpoint


@click.command()
@broker_options
@click.option(
    "--site", "sites", multiple=True, metavar="PATTERN", help="Only sites that match, as in 'cab-01*'."
)
@click.option("--once", is_flag=True, help="Print the fleet and end: 0 if all is well, else 1.")
@click.option("--detail", is_flag=True, help="Like --once, with each unit's findings and forecasts.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each unit, and each change.")
def command(endpoint: Endpoint, sites: tuple[str, ...], once: bool, detail: bool, as_json: bool) -> None:
    """Show every unit on a broker, live and worst first.

    Arrows move, Enter opens a unit, / searches and q quits. Into a pipe or file it prints the table once,
    and then a line for each change. It publishes nothing.
    """
    from edgecast.monitor import screen
    from edgecast.monitor.watcher import Watcher, print_changes, print_fleet

    watcher = Watcher(endpoint, sites)
    watcher.start()
    views = watcher.views()
    if once or detail:
        print_fleet(views, as_json, detail)
        if notice := watcher.notice():
            click.echo(notice, err=True)
        sys.exit(0 if views and views[0].level == "ok" else 1)
    with suppress(KeyboardInterrupt):
        if not as_json and sys.stdin.isatty() and sys.stdout.isatty() and screen.has_screen():
            screen.run(watcher)
        else:
            print_fleet(views, as_json, detail=False)
            print_changes(watcher, views, as_json)
