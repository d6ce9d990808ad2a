"""Which columns hold the time, the detector and the values, and so what shape a table has."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from edgecast.engine.durations import DAY
from edgecast.errors import EdgecastError, UsageError
from edgecast.files import names
from edgecast.files.numbers import is_missing, is_number
from edgecast.files.options import FileOptions
from edgecast.files.stamps import DateTimeParser, has_clock, has_date, is_clock, is_numeric_stamp
from edgecast.files.table import TextTable

SLOTS_A_DAY = (24, 48, 72, 96, 144, 240, 288, 1440)


class ValueColumn(NamedTuple):
    column: int
    quantity: str
    label: str = ""  # wide: the detector that the column stands for
    seconds: int = 0  # daily: the column's time of day


@dataclass(frozen=True)
class Layout:
    # long: a row is a reading. wide: a column is a detector. daily: a row is a detector's day.
    # named: a row is one value, and a column names its quantity.
    shape: Literal["long", "wide", "daily", "named"]
    time: Sequence[int]
    detector: Sequence[int]
    cells: Sequence[ValueColumn]
    stamp: str | None  # where the header says which edge the stamps mark


def find_layout(table: TextTable, options: FileOptions) -> Layout:
    return _LayoutFinder(table, options).layout()


def describe(table: TextTable, layout: Layout) -> str:
    parts = [f"time from {table.listing(layout.time)}"]
    if layout.detector:
        parts.append(f"detector from {table.listing(layout.detector)}")
    first, last = (table.listing([layout.cells[i].column]) for i in (0, -1))
    if layout.shape == "long":
        parts += [f"{cell.quantity} from {table.listing([cell.column])}" for cell in layout.cells]
    elif layout.shape != "named":
        each = "detector" if layout.shape == "wide" else "time of day"
        parts.append(f"{layout.cells[0].quantity} from {first} to {last}, a column per {each}")
    return "; ".join(parts)


class _LayoutFinder:
    def __init__(self, table: TextTable, options: FileOptions) -> None:
        self._table, self._options = table, options
        self._names = [names.plain(title) for title in table.header]
        self._free = dict.fromkeys(range(len(table.header)))
        self._unnamed = options.quantity or "count"

    def layout(self) -> Layout:
        table, options = self._table, self._options
        time = self._take([table.column(name, "--time-column") for name in options.time_columns])
        detector = self._take([table.column(name, "--detector-column") for name in options.detector_columns])
        value = self._take(
            [table.column(options.value_column, "--value-column")] if options.value_column else []
        )
        time = sorted(time, key=lambda column: not table.most(column, has_date)) or self._take(self._date())
        if len(time) in (1, 3) and self._only_days(time):
            clock = [] if options.time_columns and len(time) > 1 else self._clock()
            if not clock and not value and (slots := self._slots()):
                self._take([cell.column for cell in slots[0]])
                return Layout("daily", time, detector or self._detector() or self._labels(), *slots)
            time += self._take(clock)
        ends = any(names.END.search(self._names[i]) and not names.START.search(self._names[i]) for i in time)
        stamp = "end" if ends else None
        detector = detector or self._take(self._detector())
        if not value and {"quantity", "value"} <= set(self._names):
            columns = self._names.index("value"), self._names.index("quantity")
            return Layout(
                "named", time, detector, [ValueColumn(column, self._unnamed) for column in columns], stamp
            )
        cells = self._values(value, bool(detector))
        self._take([cell.column for cell in cells])
        if cells[0].label:
            return Layout("wide", time, detector, cells, stamp)
        return Layout("long", time, detector or self._repeating(time), cells, stamp)

    def _take(self, columns: list[int]) -> list[int]:
        for column in columns:
            self._free.pop(column, None)
        return columns

    def _where(self, test: Callable[[int], object]) -> list[int]:
        return [column for column in self._free if test(column)]

    def _unclear(self, what: str, columns: Sequence[int], option: str) -> EdgecastError:
        if columns:
            problem = f"{what} could be in any of {self._table.listing(columns)}"
        else:
            problem = f"found no column for {what}; {self._table.listing()}"
        return self._table.text.notes.error(f"{problem}; name it with {option}", UsageError)

    def _narrow(self, columns: list[int], *preferences: Callable[[int], object]) -> list[int]:
        for preferred in preferences:
            columns = [column for column in columns if preferred(column)] or columns
        return columns

    def _one_time(self, what: str, columns: list[int]) -> list[int]:
        name = self._names.__getitem__
        columns = self._narrow(
            columns,
            lambda i: names.START.search(name(i)),
            lambda i: not names.END.search(name(i)),
            lambda i: name(i) == "time",
            lambda i: names.PLAIN_TIME.fullmatch(name(i)),
        )
        if len({tuple(row[i] for row in self._table.sample) for i in columns}) != 1:
            raise self._unclear(what, columns, "--time-column")
        return columns[:1]

    def _date(self) -> list[int]:
        most = self._table.most
        dated = self._where(
            lambda i: most(i, has_date) or (names.TIME.search(self._names[i]) and most(i, is_numeric_stamp))
        )
        if not dated and {"year", "month", "day"} <= set(self._names):
            return [self._names.index(part) for part in ("year", "month", "day")]
        varied = lambda i: len({row[i] for row in self._table.sample}) > 1  # noqa: E731
        if not self._where(lambda i: most(i, is_clock)):
            dated = self._narrow(dated, lambda i: not self._only_days([i]), varied)
        return self._one_time("the time", dated)

    def _only_days(self, time: list[int]) -> bool:
        """Whether these columns leave the time of day to others."""
        if len(time) == 3:
            return len(self._table.sample[0][time[0]].strip()) == 4
        cells = {row[time[0]] for row in self._table.sample}
        stamps = (DateTimeParser(None).read(cell) for cell in cells if is_numeric_stamp(cell))
        clocks = (cell for cell in cells if has_date(cell) and (has_clock(cell) or re.search(r"T\d", cell)))
        midnight = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?(?![:\d])|12:00(?::00)? ?AM)", re.IGNORECASE)
        return not any(stamp.wall % DAY for stamp in stamps) and all(map(midnight.search, clocks))

    def _clock(self) -> list[int]:
        most = self._table.most
        clocks = self._where(
            lambda i: (
                (most(i, has_clock) and not most(i, has_date) and not names.quantity_of(self._names[i]))
                or (names.HOUR.fullmatch(self._names[i]) and most(i, is_number))
            )
        )
        if not clocks:
            return []
        clock = self._one_time("the time of day", self._narrow(clocks, lambda i: most(i, has_clock)))
        minute = self._where(lambda i: self._names[i] in ("minute", "min"))
        return clock if most(clock[0], has_clock) else clock + minute[:1]

    def _slots(self) -> tuple[list[ValueColumn], str | None] | None:
        """The columns of a day, by their times in or above the header, or numbered as V00 to V95."""
        for titles in (self._table.header, self._table.above):
            columns = [i for i, title in enumerate(titles) if i in self._free and is_clock(title)]
            if len(columns) >= 4:
                try:
                    times = [DateTimeParser(None).time_of_day(titles[i])[0] for i in columns]
                except ValueError:
                    continue
                times[-1] = times[-1] or DAY
                cells = [
                    ValueColumn(i, self._unnamed, seconds=at) for i, at in zip(columns, times, strict=True)
                ]
                return cells, "end" if times[-1] == DAY else None
        for _, run in groupby(self._free, lambda i: re.sub(r"\d+", "0", self._names[i])):
            columns = list(run)
            numbers = [int(found[0]) for i in columns if (found := re.search(r"\d{1,4}", self._names[i]))]
            if len(numbers) in SLOTS_A_DAY and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
                step = DAY // len(columns)
                return [
                    ValueColumn(i, self._unnamed, seconds=n * step) for n, i in enumerate(columns)
                ], "start"
        return None

    def _detector(self) -> list[int]:
        if own := self._where(lambda i: self._names[i] == "detector"):
            return own[:1]
        found: dict[str, list[tuple[bool, int]]] = {}
        has_values = self._where(lambda i: names.quantity_of(self._names[i]))
        for column in self._free:
            kind = names.id_kind(self._names[column])
            if not has_values and names.PLACE.fullmatch(self._names[column]) and self._numeric(column):
                continue  # the numbers under North Station are its counts
            if kind and not names.quantity_of(self._names[column]) and self._table.most(column, str.strip):
                found.setdefault(kind[0], []).append((kind[1], column))
        if "detector" in found:
            found.pop("place", None)
        columns = [min(found[kind])[1] for kind in names.ID_KINDS if kind in found]
        # A column of plain ids repeats them; one of row numbers does not.
        ids = self._where(lambda i: self._names[i] in ("id", "name") and self._repeats([i]))
        return columns or ids[:1]

    def _repeats(self, columns: Sequence[int]) -> bool:
        rows = self._table.sample
        return len({tuple(row[i] for i in columns) for row in rows}) <= 0.75 * len(rows)

    def _numeric(self, column: int) -> bool:
        return not self._table.most(column, lambda cell: not is_number(cell) and not is_missing(cell))

    def _labels(self) -> list[int]:
        """A lone column of words, which can only be the detector."""
        words = self._where(lambda i: not self._numeric(i) and not re.search(r"day|tag", self._names[i]))
        return words if len(words) == 1 else []

    def _repeating(self, time: list[int]) -> list[int]:
        """Where stamps repeat, the one column left over, if it tells those rows apart."""
        left = self._where(lambda i: self._table.most(i, str.strip) and self._repeats([i]))
        return left if len(left) == 1 and self._repeats(time) and not self._repeats(time + left) else []

    def _values(self, given: list[int], has_detector: bool) -> list[ValueColumn]:
        options = self._options
        ranked: dict[str, list[tuple[int, int]]] = {}
        for column in self._free:
            meaning = names.quantity_of(self._table.header[column])
            if meaning and (meaning[1] == 0 or self._numeric(column)):
                ranked.setdefault(meaning[0], []).append((meaning[1], column))
        best = {q: [column for rank, column in found if rank == min(found)[0]] for q, found in ranked.items()}
        wanted = [options.quantity] if options.quantity else list(options.quantities)
        if given:
            named = names.quantity_of(self._table.header[given[0]])
            wanted = [options.quantity or (named[0] if named else "count")]
            best[wanted[0]] = given
        main = next((quantity for quantity in wanted if quantity in best), None)
        if main and len(best[main]) > 1:
            if has_detector or min(ranked[main])[0] < 2:
                raise self._unclear(f"the {main}", best[main], "--value-column")
            return [ValueColumn(i, main, self._table.header[i]) for i in best[main]]
        cells = [ValueColumn(found[0], quantity) for quantity, found in best.items() if len(found) == 1]
        cells.sort(key=lambda cell: cell.quantity != main)
        taken = {column for found in ranked.values() for _, column in found}
        left = self._where(
            lambda i: (
                i not in taken
                and self._numeric(i)
                and not names.ROW_NUMBER.fullmatch(self._names[i])
                and not names.CALENDAR.fullmatch(self._names[i])
            )
        )
        if main:
            return cells
        if has_detector or len(left) == 1:
            left = self._narrow(left, lambda i: names.ANY_VALUE.fullmatch(self._names[i]))
        if len(left) == 1:
            return [ValueColumn(left[0], self._unnamed), *cells]
        if left and not has_detector and not best:
            return [ValueColumn(i, self._unnamed, self._table.header[i]) for i in left]
        if not left and "speed" in best and not options.quantity:
            raise self._table.text.notes.error(
                "speeds are forecast on request: give --quantity speed", UsageError
            )
        raise self._unclear(f"the {self._unnamed}", left, "--value-column")
