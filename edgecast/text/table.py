"""Columns for a terminal, in which a character is none, one or two cells wide."""

import unicodedata
from collections.abc import Container, Sequence
from itertools import chain, islice

from edgecast.text import printable


def table(
    headings: Sequence[str], *groups: Sequence[Sequence[str]], left: Container[int] = (0,)
) -> list[str]:
    """Headings, then rows. Columns not in `left` are set right. An empty line parts the groups.

    tabulate would take a quarter of a second over the scorecard of 1,000 detectors.
    """
    columns = zip(headings, *chain(*groups), strict=True)
    padded = (_padded(column, index in left) for index, column in enumerate(columns))
    lines = ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    heading = next(lines)
    body = [line for group in groups for line in ("", *islice(lines, len(group)))]
    return [heading, *body[1:]]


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


def _padded(column: Sequence[str], left: bool) -> list[str]:
    cells = list(map(printable, column))
    widths = list(map(width_of, cells))
    pad, widest = str.ljust if left else str.rjust, max(widths)
    return [pad(cell, len(cell) + widest - width) for cell, width in zip(cells, widths, strict=True)]


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
