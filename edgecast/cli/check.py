"""`edgecast check`."""

import os
import time
from calendar import day_name
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.cli.unit_config import config_option, written_config
from edgecast.errors import EdgecastError, UsageError
from edgecast.text import UNITS, listed, printable

if TYPE_CHECKING:
    from edgecast.config import Config
    from edgecast.formats.endpoint import Endpoint

EVENTS_SHOWN = 30
LONGEST_COMMON_NAME = 64  # characters, in X.509


@click.command()
@config_option
@click.option("--listen", is_flag=True, help="Show what each message becomes, until Ctrl-C.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Listen for this long, then sum up.")
def command(path: Path | None, listen: bool, seconds: float | None) -> None:
    """Validate a config and the files that it names, and say how much memory and history it implies.

    With --listen, connect to the detectors' broker and show the readings that each message becomes, or why
    it is filtered or rejected. Nothing is stored or forecast, and a running daemon is not disturbed.
    """
    from edgecast.config import DEFAULT_CONFIG
    from edgecast.formats.model_file import load_model
    from edgecast.monitor import sizing
    from edgecast.monitor.plan_check import plan_warnings

    config = written_config(path)
    try:
        links = [(name, _checked(name, getattr(config, name))) for name in ("broker", "centre")]
        model = load_model(config.model_path)
        config, pushed = _with_pushed(config)
    except EdgecastError as error:
        raise UsageError(f"{path or DEFAULT_CONFIG}: {error}") from None
    click.echo("The config is valid.")
    sizes = sizing.sizes_of(config)
    rows = [*_site(config), ("model", model.name), *links, *pushed]
    rows += [*_inputs(config), *_plan(config), *_events(config)]
    for label, text in [*rows, *(("size", sizing.described(size)) for size in sizes)]:
        click.echo(f"  {label:<9} {text}")
    for warning in (
        *sizing.warnings_of(sizes, config),
        *plan_warnings(config, time.time()),
        *_certificate_warnings(config),
    ):
        click.echo(f"Warning: {printable(warning)}.")
    if listen or seconds:
        from edgecast.monitor.explainer import explain_live

        explain_live(config, seconds, click.echo)


def _with_pushed(config: "Config") -> tuple["Config", list[tuple[str, str]]]:
    """A clash is an error here, since a restart would leave the push out."""
    from edgecast.pushed import entries_of, name_of, stored_plan, with_stored

    if not config.accept_plans:
        return config, []
    try:
        plan = stored_plan(config.state_path)
    except UsageError as error:
        return config, [("pushed", f"not checked, as {printable(str(error))}")]
    text = f"plan {name_of(plan)}, which is included below" if entries_of(plan) else "no plan"
    return with_stored(config, plan), [("pushed", text)]


def _checked(name: str, endpoint: "Endpoint | None") -> str:
    """Where the link goes, without its secrets."""
    from edgecast.formats.endpoint import CREDENTIAL, FILE_KEYS
    from edgecast.mqtt.access import access_of

    if endpoint is None:
        return "none, so forecasts go to the broker"
    from_systemd = any((getattr(endpoint, key) or "").startswith(CREDENTIAL) for key in FILE_KEYS)
    if from_systemd and not os.environ.get("CREDENTIALS_DIRECTORY"):
        return f"{endpoint.address}; its files are not checked, as CREDENTIALS_DIRECTORY is not set"
    try:
        access_of(endpoint)
    except UsageError as error:
        raise UsageError(f"{name}.{error}") from None
    return str(endpoint.address)


def _certificate_warnings(config: "Config") -> list[str]:
    from edgecast.mqtt.strictness import strictness_warning

    found = [strictness_warning(name, getattr(config, name)) for name in ("broker", "centre")]
    if len(config.site) > LONGEST_COMMON_NAME and (config.centre is None or config.centre.cert_file):
        found.append(
            f"`site` has {len(config.site)} characters and the name on a certificate at most "
            f"{LONGEST_COMMON_NAME}, so a centre that knows units by that name cannot know this one"
        )
    return [warning for warning in found if warning]


def _site(config: "Config") -> list[tuple[str, str]]:
    settings = config.settings()
    horizons, weekend = (
        ", ".join(map(str, settings.horizons)),
        " and ".join(day_name[day] for day in settings.weekend),
    )
    return [
        ("site", f"{config.site}, {config.timezone}, {config.clock} clock"),
        ("days off", weekend + (f", and the holidays of {config.holidays}" if config.holidays else "")),
        ("interval", f"{config.interval} s; horizons {horizons}"),
        ("state", config.state_dir),
    ]


def _inputs(config: "Config") -> list[tuple[str, str]]:
    from edgecast.formats.topics import Topics
    from edgecast.sources import check_sources

    rows = [("readings", Topics(config.site).reading("<detector>"))]
    for mapping in check_sources(config.source, config.interval):
        source, filters = mapping.source, listed(mapping.topic.filters, 4)
        rows.append(("source", f"{mapping.name}: {source.kind} messages on {filters}"))
        if (source.kind == "event" or source.on_change) and not source.alive_topic:
            rows.append(("", "with no `alive_topic`, an interval without vehicles is missing, not zero"))
    if config.aliases:
        rows.append(("aliases", listed([f"{id_} as {name}" for id_, name in config.aliases.items()], 10)))
    return rows


def _plan(config: "Config") -> list[tuple[str, str]]:
    settings = config.settings()
    rows = [(group.kind, f"{group.name}: {listed(group.members, 10)}") for group in settings.groups]
    for name, (detector, quantity, value, above), chance in settings.alerts:
        limit = f"{'above' if above else 'below'} {value:.12g} {UNITS[quantity]}"
        rows.append(("alert", f"{name}: {detector} {limit}; expected from a chance of {100 * chance:g}%"))
    return rows


def _events(config: "Config") -> list[tuple[str, str]]:
    """As they were understood: those that are not over, or else the latest."""
    from edgecast.formats.calendar import zone_named

    zone, events = (
        zone_named(config.timezone),
        sorted(config.settings().events, key=lambda event: event.start),
    )
    shown = [event for event in events if event.end > time.time()][:EVENTS_SHOWN] or events[-EVENTS_SHOWN:]
    rows = []
    for event in shown:
        start, end = (
            f"{datetime.fromtimestamp(at, zone):%a %Y-%m-%d %H:%M %Z}" for at in (event.start, event.end)
        )
        where = listed(event.detectors, 10) if event.detectors else "all detectors"
        rows.append(
            ("event", f"{event.name}: {start} to {end}, {'closes' if event.closed else 'at'} {where}")
        )
    return rows + [("", f"and {len(events) - len(shown):,} more, past or later")] * (len(events) > len(shown))
