"""What speaks against a column of numbers being traffic."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.files import names
from edgecast.files.numbers import roughly
from edgecast.files.table import TextTable

ENOUGH = 20  # rows, to judge a column by its values


def doubts(table: TextTable, columns: Sequence[int], quantity: str, named: bool) -> dict[int, str]:
    """What else each doubtful column may be. `named` says that their names speak of the quantity."""
    titles = [names.plain(table.header[i]) for i in columns]
    values = numbers_in(table, columns)
    several, filled = len(columns) > 1, np.nan_to_num(values)
    totals, whole = _totals(filled), filled.sum(axis=0)
    # D1, D2 and D3 vouch for one another, so one of them may be dead.
    alike = several and table.header_line > 0 and names.in_series(titles)
    as_count, found = quantity == "count" and not named and not alike, {}
    for n, (column, title) in enumerate(zip(columns, titles, strict=True)):
        vouched = alike or bool(names.A_PLACE.fullmatch(title))
        if several and (n in totals or names.TOTAL.search(title)):
            found[column] = "a total of other columns"
        elif not named and (names.CONDITION.search(title) or names.NOT_A_PLACE.fullmatch(title)):
            found[column] = "something else, by the name"
        elif why := _by_values(values[n], whole - filled[n], as_count, vouched):
            found[column] = why
    sizes = {n: filled[n].sum() for n, column in enumerate(columns) if column not in found}
    most = max(sizes, key=sizes.__getitem__, default=0)
    for n, size in () if alike or named else sizes.items():
        quiet = names.MAY_BE_QUIET.search(titles[n]) or names.in_series([titles[n], titles[most]])
        if 0 < 4 * size < sizes[most] and not quiet:
            found[columns[n]] = "something else, as it is far smaller than the rest"
    return found


def numbers_in(table: TextTable, columns: Sequence[int]) -> Floats:
    return np.array([[roughly(row[i]) for row in table.sample] for i in columns], ndmin=2)


def is_running_sum(column: Floats) -> bool:
    steps = np.diff(column[~np.isnan(column)])
    return len(set(steps)) > ENOUGH / 2 and bool((steps >= 0).mean() > 0.97)


def _by_values(column: Floats, others: Floats, as_count: bool, vouched: bool) -> str | None:
    there = ~np.isnan(column)
    values, others = column[there], others[there]
    distinct, steps = len(np.unique(values)), np.diff(values)
    # One negative value, such as -9, is a mark for missing.
    if as_count and (2 * np.count_nonzero(values % 1) > len(values) or len(set(values[values < -1])) > 1):
        return "a measurement other than a count"
    towers = distinct == 1 and others.std() and values[0] > others.max()
    if vouched and not towers:
        return "a running sum" if is_running_sum(values) else None
    if len(values) >= 4 and (distinct == 1 or (steps == 1).all()):
        return "an id or a row number"
    if len(values) < ENOUGH:
        return None
    if distinct <= 5 and (others.any() or values.min() > 0):
        return "a code or a flag"
    if (steps >= 0).mean() > 0.97:
        return "an id or a running sum"
    if as_count and others.std() and np.corrcoef(values, others)[0, 1] < 0.3:
        return "something else, as it does not rise and fall with the rest"
    if as_count and others.any() and 4 * values.std() / values.mean() < others.std() / others.mean():
        return "a speed, as it varies far less than the rest"
    return None


def _totals(values: Floats) -> set[int]:
    """Those that are the sum of all others, or of two or more columns side by side next to them."""
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    live = np.count_nonzero(values.any(axis=1))
    place = {row.tobytes(): n for n, row in enumerate(sums)}
    return {
        n
        for n, row in enumerate(values)
        if live > 2
        and np.count_nonzero(row) > 1
        and np.ptp(row)
        and (
            np.allclose(2 * row, sums[-1], rtol=0.01)
            or place.get((sums[n] - row).tobytes(), n) < n - 1
            or place.get((sums[n + 1] + row).tobytes(), n) > n + 2
        )
    }
