"""`edgecast report`."""

from pathlib import Path

import click

from edgecast.cli.paths import NEW_FILE, check_page
from edgecast.errors import EdgecastError, UsageError


@click.command()
@click.argument("database", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The unit's config. Default, without DATABASE: /etc/edgecast/edgecast.toml.",
)
@click.option("--out", required=True, type=NEW_FILE, metavar="REPORT.html", help="The page to write.")
@click.option("--timezone", metavar="ZONE", help="The road's zone. Default: the config's, or UTC.")
@click.option(
    "--holidays", metavar="REGION", help="Public holidays, which have no peak. Default: the config's."
)
@click.option(
    "--days", type=click.IntRange(1), metavar="N", help="Cover only the last N days of the log. Default: all."
)
@click.option(
    "--detector", "detectors", multiple=True, metavar="ID", help="Cover only this one; may be repeated."
)
def command(
    database: Path | None,
    config: Path | None,
    out: Path,
    timezone: str | None,
    holidays: str | None,
    days: int | None,
    detectors: tuple[str, ...],
) -> None:
    """Write one HTML page on the forecasts that a unit issued (extra: lab).

    It only reads, and works while the daemon runs. DATABASE is an edgecast.db copied from a unit, or its
    folder. For CSV files, use `edgecast replay --report`.

    \b
    edgecast report --out report.html
    edgecast report cab-0142/edgecast.db --timezone Europe/Berlin --days 7 --out week.html
    """
    from edgecast.config import DEFAULT_CONFIG, load_config
    from edgecast.engine.settings import offsets_of
    from edgecast.formats.calendar import holidays_of, zone_named
    from edgecast.store.folder import DATABASE_FILE
    from edgecast.store.reader import is_database
    from edgecast.store.snapshot import SNAPSHOT_FILE, load_snapshot

    if not (config or database or DEFAULT_CONFIG.exists()):
        raise UsageError(f"there is no {DEFAULT_CONFIG}; give --config, or a unit's edgecast.db")
    config = config or (None if database else DEFAULT_CONFIG)
    unit = load_config(config) if config else None
    database = database or (unit.state_path if unit else Path()) / DATABASE_FILE
    database = database / DATABASE_FILE if database.is_dir() else database
    if not database.exists():
        raise EdgecastError(f"there is no {database}; the daemon has not run with this state folder")
    if not is_database(database):
        raise EdgecastError(f"{database} is no edgecast.db; for CSV files, use `edgecast replay --report`")
    zone = zone_named(timezone or (unit.timezone if unit else "UTC"))
    days_off = holidays_of(holidays or (unit.holidays if unit else None))
    check_page(out, config, database, Path(f"{database}-wal"), database.with_name(SNAPSHOT_FILE))

    from edgecast.lab.report.from_log import read_log
    from edgecast.lab.report.page import ReportSource, page

    data = read_log(database, offsets_of(zone), days, detectors, days_off)
    if not (timezone or unit):
        data.notes.append("Times are in UTC. For local time, give --timezone or --config.")
    # Under another name, it may share a folder with what another unit learned.
    if database.name == DATABASE_FILE:
        data.blend.restore(load_snapshot(database.parent) or {})
    for note in data.notes:
        click.echo(note, err=True)
    site = database.absolute().parent.name if database.name == DATABASE_FILE else database.stem
    name = unit.site if unit else click.format_filename(site)
    out.write_text(page(data, ReportSource(name, zone.key, replayed=False)), "utf-8")
    click.echo(f"Wrote {out}")
