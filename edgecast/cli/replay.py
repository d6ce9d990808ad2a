"""`edgecast replay`"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.cli.file_options import EXISTING_FILE, file_options, read_aloud, refuse_overwriting
from edgecast.errors import EdgecastError, UsageError

if TYPE_CHECKING:
    from edgecast.formats.files import FileOptions


@click.command()
@file_options
@click.option(
    "--model", type=EXISTING_FILE, help="From `edgecast train`. Default: the config's, or the shipped one."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path),
    metavar="FORECASTS.csv",
    help="Write every forecast to this file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the scorecard as JSON.")
@click.option("--fleet", is_flag=True, help="Treat each file as a site of its own, and score them all.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes for --fleet. Default: one a core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run --fleet on this Dask cluster (extra: cluster).")
def command(
    files: tuple[Path, ...],
    options: FileOptions,
    model: Path | None,
    out: Path | None,
    as_json: bool,
    fleet: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Run the engine offline on files and score it.

    FILE is a CSV file, gzipped or not, a unit's edgecast.db, or - for standard input. Several files are
    one site. The engine starts cold, and no state is read or kept.

    \b
    edgecast replay counts.csv --timezone Europe/Berlin --out forecasts.csv
    edgecast replay --fleet cabinets/*/edgecast.db
    """
    model = model or options.model
    if fleet or scheduler:
        if out:
            raise UsageError("--out is for one site; replay that site's file without --fleet")
        _replay_fleet(files, options, model, as_json, jobs, scheduler)
    elif jobs:
        raise UsageError("--jobs goes with --fleet")
    else:
        _replay_site(files, options, model, as_json, out)


def _replay_site(
    files: tuple[Path, ...], options: FileOptions, model: Path | None, as_json: bool, out: Path | None
) -> None:
    from edgecast.formats.forecasts_csv import ForecastWriter
    from edgecast.formats.model_file import load_model
    from edgecast.lab import scorecard
    from edgecast.lab.progress import Progress
    from edgecast.lab.replay import Backtest

    refuse_overwriting(out, *files, model)
    trees = load_model(model)
    recording = read_aloud(files, options)
    backtest = Backtest(recording, trees)
    with ExitStack() as stack:
        file = out and stack.enter_context(click.open_file(out, "w", encoding="utf-8"))
        writer = file and ForecastWriter(file, recording.interval, recording.settings.horizons)
        progress = stack.enter_context(Progress("Replaying", len(recording), "readings"))
        for output in backtest.outputs(progress.advance):
            if writer:
                writer.write(output.rounds)
    card = backtest.scorecard()
    click.echo(scorecard.as_json(card) if as_json else scorecard.as_text(card), err=out == Path("-"))


def _replay_fleet(
    files: tuple[Path, ...],
    options: FileOptions,
    model: Path | None,
    as_json: bool,
    processes: int | None,
    scheduler: str | None,
) -> None:
    from edgecast.formats.calendar import holidays_of, zone_named
    from edgecast.formats.model_file import load_model
    from edgecast.lab import fleet, scorecard
    from edgecast.lab.progress import Progress

    # What would fail for every site fails once, here.
    load_model(model)
    holidays_of(options.holidays)
    zone_named(options.timezone or "UTC")
    jobs = fleet.jobs_for(files, options, model)
    if scheduler:
        from edgecast.lab.fleet_cluster import run_on_cluster

        sites = run_on_cluster(jobs, scheduler)
    else:
        sites = fleet.run_locally(jobs, processes)
    with Progress("Replaying", len(jobs), "sites") as progress:
        result = fleet.gathered(jobs, progress.track(sites))
    for site in result.sites:
        for note in site.scorecard.notes if site.scorecard else ():
            click.echo(note, err=True)
    click.echo(scorecard.as_json(result) if as_json else fleet.as_text(result))
    if failed := [site.error for site in result.sites if site.error]:
        raise EdgecastError(f"{len(failed)} of {len(jobs)} sites failed, the first being {failed[0]}")
