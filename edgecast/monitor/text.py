"""Lines and tables for a terminal. Every line is made here, and nothing in it can drive the terminal."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

import click

from edgecast.monitor.findings import Level
from edgecast.text import printable

Tone = Level | Literal["plain", "heading"]
COLOURS = {"ok": "green", "warning": "yellow", "critical": "red"}
_WIDEST_CELL = 30
_LONGEST_TEXT = 1000


class Line(NamedTuple):
    text: str
    tone: Tone = "plain"


def encodable(text: str, encoding: str) -> str:
    return text.encode(encoding, "replace").decode(encoding)


def in_order(name: str) -> str:
    """A sort key that puts north-2 before north-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name[:_LONGEST_TEXT])


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def clipped(text: str, width: int) -> str:
    """Printable, and no wider than this."""
    text = printable(text)
    if width_of(text) <= width:
        return text
    used = 0
    for index, character in enumerate(text):
        used += _cells(character)
        if used >= width:
            return text[:index] + "~"[:width]
    return text


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[int]) -> list[str]:
    """The heading's line comes first. Columns in `right` are set right; the last one may be of any length."""
    last = len(headings) - 1
    cells = [
        [_shortened(cell) if index < last else printable(cell) for index, cell in enumerate(row)]
        for row in (headings, *rows)
    ]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - width_of(cell))
        return padding + cell if index in right else cell + padding

    return ["  ".join(map(padded, range(last + 1), row)).rstrip() for row in cells]


def show(lines: Sequence[Line], width: int | None = None) -> None:
    """Colours are dropped unless stdout is a terminal."""
    for text, tone in lines:
        text = clipped(text, width) if width else printable(text)
        text = encodable(text, sys.stdout.encoding)
        click.echo(click.style(text, fg=COLOURS.get(tone), bold=tone == "heading" or None))


def _shortened(cell: str) -> str:
    """Long ids tend to differ only at the end."""
    cell = printable(cell)
    return cell if width_of(cell) <= _WIDEST_CELL else clipped(cell[::-1], _WIDEST_CELL)[::-1]


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
