"""`edgecast train`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgecast.cli.file_options import file_options, read_with_progress
from edgecast.cli.paths import NEW_FILE, check_output

if TYPE_CHECKING:
    from edgecast.files import FileOptions


@click.command()
@file_options
@click.option("--out", type=NEW_FILE, required=True, metavar="MODEL", help="The file to write.")
@click.option(
    "--trees",
    type=click.IntRange(1, 2000),
    default=300,
    metavar="N",
    help="The most trees. Training stops earlier if more do not help. Default: 300.",
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0.001, 1),
    metavar="RATE",
    help="How much each tree contributes. Default: 0.1.",
)
@click.option(
    "--leaves", type=click.IntRange(2, 64), metavar="N", help="The most leaves in a tree. Default: 31."
)
@click.option("--search", is_flag=True, help="Try several learning rates and tree sizes, and keep the best.")
def command(
    files: tuple[Path, ...],
    options: FileOptions,
    out: Path,
    trees: int,
    learning_rate: float | None,
    leaves: int | None,
    search: bool,
) -> None:
    """Fit the trees to your own roads, and say whether that beats the shipped model (extra: lab).

    FILE is as for `replay`. The last quarter of the readings is held back to try both models on.

    \b
    edgecast train edgecast.db --timezone Europe/Berlin --out site.model
    """
    from edgecast.formats.model_file import load_model, save_model
    from edgecast.lab.train.holdout import settings_to_try, train
    from edgecast.lab.train.summary import summary

    check_output(out, *files)
    result = train(
        read_with_progress(files, options),
        load_model(),
        settings_to_try(trees, learning_rate, leaves, search),
    )
    save_model(result.fit.model, out)
    click.echo(summary(result, out))
