"""Whether 04/01/2016 is in January or in April."""

from collections.abc import Sequence

from edgecast.files.input_file import quoted
from edgecast.files.stamps import EITHER_ORDER, YEAR_LAST
from edgecast.files.table import Table


def settle_day_order(tables: Sequence[Table]) -> None:
    """By a file's own dates, or else by those of others with the same header."""
    doubts = {table: doubt for table in tables if table.day_first is None and (doubt := _prove(table))}
    for table, date in doubts.items():
        proven = {t.day_first for t in tables if t.header == table.header} - {None}
        if len(proven) != 1:
            raise table.question(
                f"{date} could have the day or the month first, and no other date shows which; "
                "give --day-first or --month-first",
                *EITHER_ORDER,
            )
        table.day_first = proven.pop()


def _prove(table: Table) -> str | None:
    """Set the order if the dates prove it. Returns a date that is left in doubt."""
    style, column = table.layout.style, table.layout.time[:1]
    if style.format or style.date or not any(map(YEAR_LAST.search, column[0].distinct)):
        return None
    lines: dict[tuple[str, ...], int] = {}  # where each date first is
    for line, cell in table.cells(*column):
        if match := YEAR_LAST.search(cell):
            lines.setdefault(match.group(0, 1, 3, 4), line)
    years = {year for *_, year in lines}
    if len({first for _, first, *_ in lines}) < len(years) and all(len(year) == 2 for year in years):
        raise table.question(
            "the dates seem to begin with a two-digit year; give their order with --time-format",
            *({"time_format": mark.join(["%y", "%m", "%d"])} for mark in "-/."),
        )
    proofs, unclear = dict[bool, str](), dict[str, int]()
    for (date, first, second, _), line in lines.items():
        low, high = sorted([int(first), int(second)])
        if 1 <= low <= 12 < high <= 31:
            proofs.setdefault(high == int(first), f"{quoted(date)} on line {line}")
        elif low != high:
            unclear[date] = line
    if len(proofs) > 1:
        raise table.question(
            f"{proofs[True]} has the day first, but {proofs[False]} the month; correct the file, or give "
            "--day-first or --month-first to skip the others",
            *EITHER_ORDER,
        )
    if not proofs and unclear and all("." in date for date in unclear):
        table.said.append("dates with dots are read day first")
        proofs[True] = ""
    table.day_first = next(iter(proofs), None)
    return next((f"line {line}: {quoted(date)}" for date, line in unclear.items() if not proofs), None)
