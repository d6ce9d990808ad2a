"""The detector and the values, if the user has not said. Without good evidence it is a question."""

from collections import defaultdict

from edgecast.files import names
from edgecast.files.columns import Column, listing, repeat
from edgecast.files.doubts import TOTAL, doubts, is_running_sum
from edgecast.files.layout import label_values
from edgecast.files.numbers import is_number, roughly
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
        words = words if repeat(*layout.time) and not repeat(*layout.time, *words) else []
    if len(words) == 1 and not (layout.detector or words[0].numeric or names.CONDITION.search(words[0].name)):
        layout.detector = words
    elif not stated:
        _ask_about_labels(table)


def _detector(table: Table) -> list[Column]:
    if own := table.free(lambda c: c.name == "detector"):
        return own[:1]
    layout, found = table.layout, defaultdict[str, list[Column]](list)
    ids = table.free(lambda c: c.filled and names.id_kind(c.name)[0])
    has_values = layout.values or table.free(lambda c: c not in ids and names.quantity_of(c.title))
    for column in ids:
        place, size = names.PLACE.fullmatch(column.name), len(column.distinct)
        if names.quantity_of(column.title):  # Count Station has few numbers or keeps them; Speed Sensor not
            is_id = column.is_like_id(layout.time)
        elif place and not has_values:  # the numbers under North Station are its counts
            is_id = False
        else:  # an id repeats, which the counts under Sensor and the row numbers under Counter do not
            is_id = size <= 2 or repeat(*layout.time) or (repeat(column) and not (place and layout.values))
        if is_id or not column.numeric:
            found[names.id_kind(column.name)[0]].append(column)
    if "detector" in found:
        found.pop("place", None)
    columns = [min(found[k], key=lambda c: names.id_kind(c.name)[1]) for k in names.ID_KINDS if k in found]
    return columns or table.free(lambda c: names.ID.fullmatch(c.name) and repeat(c))[:1]


def _ask_about_labels(table: Table) -> None:
    """Two roads whose rows never meet do not clash, and would pass for one."""
    ids, suspects = table.layout.detector, table.free(_may_be_label)
    if any(names.id_kind(column.name)[0] not in ("direction", "lane") for column in ids):
        suspects = [column for column in suspects if names.ROAD.fullmatch(column.name)]
    # The sample may hold only the first road. By column and id: the first few values that follow each other.
    turns = defaultdict[tuple[Column, tuple[str, ...]], list[str]](list)
    for _, row in table.lines() if suspects else ():
        for column in suspects if len(row) == len(table.header) else ():
            seen, cell = turns[column, tuple(row[c.at] for c in ids)], row[column.at].strip()
            if len(seen) < 50 and cell not in ("", column.title, *seen[-1:]):
                seen.append(cell)
    if varied := [*{column: None for (column, _), seen in turns.items() if _are_labels(column, seen)}]:
        raise table.question(
            f"{listing(varied)} may tell detectors apart; give --detector-column or --skip-column",
            *({"detector_columns": table.spelled(column, *ids)} for column in varied[:3]),
            {"skip_columns": table.spelled(*table.layout.skipped, *varied)},
        )


def _may_be_label(column: Column) -> bool:
    is_other = names.NO_ID.search(column.name) or names.quantity_of(column.title) or column.most(has_date)
    are_words = all(len(cell.strip()) > 1 or cell.isupper() for cell in column.filled)
    return bool(column.filled) and repeat(column) and not is_other and (column.numeric or are_words)


def _are_labels(column: Column, turns: list[str]) -> bool:
    """Unlike a measurement, a road's number does not come back, or else it takes turns with a few others."""
    if not column.numeric:
        return len(turns) > 1
    numbers = {number for number in map(roughly, turns) if number >= 0}
    if len(numbers) < 2 or any(number % 1 for number in numbers):
        return False
    like_ids = min(numbers) >= 100 or bool(names.ROAD.fullmatch(column.name) or names.KEY.search(column.name))
    return len(numbers) == len(turns) or (like_ids and len(numbers) <= len(turns) / 3 + 1)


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
        if not main:
            layout.values = _unnamed_values(table, best)
        elif min(ranked[main].values()) < 2:  # it is named as the measurement of all traffic
            doubted = {c: "a running sum" for c in best[main] if is_running_sum(c.numbers())}
            layout.values = _if_sound(table, best[main], main, doubted if main == "count" else {}, False)
        else:  # beside "heavy vehicles", "cars" is traffic too
            others = _unnamed(table)
            doubted = doubts(best[main] + others, main, named=False)
            rivals = [column for column in others if column not in doubted]
            columns, several = best[main] + rivals, not (layout.detector or rivals)
            layout.values = _if_sound(table, columns, main, doubts(columns, main, named=True), several)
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
    left = table.free(lambda c: not (c.quantity or names.CALENDAR.fullmatch(c.name)))
    left = [c for c in left if not (names.ROW_NUMBER.fullmatch(c.name) and c.counts_rows())]
    return [column for column in left if _has_numbers(table, column)]


def _unnamed_values(table: Table, best: dict[str, list[Column]]) -> list[Column]:
    left, quantity, has_detector = _unnamed(table), table.options.quantity or "count", table.layout.detector
    if not table.options.quantity:
        if not left and "speed" in best:
            raise table.question("speeds are read on request: give --quantity speed", {"quantity": "speed"})
        table.said.append("no name says what the values are, so counts were assumed; see --quantity")
    plain = [column for column in left if names.ANY_VALUE.fullmatch(column.name)]
    if len(plain) == 1 and (has_detector or len(left) == 1):
        return _if_sound(table, plain, quantity, {}, several=False)
    several = table.header_line > 0 and not (has_detector or best)
    return _if_sound(table, left, quantity, doubts(left, quantity, named=False), several)


def _if_sound(
    table: Table, columns: list[Column], quantity: str, doubted: dict[Column, str], several: bool
) -> list[Column]:
    """These columns, if nothing speaks against them. `several` lets each be a detector."""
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
    likely = sound or [c for c in columns if ", as it" in doubted[c]] or columns  # those only unlike the rest
    singles = [[column] for column in likely[:3]]
    series = [[c for c in likely if names.family(c.name) == names.family(one.name)] for (one,) in singles]
    # A few doubts may be unfounded, so all of the columns are an answer too.
    groups = [
        sound or likely,
        *(s for s in series if len(s) > 1),
        [] if 0 < 2 * len(sound) < len(doubted) else columns,
    ]
    together = not table.layout.detector and (sound or table.header_line)
    stated = {} if quantity == (table.options.quantity or "count") else {"quantity": quantity}
    choices = filter(None, [total, *(groups + singles if together else singles + groups)])
    raise table.question(
        f"{problem}. Name each column to forecast with --value-column, or others with --skip-column",
        *({"value_columns": table.spelled(*choice), **stated} for choice in choices),
    )
