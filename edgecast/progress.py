"""Progress on stderr: click's bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, Self, TypeVar

import click

T = TypeVar("T")
REDRAW_SECONDS, LOG_SECONDS = 0.2, 10.0


class Progress:
    """`with Progress("Fitting", total, "trees") as progress: progress.advance()`."""

    def __init__(self, label: str, total: int | None = None, unit: str = "") -> None:
        self._label, self._total, self._unit = label, total, unit
        self.done = self._shown = 0
        self._terminal = sys.stderr.isatty()
        self._pause = REDRAW_SECONDS if self._terminal else LOG_SECONDS
        self._began = self._shown_at = time.monotonic()
        self._bar: Any = click.progressbar(
            count(),  # click takes an endless iterable for an unknown length
            length=total or None,
            label=label,
            bar_template="%(label)s: [%(bar)s] %(info)s" if total else "%(label)s: %(info)s",
            item_show_func=lambda text: text and str(text),
            width=0,
            file=sys.stderr,
            hidden=not self._terminal,
            update_min_steps=0,
        )

    def __enter__(self) -> Self:
        self._bar.__enter__()
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        if kind is None:
            unit = self._unit.removesuffix("s") if self.done == 1 else self._unit
            self._show(f"{self.done:,} {unit} in {time.monotonic() - self._began:.1f} s")
        self._bar.__exit__(kind, *details)

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if time.monotonic() - self._shown_at < self._pause:
            return
        if self._terminal or not (self._total and self.done):
            self._show(f"{self.done:,} {self._unit}")
        else:
            share = min(self.done / self._total, 1)
            left = (time.monotonic() - self._began) * (1 / share - 1)
            self._show(f"{share:.0%} of {self._total:,} {self._unit}, {left:.0f} s left")

    def track(self, items: Iterable[T]) -> Iterator[T]:
        """The items, each counted as a step."""
        for item in items:
            yield item
            self.advance()

    def _show(self, text: str) -> None:
        steps, self._shown, self._shown_at = self.done - self._shown, self.done, time.monotonic()
        if self._terminal:
            self._bar.update(steps, text)
        else:
            click.echo(f"{self._label}: {text}", err=True)
