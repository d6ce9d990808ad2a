"""A text file as a header and rows: its compression, separator and titles are dealt with here."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from itertools import dropwhile, groupby, islice, pairwise
from pathlib import Path
from statistics import mode
from typing import IO

from edgecast.errors import UsageError
from edgecast.files import names
from edgecast.files.notes import Notes, quoted
from edgecast.files.numbers import is_number, roughly
from edgecast.files.options import FileOptions
from edgecast.files.stamps import has_date, is_clock, is_numeric_stamp

MAX_LINE = 1_000_000
MAX_TITLE_ROWS = 100
SAMPLE_ROWS = 200
SEPARATORS = (",", ";", "\t", "|", " ")
GZIP = b"\x1f\x8b"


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
        opener: Callable[..., IO[str]] = gzip.open if magic.startswith(GZIP) else open
        number = 0
        try:
            with opener(self.path, "rt", encoding=self.encoding) as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                    if len(line) == MAX_LINE:
                        raise self.notes.error(f"line {number} is longer than {MAX_LINE:,} characters")
                    if number == 1 and "\0" in line[:200].rstrip("\0\n"):
                        raise self.notes.question(
                            "this is no text, or it needs --encoding; edgecast reads delimited text, gzip, "
                            "zip, workbooks, Parquet and its own databases",
                            *({"encoding": name} for name in ("utf-16-le", "utf-16-be")),
                        )
                    yield line.lstrip("\ufeff")  # files that were joined keep their marks
        except UnicodeError as error:
            likely = "utf-16" if magic.startswith((b"\xff\xfe", b"\xfe\xff")) else "cp1252"
            raise self.notes.question(
                f"this is not {self.encoding.removesuffix('-sig')} text; if it is a table, name its "
                f"encoding, as in --encoding {likely}",
                {"encoding": likely},
            ) from error
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise self.notes.error(f"the gzip data is damaged or cut short after line {number}") from error


@dataclass(frozen=True)
class TextTable:
    text: TextFile
    separator: str
    header_line: int  # 0 if there is none
    header: list[str]
    above: list[str]  # the row before the header
    sample: list[list[str]]  # the first rows, as wide as the header

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return dropwhile(lambda row: row[0] <= self.header_line, self.text.rows(self.separator))

    def row(self, line: int) -> list[str]:
        return next(row for number, row in self.rows() if number == line)

    def cells(self, columns: Sequence[int]) -> Iterator[tuple[int, str]]:
        """All that are in these columns, each with its line."""
        return ((line, row[i]) for line, row in self.rows() for i in columns if i < len(row))

    def most(self, column: int, test: Callable[[str], object]) -> bool:
        """Whether half of the column passes, going by rows from all over the sample."""
        rows = [row for row in self.sample if row[column].strip()]
        return _most(rows[:: len(rows) // 25 + 1], column, test)

    def distinct(self, column: int) -> set[str]:
        return {row[column] for row in self.sample}

    def counts_rows(self, column: int) -> bool:
        numbers = [roughly(row[column]) for row in self.sample]
        return 4 * sum(abs(b - a) == 1 for a, b in pairwise(numbers)) >= 3 * (len(numbers) - 1)

    @cached_property
    def with_numbers(self) -> set[int]:
        """The columns that have a number anywhere in the file."""
        without = set(range(len(self.header)))
        for _, row in self.rows():
            without -= {i for i in without if i < len(row) and is_number(row[i])}
        return set(range(len(self.header))) - without

    def left(self, taken: Collection[int]) -> list[int]:
        """The other columns, but for those that only a trailing separator makes."""
        columns = (i for i in range(len(self.header)) if i not in taken)
        return [i for i in columns if self.header[i] or self.most(i, str.strip)]

    def columns(self, wanted: Sequence[str], option: str) -> list[int]:
        """Those that the user means: by name in any letter case, by number, as 3-6, or by a pattern."""
        return list(dict.fromkeys(i for name in wanted for i in self._columns(name, option)))

    def _columns(self, name: str, option: str) -> Sequence[int]:
        numbers = re.fullmatch(r"#?([1-9]\d{0,6})(?:-(\d{1,7}))?", name)
        found: Sequence[int] = []
        spellings: list[Callable[[str], str]] = [str.strip, str.casefold, names.squeezed]
        for spelling in spellings[:2] if numbers or "*" in name else spellings:
            found = [i for i, title in enumerate(self.header) if spelling(title) == spelling(name)]
            if len(found) == 1:
                return found
        if found:
            problem = f"more than one column is named {name!r}, so give its number: "
            raise self.text.notes.error(
                f"{option}: {problem}{', '.join(f'#{i + 1}' for i in found)}", UsageError
            )
        if numbers and int(numbers[2] or numbers[1]) <= len(self.header):
            found = range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
        elif "*" in name:
            found = [i for i, title in enumerate(self.header) if fnmatchcase(title.lower(), name.lower())]
        if not found:
            raise self.text.notes.error(
                f"{option}: no column is named {name!r}; {self.listing()}", UsageError
            )
        return found

    def spelled(self, columns: Sequence[int]) -> tuple[str, ...]:
        """As an option would name them."""
        words = []
        for run in _runs(columns, 4):
            title = self.header[run[0]]
            if len(run) == 1 and self.header_line and title and self.header.count(title) == 1:
                words.append(title)
            else:
                number = f"{run[0] + 1}" + f"-{run[-1] + 1}" * (len(run) > 1)
                words.append(f"#{number}" if number in self.header else number)
        return tuple(words)

    def listing(self, columns: Sequence[int] | None = None) -> str:
        titles = [quoted(title) if title else f"column {i + 1}" for i, title in enumerate(self.header)]
        runs = _runs(range(len(titles)) if columns is None else columns, 24)
        listed = ", ".join(titles[run[0]] + f" to {titles[run[-1]]}" * (len(run) > 1) for run in runs)
        return f"the columns are {listed}" if columns is None else listed


def _runs(columns: Sequence[int], shortest: int) -> Iterator[list[int]]:
    """Neighbours together if there are so many, and the others one by one."""
    for _, pairs in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]):
        run = [column for _, column in pairs]
        yield from [run] if len(run) >= shortest else ([column] for column in run)


def _most(rows: Sequence[list[str]], column: int, test: Callable[[str], object]) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip()]
    return bool(cells) and 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)


def filled(row: list[str]) -> int:
    return len(list(filter(str.strip, row)))


def stem(name: str) -> str:
    """A file's name without its folder and suffix, gzipped or not."""
    return Path(name.removesuffix(".gz")).stem


def open_table(text: TextFile, options: FileOptions) -> TextTable:
    best = None
    for separator in text.likely_separators():
        if best and separator == " ":
            break
        numbered = ((n, row) for n, row in text.rows(separator) if filled(row))
        rows = list(
            islice(
                dropwhile(lambda row: row[0] < (options.header_line or 0), numbered),
                MAX_TITLE_ROWS + SAMPLE_ROWS,
            )
        )
        cells = [row for _, row in rows]
        found = _find_header(cells, options.time_columns) if options.header_line is None else None
        found = found or _first_row(cells, separator, options.header_line)
        if found and (not best or found[0] > best[0]):
            best = *found, separator, rows
    if len(rows) < 2 and not (best and best[1] < 0):
        raise text.notes.error(
            "there is only one line, so no rows under a header" if rows else "the file is empty"
        )
    if not best:
        raise text.notes.error("found no table: its rows need a time and a value, with a separator between")
    _, at, separator, rows = best
    line, header = rows[at][0], [" ".join(cell.split()) for cell in rows[at][1]]
    if at < 0:
        line, header = 0, [""] * mode(len(row) for _, row in rows)
    sample = [(row + [""] * len(header))[: len(header)] for _, row in rows[at + 1 :]]
    if not sample:
        raise text.notes.error("there are no rows under the header")
    return TextTable(text, separator, line, header, rows[at - 1][1] if at > 0 else [], sample)


def _first_row(
    rows: list[list[str]], separator: str, stated: int | None
) -> tuple[tuple[int, ...], int] | None:
    """With no dates under names to go by: the first row of the usual width, or -1 if that is data."""
    width = mode(map(len, rows)) if rows else 0
    if width < 2:
        return None
    at = next(n for n, row in enumerate(rows) if len(row) >= width)
    row, score = rows[at], (-1, separator != ",", width)  # commas may be decimal marks
    if stated is not None:
        return score, 0 if stated else -1
    is_data = any(is_number(cell) or has_date(cell) for cell in row) and sum(map(is_clock, row)) < 4
    return score, -1 if is_data else at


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
