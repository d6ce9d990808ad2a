"""Payloads such as `2026-03-10T07:00Z;L1;41;12.5`: a record for each line."""

import csv
import re
from reprlib import repr as brief

from edgecast.errors import Rejected, UsageError
from edgecast.formats.payloads import as_text
from edgecast.sources.block import Source

Row = dict[str, str | int | float]
_WITH_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?")


class Spelled(float):
    """A field such as 1.10: a number to reckon with, and its own spelling as a name, an id or a time."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return self.text == other if isinstance(other, str) else float(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = float.__hash__


Spelled.__name__ = "float"  # JMESPath's functions know a type by its name


def with_point(value: object, decimal: str | None) -> object:
    """A number such as 012,5 or 1.200, of a source with a decimal comma, as JSON would spell it."""
    if (
        decimal == ","
        and isinstance(value, str)
        and (_WITH_COMMA.fullmatch(value) or _THOUSANDS.fullmatch(value))
    ):
        return value.replace(".", "").replace(",", ".")
    return value


class RowParser:
    def __init__(self, source: Source) -> None:
        self._delimiter, self._columns = source.delimiter or "", source.columns or []
        decimal, named = source.decimal or ".", [name for name in self._columns if name]
        if len(self._delimiter) != 1 or self._delimiter in f'"\r\n\0{decimal}':
            raise UsageError('delimiter: it must be the one character between fields, such as ";"')
        if not named or len(set(named)) < len(named):
            raise UsageError('columns: it must list the fields in order, each with its own name or ""')
        # Leading zeros make it an id or a time, which must keep its spelling.
        self._number = re.compile(rf"[-+]?(?:0|[1-9][0-9]{{0,19}})([{decimal}][0-9]{{1,20}})?")

    def rows(self, payload: bytes, faults: list[Rejected]) -> list[Row]:
        """A line with another number of fields is a fault: it may be cut short, or shifted."""
        rows, width = [], len(self._columns)
        for line in filter(str.strip, as_text(payload).splitlines()):
            try:
                cells = self._cells(line)
            except csv.Error as error:
                faults.append(Rejected("invalid", f"the line {brief(line)} cannot be split: {error}"))
                continue
            if len(cells) < width or any(cells[width:]):
                text = f"the line {brief(line)} has {len(cells)} field(s), but `columns` lists {width}"
                faults.append(Rejected("invalid", text))
                continue
            row = {name: self._value(cell) for name, cell in zip(self._columns, cells, strict=False) if name}
            if any(str(value).lower() != name.lower() for name, value in row.items()):  # not a header
                rows.append(row)
        return rows

    def _cells(self, line: str) -> list[str]:
        reader = csv.reader([line.strip(" ")], delimiter=self._delimiter, skipinitialspace=True, strict=True)
        return [cell.strip() for cell in next(reader)]

    def _value(self, cell: str) -> str | int | float:
        if not (found := self._number.fullmatch(cell)):
            return cell
        if not found[1]:
            return int(cell)
        number = Spelled(cell.replace(",", "."))
        number.text = cell
        return number
