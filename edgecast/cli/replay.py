"""`edgecast replay`"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import date, timedelta
from itertools import combinations
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from edgecast.cli.file_options import advice_for, file_options, read_with_progress
from edgecast.cli.paths import EXISTING_FILE, NEW_FILE, check_page, file_names, refuse_overwriting
from edgecast.errors import EdgecastError, UsageError

if TYPE_CHECKING:
    from edgecast.engine.records import Output
    from edgecast.files import FileOptions, Recording

_STDOUT = Path("-")
_CSV_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)


@click.command()
@file_options
@click.option(
    "--model", type=EXISTING_FILE, help="From `edgecast train`. Default: the config's, or the shipped one."
)
@click.option("--out", type=_CSV_FILE, metavar="FORECASTS.csv", help="Write every forecast to this file.")
@click.option(
    "--chances", type=_CSV_FILE, metavar="FILE", help="Write the chances of each [[alert]] in the config."
)
@click.option(
    "--alerts",
    type=_CSV_FILE,
    metavar="FILE",
    help="Write each change of an alert, unusual traffic included.",
)
@click.option(
    "--score-from",
    metavar="DAY",
    help="Learn from all, but score only from this local day, such as 2026-03-17.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the scorecard as JSON.")
@click.option("--report", type=NEW_FILE, metavar="REPORT.html", help="Also write one HTML page (extra: lab).")
@click.option("--fleet", is_flag=True, help="Treat each file as a site of its own, and score them all.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes for --fleet. Default: one per core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run --fleet on this Dask cluster (extra: cluster).")
def command(
    files: tuple[Path, ...],
    options: FileOptions,
    out: Path | None,
    chances: Path | None,
    alerts: Path | None,
    score_from: str | None,
    as_json: bool,
    report: Path | None,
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
    day = None if score_from is None else _day(score_from, options.day_first)
    given = {"--out": out, "--chances": chances, "--alerts": alerts, "--report": report}
    paths = {option: path for option, path in given.items() if path}
    if fleet or scheduler:
        if option := next(iter(paths), None):
            raise UsageError(f"{option} is for one site; replay that site's file without --fleet")
        _replay_fleet(files, options, day, as_json, jobs, scheduler)
    elif jobs:
        raise UsageError("--jobs goes with --fleet")
    else:
        _check_paths(paths, files, options)
        _replay_site(files, options, day, as_json, paths)


def _check_paths(paths: dict[str, Path], files: tuple[Path, ...], options: FileOptions) -> None:
    if "--chances" in paths and not options.alerts:
        raise UsageError("--chances needs an alert; give a --config that has an [[alert]]")
    for option, path in paths.items():
        check = check_page if option == "--report" else refuse_overwriting
        check(path, *files, options.model)
    for first, second in combinations(paths, 2):
        if paths[first].resolve() == paths[second].resolve():
            raise UsageError(f"{first} and {second} name the same file")


def _day(text: str, day_first: bool | None) -> date:
    """In any spelling that a file may have."""
    from edgecast.engine.durations import DAY
    from edgecast.files.input_file import Unusable, quoted
    from edgecast.files.stamps import EPOCH, DateTimeParser

    orders = [day_first] if day_first is not None else [True] if "." in text else [True, False]
    stamps = set()
    for order in orders:
        with suppress(Unusable):
            stamps.add(DateTimeParser(order).read(text))
    if len(stamps) > 1:
        raise UsageError(f"--score-from: {quoted(text)} could be two days; write it as YYYY-MM-DD")
    for stamp in stamps:
        if stamp.wall % DAY == 0 and stamp.offset is None:
            return EPOCH.date() + timedelta(seconds=stamp.wall)
    raise UsageError(f"--score-from: {quoted(text)} is not a day; give one such as 2026-03-17")


def _replay_site(
    files: tuple[Path, ...],
    options: FileOptions,
    score_from: date | None,
    as_json: bool,
    paths: dict[str, Path],
) -> None:
    from edgecast.formats.model_file import load_model
    from edgecast.lab import scorecard
    from edgecast.lab.replay import Backtest
    from edgecast.lab.report.from_replay import ReplayRecorder
    from edgecast.progress import Progress

    report = paths.pop("--report", None)
    model = load_model(options.model)
    recording = read_with_progress(files, options)
    backtest = Backtest(recording, model, score_from)
    recorder = ReplayRecorder(recording, backtest.engine, backtest.since) if report else None
    with ExitStack() as stack:
        writers = [
            _writer(option, stack.enter_context(click.open_file(path, "w", encoding="utf-8")), recording)
            for option, path in paths.items()
        ]
        progress = stack.enter_context(Progress("Replaying", len(recording), "readings"))
        outputs = backtest.outputs(progress.advance)
        for output in recorder.record(outputs) if recorder else outputs:
            for write in writers:
                write(output)
    card = backtest.scorecard()
    for note in card.unmet:
        click.echo(note, err=True)
    click.echo(scorecard.as_json(card) if as_json else scorecard.as_text(card), err=_STDOUT in paths.values())
    if report and recorder:
        from edgecast.lab.report.page import ReportSource, page

        recorder.data.alerts, recorder.data.unusual = card.alerts, card.unusual
        recorder.data.notes += card.unmet
        source = ReportSource(file_names(files), options.timezone, replayed=True)
        report.write_text(page(recorder.data, source), "utf-8")


def _writer(option: str, file: IO[str], recording: Recording) -> Callable[[Output], None]:
    from edgecast.formats.forecasts_csv import AlertWriter, ChanceWriter, ForecastWriter

    if option == "--alerts":
        return AlertWriter(file).write
    kind = ForecastWriter if option == "--out" else ChanceWriter
    return kind(file, recording.interval, recording.settings.horizons).write


def _replay_fleet(
    files: tuple[Path, ...],
    options: FileOptions,
    score_from: date | None,
    as_json: bool,
    processes: int | None,
    scheduler: str | None,
) -> None:
    from edgecast.formats.calendar import holidays_of, zone_named
    from edgecast.formats.model_file import load_model
    from edgecast.lab import scorecard
    from edgecast.lab.fleet.jobs import jobs_for
    from edgecast.lab.fleet.local import run_locally
    from edgecast.lab.fleet.scorecard import as_text, fleet_scorecard
    from edgecast.progress import Progress

    # What would fail for every site fails once, here.
    load_model(options.model)
    holidays_of(options.holidays)
    zone_named(options.timezone or "UTC")
    jobs = jobs_for(files, options, score_from)
    if scheduler:
        from edgecast.lab.fleet.cluster import run_on_cluster

        sites = run_on_cluster(jobs, scheduler)
    else:
        sites = run_locally(jobs, processes)
    with Progress("Replaying", len(jobs), "sites") as progress:
        result = fleet_scorecard(jobs, progress.track(sites))
    for site in result.sites:
        if card := site.scorecard:
            for note in (*card.notes, *(f"{site.site}: {note}" for note in card.unmet)):
                click.echo(note, err=True)
    click.echo(scorecard.as_json(result) if as_json else as_text(result, score_from))
    if failed := [site for site in result.sites if site.error]:
        advice = advice_for(Path(failed[0].file), options)
        raise EdgecastError(
            f"{len(failed)} of {len(jobs)} sites failed, the first being {failed[0].error}{advice}"
        )
