"""Where the time is, if the user has not said. Without good evidence it is a question."""

import re
from collections.abc import Callable
from itertools import groupby, pairwise

from edgecast.engine.durations import DAY
from edgecast.files import names
from edgecast.files.layout import Layout, ValueColumn
from edgecast.files.numbers import is_number
from edgecast.files.stamps import (
    DateTimeParser,
    date_in,
    has_clock,
    has_date,
    is_clock,
    is_numeric_stamp,
    likely_formats,
)
from edgecast.files.table import TextTable

SLOTS_A_DAY = (24, 48, 72, 96, 144, 240, 288, 480, 1440)


class TimeProposer:
    def __init__(self, table: TextTable, layout: Layout, quantity: str) -> None:
        self._table, self._layout, self._quantity = table, layout, quantity
        self._names = [names.plain(title) for title in table.header]
        self._ask = table.text.notes.question

    def complete(self) -> None:
        layout = self._layout
        period = layout.time[-1:] if layout.style.periods else []
        if layout.time == period and not layout.style.date:
            layout.time = self._date() + period
        if period or layout.shape == "daily":
            return
        dates = len(layout.time) - (not layout.style.date)
        if dates == 1 and not (layout.style.format or self._table.most(layout.time[-1], has_clock)):
            self._number_periods(layout.time[-1])
        elif (dates < 1 or layout.style.format or dates == 2) and self._only_days(layout.time):
            self._add_time_of_day()
        titles = [self._names[i] for i in layout.time]
        if any(names.END.search(title) and not names.START.search(title) for title in titles):
            layout.stamp = layout.stamp or "end"

    def _where(self, test: Callable[[int], object]) -> list[int]:
        return [i for i in self._table.left({*self._layout.taken(), *self._layout.skipped}) if test(i)]

    def _one(self, what: str, columns: list[int]) -> int:
        table = self._table
        for preferred in names.TIME_PREFERENCES:
            columns = [i for i in columns if preferred.search(self._names[i])] or columns
        if len({tuple(row[i] for row in table.sample) for i in columns}) > 1:
            raise self._ask(
                f"{what} could be in any of {table.listing(columns)}; name it with --time-column",
                *({"time_columns": table.spelled([*self._layout.time, i])} for i in columns),
            )
        return columns[0]

    def _date(self) -> list[int]:
        table, style = self._table, self._layout.style
        named = self._where(lambda i: names.TIME.search(self._names[i]))
        dated = self._where(
            lambda i: table.most(i, has_date) or (i in named and table.most(i, is_numeric_stamp))
        )
        if not dated and (parts := names.date_parts(self._names)):
            if not style.format and table.most(parts[0], lambda year: len(year.strip()) == 2):
                self._layout.style = style._replace(format="%y %m %d")
            return parts
        if style.format:
            dated = (
                self._where(
                    lambda i: table.most(i, DateTimeParser(None, style=style._replace(periods=None)).can_read)
                )
                or dated
            )
        if dated and not self._where(lambda i: table.most(i, is_clock)):
            dated = [i for i in dated if not self._only_days([i])] or dated
            dated = [i for i in dated if len(table.distinct(i)) > 1] or dated
        if dated:
            return [self._one("the time", dated)]
        formats = [(i, *found) for i in named for found in likely_formats(table.distinct(i))]
        if len(proven := [(i, format_) for i, format_, daily in formats if daily]) == 1:
            self._layout.style = style._replace(format=proven[0][1])
            return [proven[0][0]]
        if not formats and (date := date_in(table.header)):
            self._layout.style = style._replace(date=date)
            return []
        stamps = self._where(lambda i: table.most(i, is_numeric_stamp))
        years = self._where(lambda i: table.most(i, re.compile(r"(?:19|20)\d\d").fullmatch))
        date = date_in([*table.above, table.text.notes.name])
        raise self._ask(
            f"the date was not found; {table.listing()}. Name its column with --time-column and its "
            "spelling with --time-format, or give the day of the whole file with --date",
            *({"time_columns": table.spelled([i]), "time_format": format_} for i, format_, _ in formats),
            *({"time_columns": table.spelled([i])} for i in stamps),
            *({"time_columns": (f"#{i + 1}-{i + parts}",)} for i in years for parts in (5, 4)),
            *([{"date": date}] if date else []),
        )

    def _only_days(self, time: list[int]) -> bool:
        """Whether these columns leave the time of day to others."""
        parsers = [DateTimeParser(day_first, style=self._layout.style) for day_first in (True, False)]
        rows = {tuple(row[i] for i in time) for row in self._table.sample}
        return not any(p.can_read(cells) and p.read(cells).wall % DAY for cells in rows for p in parsers)

    def _add_time_of_day(self) -> None:
        layout, most = self._layout, self._table.most
        unused = self._where(lambda i: not most(i, has_date) and not names.quantity_of(self._names[i]))
        clocks = [i for i in unused if most(i, has_clock)]
        hours = [i for i in unused if names.HOUR.fullmatch(self._names[i]) and most(i, is_number)]
        numbered = [i for i in unused if names.PERIOD.search(self._names[i]) and most(i, is_number)]
        if not (clocks or hours) and self._slots():
            return
        numbered += [i for i in unused if self._names[i] in names.MINUTE]
        numbered = numbered or [i for i in unused if self._counts_a_day(i)]
        if found := clocks or hours or [i for i in numbered if len(self._table.distinct(i)) > 1]:
            layout.time.append(self._one("the time of day", found))
            if hours and not clocks and (minute := self._where(lambda i: self._names[i] in names.MINUTE)):
                layout.time.append(minute[0])
            elif not clocks:
                self._number_periods(layout.time[-1])

    def _counts_a_day(self, column: int) -> bool:
        is_row = names.ROW_NUMBER.fullmatch(self._names[column]) and self._table.header_line
        return not is_row and len(self._table.distinct(column)) >= 24 and self._table.counts_rows(column)

    def _number_periods(self, column: int) -> None:
        """Bare numbers are hours, or 715 for 07:15, or they count the periods of a day."""
        table, layout = self._table, self._layout
        cells = {cell.strip() for _, cell in table.cells([column])}
        numbers = {int(cell) for cell in cells if cell.isdecimal() and len(cell) <= 6}
        if 2 * len(numbers) < len(cells) or not numbers:
            return
        first, last = min(numbers), max(numbers)
        name = self._names[column]
        is_hour = names.HOURS.search(name) or not (names.PERIOD.search(name) or name in names.MINUTE)
        is_hhmm = last >= 100 or len(max(cells, key=len)) > 2 or not any(n % 5 for n in numbers)
        if (last <= 24 and is_hour) or (is_hhmm and 10 * sum(n % 100 >= 60 for n in numbers) < len(numbers)):
            return
        wraps = last >= 95 or len(table.distinct(layout.time[0])) > 1
        if first <= 1 and len(numbers) == last - first + 1 and len(numbers) in SLOTS_A_DAY and wraps:
            layout.style, layout.stamp = layout.style._replace(periods=range(first, last + 1)), "start"
            return
        days = [range(n, n + slots) for slots in SLOTS_A_DAY for n in (0, 1) if n <= first]
        raise self._ask(
            f"{table.listing([column])} holds numbers from {first} to {last}, not times of day; if they "
            "count the periods of a day, give --period-column, and the first and last in --periods",
            *({"period_column": table.spelled([column])[0], "periods": day} for day in days if last in day),
        )

    def _slots(self) -> bool:
        """The columns of a day, by their times in or above the header, or numbered as V00 to V95."""
        layout = self._layout
        free = [cell.column for cell in layout.cells] or self._where(lambda i: True)
        times: dict[int, int] = {}
        for titles in (self._table.header, self._table.above):
            if not times and len(clocks := [i for i in free if i < len(titles) and is_clock(titles[i])]) >= 4:
                try:
                    times = {i: DateTimeParser(None).time_of_day(titles[i])[0] for i in clocks}
                except ValueError:
                    continue
                times[clocks[-1]] = times[clocks[-1]] or DAY
                layout.stamp = "end" if times[clocks[-1]] == DAY else None
        for _, run in groupby(
            free if self._table.header_line else (), lambda i: names.family(self._names[i])
        ):
            numbers = {i: int(found[0]) for i in run if (found := re.search(r"\d{1,4}", self._names[i]))}
            if (
                not times
                and len(numbers) in SLOTS_A_DAY
                and {b - a for a, b in pairwise(numbers.values())} == {1}
            ):
                times, layout.stamp = {i: n * DAY // len(numbers) for n, i in enumerate(numbers)}, "start"
        if times:
            quantity = layout.cells[0].quantity if layout.cells else self._quantity
            layout.shape, layout.cells = (
                "daily",
                [ValueColumn(i, quantity, "", at) for i, at in times.items()],
            )
        return bool(times)
