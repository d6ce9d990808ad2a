"""Progress on stderr: one line that redraws on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Self, TypeVar

T = TypeVar("T")
REDRAW_SECONDS, LOG_SECONDS = 0.2, 10.0
BAR_WIDTH = 24


class Progress:
    """`with Progress("Fitting", total, "trees") as progress: progress.advance()`."""

    def __init__(self, label: str, total: int | None = None, unit: str = "") -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._terminal = sys.stderr.isatty()
        self._began = time.monotonic()
        self._pause = REDRAW_SECONDS if self._terminal else LOG_SECONDS
        self._due = self._began + self._pause

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        if kind is None:
            elapsed = time.monotonic() - self._began
            print(f"{self._label}: {self._amount(self._done)} in {elapsed:.1f} s", file=sys.stderr)

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        now = time.monotonic()
        if now >= self._due:
            self._due = now + self._pause
            line = f"{self._label}: {self._state(now - self._began)}"
            print(f"\r{line}\x1b[K" if self._terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    def track(self, items: Iterable[T], batch: int = 1) -> Iterator[T]:
        """The items, each counted as a step. A larger batch costs less per item."""
        source = iter(items)
        while some := list(islice(source, batch)):
            yield from some
            self.advance(len(some))

    def _amount(self, steps: int) -> str:
        return f"{steps:,} {self._unit}".rstrip()

    def _state(self, elapsed: float) -> str:
        if not self._total or not self._done:
            return self._amount(self._done)
        share = min(self._done / self._total, 1)
        bar = f"[{'#' * round(share * BAR_WIDTH):-<{BAR_WIDTH}}] " if self._terminal else ""
        return f"{bar}{share:.0%} of {self._amount(self._total)}, {elapsed / share - elapsed:.0f} s left"
