"""A text file as a header and rows: its compression, separator and titles are dealt with here."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice, zip_longest
from pathlib import Path
from statistics import mode
from typing import IO

from edgecast.files import names
from edgecast.files.columns import Column, Layout, listing, most, runs
from edgecast.files.input_file import InputFile
from edgecast.files.numbers import is_number
from edgecast.files.options import FileOptions
from edgecast.files.stamps import has_date, is_clock, is_numeric_stamp

MAX_LINE = 1_000_000
MAX_TITLE_ROWS = 100
HEAD_ROWS = MAX_TITLE_ROWS + 200  # the titles, and a sample to judge the columns by
GZIP = b"\x1f\x8b"


class Table(InputFile):
    separator: str

    def __init__(self, file: InputFile, options: FileOptions) -> None:
        super().__init__(file.path, file.name, file.encoding)
        self.options, self.layout, self.day_first = options, Layout(), options.day_first
        self.header_line = max((options.header_line or 0) - 1, 0)  # 0 if there is none
        at, self.separator, rows = self._likeliest()
        sample = [row for _, row in rows[at + 1 :]]
        if not sample:
            raise self.error(f"there {'are' if at else 'is only one line, so'} no rows under the header")
        self.header_line, header = rows[at] if at >= 0 else (0, [""] * mode(map(len, sample)))
        self.header = [" ".join(cell.split()) for cell in header]
        self.above = rows[at - 1][1] if at > 0 else []  # the row before the header
        cells = islice(zip_longest(self.header, *sample, fillvalue=""), len(header))
        self.columns = [Column(n, column[0], column[1:]) for n, column in enumerate(cells)]

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, with the number of its last line."""
        reader, line = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True), 0
        try:
            for row in reader:
                if (line := reader.line_num) > self.header_line:
                    yield line, row
        except csv.Error as error:
            raise self.error(f"line {line + 1}: a quote is not closed, or a cell is huge") from error

    def cells(self, *columns: Column) -> Iterator[tuple[int, str]]:
        """All that are in these columns, each with its line."""
        return ((line, row[c.at]) for line, row in self.lines() for c in columns if c.at < len(row))

    @cached_property
    def without_numbers(self) -> list[Column]:
        """A detector may be silent for the whole sample, but a column of flags has no number anywhere."""
        without = self.columns
        for _, row in self.lines():
            without = [c for c in without if c.at >= len(row) or not is_number(row[c.at])]
        return without

    def free(self, test: Callable[[Column], object] = bool) -> list[Column]:
        """Those without a use that pass the test. Not those that only a trailing separator makes."""
        layout = self.layout
        taken = {*layout.time, *layout.detector, *layout.values, layout.naming, *layout.skipped}
        return [c for c in self.columns if c not in taken and (c.title or c.filled) and test(c)]

    def listing(self) -> str:
        return f"the columns are {listing(self.columns)}"

    def spelled(self, *columns: Column) -> tuple[str, ...]:
        """As an option would name them."""
        words = []
        for first, *others in runs(columns, 4):
            number = f"{first.at + 1}" + "".join(f"-{last.at + 1}" for last in others[-1:])
            by_name = first.title and not others and self.header.count(first.title) == 1
            words.append(first.title if by_name else f"#{number}" if number in self.header else number)
        return tuple(words)

    def _lines(self) -> Iterator[str]:
        with self.path.open("rb") as raw:
            magic = raw.read(4)
        opener: Callable[..., IO[str]] = gzip.open if magic.startswith(GZIP) else open
        likely, number = ["utf-16" if magic.startswith((b"\xff\xfe", b"\xfe\xff")) else "cp1252"], 0
        try:
            with opener(self.path, "rt", encoding=self.encoding) as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                    if len(line) == MAX_LINE:
                        raise self.error(f"line {number} is longer than {MAX_LINE:,} characters")
                    if number == 1 and "\0" in line[:200].rstrip("\0\n"):
                        likely = ["utf-16-le", "utf-16-be"]
                        raise UnicodeError
                    yield line.lstrip("\ufeff")  # files that were joined keep their marks
        except UnicodeError as error:
            raise self.question(
                f"this is not {self.encoding.removesuffix('-sig')} text, gzip, zip, a workbook, Parquet or a "
                f"unit's database; if it is a table, name its encoding, as in --encoding {likely[0]}",
                *({"encoding": name} for name in likely),
            ) from error
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise self.error(f"the gzip data is damaged or cut short after line {number}") from error

    def _likeliest(self) -> tuple[int, str, list[tuple[int, list[str]]]]:
        """The header's place among the first rows, or -1 for none, the separator, and those rows."""
        head = "".join(islice(filter(str.strip, self._lines()), HEAD_ROWS))
        found: dict[tuple[int, ...], tuple[int, str, list[tuple[int, list[str]]]]] = {}
        for self.separator in filter(head.__contains__, ",;\t| "):
            if self.separator != " " or not found:
                rows = list(islice(((n, row) for n, row in self.lines() if filled(row)), HEAD_ROWS))
                for score, at in self._headers([row for _, row in rows]):
                    found.setdefault(score, (at, self.separator, rows))
        if not found:
            needs = "its rows need a time and a value, with a separator between"
            raise self.error(f"found no table: {needs}" if head else "the file is empty")
        return found[max(found)]

    def _headers(self, rows: list[list[str]]) -> Iterator[tuple[tuple[int, ...], int]]:
        """A score for each row that could be the header, and its place."""
        stated, width = self.options.header_line, mode([*map(len, rows), 0])
        if width > 1:  # for want of better, the first row of the usual width
            at, row = next((n, row) for n, row in enumerate(rows) if len(row) >= width)
            is_data = any(is_number(cell) or has_date(cell) for cell in row) and sum(map(is_clock, row)) < 4
            at = 0 if stated else -1 if is_data or stated == 0 else at
            yield (-1, self.separator != ",", width), at  # commas may be decimal marks
        wanted = set(map(names.squeezed, self.options.time_columns))
        for at, row in enumerate(rows[:MAX_TITLE_ROWS] if stated is None else ()):
            for n, title in enumerate(row if filled(row) > 1 and not any(map(has_date, row)) else ()):
                named = names.squeezed(title) in wanted or bool(names.TIME.search(names.plain(title)))
                is_stamp = partial(_is_stamp, title=title if named else "")
                below = [other[n].strip() if n < len(other) else "" for other in rows[at + 1 : at + 41]]
                if most(list(filter(None, below)), is_stamp) and not is_numeric_stamp(title):
                    yield (named, any(map(is_stamp, below[:2])), filled(row)), at
                    if named and all(map(is_stamp, below[:3])):
                        return  # the data has begun, so any later header is a pasted one


def _is_stamp(cell: str, title: str) -> bool:
    """A bare number is a stamp only under a title that says so."""
    is_bare = str.isdecimal if names.DATE_PARTS[0].fullmatch(names.plain(title)) else is_numeric_stamp
    return has_date(cell) or (bool(title) and is_bare(cell))


def filled(row: list[str]) -> int:
    return len(list(filter(str.strip, row)))


def stem(name: str) -> str:
    """A file's name without its folder and suffix, gzipped or not."""
    return Path(name.removesuffix(".gz")).stem
