"""Where the time is, if the user has not said. Without good evidence it is a question."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, pairwise, product
from math import gcd

from edgecast.engine.durations import DAY
from edgecast.files import names
from edgecast.files.columns import Column, distinct, listing
from edgecast.files.numbers import is_number
from edgecast.files.stamps import DateTimeParser, StampStyle, has_clock, has_date, is_clock, is_numeric_stamp
from edgecast.files.table import Table

SLOTS_A_DAY, SLOTS_AN_HOUR = (24, 48, 72, 96, 144, 240, 288, 480, 1440), (2, 3, 4, 6, 12)
RARE_FORMATS = ("%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y", "%Y_%m_%d")
_PERIOD = re.compile(r"\s*Q?(\d{1,6})(?:[.,]0+)?\s*")
_YEAR_FIRST = re.compile(r"(?<!\d)(20\d\d|19\d\d)[-_./]?([01]\d)[-_./]?([0-3]\d)(?!\d)")


def propose_time(table: Table) -> None:
    layout = table.layout
    if len(layout.time) == len(layout.style.periods) and not layout.style.date:
        layout.time = _date(table) + layout.time
    if table.options.periods:
        return
    dates = _date_columns(layout.time, layout.style)
    if len(layout.time) == dates and _only_days(layout.time, layout.style):
        layout.time += _time_of_day(table)
    if any(names.END.search(c.name) and not names.START.search(c.name) for c in layout.time):
        table.stamp = table.stamp or "end"
    if (clock := layout.time[dates:]) and not clock[0].most(has_clock):
        _number_periods(table, clock)


def _date_columns(time: list[Column], style: StampStyle) -> int:
    """How many of them the date or the format takes. The others are the time of day."""
    cells = [column.filled[len(column.filled) // 2].strip() if column.filled else "" for column in time]
    if style.format:
        return sum(len(" ".join(cells[:n]).split()) < len(style.format.split()) for n in range(len(cells)))
    return 0 if style.date else 3 if len(cells) > 2 and len(cells[0]) == 4 else 1


def _one(table: Table, what: str, columns: list[Column]) -> list[Column]:
    for preferred in names.TIME_PREFERENCES:
        columns = [c for c in columns if preferred.search(c.name)] or columns
    if len({column.cells for column in columns}) > 1:
        raise table.question(
            f"{what} could be in any of {listing(columns)}; name it with --time-column",
            *({"time_columns": table.spelled(*table.layout.time, column)} for column in columns),
        )
    return columns[:1]


def _date(table: Table) -> list[Column]:
    layout, style, named = table.layout, table.layout.style, table.free(lambda c: names.TIME.search(c.name))
    large = [c for c in named if not ((c.numbers() > 0) & (c.numbers() <= 3600)).any()]  # no seconds of a day
    dated = table.free(lambda c: c.most(has_date) or (c in large and c.most(is_numeric_stamp)))
    parts = [c for part in names.DATE_PARTS for c in [c for c in table.free() if part.fullmatch(c.name)][:1]]
    if len(parts) == 3 and not dated:
        if not style.format and parts[0].most(lambda year: len(year.strip()) == 2):
            layout.style = style._replace(format="%y %m %d")
        return parts
    if style.format:
        dated = table.free(lambda c: c.most(DateTimeParser(None, style._replace(periods=())).wall)) or dated
    if dated and not table.free(lambda c: c.most(is_clock)):
        dated = [c for c in dated if not _only_days([c], style._replace(periods=()))] or dated
        dated = [c for c in dated if len(c.distinct) > 1] or dated
    if dated:
        return _one(table, "the time", dated)
    formats = {pair: days for pair in product(named, RARE_FORMATS) if (days := _days(*pair))}
    proven = [pair for pair, days in formats.items() if {b - a for a, b in pairwise(days)} == {DAY}]
    if len(proven) == 1:
        layout.style = style._replace(format=proven[0][1])
        return [proven[0][0]]
    if not formats and len(in_header := _dates_in(table.header)) == 1:
        layout.style = style._replace(date=in_header[0])
        return []
    if len(table.free(lambda c: any(map(has_date, (c.title, *c.cells[:10]))))) > 2:
        raise table.question("each day has a column; transpose the table, so that each day has a row")
    stamps = table.free(lambda c: c.most(is_numeric_stamp))
    years = table.free(lambda c: c.most(re.compile(r"(?:19|20)\d\d").fullmatch))
    times = [table.columns[c.at :][:n] for c in years for n in (5, 4, 3)]
    times = [run for run in times if not (run[-1].numbers() > 60).any()] + [[c] for c in stamps]
    times += [[c, after] for c, after in pairwise(table.columns) if c in stamps and len(after.distinct) > 11]
    raise table.question(
        f"the date was not found; {table.listing()}. Name its column with --time-column and its "
        "spelling with --time-format, or give the day of the whole file with --date",
        *({"time_columns": table.spelled(c), "time_format": format_} for c, format_ in formats),
        *({"time_columns": table.spelled(*columns)} for columns in times),
        *({"date": date} for date in _dates_in([*table.above, table.name])),
    )


def _days(column: Column, format_: str) -> list[int]:
    """In order, if the format fits nearly all cells."""
    days = list(filter(None, map(DateTimeParser(None, StampStyle(format_)).wall, column.distinct)))
    return sorted(set(days)) if len(days) >= 0.9 * len(column.distinct) else []


def _dates_in(titles: Sequence[str]) -> list[str]:
    return sorted({"-".join(parts) for title in titles for parts in _YEAR_FIRST.findall(title)})


def _only_days(time: list[Column], style: StampStyle) -> bool:
    """Whether these columns leave the time of day to others."""
    parsers = [DateTimeParser(day_first, style) for day_first in (True, False)]
    return not any(parser.wall(cells) % DAY for cells in distinct(*time) for parser in parsers)


def _time_of_day(table: Table) -> list[Column]:
    unused = table.free(lambda c: not c.most(has_date) and not names.quantity_of(c.title))
    if clocks := [c for c in unused if c.most(has_clock)]:
        return _one(table, "the time of day", clocks)
    numbered = [c for c in unused if names.PERIOD.search(c.name) and c.most(_PERIOD.fullmatch)]
    if hours := [c for c in unused if names.HOUR.fullmatch(c.name) and c.most(is_number)]:
        time = table.layout.time + _one(table, "the time of day", hours)
        # The quarter of an hour changes within it, and that of a year does not.
        hours_seen = len(distinct(*time))
        finer = [c for c in numbered if c.name in names.MINUTE or len(distinct(*time, c)) > hours_seen]
        return time[-1:] + finer[:1]
    if _slots(table):
        return []
    if not numbered and len(slots := table.free(lambda c: c.numeric and has_clock(c.title))) in SLOTS_A_DAY:
        raise table.question(
            f"{listing(slots)} may be the periods of a day; if so, give --value-column and --periods",
            {"value_columns": table.spelled(*slots), "periods": (range(len(slots)),)},
        )
    unused = [c for c in unused if not (names.ROW_NUMBER.fullmatch(c.name) and table.header_line)]
    numbered = numbered or [c for c in unused if len(c.distinct) >= 24 and c.counts_rows()]
    return _one(table, "the time of day", [c for c in numbered if len(c.distinct) > 1])


def _number_periods(table: Table, columns: list[Column]) -> None:
    """Bare numbers are a clock's, as 7 or 715, or they count the periods of a day and then of an hour."""
    layout, name = table.layout, columns[0].name
    cells = [{cell.strip() for _, cell in table.cells(column)} for column in columns]
    seen, *finer = (sorted({int(n[1]) for n in map(_PERIOD.fullmatch, each) if n}) for each in cells)
    if 2 * len(seen) < len(cells[0]) or not all([seen, *finer]):
        return
    if finer and finer[0][-1] > 60:  # it runs through the whole day, so the hour adds nothing
        layout.time.remove(columns[0])
        _number_periods(table, columns[1:])
        return
    first, last = seen[0], seen[-1]
    is_hour = last <= 24 and bool(names.HOURS.search(name) or not names.PERIOD.search(name))
    is_hhmm = last >= 100 or len(max(cells[0], key=len)) > 2 or not any(n % 5 for n in seen)
    is_hhmm &= not is_hour and 10 * sum(max(n % 100, n // 100 % 100) >= 60 for n in seen) < len(seen)
    in_minutes = not finer or (finer[0][-1] < 60 and (columns[1].name in names.MINUTE or finer[0][-1] > 12))
    # Hours that begin with 1 may name their ends.
    if is_hhmm or (is_hour and in_minutes and (first != 1 or (table.stamp and not finer))):
        layout.style = layout.style._replace(digits=6 if last > 2400 else 4 if last > 24 else 2)
        return
    # A column that runs from the first period to the last proves them, if it does so on more than one day.
    whole_days = is_hour or last >= 95 or len(layout.time[0].distinct) > 1
    choices = [_numberings(seen, (24,) if is_hour else (DAY,) if last > 1440 else SLOTS_A_DAY, whole_days)]
    for each in finer:
        fitting = _numberings(each, (60,) if in_minutes else SLOTS_AN_HOUR, may_prove=True)
        ends = [range(gcd(*each), 61, gcd(*each))] if each[0] and each[-1] == 60 else []  # as 15, 30, 45, 60
        choices.append(ends or [numbers for numbers in fitting if numbers[0] == each[0]])
    if len(answers := list(product(*choices))) != 1 or not (is_hour or choices[0][0][-1] == last):
        raise table.question(
            f"the time of day is unclear in {listing(columns)}, with numbers from {first} to {last}; if they "
            "count hours or periods, give each with --period-column, and its first and last in --periods",
            *({"period_columns": table.spelled(*columns), "periods": periods} for periods in answers),
        )
    layout.style, table.stamp = layout.style._replace(periods=answers[0]), "start"


def _numberings(seen: list[int], slots: Sequence[int], may_prove: bool) -> list[range]:
    fitting = [range(n, n + size) for size in slots for n in (1, 0) if n <= seen[0] and seen[-1] < n + size]
    return [each for each in fitting if may_prove and (each[0], each[-1]) == (seen[0], seen[-1])] or fitting


def _slots(table: Table) -> bool:
    """The columns of a day, by their times in or above the header, or numbered as V00 to V95."""
    free, times = table.layout.values or table.free(), dict[Column, int]()
    for titles in (table.header, table.above):
        if not times and len(clocks := [c for c in free if is_clock("".join(titles[c.at :][:1]))]) >= 4:
            with suppress(ValueError):
                times = {c: DateTimeParser(None).time_of_day(titles[c.at])[0] for c in clocks}
                times[clocks[-1]] = times[clocks[-1]] or DAY
                table.stamp = table.stamp or ("end" if times[clocks[-1]] == DAY else None)
    for _, run in groupby(free, lambda c: names.family(c.name)):
        numbers = {c: int(found[0]) for c in run if (found := re.search(r"\d{1,4}", c.name))}
        steps = {b - a for a, b in pairwise(numbers.values())}
        if not times and len(numbers) in SLOTS_A_DAY and steps == {1}:
            times, table.stamp = {c: n * DAY // len(numbers) for n, c in enumerate(numbers)}, "start"
    for column, seconds in times.items():
        column.seconds, column.quantity = seconds, column.quantity or table.options.quantity or "count"
    table.layout.values = [*times] or table.layout.values
    return bool(times)
