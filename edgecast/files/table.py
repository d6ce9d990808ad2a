"""A text file as a header and rows: its compression, separator and titles are dealt with here."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO

from edgecast.errors import UsageError
from edgecast.files import names
from edgecast.files.notes import Notes, quoted
from edgecast.files.options import FileOptions
from edgecast.files.stamps import has_date, is_numeric_stamp

MAX_LINE = 1_000_000
MAX_TITLE_ROWS = 100
SAMPLE_ROWS = 200
SEPARATORS = (",", ";", "\t", "|", " ")
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    notes: Notes

    def likely_separators(self) -> list[str]:
        """Those in the lines that could be the header, and then the space."""
        head = "".join(islice(filter(str.strip, self._lines()), MAX_TITLE_ROWS + SAMPLE_ROWS))
        return [separator for separator in SEPARATORS if separator in head or separator == " "]

    def rows(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its last line."""
        reader = csv.reader(self._lines(), delimiter=separator, skipinitialspace=True)
        line = 0
        try:
            for row in reader:
                line = reader.line_num
                yield line, row
        except csv.Error as error:
            raise self.notes.error(f"line {line + 1}: a quote is not closed, or a cell is huge") from error

    def _lines(self) -> Iterator[str]:
        with self.path.open("rb") as raw:
            magic = raw.read(4)
        if magic == ZIP:
            raise self.notes.error("this is a workbook or a zip archive; save it as CSV, or unpack it")
        opener: Callable[..., IO[str]] = gzip.open if magic.startswith(GZIP) else open
        number = 0
        try:
            with opener(self.path, "rt", encoding=self.encoding) as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                    if len(line) == MAX_LINE:
                        raise self.notes.error(f"line {number} is longer than {MAX_LINE:,} characters")
                    yield line.lstrip("\ufeff")  # files that were joined keep their marks
        except UnicodeError as error:
            raise self.notes.error(
                f"this is not {self.encoding.removesuffix('-sig')} text; if it is a table, name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16",
                UsageError,
            ) from error
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise self.notes.error(f"the gzip data is damaged or cut short after line {number}") from error


@dataclass(frozen=True)
class TextTable:
    text: TextFile
    separator: str
    header_line: int
    header: list[str]
    above: list[str]  # the row before the header
    sample: list[list[str]]  # the first rows, as wide as the header

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return dropwhile(lambda row: row[0] <= self.header_line, self.text.rows(self.separator))

    def cells(self, columns: Sequence[int]) -> Iterator[tuple[int, str]]:
        """All that are in these columns, each with its line."""
        return ((line, row[i]) for line, row in self.rows() for i in columns if i < len(row))

    def most(self, column: int, test: Callable[[str], object]) -> bool:
        """Whether half of the column passes, going by rows from all over the sample."""
        rows = [row for row in self.sample if row[column].strip()]
        return _most(rows[:: len(rows) // 25 + 1], column, test)

    def column(self, name: str, option: str) -> int:
        """The column that the user means, whatever the letter case."""
        for spelling in (str.strip, str.casefold, names.squeezed):
            found = [i for i, title in enumerate(self.header) if spelling(title) == spelling(name)]
            if len(found) == 1:
                return found[0]
        problem = "more than one column is" if found else "no column is"
        raise self.text.notes.error(f"{option}: {problem} named {name!r}; {self.listing()}", UsageError)

    def listing(self, columns: Sequence[int] | None = None) -> str:
        titles = [quoted(self.header[i]) for i in columns or range(len(self.header))]
        listed = ", ".join(titles[:25]) + (", ..." if len(titles) > 25 else "")
        return listed if columns else f"the columns are {listed}"


def _most(rows: Sequence[list[str]], column: int, test: Callable[[str], object]) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip()]
    return bool(cells) and 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)


def filled(row: list[str]) -> int:
    return len(list(filter(str.strip, row)))


def stem(name: str) -> str:
    """A file's name without its folder and suffix, gzipped or not."""
    return Path(name.removesuffix(".gz")).stem


def open_table(path: Path, options: FileOptions, notes: Notes) -> TextTable:
    text = TextFile(path, options.encoding, notes)
    best = None
    for separator in text.likely_separators():
        if best and separator == " ":
            break
        rows = list(
            islice(((n, row) for n, row in text.rows(separator) if filled(row)), MAX_TITLE_ROWS + SAMPLE_ROWS)
        )
        found = _find_header([row for _, row in rows], options.time_columns)
        if found and (not best or found[0] > best[0]):
            best = *found, separator, rows
    if not best:
        raise notes.error(
            "found no header row with dates below it; a table needs a line of column names, such as "
            "time,detector,count, and rows under it. If the stamps are bare numbers, give --time-column"
            if len(rows) > 1
            else "there is only one line, so no rows under a header"
            if rows
            else "the file is empty"
        )
    _, at, separator, rows = best
    line, header = rows[at][0], [" ".join(cell.split()) for cell in rows[at][1]]
    sample = [(row + [""] * len(header))[: len(header)] for _, row in rows[at + 1 :]]
    return TextTable(text, separator, line, header, rows[at - 1][1] if at else [], sample)


def _find_header(rows: list[list[str]], given: Sequence[str]) -> tuple[tuple[int, ...], int] | None:
    """The likeliest row of names with stamps below it, and a score to compare separators by."""
    wanted = {names.squeezed(name) for name in given}
    best: tuple[tuple[int, ...], int] | None = None
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if filled(row) < 2 or any(map(has_date, row)):
            continue
        below = rows[at + 1 : at + 41]
        for column, title in enumerate(row):
            named = names.squeezed(title) in wanted or bool(names.TIME.search(names.plain(title)))
            is_stamp = partial(_is_stamp, title=title if named else "")
            if not _most(below, column, is_stamp) or is_numeric_stamp(title):
                continue
            following = [len(row) > column and is_stamp(row[column]) for row in below[:3]]
            score = named, sum(following[:2]) > 0, filled(row)
            if not best or score > best[0]:
                best = score, at
            if named and all(following):  # the data has begun, so any later header is a pasted one
                return best
    return best


def _is_stamp(cell: str, title: str) -> bool:
    """A bare number is a stamp only under a title that says so."""
    if has_date(cell) or not title:
        return has_date(cell)
    return cell.strip().isdecimal() if names.plain(title) == "year" else is_numeric_stamp(cell)
