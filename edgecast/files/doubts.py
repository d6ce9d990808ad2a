"""What speaks against a column of numbers being traffic."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.files import names
from edgecast.files.columns import Column
from edgecast.files.numbers import roughly

ENOUGH = 20  # rows, to judge a column by its values
TOTAL = "a total of other columns"


def doubts(columns: Sequence[Column], quantity: str, named: bool) -> dict[Column, str]:
    """What else each doubtful column may be. `named` says that their names speak of the quantity."""
    values = np.array([list(map(roughly, column.cells)) for column in columns], ndmin=2)
    several, filled = len(columns) > 1, np.nan_to_num(values)
    sums, whole = totals(filled), filled.sum(axis=0)
    alike = several and names.in_series([column.name for column in columns])
    found = {}
    for n, column in enumerate(columns):
        name, there = column.name, ~np.isnan(values[n])
        is_letter = alike and len(name) == 1  # between J and L, K is no density
        if several and (n in sums or names.TOTAL.search(name)):
            found[column] = TOTAL
        elif not (named or is_letter) and (names.CONDITION.search(name) or names.NOT_A_PLACE.fullmatch(name)):
            found[column] = "something else, by the name"
        else:
            own, rest = values[n, there], (whole - filled[n])[there]
            vouched = alike or bool(names.A_PLACE.fullmatch(name))
            why = _rising(own) if quantity == "count" or several or not named else None
            if several or not named:
                why = why or _by_values(own, rest, quantity == "count" and not named, vouched, alike)
            found |= {column: why} if why else {}
    sizes = {column: filled[n].sum() for n, column in enumerate(columns) if column not in found}
    largest = max(sizes, key=sizes.__getitem__, default=None)
    for column in sizes if not (alike or named) else ():
        quiet = names.MAY_BE_QUIET.search(column.name) or (
            largest and names.in_series([column.name, largest.name])
        )
        if 0 < 4 * sizes[column] < max(sizes.values()) and not quiet:
            found[column] = "something else, as it is far smaller than the rest"
    return found


def _rising(values: Floats) -> str | None:
    steps = np.diff(values)
    return "a running sum" if len(set(steps)) > ENOUGH / 2 and (steps >= 0).mean() > 0.97 else None


def _by_values(values: Floats, rest: Floats, as_count: bool, vouched: bool, alike: bool) -> str | None:
    """A name that is a place's or in a series vouches for a quiet, dead or stuck column, and for no other."""
    distinct, steps = len(np.unique(values)), np.diff(values)
    fractions = 2 * np.count_nonzero(values % 1) > len(values) and not (alike and (rest % 1).any())
    if as_count and (fractions or len(set(values[values < -1])) > 1):  # a lone -9 is a mark for missing
        return "a measurement other than a count"
    if vouched and distinct < 2 and not (distinct and rest.std() and values[0] > rest.max()):
        return None
    if len(values) >= 4 and (distinct == 1 or ((steps == 1).all() and not vouched)):
        return "an id or a row number"
    if len(values) < ENOUGH:
        return None
    # A quiet lane has zeros, and now and then more than one vehicle.
    is_quiet = vouched and (
        not rest.std() or len(np.unique(rest)) <= 5 or (distinct > 2 and not values.min())
    )
    if distinct <= 5 and (rest.any() or values.min() > 0) and not is_quiet:
        return "a code or a flag"
    if not vouched and (steps >= 0).mean() > 0.97:
        return "an id or a running sum"
    if as_count and not vouched and rest.std() and np.corrcoef(values, rest)[0, 1] < 0.3:
        return "something else, as it does not rise and fall with the rest"
    if as_count and rest.any() and 4 * values.std() / values.mean() < rest.std() / rest.mean():
        return "a speed, as it varies far less than the rest"
    return None


def totals(values: Floats) -> set[int]:
    """The rows that are the sum of all others, or of two or more side by side next to them."""
    live = np.flatnonzero(values.any(axis=1)).tolist()
    sums = np.vstack([np.zeros(values.shape[1]), values[live].cumsum(axis=0)])
    place, found = {row.tobytes(): n for n, row in enumerate(sums)}, set()
    for n, row in enumerate(values[live] if len(live) > 2 else ()):
        first, last = place.get((sums[n] - row).tobytes(), n), place.get((sums[n + 1] + row).tobytes(), n)
        if first < n - 1 or last > n + 2 or np.allclose(2 * row, sums[-1], rtol=0.01):
            found |= {live[n]} if np.count_nonzero(row) > 1 and np.ptp(row) else set()
    return found
