"""`edgecast push`."""

from __future__ import annotations

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.cli.broker_options import broker_options
from edgecast.cli.paths import EXISTING_FILE
from edgecast.errors import UsageError
from edgecast.text import listed

if TYPE_CHECKING:
    from edgecast.formats.endpoint import Endpoint


@click.command()
@click.argument("path", type=EXISTING_FILE, metavar="PLAN.toml")
@broker_options
@click.option(
    "--site",
    "patterns",
    required=True,
    multiple=True,
    metavar="PATTERN",
    help="The units, as in 'cab-01*'; may be repeated.",
)
@click.option("--dry-run", is_flag=True, help="Show what would change, and send nothing.")
@click.option(
    "--wait",
    type=click.FloatRange(0, 3600),
    default=20,
    metavar="SECONDS",
    help="The longest to wait for the units' answers. Default: 20.",
)
@click.option("--all", "everything", is_flag=True, help="List every unit and every change.")
def command(
    path: Path, endpoint: Endpoint, patterns: tuple[str, ...], dry_run: bool, wait: float, everything: bool
) -> None:
    """Send a site plan to the units that match, and report what each made of it.

    The plan replaces the earlier push, and is added to each unit's own config. To roll back, push the earlier
    file. To go back to the config alone, push an empty file. The user must be allowed to write
    edgecast/+/plan.

    The exit status is 0 if every unit took it or is offline, 1 if not, and 2 if the plan or an option is bad.
    """
    from edgecast.monitor.push import Push
    from edgecast.monitor.push_pages import change_lines, outcome_lines
    from edgecast.monitor.terminal import Line, show
    from edgecast.pushed import MAX_PLAN_BYTES, check_plan, parse_plan

    with path.open("rb") as file:
        payload = file.read(MAX_PLAN_BYTES + 1)
    try:
        plan = parse_plan(payload)
        check_plan(plan)
    except UsageError as error:
        raise UsageError(f"nothing was sent: {path}: {error}") from None
    with closing(Push(endpoint, patterns, plan, payload)) as push:
        sites = push.find()
        show([*change_lines(plan, sites, push.retained, everything)])
        if unknown := push.unknown_names(sites, plan):
            show(
                [
                    Line(""),
                    Line(f"Check the spelling: none of these units has {listed(unknown, 10)}.", "warning"),
                ]
            )
        if not dry_run:
            push.send(sites, wait)
        outcomes = push.outcomes()
    if dry_run:
        outcomes = {site: one for site, one in outcomes.items() if one.result in ("offline", "not_accepting")}
    show([*outcome_lines(outcomes, everything)])
    if dry_run:
        show([Line(""), Line("This was a dry run, so nothing was sent.")])
    sys.exit(0 if all(one.result in ("took", "offline") for one in outcomes.values()) else 1)
