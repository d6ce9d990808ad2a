"""The layout as far as the user has stated it, and the whole layout in words."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from edgecast.engine.durations import DAY
from edgecast.engine.records import QUANTITIES
from edgecast.files import names
from edgecast.files.columns import Column, listing
from edgecast.files.stamps import StampStyle, has_date
from edgecast.files.table import Table

_PREFIXED = re.compile(rf"(?:({'|'.join(QUANTITIES)})=(?=.))?(.*)", re.DOTALL)


def state_layout(table: Table) -> None:
    layout, options = table.layout, table.options
    time, numbered = _stated(table, "time_columns"), _stated(table, "period_columns")
    if numbered and len(numbered) != len(options.periods):
        raise table.question(
            "each --period-column needs the numbers that it runs through, as in --periods 0-95",
            {"period_columns": (), "periods": (), "time_columns": table.spelled(*time)},
        )
    layout.time = sorted(time, key=lambda c: not (options.time_format or c.most(has_date)))
    layout.time = [c for c in layout.time if c not in numbered] + [*numbered]
    layout.style = StampStyle(options.time_format, options.date, options.periods if numbered else ())
    layout.detector = [*_stated(table, "detector_columns")]
    layout.skipped = [*_stated(table, "skip_columns")]
    values = _stated(table, "value_columns")
    for column, given in values.items():
        meaning = names.quantity_of(column.title)
        named = meaning[0] if meaning and not (options.quantity and len(values) == 1) else None
        column.quantity = given or named or options.quantity or "count"
    held = [column.quantity for column in values]
    layout.forecast = [quantity for quantity in options.quantities if quantity in held] or held[:1]
    table.stamp = "start" if options.periods else options.stamp
    if options.periods and not numbered:
        if len(values) != (needed := len(options.periods[0])):
            raise table.question(f"--periods needs --period-column, or {needed} columns in --value-column")
        for n, column in enumerate(values):
            column.seconds = n * DAY // needed
    layout.values = [*values]


def _stated(table: Table, option: str) -> dict[Column, str | None]:
    """Those that an option means, each with any quantity that it is given."""
    words, flag = getattr(table.options, option), "--" + option.replace("_", "-").removesuffix("s")
    free = set(table.free() if option == "value_columns" else table.columns)
    stated: dict[Column, str | None] = {}
    for word in words:
        prefixed = word not in table.header and _PREFIXED.fullmatch(word)
        quantity, name = prefixed.groups() if prefixed else (None, word)
        found, twins = _meant(table, name)
        if twins or not found:
            titles = {c.title.casefold(): c for c in table.columns}
            near = twins or [titles[title] for title in get_close_matches(name.casefold(), titles)]
            fixes = [word.removesuffix(name) + table.spelled(column)[0] for column in near]
            raise table.question(
                f"{flag}: {'more than one' if twins else 'no'} column is named {name!r}; {table.listing()}",
                *({option: tuple(fix if other == word else other for other in words)} for fix in fixes),
                {option: tuple(other for other in words if other != word)},
            )
        if free.isdisjoint(found):
            raise table.question(f"{flag}: {word!r} is given another use too", {option: ()})
        stated |= {column: quantity for column in found if column in free}
    return stated


def _meant(table: Table, name: str) -> tuple[list[Column], list[Column]]:
    """By name in any letter case, by number, as 3-6, or by a pattern. Then any that share the name."""
    numbers, named = re.fullmatch(r"#?([1-9]\d{0,6})(?:-(\d{1,7}))?", name), []
    for spelling in (str.strip, str.casefold, names.squeezed)[: 2 if numbers or "*" in name else 3]:
        if len(named := [c for c in table.columns if spelling(c.title) == spelling(name)]) == 1:
            return named, []
    if numbers and (last := int(numbers[2] or numbers[1])) <= len(table.columns):
        return table.columns[int(numbers[1]) - 1 : last], named
    return [c for c in table.columns if "*" in name and fnmatchcase(c.title.lower(), name.lower())], named


def label_values(table: Table) -> None:
    """Several columns of one quantity are a detector each. Those of another go with them in order."""
    first, *others = _by_quantity(table.layout.values).values()
    if any(len(group) != len(first) for group in others):
        raise table.question("--value-column: give as many columns for each quantity")
    titles = [column.title or f"column {column.at + 1}" for column in first]
    are_unique = len(set(titles)) == len(titles)
    for title, *columns in zip(titles, first, *others, strict=True) if len(first) > 1 else ():
        for column in columns:
            column.label = title if are_unique else f"{title} {columns[0].at + 1}"


def _by_quantity(values: Sequence[Column]) -> dict[str, list[Column]]:
    return {q: [c for c in values if c.quantity == q] for q in dict.fromkeys(c.quantity for c in values)}


def describe(table: Table) -> str:
    """Every column, taken or left."""
    layout, first = table.layout, table.layout.values[0]
    format_, date, periods, _ = layout.style
    time = " and ".join(filter(None, [date, listing(layout.time)])) + f" as {format_}" * bool(format_)
    parts = [f"time from {time}" + "".join(f", in periods {each[0]} to {each[-1]}" for each in periods)]
    parts += [f"detector from {listing(layout.detector)}"] * bool(layout.detector)
    each = "detector" if first.label else None if first.seconds is None else "time of day"
    for quantity, columns in _by_quantity(layout.values).items():
        what = f"quantity from {layout.naming}; values" if layout.naming else quantity
        parts.append(f"{what} from {listing(columns)}" + f", a column per {each}" * bool(each))
    left = sorted(table.free() + layout.skipped, key=lambda column: column.at)
    return "; ".join(parts + [f"left out {listing(left)}"] * bool(left))
