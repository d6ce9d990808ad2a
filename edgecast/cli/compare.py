"""`edgecast compare`."""

from __future__ import annotations

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecast.cli.file_options import file_options, read_with_progress
from edgecast.cli.paths import EXISTING_FILE, NEW_FILE, check_page, file_names
from edgecast.lab.compare.plan import PRESETS, SCALINGS, Plan

if TYPE_CHECKING:
    from edgecast.files import FileOptions


def _hours(ctx: click.Context, param: click.Parameter, text: str) -> tuple[tuple[int, int], ...]:
    spans = [re.fullmatch(r"\s*(\d\d?)\s*-\s*(\d\d?)\s*", span) for span in text.split(",")]
    hours = tuple((int(span[1]), int(span[2])) for span in spans if span)
    if len(hours) < len(spans) or not all(start < end <= 24 for start, end in hours):
        raise click.BadParameter("give spans of whole hours within a day, such as 7-9,16-18")
    return hours


@click.command()
@file_options
@click.option(
    "--detector", "detectors", multiple=True, metavar="ID", help="Study only this one; may be repeated."
)
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS), case_sensitive=False),
    default=Plan.preset,
    help="The flow paper's experiment: A (urban link, the default) or B (highway).",
)
@click.option(
    "--cross-validate", is_flag=True, help="Tune the flow methods on the training part, forward in time."
)
@click.option(
    "--scaling",
    type=click.Choice(SCALINGS, case_sensitive=False),
    help="Scale counts to 0..1, to -1..1, or to zero mean and unit variance. Default: the preset's.",
)
@click.option(
    "--lags",
    type=click.IntRange(1, 48),
    metavar="N",
    help="Past values as inputs. Default: 4 counts, 3 travel times.",
)
@click.option(
    "--from",
    "since",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="Ignore what came before this day.",
)
@click.option(
    "--train", type=click.IntRange(60), metavar="N", help="Readings to train on. Default: the study's."
)
@click.option(
    "--test", type=click.IntRange(20), metavar="N", help="Readings to test on. Default: the study's."
)
@click.option("--to-end", is_flag=True, help="Test on all that follows the training part.")
@click.option(
    "--peak",
    "peak_hours",
    default=",".join(f"{start}-{end}" for start, end in Plan.peak_hours),
    show_default=True,
    callback=_hours,
    metavar="HOURS",
    help="The peak on workdays, in local time.",
)
@click.option(
    "--model",
    type=EXISTING_FILE,
    help="The model for edgecast's row. Default: the config's, or the shipped one.",
)
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes. Default: one per core, up to 8."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
@click.option("--report", type=NEW_FILE, help="Also write one HTML page with figures.")
def command(
    files: tuple[Path, ...],
    options: FileOptions,
    since: datetime | None,
    jobs: int | None,
    as_json: bool,
    report: Path | None,
    **choices: Any,
) -> None:
    """Set the published methods side by side with edgecast, on your own roads.

    Counts get the study of ten kernel methods. Travel times get the study of boosted trees, a random
    forest and ARIMA. Both train on the start of the files and test on what follows.

    \b
    edgecast compare sample_data/junction_counts.csv --detector 85_02 --report flow.html
    """
    from edgecast.formats.model_file import load_model
    from edgecast.lab import scorecard
    from edgecast.lab.compare import tables
    from edgecast.lab.compare.run import compare

    if choices["test"] and choices["to_end"]:
        raise click.UsageError("give --test or --to-end, not both")
    if report:
        check_page(report, *files, options.model)
    model = load_model(options.model)
    plan = Plan(since=since.date() if since else None, horizons=options.horizons, **choices)
    finished = compare(read_with_progress(files, options), model, plan, jobs)
    comparison = finished.comparison
    click.echo(scorecard.as_json(comparison) if as_json else tables.as_text(comparison, plan.cross_validate))
    if report:
        from edgecast.lab.compare.page import page

        report.write_text(page(finished, file_names(files)), "utf-8")
