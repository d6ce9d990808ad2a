"""The detector and the values, if the user has not said. Without good evidence it is a question."""

from collections import defaultdict

from edgecast.files import names
from edgecast.files.columns import Column, listing, repeat
from edgecast.files.doubts import TOTAL, doubts
from edgecast.files.layout import label_values
from edgecast.files.numbers import is_number
from edgecast.files.stamps import has_date
from edgecast.files.table import Table


def propose_series(table: Table) -> None:
    layout, stated = table.layout, bool(table.layout.detector)
    layout.detector = layout.detector or _detector(table)
    by_name = {column.name: column for column in table.columns}
    if layout.values and layout.values[0].seconds is not None:
        words = table.free(lambda c: not c.numeric and not names.WEEKDAY.search(c.name))
    elif not layout.values and {"quantity", "value"} <= by_name.keys():
        layout.values, layout.naming, words = [by_name["value"]], by_name["quantity"], []
        by_name["value"].quantity = table.options.quantity or "count"
    else:
        _values(table)
        words = table.free(lambda c: c.filled and repeat(c))
        words *= repeat(*layout.time) and not repeat(*layout.time, *words)
    if len(words) == 1 and not (layout.detector or words[0].numeric or names.CONDITION.search(words[0].name)):
        layout.detector = words
    elif not stated and all(names.id_kind(c.name)[0] in ("direction", "lane") for c in layout.detector):
        _ask_about_labels(table)


def _detector(table: Table) -> list[Column]:
    if own := table.free(lambda c: c.name == "detector"):
        return own[:1]
    layout, found = table.layout, defaultdict[str, list[Column]](list)
    has_values = layout.values or table.free(
        lambda c: names.quantity_of(c.title) and not names.id_kind(c.name)[0]
    )
    for column in table.free(lambda c: c.filled and names.id_kind(c.name)[0]):
        place = names.PLACE.fullmatch(column.name)
        if column.numeric and place and not has_values and not names.quantity_of(column.title):
            continue  # the numbers under North Station are its counts
        # An id repeats, which the counts under Sensor and the row numbers under Counter do not.
        unlike_an_id = len(column.distinct) > 2 and ((place and layout.values) or not repeat(column))
        if not (column.numeric and unlike_an_id and not repeat(*layout.time)):
            found[names.id_kind(column.name)[0]].append(column)
    kinds = [
        kind for kind in names.ID_KINDS if kind in found and (kind != "place" or "detector" not in found)
    ]
    columns = [min(found[kind], key=lambda c: names.id_kind(c.name)[1]) for kind in kinds]
    return columns or table.free(lambda c: names.ID.fullmatch(c.name) and repeat(c))[:1]


def may_be_id(column: Column) -> bool:
    return not (names.NO_ID.search(column.name) or names.quantity_of(column.title) or column.most(has_date))


def _ask_about_labels(table: Table) -> None:
    """Two roads whose rows never meet do not clash, and would pass for one."""
    ids, suspects = table.layout.detector, table.free(lambda c: c.filled and repeat(c) and may_be_id(c))
    suspects = [
        c for c in suspects if all(len(s.strip()) > 1 or s.isupper() or c.numeric for s in c.distinct)
    ]
    # The sample may hold only the first road. By column and id: the first few values that follow each other.
    turns = defaultdict[tuple[Column, tuple[str, ...]], list[str]](list)
    for _, row in table.lines() if suspects else ():
        for column in suspects if len(row) == len(table.header) else ():
            seen, cell = turns[column, tuple(row[c.at] for c in ids)], row[column.at].strip()
            if len(seen) < 50 and cell not in ("", column.title, *seen[-1:]):
                seen.append(cell)
    found = {column for (column, _), seen in turns.items() if len(seen) > 1 and _are_labels(column, seen)}
    if varied := [column for column in suspects if column in found]:
        raise table.question(
            f"{listing(varied)} may tell detectors apart; give --detector-column or --skip-column",
            *({"detector_columns": table.spelled(column, *ids)} for column in varied[:3]),
            {"skip_columns": table.spelled(*table.layout.skipped, *varied)},
        )


def _are_labels(column: Column, turns: list[str]) -> bool:
    """Unlike a measurement, a road's number does not come back, or else it takes turns with a few others."""
    if not column.numeric or not all(cell.isdecimal() and int(cell[:9]) for cell in turns):
        return not column.numeric
    distinct = len(set(turns))
    is_long = min(map(len, turns)) > 2 or bool(names.ROAD_NUMBER.search(column.name))
    return distinct == len(turns) or (is_long and 3 * distinct <= len(turns) + 3)


def _values(table: Table) -> None:
    layout, options = table.layout, table.options
    ranked = defaultdict[str, dict[Column, int]](dict)
    for column in table.free():
        if (meaning := names.quantity_of(column.title)) and (not meaning[1] or _has_numbers(table, column)):
            column.quantity, ranked[meaning[0]][column] = meaning
    best = {q: [c for c in ranks if ranks[c] == min(ranks.values())] for q, ranks in ranked.items()}
    if not layout.values:
        wanted = [options.quantity] if options.quantity else options.quantities
        main = next((quantity for quantity in wanted if quantity in best), None)
        if main and min(ranked[main].values()) < 2:  # it is named as the measurement of all traffic
            layout.values = _if_sound(table, best[main], main, named=True, several=False)
        elif main:  # beside "heavy vehicles", "cars" is traffic too
            others = _unnamed(table)
            doubted = doubts(best[main] + others, main, named=False)
            rivals = [column for column in others if column not in doubted]
            layout.values = _if_sound(table, best[main] + rivals, main, True, not (layout.detector or rivals))
        else:
            layout.values = _unnamed_values(table, best)
    label_values(table)
    held = {column.quantity for column in layout.values}
    if not layout.values[0].label:
        layout.values += [found[0] for q, found in best.items() if len(found) == 1 and q not in held]


def _has_numbers(table: Table, column: Column) -> bool:
    return column.numeric and (
        not column.filled or any(map(is_number, column.distinct)) or column not in table.without_numbers
    )


def _unnamed(table: Table) -> list[Column]:
    """Columns of numbers whose names give no quantity, but for the calendar and the rows' numbers."""
    left = table.free(
        lambda c: not c.quantity and not names.CALENDAR.fullmatch(c.name) and _has_numbers(table, c)
    )
    return [c for c in left if not (names.ROW_NUMBER.fullmatch(c.name) and c.counts_rows())]


def _unnamed_values(table: Table, best: dict[str, list[Column]]) -> list[Column]:
    left, quantity, has_detector = _unnamed(table), table.options.quantity, bool(table.layout.detector)
    if not quantity:
        if not left and "speed" in best:
            raise table.question(
                "speeds are forecast on request: give --quantity speed", {"quantity": "speed"}
            )
        table.said.append("no name says what the values are, so counts were assumed; see --quantity")
    plain = [column for column in left if names.ANY_VALUE.fullmatch(column.name)]
    if len(plain) == 1 and (has_detector or len(left) == 1):
        plain[0].quantity = quantity or "count"
        return plain
    return _if_sound(
        table, left, quantity or "count", False, not (has_detector or best) and table.header_line > 0
    )


def _if_sound(table: Table, columns: list[Column], quantity: str, named: bool, several: bool) -> list[Column]:
    """These columns, if nothing speaks against them. `several` lets each be a detector."""
    doubted = doubts(columns, quantity, named)
    if columns and not doubted and (len(columns) == 1 or several):
        for column in columns:
            column.quantity = quantity
        return columns
    problem = f"found no column for the {quantity}; {table.listing()}"
    if columns:
        problem = f"the {quantity} could be in {'any of ' * (len(columns) > 1)}{listing(columns)}"
    for why in dict.fromkeys(doubted.values()):
        problem += f"; {listing([c for c in doubted if doubted[c] == why])} may be {why}"
    sound, total = [c for c in columns if c not in doubted], [c for c in doubted if doubted[c] == TOTAL][:1]
    singles = [[column] for column in (sound or columns)[:3]]
    # A few doubts may be unfounded, so all of the columns are an answer too.
    groups = [sound, [] if 0 < 2 * len(sound) < len(doubted) else columns]
    together = not table.layout.detector and (sound or table.header_line)
    stated = {} if quantity == (table.options.quantity or "count") else {"quantity": quantity}
    choices = filter(None, [total, *(groups + singles if together else singles + groups)])
    raise table.question(
        f"{problem}. Name each column to forecast with --value-column, or others with --skip-column",
        *({"value_columns": table.spelled(*choice), **stated} for choice in choices),
    )
