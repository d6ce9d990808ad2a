"""One file: what is known about it, and what the user is told or asked."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgecast.errors import EdgecastError, UsageError

LINES_SHOWN = 10
Answer = dict[str, Any]  # fields of FileOptions


class Question(UsageError):
    """A file could mean several things. Each of the answers settles it one way."""

    def __init__(self, text: str, *answers: Answer) -> None:
        super().__init__(text)
        self.answers = answers


class Unusable(Exception):
    """One row or cell cannot be used. The reason is fixed text, so that like faults are told together."""

    def __init__(self, reason: str, cell: str | None = None) -> None:
        self.reason, self.cell = reason, cell


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


@dataclass(eq=False)
class InputFile:
    path: Path
    name: str
    encoding: str = "utf-8"
    unit: str = "line"  # what its rows are called
    number: int = 0  # its place among the files
    rows: int = 0  # read so far
    stamp: str | None = None  # start or end, where an option or the file itself says which
    rate: float | None = None  # the seconds that counts are a rate for, or 0, where that is said
    full: float | None = None  # the occupancy of a loop that is never free, where that is said
    period: int = 0  # of most of its rows
    periods: list[tuple[float, int]] = field(default_factory=list)  # from when on which, if the file says
    offsets: dict[tuple[int, int], int] = field(default_factory=dict)  # by day and offset: its first instant
    said: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    _examples: dict[str, tuple[str | None, list[int]]] = field(default_factory=dict)

    def skip(self, line: int, fault: Unusable) -> None:
        _, lines = self._examples.setdefault(fault.reason, (fault.cell, []))
        if lines[-1:] != [line]:
            lines[LINES_SHOWN:] = [line]  # the first few, and the latest
            self.skipped[fault.reason] += 1

    def error(self, text: str) -> EdgecastError:
        return EdgecastError(f"{self.name}: {text}")

    def question(self, text: str, *answers: Answer) -> Question:
        return Question(f"{self.name}: {text}", *answers)

    def commonest_fault(self) -> str:
        return f"see {self._describe(self.skipped.most_common(1)[0][0])}" if self.skipped else ""

    def notes(self) -> list[str]:
        skips = [f"skipped {self._describe(reason)}" for reason in self.skipped]
        return [f"{self.name}: {text}" for text in self.said + skips]

    def _describe(self, reason: str) -> str:
        count, (cell, lines) = self.skipped[reason], self._examples[reason]
        more = f" and {count - LINES_SHOWN:,} more" if count > LINES_SHOWN else ""
        place = f"{self.unit}{'s' * (count > 1)} {', '.join(map(str, sorted(lines[:LINES_SHOWN])))}{more}"
        return f"{place}: {reason}" + ("" if cell is None else f" ({quoted(cell)})")
