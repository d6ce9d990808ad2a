"""`edgecast rename`."""

from pathlib import Path

import click

from edgecast.cli.unit_config import config_option, detector_name, unit_config
from edgecast.errors import UsageError
from edgecast.text import counted


@click.command()
@click.argument("old", type=detector_name)
@click.argument("new", type=detector_name)
@config_option
@click.option("--force", is_flag=True, help="Join two histories even if they differ in many intervals.")
def command(old: str, new: str, path: Path | None, force: bool) -> None:
    """Carry a detector's log and learning to a new name, whether or not the daemon is running.

    If NEW has readings of its own, the two histories are joined. Where both have an interval, one value
    counts, and the other stays in the log under OLD.
    """
    from edgecast.daemon.control.protocol import Rename
    from edgecast.formats.topics import logged_name
    from edgecast.history.access import edit_detector

    config = unit_config(path)
    or_push = ", or push the plan if it is there" if config.accept_plans else ""
    if old == new:
        raise UsageError("OLD and NEW are the same")
    if logged_name(new, config.aliases) != new:
        raise UsageError(
            f"[aliases] logs {new} as {config.aliases[new]}; to use the name {new}, remove that line and "
            f"reload the daemon first{or_push}"
        )
    rows = edit_detector(config, Rename(old, new, force))
    click.echo(f"Renamed {old} to {new}, with {counted(rows['taken'] + rows['same'], 'interval')}.")
    if left := rows["other_value"] + rows["other_interval"]:
        click.echo(f"For {left:,} more, both names had a value. The unused one stays in the log under {old}.")
    in_events = (name for event in config.event for name in event.detectors or ())
    if old in {*config.out_of_service, *config.aliases.values(), *in_events}:
        click.echo(f"The config still names {old}: put {new} in its place, and reload the daemon{or_push}.")
    elif config.aliases.get(old) != new:
        click.echo(f'If the device goes on sending as {old}, add "{old}" = "{new}" under [aliases].')
