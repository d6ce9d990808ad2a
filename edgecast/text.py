"""Tables for a terminal, and the wording that the commands' tables share."""

from collections.abc import Sequence
from itertools import chain

Rows = Sequence[Sequence[str]]


def aligned(heads: Sequence[str], *groups: Rows, names: int = 1) -> list[str]:
    """The first `names` columns are set left, and the figures right. An empty line parts the groups.

    tabulate would take a quarter of a second over the scorecard of 1,000 detectors.
    """
    widths = [max(map(len, column)) for column in zip(heads, *chain(*groups), strict=True)]
    form = "  ".join(f"{{:{'<' if at < names else '>'}{width}}}" for at, width in enumerate(widths))
    lines = [line for group in groups for line in ("", *(form.format(*row) for row in group))]
    return [form.format(*heads), *lines[1:]]


def number(value: float | None, spec: str = ",.1f") -> str:
    """A figure, or a dash where there is none."""
    return "–" if value is None or value != value else format(value, spec)


def ahead(horizon: int, interval: int) -> str:
    return f"{horizon} ({horizon * interval / 60:g} min)"


def counted(number: float, noun: str) -> str:
    return f"{number:,.12g} {noun}{'s' * (number != 1)}"


def printable(text: str, longest: int = 1000) -> str:
    """Topics and payloads are a stranger's text, and must not start a log line or drive a terminal."""
    text = text[:longest]
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def duration(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{round(seconds / length, 1):g} {unit}"
    return f"{seconds:.0f} s"
