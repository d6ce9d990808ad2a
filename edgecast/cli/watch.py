"""`edgecast watch`."""

import re
import sys
from contextlib import suppress

import click

from edgecast.errors import UsageError


@click.command()
@click.option("--url", required=True, metavar="URL", help="The broker: mqtt://, mqtts://, ws:// or wss://.")
@click.option("--username", metavar="NAME", help="A user that may read edgecast/#.")
@click.option("--password-file", metavar="FILE", help="Its first line is the password.")
@click.option("--ask-password", is_flag=True, help="Ask for the password.")
@click.option("--ca-file", metavar="FILE", help="The authority to trust, in place of the system's.")
@click.option("--cert-file", metavar="FILE", help="A client certificate.")
@click.option("--key-file", metavar="FILE", help="Its key.")
@click.option("--site", "sites", multiple=True, metavar="PATTERN", help="Only such sites, as in 'cab-01*'.")
@click.option("--once", is_flag=True, help="Print the fleet and end: 0 if all is well, else 1.")
@click.option("--detail", is_flag=True, help="Like --once, with each unit's findings and forecasts.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each unit, and each change.")
def command(
    url: str,
    ask_password: bool,
    sites: tuple[str, ...],
    once: bool,
    detail: bool,
    as_json: bool,
    **access: str,
) -> None:
    """Show every unit on a broker, live and worst first.

    Arrows move, Enter opens a unit, / searches and q quits. Into a pipe or file it prints the table once,
    and then a line for each change. It publishes nothing.
    """
    from edgecast.formats.endpoint import Endpoint
    from edgecast.monitor import screen
    from edgecast.monitor.watcher import Watcher, print_changes, print_fleet
    from edgecast.mqtt.access import access_of

    password = click.prompt("Password", hide_input=True, err=True) if ask_password else None
    try:
        endpoint = Endpoint(url, password=password, **access)  # type: ignore[arg-type]
        access_of(endpoint)
    except (ValueError, UsageError) as error:
        raise UsageError(_in_options(str(error))) from None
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


def _in_options(complaint: str) -> str:
    """A config's keys, as this command's options."""
    key = r"`(url|username|\w+_file)`|^(\w+_file)(?=:)"
    return re.sub(key, lambda found: "--" + (found[1] or found[2]).replace("_", "-"), complaint)
