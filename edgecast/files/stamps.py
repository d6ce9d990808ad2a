"""The spellings of dates and times. A stamp is split in two, as each half repeats and can be remembered."""

import re
from collections.abc import Collection
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil import parser

from edgecast.engine.durations import DAY
from edgecast.files.input_file import Unusable
from edgecast.formats.timestamps import epoch_seconds, parse_iso

EPOCH = datetime(1970, 1, 1)
EARLIEST, LATEST = ((datetime(year, 1, 1) - EPOCH).days * DAY for year in (1971, 2100))
SMALLEST_EPOCH = 10**8  # in 1973; a number with fewer digits is an id or a date
SPREADSHEET_EPOCH = -25569  # the day from which spreadsheets count
STRPTIME_EPOCH = -25567 * DAY  # 1900, where strptime puts a time without a date
# Abbreviations that mean one thing in traffic data, in hours east.
ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
ZONES |= {"EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
ZONES |= {"PDT": -7, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
Cells = str | tuple[str, ...]
EITHER_ORDER = {"day_first": True}, {"day_first": False}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(?<![\d.])\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}(?![\d.]\d{2}\.)|^\d{8}[T _]\d\d"
    rf"|\d(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d\d|\b{_MONTH}[-/. ]+\d{{1,2}}(?:st|nd|rd|th)?[-/., ]+\d\d",
    re.IGNORECASE,
)
YEAR_LAST = re.compile(r"(?<![\d:])(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(
    r"(?<!\d)(?=\d)"  # only to fail early
    r"(?:(?<![:+])\d{1,2}[:h]\d\d(?::\d\d(?:[.,]\d+)?)?|(?<=[ T])\d{1,2}\.\d\d(?:\.\d\d)?(?=$| [ap])"
    r"|(?<![^ ])\d{1,2}(?= ?[ap]\.?m\b))(?: ?[ap]\.?m\b\.?)?",
    re.IGNORECASE,
)
has_clock = _CLOCK.search
_ZONE = re.compile(r" ?(?:(?:UTC|GMT)? ?([-+])(\d\d?):?(\d\d)?(?!\d)|([A-Z]{1,4})\b)", re.IGNORECASE)
_SPAN = re.compile(r"(\d{1,2}:\d\d) ?(?:[-–]|to) ?\d{1,2}:\d\d")
_SPAN_END = re.compile(r"(\d{1,2}):(\d\d)(?::00)?( ?(?:[-–]|to) ?(\d{1,2}):(\d\d)(?::\d\d)?)$")
_ISO_SPAN_END = re.compile(r"(?<=[\dZ])/\d{4}-\d\d-\d\dT.*")
_NO_DAY = re.compile(r"1899-12-3[01][ T]|1900-01-0[01][ T]")  # what spreadsheets put before a bare time
_COLON_AFTER_YEAR = re.compile(r":(?<=\d{4}:)(?=\d\d:)")  # 17/Mar/2026:07:15:00
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d(?::\d|\d\d|$)")


class Stamp(NamedTuple):
    wall: int  # what the clock showed, in seconds from 1970
    offset: int | None  # seconds east of UTC, if given
    absolute: bool = False  # a count of seconds, which says nothing about local time


class StampStyle(NamedTuple):
    format: str | None = None  # for strptime; what follows a format without hours is the time of day
    date: str | None = None  # the day of all rows
    periods: tuple[range, ...] = ()  # the last cells: each numbers the parts of the one before, or of the day
    digits: int = 2  # of a time of day that is a bare number: is 15 an hour, or 00:15?


PLAIN = StampStyle()


@lru_cache(maxsize=1024)  # the search for a header asks about each cell many times
def has_date(cell: str) -> bool:
    return len(cell) < 80 and bool(_DATE.search(cell)) and not _NO_DAY.match(cell)


def is_clock(cell: str) -> bool:
    text = _NO_DAY.sub("", cell.strip())
    return bool(_CLOCK.fullmatch(text) or _SPAN.fullmatch(text))


def is_numeric_stamp(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip())) and DateTimeParser(None).wall(cell) > 0


class DateTimeParser:
    def __init__(self, day_first: bool | None, style: StampStyle = PLAIN, sample: Collection[str] = ()):
        """The sample of times shows whether 07:45-08:00 is a span, or a time with an offset."""
        self._day_first, self._style, self._plain = day_first, style, style == PLAIN
        self._spans = len(set(sample)) > 1 and 10 * sum(map(_is_span, sample)) >= 9 * len(sample)
        self._midnight = lru_cache(maxsize=1024)(self._read_date)
        self._day = lru_cache(maxsize=1024)(self._read)
        self.time_of_day = lru_cache(maxsize=2048)(self._time_of_day)
        self.saw_2400 = False

    def read(self, cells: Cells) -> Stamp:
        """From one cell, or from a date (or year, month and day) followed by the time of day."""
        parts = [cells.strip()] if isinstance(cells, str) else [cell.strip() for cell in cells]
        try:
            stamp = self._read(parts[0]) if self._plain and len(parts) == 1 else self._read_parts(parts)
            if EARLIEST <= stamp.wall < LATEST:
                return stamp
            reason = "a date outside 1971 to 2099"
        except (ValueError, ArithmeticError):
            reason = "not a date and time" + f" as {self._style.format}" * bool(self._style.format)
        raise Unusable(reason, cells if isinstance(cells, str) else " ".join(cells))

    def wall(self, cells: Cells) -> int:
        """What the clock showed, or 0 if that cannot be read."""
        try:
            return self.read(cells).wall
        except Unusable:
            return 0

    def _time_of_day(self, text: str) -> tuple[int, int | None]:
        """Seconds from midnight and any offset, of a time that stands alone."""
        text = _NO_DAY.sub("", text.strip())
        if span := _SPAN.fullmatch(text):
            text = span[1]
        elif text.isdecimal():  # 7, 715 or 071500
            text = text.zfill(max(len(text) + len(text) % 2, self._style.digits)).ljust(4, "0")
            text = ":".join(re.findall("..", text))
        elif re.fullmatch(r"0[.,]\d{3,}|0[.,](?:5|25|75)", text):  # a spreadsheet's share of a day
            return round(float(text.replace(",", ".")) * DAY), None
        rest, seconds, offset = self._split(f" {text}")
        if seconds is None or rest.strip():
            raise ValueError(text)
        return seconds, offset

    def _read(self, text: str) -> Stamp:
        if self._spans and (span := _SPAN_END.search(text)):
            text = text[: span.start(3)]
        elif "/" in text:
            text = _ISO_SPAN_END.sub("", text)
        if _ISO.match(text):
            try:
                return _stamp(parse_iso(text))
            except ValueError:
                pass
        if _NUMBER.fullmatch(text):
            return _read_number(text.replace(",", "."))
        if len(text) > 80:
            raise ValueError(text)
        rest, seconds, east = self._split(text)
        return Stamp(self._midnight(rest) + (seconds or 0), east)

    def _read_parts(self, parts: list[str]) -> Stamp:
        format_, day_of_all, periods, _ = self._style
        slot, slots = 0, 1
        for numbers in reversed(periods):
            slot += slots * numbers.index(int(re.sub(r"^Q|[.,]0+$", "", parts.pop())))
            slots *= len(numbers)
        if format_:
            words, length = " ".join(parts).split(), len(format_.split())
            day, parts = self._formatted(" ".join(words[:length]), format_), words[length:]
            parts = parts if all(map(str.isdecimal, parts)) else [" ".join(parts)]
            if day_of_all:
                day = day._replace(wall=self._day(day_of_all).wall + (day.wall - STRPTIME_EPOCH))
        elif day_of_all:
            day = self._day(day_of_all)
        else:
            length = 3 if len(parts) >= 3 and len(parts[0]) == 4 else 1
            day, parts = self._day("-".join(parts[:length])), parts[length:]
        if periods:
            return Stamp(day.wall // DAY * DAY + slot * DAY // slots, day.offset)
        if not parts:
            return day
        clock = parts[0] if len(parts) == 1 else ":".join(part and part.zfill(2) for part in parts)
        seconds, offset = self.time_of_day(clock)
        return Stamp(day.wall // DAY * DAY + seconds, day.offset if offset is None else offset)

    def _formatted(self, text: str, format_: str) -> Stamp:
        try:
            return _stamp(datetime.strptime(text, format_))
        except ValueError:
            time = datetime.strptime(text, format_.replace("%H", "24"))
            self.saw_2400 = True
            return _stamp(time + timedelta(days=1))

    def _split(self, text: str) -> tuple[str, int | None, int | None]:
        """Take out the time of day and the offset that follows it."""
        text = " " + " ".join(_COLON_AFTER_YEAR.sub(" ", text).upper().split())
        clock = _CLOCK.search(text)
        if not clock:
            return text, None, None
        seconds = _read_clock(clock[0])
        self.saw_2400 |= seconds == DAY
        rest, offset = _around_clock(text[: clock.start()], text[clock.end() :])
        return rest, seconds, offset

    def _read_date(self, text: str) -> int:
        if match := YEAR_LAST.search(text):
            # dateutil would swap day and month unasked where the order given does not fit.
            day, month = (match[1], match[3]) if self._day_first else (match[3], match[1])
            year = datetime.strptime(match[4], "%Y" if len(match[4]) == 4 else "%y").year
            text = f"{text[: match.start()]}{date(year, int(month), int(day))}{text[match.end() :]}"
        elif re.search(r"\d{4}([-/.]) ?(?:1[3-9]|[2-9]\d)\1", text):
            raise ValueError(text)
        # A part that the text lacks would come from the default, and then the two differ.
        one, other = (parser.parse(text, default=datetime(n, n, n), ignoretz=True) for n in (1, 3))
        if one != other or re.search(r"\d\s+[A-Z]{2,5}$", text):
            raise ValueError(text)
        return (one - EPOCH) // timedelta(seconds=1)


def _stamp(time: datetime) -> Stamp:
    offset = time.utcoffset()
    wall = round((datetime.combine(time, time.time()) - EPOCH).total_seconds())
    return Stamp(wall, None if offset is None else int(offset.total_seconds()))


def _is_span(cell: str) -> bool:
    span = _SPAN_END.search(cell)
    return bool(span and 0 < ((int(span[4]) - int(span[1])) * 60 + int(span[5]) - int(span[2])) % 1440 <= 60)


@lru_cache(maxsize=1024)
def _around_clock(before: str, after: str) -> tuple[str, int | None]:
    """The date and the offset."""
    after, offset = after.removesuffix(" UHR"), None
    if (zone := _ZONE.match(after)) and (zone[1] or zone[4] in ZONES):
        # Not dateutil's, which reads UTC+2 as two hours west.
        offset = ZONES[zone[4]] * 3600 if zone[4] else int(zone[2]) * 3600 + int(zone[3] or 0) * 60
        offset, after = -offset if zone[1] == "-" else offset, after[zone.end() :]
        if abs(offset) > 14 * 3600:
            raise ValueError(after)
    return re.sub(r"(?<=\d)T$", "", before).rstrip(" ,_-") + re.sub(r"\(.*\)|\[.*\]", "", after), offset


@lru_cache(maxsize=2048)
def _read_clock(text: str) -> int:
    text = re.sub(r"(?<=\d)H|^[\d.]+", lambda found: re.sub("[.H]", ":", found[0]), text)
    if re.fullmatch(r"24:00(?::00(?:\.0+)?)?", text):
        return DAY
    return round((parser.parse(text, default=EPOCH) - EPOCH).total_seconds())


def _read_number(text: str) -> Stamp:
    number, digits = float(text), len(text.partition(".")[0])
    if digits == 5 and number > 30_000:
        return Stamp(round((number + SPREADSHEET_EPOCH) * DAY), None)
    if digits in (8, 10, 12, 14) and re.match(r"(?:199|20\d)\d[01]\d", text):
        return _stamp(parse_iso(f"{text[:8]}T{text[8:digits] or '00'}"))
    if (seconds := epoch_seconds(number)) >= SMALLEST_EPOCH:
        return Stamp(round(seconds), 0, absolute=True)
    raise ValueError(text)
