"""A table's columns: what their first cells show, what each is used for, and how messages name them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from edgecast.arrays import Floats
from edgecast.files import names
from edgecast.files.input_file import quoted
from edgecast.files.numbers import MISSING, is_number, roughly, tidy
from edgecast.files.stamps import StampStyle


class Column:
    quantity = ""  # of a column of values
    label = ""  # where a column is a detector: its name
    seconds: int | None = None  # where a row is a day: the column's time of day

    def __init__(self, at: int, title: str, cells: Sequence[str]) -> None:
        self.at, self.title, self.name = at, title, names.plain(title)
        self.cells, self.filled = cells, list(filter(str.strip, cells))
        self.numeric = not self.most(lambda cell: not is_number(cell) and tidy(cell) not in MISSING)

    def __str__(self) -> str:
        return quoted(self.title) if self.title else f"column {self.at + 1}"

    @property
    def distinct(self) -> set[str]:
        return set(self.cells)

    def most(self, test: Callable[[str], object]) -> bool:
        """Whether half of the cells pass, going by some from all over the sample."""
        return most(self.filled[:: len(self.filled) // 25 + 1], test)

    def is_like_id(self, time: Sequence["Column"]) -> bool:
        """Unlike a measurement, it keeps its value for long, or has about as many as one time has rows."""
        rows_a_time = len(self.cells) / max(len(distinct(*time)), 1)
        return len(self.distinct) <= rows_a_time + 1 or 8 * len(list(groupby(self.cells))) <= len(self.cells)

    def numbers(self) -> Floats:
        return np.array(list(map(roughly, self.cells)))

    def counts_rows(self) -> bool:
        steps = abs(np.diff(self.numbers()))
        return 4 * int(np.count_nonzero(steps == 1)) >= 3 * len(steps)


@dataclass
class Layout:
    """A row has a time and a detector. A column of values may add to either, by its seconds or its label."""

    time: list[Column] = field(default_factory=list)  # those that number periods come last
    style: StampStyle = field(default_factory=StampStyle)
    detector: list[Column] = field(default_factory=list)
    values: list[Column] = field(default_factory=list)
    naming: Column | None = None  # says of each row which quantity its value is
    skipped: list[Column] = field(default_factory=list)
    forecast: Sequence[str] = ()  # where the user has named the values


def most(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    return bool(cells) and 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)


def distinct(*columns: Column) -> set[tuple[str, ...]]:
    return set(zip(*(column.cells for column in columns), strict=True))


def repeat(*columns: Column) -> bool:
    """Whether these columns often hold the same again, as ids do."""
    return not columns or len(distinct(*columns)) <= 0.75 * len(columns[0].cells)


def listing(columns: Sequence[Column]) -> str:
    return ", ".join(f"{run[0]}" + f" to {run[-1]}" * (len(run) > 1) for run in runs(columns, 24))


def runs(columns: Sequence[Column], shortest: int) -> Iterator[list[Column]]:
    """Neighbours together if there are so many, and the others one by one."""
    for _, pairs in groupby(enumerate(columns), lambda pair: pair[1].at - pair[0]):
        run = [column for _, column in pairs]
        yield from [run] if len(run) >= shortest else ([column] for column in run)
