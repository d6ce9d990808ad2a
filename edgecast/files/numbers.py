"""The spellings of numbers: decimal commas, grouped thousands, and the ways to say that there is none."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import nan

from edgecast.files.input_file import InputFile, Unusable, quoted
from edgecast.formats.payloads import MAX_VALUE

MISSING = {"", *r"- -- – — . ? na n/a #n/a nan null none nil \n missing".split()}  # noqa: SIM905

_PLAIN = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?", re.ASCII)
_GROUPED_ID = re.compile(r"[1-9]\d{0,2}([, ])\d{3}(?:\1\d{3})+")
_DURATION = re.compile(r"(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' \u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


@lru_cache(maxsize=1024)
def tidy(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell)
    return " ".join(cell.lower().removesuffix("%").replace("\N{MINUS SIGN}", "-").split()).removeprefix("'")


def is_number(cell: str) -> bool:
    text = tidy(cell)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


@lru_cache(maxsize=1024)
def roughly(cell: str) -> float:
    """Enough to judge a column by, before the file has shown its decimal mark."""
    text = tidy(cell)
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "") if text[-4:] != ".000" else text
    number = float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else nan
    return number if number != -1 and abs(number) < 1e18 else nan


def as_typed(cell: str) -> str:
    """An id without the grouping that a spreadsheet gives a long number: 1,236,980."""
    match = _GROUPED_ID.fullmatch(" ".join(cell.split()))
    return match[0].replace(match[1], "") if match else cell


@dataclass
class NumberParser:
    """Reads the cells of one quantity."""

    cells: Iterable[tuple[int, str]]  # all of them, which are looked at only to settle a 1,234
    whole: bool
    separator: str
    file: InputFile
    mark: str | None

    def read(self, cell: str) -> float:
        text = tidy(cell)
        if text in MISSING:
            return nan
        if not self.whole and (duration := _DURATION.fullmatch(text)):
            return int(duration[1]) * 3600 + int(duration[2]) * 60 + float(duration[3])
        grouped, either = _GROUPED.fullmatch(text), _EITHER.fullmatch(text)
        if grouped and (not either or either[1] != (self.mark or self._decimal_mark)):
            text = text.replace(grouped[1], "")
        elif not _PLAIN.fullmatch(text):
            raise Unusable("not a number", cell)
        number = float(text.replace(",", "."))
        if number == -1:
            return nan
        if not 0 <= number <= MAX_VALUE:
            raise Unusable("a negative value" if number < 0 else "a value over a billion", cell)
        return number + 0.0  # no negative zero

    @cached_property
    def _decimal_mark(self) -> str:
        doubts: dict[str, tuple[int, str]] = {}
        largest_whole, round_only = -1, True
        for line, cell in self.cells:
            text = tidy(cell)
            if either := _EITHER.fullmatch(text):
                doubts.setdefault(either[1], (line, cell))
                round_only &= text.endswith("000")
            elif text.isdecimal() and len(text) < 10:
                largest_whole = max(largest_whole, int(text))
            elif is_number(text) and (marks := re.findall("[.,]", text)) and marks.count(marks[-1]) == 1:
                return str(marks[-1])
        mark, (line, cell) = min(doubts.items(), key=lambda doubt: doubt[1], default=(".", (0, "")))
        other = "," if mark == "." else "."
        if largest_whole >= 1000 or (round_only and largest_whole < 0):
            return mark  # thousands are not grouped here, or every value has three decimals
        if self.whole and largest_whole >= 300:
            return other  # whole counts that climb towards a thousand
        if self.separator == "," or (mark == "." and not self.whole and self.separator != ";"):
            return "."
        raise self.file.question(
            f"line {line}: {quoted(cell)} may have decimals or a thousands separator, and no other value "
            "shows which; give --decimal-mark",
            *({"decimal_mark": either} for either in (other, mark)),
        )
