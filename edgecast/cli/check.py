"""`edgecast check`."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.errors import EdgecastError, UsageError
from edgecast.text import listed

if TYPE_CHECKING:
    from edgecast.config import Config
    from edgecast.formats.endpoint import Endpoint


@click.command()
@click.option("--config", "path", required=True, type=click.Path(path_type=Path), help="The config to check.")
@click.option("--listen", is_flag=True, help="Show what each message becomes, until Ctrl-C.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Listen for this long, then sum up.")
def command(path: Path, listen: bool, seconds: float | None) -> None:
    """Validate a config and the files that it names, and say how much memory and history it implies.

    With --listen, connect to the detectors' broker and show the readings that each message becomes, or why
    it is filtered or rejected. Nothing is stored or published, and a running daemon is not disturbed.
    """
    from edgecast.config import load_config
    from edgecast.formats.model_file import load_model
    from edgecast.monitor import sizing

    config = load_config(path)
    try:
        links = [(name, _checked(name, getattr(config, name))) for name in ("broker", "centre")]
        model = load_model(config.model_path)
    except EdgecastError as error:
        raise UsageError(f"{path}: {error}") from None
    click.echo("The config is valid.")
    sizes = sizing.sizes_of(config)
    rows = [*_site(config), ("model", model.name), *links, *_inputs(config), *_events(config)]
    for label, text in [*rows, *(("size", sizing.described(size)) for size in sizes)]:
        click.echo(f"  {label:<9} {text}")
    for warning in sizing.warnings_of(sizes, config):
        click.echo(f"Warning: {warning}.")
    if listen or seconds:
        from edgecast.monitor.explainer import explain_live

        explain_live(config, seconds, click.echo)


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


def _site(config: "Config") -> list[tuple[str, str]]:
    horizons = ", ".join(map(str, config.settings().horizons))
    return [
        ("site", f"{config.site}, {config.timezone}, {config.clock} clock"),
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


def _events(config: "Config") -> Iterator[tuple[str, str]]:
    """Each name's next event, or else its last, as it was understood."""
    from edgecast.formats.calendar import zone_named

    zone, now, by_key = zone_named(config.timezone), time.time(), defaultdict(list)
    for event in sorted(config.settings().events, key=lambda event: event.start):
        by_key[event.key].append(event)
    for events in by_key.values():
        event = next((event for event in events if event.end > now), events[-1])
        start, end = (f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}" for at in (event.start, event.end))
        which = f"{len(events)} times, {'next' if event.end > now else 'last'} " * (len(events) > 1)
        where = listed(event.detectors, 10) if event.detectors else "all detectors"
        yield "event", f"{event.name}: {which}{start} to {end}, {'closes' if event.closed else 'at'} {where}"
