"""A frame into a Recording. Its cells are checked here; then the command's own reader takes them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgecast.api.frames import AnyFrame
from edgecast.api.options import reworded
from edgecast.api.values import CONVERTERS, checked
from edgecast.engine.records import QUANTITIES
from edgecast.errors import EdgecastError
from edgecast.files import FileOptions, Recording, read_files

ONLY_DETECTOR = "detector"
_FIRST_LINE = 2  # of the rows, below the header
# The command's advice that names options which `backtest` lacks.
_ADVICE = {
    "give each with --detector-column": "make it part of `detector`, or sum the rows",
    r"(;| or,) if the time of day is in a column of its own, (give )?--time-column twice( or \S+)?": (
        ". If the time of day is in a column of its own, add it to `time`"
    ),
    "--quantity": "--quantities",
}


def columns_of(frame: AnyFrame) -> dict[str, Any]:
    """Those that are read."""
    names = [name for name, _ in frame.columns]
    if twice := [name for name in CONVERTERS if names.count(name) > 1]:
        raise ValueError(f"the frame has two columns named {twice[0]!r}")
    found = {name: frame.columns[names.index(name)][1] for name in CONVERTERS if name in names}
    needs = {
        "'time'": "time" in found,
        " or ".join(map(repr, QUANTITIES[:-1])): any(name in found for name in QUANTITIES[:-1]),
        "'detector'": "detector" in found or len(found) == len(names),  # any other might hold the ids
    }
    if lacking := next((what for what, there in needs.items() if not there), None):
        raise ValueError(f"the frame needs a column {lacking}; it has {names!r:.300}")
    if not len(found["time"]):
        raise ValueError("the frame has no rows")
    return found


def read_frame(frame: AnyFrame, columns: dict[str, Any], options: FileOptions, strict: bool) -> Recording:
    if not any(name in columns for name in options.quantities):
        there = [name for name in QUANTITIES[:-1] if name in columns]
        raise ValueError(
            f"the frame has no column for {' or '.join(options.quantities)}; give quantities={there}"
        )
    cells = {name: _converted(name, frame.cells(column)) for name, column in columns.items()}
    cells["time"] = _stamps(cells["time"], options.timezone)
    cells.setdefault("detector", iter([ONLY_DETECTOR] * len(columns["time"])))
    with TemporaryDirectory() as folder:
        path = Path(folder, "frame.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(cells)
            writer.writerows(zip(*cells.values(), strict=True))
        try:
            recording = read_files([path], replace(options, keep_totals=True), shown_as=["frame"])
        except EdgecastError as error:
            raise ValueError(_by_row(str(error))) from None
    notes = tuple(map(_by_row, recording.notes))
    if strict and recording.skipped:
        faults = "; ".join(note.partition("skipped ")[2] for note in notes if "skipped " in note)
        raise ValueError(f"column 'time', {faults}. With strict=False such rows are left out")
    return replace(recording, notes=notes)


def _converted(name: str, cells: list[Any]) -> Iterator[Any]:
    convert = CONVERTERS[name]
    for row, cell in enumerate(cells):
        try:
            yield convert(cell)
        except (TypeError, ValueError):
            checked(convert, cell, f"column {name!r}, row {row}")  # only a fault pays for the words
            raise


def _stamps(times: Iterator[Any], zone: str | None) -> Iterator[str]:
    first = None
    for row, time in enumerate(times):
        first = first or time
        if not zone and (time.tzinfo is None) != (first.tzinfo is None):
            raise ValueError(f"column 'time', row {row}: naive and aware times are mixed; give `timezone`")
        yield time.isoformat()


def _by_row(message: str) -> str:
    """The reader speaks of a file's lines."""

    def rows(found: re.Match[str]) -> str:
        return f"row{found[1]} " + ", ".join(str(int(line) - _FIRST_LINE) for line in found[2].split(", "))

    for advice, better in _ADVICE.items():
        message = re.sub(advice, better, message)
    return reworded(re.sub(r"\bline(s?) (\d+(?:, \d+)*)", rows, message))
