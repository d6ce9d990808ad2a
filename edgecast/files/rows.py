"""From a table's rows to rows of numbers, as its layout says."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, tzinfo
from functools import cache, lru_cache
from math import nan
from operator import itemgetter

from edgecast.engine.records import QUANTITIES
from edgecast.files import names
from edgecast.files.columns import Column, repeat
from edgecast.files.database import NOT_REPLAYED
from edgecast.files.detectors import Detectors
from edgecast.files.disk_rows import DETECTOR, FILE, LINE, TIME, VALUES, Row
from edgecast.files.input_file import Unusable
from edgecast.files.local_time import LocalTime
from edgecast.files.numbers import NumberParser, as_typed
from edgecast.files.stamps import EITHER_ORDER, Cells, DateTimeParser
from edgecast.files.table import Table, filled, stem
from edgecast.text import listed

_Cell = tuple[int, int, Callable[[str], float], float]  # column, place in a Row, parser, scale
_Readings = Sequence[tuple[tuple[str, int | None], list[_Cell]]]  # of one row: label and seconds, cells
# Stamps remembered: a few where each comes for all detectors together, and a year's at 5 minutes (about
# 30 MB) where the detectors come one after the other.
STAMPS_TOGETHER, STAMPS_IN_TURNS = 4096, 110_000


class RowReader:
    def __init__(self, table: Table, zone: tzinfo | None, detectors: Detectors) -> None:
        self._table, self._detectors, layout = table, detectors, table.layout
        self._titles = [names.squeezed(title) for title in table.header]
        self._order: list[int] | None = None  # of the columns below a later header
        self._aliased: list[str] = []
        sample = layout.time[-1].distinct if layout.time else ()
        self._stamps = DateTimeParser(table.day_first, layout.style, sample)
        in_utc = any(names.UTC.search(column.name) for column in layout.time)
        self._local = LocalTime(UTC if in_utc else zone, table, self._stamps)
        self._parser = cache(self._number_parser)

    def rows(self) -> Iterator[Row]:
        table, layout, width = self._table, self._table.layout, len(self._titles)
        in_turns = layout.detector and not repeat(*layout.time)
        instants = lru_cache(STAMPS_IN_TURNS if in_turns else STAMPS_TOGETHER)(self._local.instants)
        time_cells, id_cells, identify = _getter(layout.time), _getter(layout.detector), cache(self._identify)
        named = [layout.naming, *(c for c in table.columns if c.name == "quality")] if layout.naming else []
        readings_of, previous, balance = lru_cache(64)(self._readings), dict[int, int](), 0
        readings, choose = readings_of(), self._local.choose
        blank = [table.number if place == FILE else nan for place in range(VALUES.stop)]
        for line, raw in table.lines():
            try:
                row = raw if len(raw) == width and not self._order else self._fit(raw)
                when, who = time_cells(row), id_cells(row)
                if named:
                    instants(when, None)  # so that a pasted header fails as one
                    readings = readings_of(*(row[column.at] for column in named[:2]))
                for (label, seconds), cells in readings:
                    times, detector, found = instants(when, seconds), identify(who, label), blank.copy()
                    for at, place, read, scale in cells:
                        try:
                            found[place] = read(row[at]) * scale
                        except Unusable as fault:
                            reason = f"the {QUANTITIES[place - VALUES.start]} is {fault.reason}"
                            table.skip(line, Unusable(reason, fault.cell))
                    if times:
                        time, late = times
                        if time != late:
                            time = choose(
                                (detector, place), time, late, found[VALUES], previous.get(detector)
                            )
                        previous[detector] = found[TIME] = time
                        found[DETECTOR], found[LINE] = detector, line
                        yield found
                    elif seconds is None or found[place] > 0:  # in a day's row, that hour is blank or zero
                        table.skip(line, Unusable(f"a time that the clocks skip in {self._local.zone}"))
                balance += 1
            except Unusable as fault:
                balance -= self._refuse(line, raw, fault)
        self._conclude(balance)

    def _conclude(self, balance: int) -> None:
        table = self._table
        if balance < 0:
            raise table.question(
                f"most rows cannot be read; {table.commonest_fault()}. "
                "For stamps that are spelled in another way, see --time-format",
                *(EITHER_ORDER if table.options.day_first is not None else ()),
            )
        if self._stamps.saw_2400 and not table.stamp:
            table.stamp = "end"
            table.said.append("the days run to 24:00, so stamps are read as ends of intervals; see --stamp")
        if self._aliased:
            table.said.append(f"by [aliases], read {listed(self._aliased, 10)}")

    def _readings(self, named: str | None = None, quality: str = "") -> _Readings:
        """Which cells of a row make one reading. `named` is the quantity, where the row names it."""
        meaning = None if named is None else names.quantity_of(named)
        if named is not None and not meaning:
            raise Unusable("not a quantity that edgecast knows", named)
        if quality in NOT_REPLAYED:
            raise Unusable(f"logged as {quality}")
        found: dict[tuple[str, int | None], list[_Cell]] = {}
        for column in self._table.layout.values:
            quantity = meaning[0] if meaning else column.quantity
            unit = names.unit_of(named or column.title, quantity, self._table.options.units)
            # Rates wait for the period, and occupancy for all its values.
            scale = unit if unit and quantity in ("speed", "travel_time") else 1.0
            cell = column.at, VALUES.start + QUANTITIES.index(quantity), self._parser(column.quantity), scale
            found.setdefault((column.label, column.seconds), []).append(cell)
        return list(found.items())

    def _number_parser(self, quantity: str) -> Callable[[str], float]:
        table = self._table
        cells = table.cells(*(column for column in table.layout.values if column.quantity == quantity))
        parser = NumberParser(cells, quantity == "count", table.separator, table, table.options.decimal_mark)
        return lru_cache(4096)(parser.read)

    def _identify(self, cells: Cells, label: str) -> int:
        options = self._table.options
        parts = list(map(as_typed, [cells] if isinstance(cells, str) else cells))
        if not parts and not label:
            parts = [options.detector or stem(self._table.name)]
        elif options.name_by_file:
            parts.insert(0, stem(self._table.name))
        if (id_ := " ".join(" ".join([*parts, label]).split())) in options.aliases:
            self._aliased.append(f"{id_} as {options.aliases[id_]}")
        return self._detectors[options.aliases.get(id_, id_)]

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
        table, layout = self._table, self._table.layout
        if not filled(row) or row[0].startswith("#"):
            return False
        if lines := sum(cell.count("\n") for cell in row):
            first = line - lines + row[-1].endswith("\n")
            raise table.error(f"line {first}: a quote is not closed, and swallows the lines below it")
        own, titles, value = self._titles, [names.squeezed(cell) for cell in row], layout.values[0]
        shared, new = set(titles) & set(own) - {""}, set(titles) - set(own) - {""}
        like_titles = filled(row) if value.label else len(shared)
        if like_titles < 2 or not any(own[column.at] in shared for column in layout.time):
            table.skip(line, fault)
            return True
        # Exports were pasted together. The columns may have moved, but no values may come or go unseen.
        lacking = any(own[column.at] not in titles for column in [*layout.time, *layout.detector, value])
        if lacking or (new and (value.label or value.seconds is not None or layout.naming)):
            raise table.question(f"line {line}: a new header has other columns; split the file there")
        same = titles[: len(own)] == own and not new
        self._order = None if same else [titles.index(title) if title in titles else -1 for title in own]
        return False


def _getter(columns: Sequence[Column]) -> Callable[[list[str]], Cells]:
    return itemgetter(*(column.at for column in columns)) if columns else lambda row: ()
