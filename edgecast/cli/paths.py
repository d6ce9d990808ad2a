"""The files that commands take and write. What would keep one from being written is said before the work."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from edgecast.errors import UsageError
from edgecast.text import listed

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)


def file_names(files: Sequence[Path]) -> str:
    """For a page's title."""
    return listed([click.format_filename(file, shorten=True) for file in files], 3)


def refuse_overwriting(output: Path | None, *inputs: Path | None) -> None:
    for path in (*inputs, click.get_current_context().params.get("config")):
        if output and path and output.is_file() and path.is_file() and output.samefile(path):
            raise UsageError(f"{output} is one of the inputs; write to another file")


def check_output(out: Path, *inputs: Path | None) -> None:
    refuse_overwriting(out, *inputs)
    if not out.parent.is_dir():
        raise UsageError(f"cannot write {out}: there is no folder {out.parent}")
    if not out.exists() and not os.access(out.parent, os.W_OK):
        raise UsageError(f"cannot write {out}: this user may not write in {out.parent}")


def check_page(out: Path, *inputs: Path | None) -> None:
    check_output(out, *inputs)
    import edgecast.lab.pages.figures  # noqa: F401 (fails without the lab extra)
