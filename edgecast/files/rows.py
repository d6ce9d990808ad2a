"""From a table's rows to rows of numbers."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, tzinfo
from functools import lru_cache, partial
from math import nan
from operator import itemgetter

from edgecast.engine.durations import DAY
from edgecast.engine.records import QUANTITIES
from edgecast.errors import UsageError
from edgecast.files import names
from edgecast.files.database import NOT_REPLAYED
from edgecast.files.disk_rows import Row
from edgecast.files.input_file import Detectors, InputFile
from edgecast.files.layout import Layout
from edgecast.files.local_time import LocalTime
from edgecast.files.notes import Unusable
from edgecast.files.numbers import NumberParser, as_typed
from edgecast.files.options import FileOptions
from edgecast.files.stamps import EITHER_ORDER, DateTimeParser, Stamp
from edgecast.files.table import TextTable, filled, stem

# The series that a value belongs to, the earliest and latest instant that it can mean, and all quantities.
Found = tuple[int, tuple[int, int], list[float]]
_Cell = tuple[int, int, Callable[[str], float], float]  # column, place in QUANTITIES, parser, scale
_NO_VALUES = [nan] * len(QUANTITIES)
# Stamps remembered: a few where each comes for all detectors together, and a year's at 5 minutes (about
# 30 MB) where the detectors come one after the other.
STAMPS_TOGETHER, STAMPS_IN_TURNS = 4096, 110_000


class RowReader:
    def __init__(
        self,
        table: TextTable,
        layout: Layout,
        day_first: bool | None,
        zone: tzinfo | None,
        file: InputFile,
        detectors: Detectors,
        options: FileOptions,
    ) -> None:
        self._table, self._layout, self._file, self._detectors = table, layout, file, detectors
        self._notes, self._options = file.notes, options
        self._titles = [names.squeezed(title) for title in table.header]
        in_utc = any(names.UTC.search(names.plain(table.header[i])) for i in layout.time)
        self._local = LocalTime(UTC if in_utc else zone, file)
        clocks = {row[layout.time[-1]].strip() for row in table.sample if layout.time}
        self._stamps = DateTimeParser(day_first, clocks if len(layout.time) < 3 else (), layout.style)
        self._time_cells = itemgetter(*layout.time) if layout.time else lambda row: ()
        self._id_cells = itemgetter(*layout.detector) if layout.detector else lambda row: ()
        in_turns = layout.detector and 2 * len(set(map(self._time_cells, table.sample))) > len(table.sample)
        remembered = lru_cache(maxsize=STAMPS_IN_TURNS if in_turns else STAMPS_TOGETHER)
        self._instants = remembered(lambda cells: self._local.instants(self._stamps.read(cells)))
        self._detector = lru_cache(maxsize=None)(self._identify)
        numbers = {quantity: self._numbers(quantity) for quantity in {cell.quantity for cell in layout.cells}}
        self._cells = [
            (
                cell.column,
                QUANTITIES.index(cell.quantity),
                numbers[cell.quantity].read,
                _scale(table.header[cell.column], cell.quantity, options.units),
            )
            for cell in layout.cells
        ]
        self._by_label: dict[str, list[_Cell]] = {}
        for cell, how in zip(layout.cells, self._cells, strict=True):
            self._by_label.setdefault(cell.label, []).append(how)
        self._quality = self._titles.index("quality") if "quality" in self._titles else None
        self._order: list[int] | None = None  # of the columns below a later header

    def rows(self) -> Iterator[Row]:
        shapes = {"long": self._long, "wide": self._wide, "daily": self._daily, "named": self._named}
        split, width, number = shapes[self._layout.shape], len(self._titles), self._file.number
        previous: dict[int, int] = {}
        good = bad = 0
        for line, row in self._table.rows():
            try:
                found = split(line, row if len(row) == width and not self._order else self._fit(row))
            except Unusable as fault:
                bad += self._refuse(line, row, fault)
                continue
            good += 1
            for detector, (time, late), values in found:
                if time != late:
                    series = detector, row[self._cells[-1][0]] if self._layout.shape == "named" else None
                    time = self._local.choose(series, time, late, values, previous.get(detector))
                previous[detector] = time
                yield time, detector, number, line, *values
        if bad > good:
            raise self._notes.question(
                f"most rows cannot be read; see {self._notes.commonest_fault()}. "
                "For stamps that are spelled in another way, see --time-format",
                *(EITHER_ORDER if self._options.day_first is not None else ()),
            )
        if self._stamps.saw_2400 and not self._file.stamp:
            self._file.stamp = "end"
            self._notes.say("the days run to 24:00, so stamps are read as ends of intervals; see --stamp")

    def _long(self, line: int, row: list[str]) -> Sequence[Found]:
        instants, detector = self._instants(self._time_cells(row)), self._detector(self._id_cells(row))
        return ((detector, instants, self._values(line, row, self._cells)),)

    def _wide(self, line: int, row: list[str]) -> Sequence[Found]:
        instants, prefix = self._instants(self._time_cells(row)), self._id_cells(row)
        return [
            (self._detector(prefix, label), instants, self._values(line, row, cells))
            for label, cells in self._by_label.items()
        ]

    def _daily(self, line: int, row: list[str]) -> Sequence[Found]:
        day, detector = self._stamps.read(self._time_cells(row)), self._detector(self._id_cells(row))
        found = []
        for cell, how in zip(self._layout.cells, self._cells, strict=True):
            values = self._values(line, row, (how,))
            try:
                instants = self._local.instants(Stamp(day.wall // DAY * DAY + cell.seconds, day.offset))
            except Unusable as fault:
                if values[how[1]] > 0:  # the hour that the clocks skip is usually blank or zero
                    self._notes.skip(line, fault)
            else:
                found.append((detector, instants, values))
        return found

    def _named(self, line: int, row: list[str]) -> Sequence[Found]:
        (column, _, read, _), (naming, *_) = self._cells
        instants = self._instants(self._time_cells(row))
        place, scale = _place_and_scale(row[naming], self._options.units)
        if self._quality is not None and row[self._quality] in NOT_REPLAYED:
            raise Unusable(f"logged as {row[self._quality]}")
        how = column, place, read, scale
        return ((self._detector(self._id_cells(row)), instants, self._values(line, row, (how,))),)

    def _values(self, line: int, row: list[str], cells: Sequence[_Cell]) -> list[float]:
        values = _NO_VALUES.copy()
        for column, place, read, scale in cells:
            try:
                values[place] = read(row[column]) if scale == 1 else read(row[column]) * scale
            except Unusable as fault:
                self._notes.skip(line, Unusable(f"the {QUANTITIES[place]} is {fault.reason}", fault.cell))
        return values

    def _identify(self, cells: str | tuple[str, ...], label: str = "") -> int:
        parts = list(map(as_typed, [cells] if isinstance(cells, str) else cells))
        if not parts and not label:
            parts = [self._options.detector or stem(self._notes.name)]
        elif self._options.name_by_file:
            parts.insert(0, stem(self._notes.name))
        return self._detectors[" ".join(" ".join([*parts, label]).split())]

    def _numbers(self, quantity: str) -> NumberParser:
        columns = [cell.column for cell in self._layout.cells if cell.quantity == quantity]
        cells = partial(self._table.cells, columns)
        return NumberParser(
            cells, quantity == "count", self._table.separator, self._notes, self._options.decimal_mark
        )

    def _fit(self, row: list[str]) -> list[str]:
        width = len(self._titles)
        if any("\n" in cell for cell in row):
            raise Unusable("a quote is not closed")
        if self._order:
            return [row[i] if 0 <= i < len(row) else "" for i in self._order]
        if filled(row[width:]):
            raise Unusable("more cells than the header has names", self._table.separator.join(row))
        return row + [""] * (width - len(row))

    def _refuse(self, line: int, row: list[str], fault: Unusable) -> bool:
        """Deal with a row that gave no reading, and say whether it was meant to."""
        if not filled(row) or row[0].startswith("#"):
            return False
        if lines := sum(cell.count("\n") for cell in row):
            first = line - lines + row[-1].endswith("\n")
            raise self._notes.error(f"line {first}: a quote is not closed, and swallows the lines below it")
        titles = [names.squeezed(cell) for cell in row]
        shared = set(titles) & set(self._titles) - {""}
        enough = filled(row) if self._layout.shape == "wide" else len(shared)
        if enough > 1 and any(self._titles[i] in shared for i in self._layout.time):
            self._follow_header(line, titles)
            return False
        self._notes.skip(line, fault)
        return True

    def _follow_header(self, line: int, titles: list[str]) -> None:
        """Exports were pasted together. The columns may have moved, but no values may come or go unseen."""
        layout = self._layout
        needed = [*layout.time, *layout.detector, *(cell.column for cell in layout.cells[:1])]
        new = set(titles) - set(self._titles) - {""}
        if (new and layout.shape != "long") or any(self._titles[i] not in titles for i in needed):
            raise self._notes.error(
                f"line {line}: a new header has other columns; give the exports as separate files", UsageError
            )
        same = titles[: len(self._titles)] == self._titles and not new
        self._order = None if same else [titles.index(t) if t in titles else -1 for t in self._titles]


@lru_cache(maxsize=64)
def _place_and_scale(name: str, units: tuple[str, ...]) -> tuple[int, float]:
    meaning = names.quantity_of(name)
    if not meaning:
        raise Unusable("not a quantity that edgecast knows", name)
    return QUANTITIES.index(meaning[0]), _scale(name, meaning[0], units)


def _scale(name: str, quantity: str, units: Sequence[str]) -> float:
    """Rates wait for the period, and occupancy for all its values."""
    return (quantity in ("speed", "travel_time") and names.unit_of(name, quantity, units)) or 1
