"""The detector and the values, if the user has not said. Without good evidence it is a question."""

from collections.abc import Callable

from edgecast.files import names
from edgecast.files.doubts import doubts, is_running_sum, numbers_in
from edgecast.files.layout import Layout, ValueColumn, set_values, stated_layout
from edgecast.files.notes import Answer, Question
from edgecast.files.numbers import is_missing, is_number
from edgecast.files.options import FileOptions
from edgecast.files.propose_time import TimeProposer
from edgecast.files.stamps import has_date
from edgecast.files.table import TextTable


def find_layout(table: TextTable, options: FileOptions) -> Layout:
    layout = stated_layout(table, options)
    TimeProposer(table, layout, options.quantity or "count").complete()
    _Proposer(table, layout, options).complete()
    return layout


class _Proposer:
    def __init__(self, table: TextTable, layout: Layout, options: FileOptions) -> None:
        self._table, self._layout, self._options = table, layout, options
        self._names = [names.plain(title) for title in table.header]
        self._unnamed = options.quantity or "count"

    def complete(self) -> None:
        layout = self._layout
        layout.detector = layout.detector or self._detector()
        if layout.shape == "daily":
            words = self._where(lambda i: not self._numeric(i) and not names.WEEKDAY.search(self._names[i]))
            if not layout.detector and len(words) == 1 and self._may_name(words[0]):
                layout.detector = words
        elif not layout.cells and {"quantity", "value"} <= set(self._names):
            layout.shape = "named"
            layout.cells = [ValueColumn(self._names.index(n), self._unnamed) for n in ("value", "quantity")]
        else:
            self._values()
            left = self._where(lambda i: self._table.most(i, str.strip) and self._repeats([i]))
            lone = len(left) == 1 and not layout.detector and self._may_name(left[0])
            if lone and self._repeats(layout.time) and not self._repeats(layout.time + left):
                layout.detector = left
        if not layout.detector:
            self._ask_about_labels()

    def _ask_about_labels(self) -> None:
        """Two roads whose rows never meet do not clash, and would pass for one."""
        table = self._table
        labels = self._where(lambda i: self._may_name(i) and self._repeats([i]) and self._is_label(i))
        # The sample may hold only the first road.
        seen = {i: table.distinct(i) for i in labels}
        for _, row in table.rows() if labels else ():
            for i in labels:
                if len(seen[i]) < 2 and len(row) == len(table.header) and row[i] not in ("", table.header[i]):
                    seen[i].add(row[i])
        if varied := [i for i in labels if len(seen[i] - {table.header[i]}) > 1]:
            raise table.text.notes.question(
                f"{table.listing(varied)} may tell detectors apart; give --detector-column or --skip-column",
                *({"detector_columns": table.spelled([i])} for i in varied[:3]),
                {"skip_columns": (*self._options.skip_columns, *table.spelled(varied))},
            )

    def _is_label(self, column: int) -> bool:
        name, cells = self._names[column], self._table.distinct(column)
        is_time = names.CALENDAR.fullmatch(name) or names.WEEKDAY.search(name) or names.TIME.search(name)
        return not is_time and all(
            (len(cell.strip()) > 1 or cell.isupper()) and not has_date(cell) for cell in cells
        )

    def _where(self, test: Callable[[int], object]) -> list[int]:
        return [i for i in self._table.left({*self._layout.taken(), *self._layout.skipped}) if test(i)]

    def _repeats(self, columns: list[int]) -> bool:
        rows = self._table.sample
        return len({tuple(row[i] for i in columns) for row in rows}) <= 0.75 * len(rows)

    def _numeric(self, column: int) -> bool:
        return not self._table.most(column, lambda cell: not is_number(cell) and not is_missing(cell))

    def _may_name(self, column: int) -> bool:
        return not self._numeric(column) and not names.CONDITION.search(self._names[column])

    def _detector(self) -> list[int]:
        if own := self._where(lambda i: self._names[i] == "detector"):
            return own[:1]
        found: dict[str, list[tuple[bool, int]]] = {}
        has_values = self._layout.cells or self._where(lambda i: names.quantity_of(self._names[i]))
        for column in self._where(lambda i: not names.quantity_of(self._names[i])):
            kind = names.id_kind(self._names[column])
            place = names.PLACE.fullmatch(self._names[column])
            if not has_values and place and self._numeric(column):
                continue  # the numbers under North Station are its counts
            # An id repeats, which the counts under Sensor and the row numbers under Counter do not.
            varies = kind and len(self._table.distinct(column)) > 2 and self._numeric(column)
            unlike_an_id = (place and self._layout.cells) or not self._repeats([column])
            if varies and unlike_an_id and not self._repeats(self._layout.time):
                continue
            if kind and self._table.most(column, str.strip):
                found.setdefault(kind[0], []).append((kind[1], column))
        if "detector" in found:
            found.pop("place", None)
        columns = [min(found[kind])[1] for kind in names.ID_KINDS if kind in found]
        return columns or self._where(lambda i: names.ID.fullmatch(self._names[i]) and self._repeats([i]))[:1]

    def _values(self) -> None:
        table, layout, options = self._table, self._layout, self._options
        ranked: dict[str, list[tuple[int, int]]] = {}
        for column in self._where(lambda i: True):
            meaning = names.quantity_of(table.header[column])
            if meaning and (meaning[1] == 0 or self._has_numbers(column)):
                ranked.setdefault(meaning[0], []).append((meaning[1], column))
        best = {q: [column for rank, column in found if rank == min(found)[0]] for q, found in ranked.items()}
        if not layout.cells:
            wanted = [options.quantity] if options.quantity else options.quantities
            main = next((quantity for quantity in wanted if quantity in best), None)
            named = {i for found in ranked.values() for _, i in found}
            if main and min(ranked[main])[0] == 2:
                # Beside "heavy vehicles", "cars" is traffic too.
                others = self._numbers_besides(named)
                doubted = doubts(table, best[main] + others, main, named=False)
                if rivals := [i for i in others if i not in doubted]:
                    raise self._which(main, best[main] + rivals, {}, together=not layout.detector)
                columns = self._if_sound(best[main], main, not layout.detector, named=True)
            elif main and len(columns := best[main]) > 1:
                raise self._which(main, columns, {}, together=False)
            elif main == "count" and is_running_sum(numbers_in(table, columns)[0]):
                raise self._which(
                    main, columns, {columns[0]: "a running sum, which is no count"}, together=False
                )
            elif not main:
                columns = self._unnamed_values(named, best)
            set_values(table, layout, [ValueColumn(i, main or self._unnamed) for i in columns])
        if layout.shape == "long":
            held = {cell.quantity for cell in layout.cells}
            layout.cells += [
                ValueColumn(at[0], q) for q, at in best.items() if len(at) == 1 and q not in held
            ]

    def _has_numbers(self, column: int) -> bool:
        """A detector may be silent for the whole sample, but a column of flags has no number anywhere."""
        return self._numeric(column) and (
            not any(cell.strip() for cell in self._table.distinct(column))
            or any(map(is_number, self._table.distinct(column)))
            or column in self._table.with_numbers
        )

    def _numbers_besides(self, named: set[int]) -> list[int]:
        table = self._table
        return self._where(
            lambda i: (
                i not in named
                and self._has_numbers(i)
                and not names.CALENDAR.fullmatch(self._names[i])
                and not (names.ROW_NUMBER.fullmatch(self._names[i]) and table.counts_rows(i))
            )
        )

    def _unnamed_values(self, named: set[int], best: dict[str, list[int]]) -> list[int]:
        table, has_detector = self._table, bool(self._layout.detector)
        left = self._numbers_besides(named)
        if not left and "speed" in best and not self._options.quantity:
            raise table.text.notes.question(
                "speeds are forecast on request: give --quantity speed", {"quantity": "speed"}
            )
        plain = [i for i in left if names.ANY_VALUE.fullmatch(self._names[i])]
        if len(plain) == 1 and (has_detector or len(left) == 1):
            left = plain
        else:
            self._if_sound(left, self._unnamed, not has_detector and not best and table.header_line > 0)
        if not self._options.quantity:
            table.text.notes.say("no name says what the values are, so counts were assumed; see --quantity")
        return left

    def _if_sound(self, columns: list[int], quantity: str, several: bool, named: bool = False) -> list[int]:
        """These columns, if nothing speaks against them. `several` lets each be a detector."""
        doubted = doubts(self._table, columns, quantity, named)
        if columns and not doubted and (len(columns) == 1 or several):
            return columns
        raise self._which(quantity, columns, doubted, together=named or not self._layout.detector)

    def _which(self, quantity: str, columns: list[int], doubted: dict[int, str], together: bool) -> Question:
        table = self._table
        problem = f"found no column for the {quantity}; {table.listing()}"
        if columns:
            problem = f"the {quantity} could be in {'any of ' * (len(columns) > 1)}{table.listing(columns)}"
        for why in dict.fromkeys(doubted.values()):
            problem += f"; {table.listing([i for i in doubted if doubted[i] == why])} may be {why}"
        sound = [i for i in columns if i not in doubted]
        total = [i for i in doubted if "total" in doubted[i]][:1]
        singles = [[i] for i in (sound or columns)[:3]]
        # A few doubts may be unfounded, so all of the columns are an answer too.
        every = [] if 0 < 2 * len(sound) < len(doubted) else columns
        first = together and (sound or table.header_line)
        choices = [total, sound, every, *singles] if first else [total, *singles, sound, every]
        stated: Answer = {} if quantity == self._unnamed else {"quantity": quantity}
        return table.text.notes.question(
            f"{problem}. Name each column to forecast with --value-column, or others with --skip-column",
            *({"value_columns": table.spelled(choice), **stated} for choice in choices if choice),
        )
