"""What the user is told about a file: how it was understood, and which rows were left out."""

from collections import Counter
from typing import Any

from edgecast.errors import EdgecastError, UsageError

LINES_SHOWN = 10
Answer = dict[str, Any]  # fields of FileOptions


class Question(UsageError):
    """A file could mean several things. Each of the answers settles it one way."""

    answers: tuple[Answer, ...] = ()


class Unusable(Exception):
    """One row or cell cannot be used. The reason is fixed text, so that like faults are told together."""

    def __init__(self, reason: str, cell: str | None = None) -> None:
        super().__init__(reason)
        self.reason, self.cell = reason, cell


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


class Notes:
    def __init__(self, name: str, unit: str = "line") -> None:
        self.name = name
        self._unit = unit
        self._said: list[str] = []
        self._counts: Counter[str] = Counter()
        self._lines: dict[str, list[int]] = {}
        self._examples: dict[str, str] = {}
        self._latest: dict[str, int] = {}

    @property
    def skipped(self) -> int:
        return self._counts.total()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.append(text)

    def skip(self, line: int, fault: Unusable) -> None:
        reason = fault.reason
        if self._latest.get(reason) == line:
            return
        self._latest[reason] = line
        self._counts[reason] += 1
        lines = self._lines.setdefault(reason, [])
        if len(lines) < LINES_SHOWN:
            lines.append(line)
        if fault.cell is not None:
            self._examples.setdefault(reason, f" ({quoted(fault.cell)})")

    def error(self, text: str, kind: type[EdgecastError] = EdgecastError) -> EdgecastError:
        return kind(f"{self.name}: {text}")

    def question(self, text: str, *answers: Answer) -> Question:
        question = Question(f"{self.name}: {text}")
        question.answers = answers
        return question

    def commonest_fault(self) -> str:
        return self._describe(self._counts.most_common(1)[0][0])

    def messages(self) -> list[str]:
        skips = [f"skipped {self._describe(reason)}" for reason in self._counts]
        return [f"{self.name}: {text}" for text in self._said + skips]

    def _describe(self, reason: str) -> str:
        count, lines = self._counts[reason], self._lines[reason]
        more = f" and {count - len(lines):,} more" if count > len(lines) else ""
        place = f"{self._unit}{'s' * (count > 1)} {', '.join(map(str, sorted(lines)))}{more}"
        return f"{place}: {reason}{self._examples.get(reason, '')}"
