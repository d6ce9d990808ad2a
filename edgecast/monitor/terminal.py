"""Coloured lines for a terminal. Nothing in them can drive it."""

import re
import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple

import click

from edgecast.monitor.findings import Level
from edgecast.text import printable
from edgecast.text.table import clipped

Tone = Level | Literal["plain", "heading", "alert"]
COLOURS = {"ok": "green", "warning": "yellow", "critical": "red", "alert": "magenta"}
_WIDEST_NAME = 30
_LONGEST_TEXT = 1000


class Line(NamedTuple):
    text: str
    tone: Tone = "plain"


def encodable(text: str, encoding: str) -> str:
    return text.encode(encoding, "replace").decode(encoding)


def natural_key(name: str) -> str:
    """A sort key that puts north-2 before north-10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name[:_LONGEST_TEXT])


def shortened(name: str) -> str:
    """Keeps the end, since long ids tend to differ only there."""
    return clipped(printable(name)[::-1], _WIDEST_NAME)[::-1]


def show(lines: Sequence[Line], width: int | None = None) -> None:
    """Colours are dropped unless stdout is a terminal."""
    for text, tone in lines:
        text = clipped(text, width) if width else printable(text)
        text = encodable(text, sys.stdout.encoding)
        click.echo(click.style(text, fg=COLOURS.get(tone), bold=tone == "heading" or None))
