"""What speaks against a column of numbers being traffic."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.files import names
from edgecast.files.columns import Column

ENOUGH = 20  # rows, to judge a column by its values
TOTAL = "a total of other columns"


def doubts(columns: Sequence[Column], quantity: str, named: bool) -> dict[Column, str]:
    """What else each doubtful column may be. `named` says that their names speak of the quantity."""
    if not columns:
        return {}
    values, titles = np.array([c.numbers() for c in columns]), [column.name for column in columns]
    several, filled = len(columns) > 1, np.nan_to_num(values)
    sums, whole = totals(filled), filled.sum(axis=0)
    alike, as_count, found = several and names.in_series(titles), quantity == "count" and not named, {}
    for n, (column, name, there) in enumerate(zip(columns, titles, ~np.isnan(values), strict=True)):
        is_other = names.CONDITION.search(name) or names.NOT_A_PLACE.fullmatch(name)
        vouched = alike or bool(names.A_PLACE.fullmatch(name))
        if several and (n in sums or names.TOTAL.search(name)):
            found[column] = TOTAL
        elif is_other and not named and not (alike and len(name) == 1):  # between J and L, K is no density
            found[column] = "something else, by the name"
        elif why := _by_values(values[n, there], (whole - filled[n])[there], as_count, vouched):
            found[column] = why
    sizes = {n: filled[n].sum() for n, column in enumerate(columns) if column not in found}
    most = max(sizes, key=sizes.__getitem__, default=0)
    for n, size in () if alike or named else sizes.items():
        quiet = names.MAY_BE_QUIET.search(titles[n]) or names.in_series([titles[n], titles[most]])
        if 0 < 4 * size < sizes[most] and not quiet:
            found[columns[n]] = "something else, as it is far smaller than the rest"
    return found


def is_running_sum(values: Floats) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return len(set(steps)) > ENOUGH / 2 and bool((steps >= 0).mean() > 0.97)


def _by_values(values: Floats, rest: Floats, as_count: bool, vouched: bool) -> str | None:
    """A place's name, or one in a series, vouches for a quiet or dead column, and for no other."""
    distinct, steps, beside_traffic = len(np.unique(values)), np.diff(values), len(np.unique(rest)) > 5
    fractions = 2 * np.count_nonzero(values % 1) > len(values) and not (vouched and (rest % 1).any())
    if as_count and (fractions or len(set(values[values < -1])) > 1):  # a lone -9 is a mark for missing
        return "a measurement other than a count"
    if vouched and distinct < 2 and not (beside_traffic and values.any()):
        return None
    if len(values) >= 4 and (distinct == 1 or ((steps == 1).all() and (not vouched or len(steps) >= ENOUGH))):
        return "an id or a row number"
    if is_running_sum(values) or (len(values) >= ENOUGH and not vouched and (steps >= 0).mean() > 0.97):
        return "an id or a running sum"
    if len(values) < ENOUGH:
        return None
    # A quiet lane has zeros, and now and then more than one vehicle, mostly when the others are busy.
    likeness = np.corrcoef(values, rest)[0, 1] if distinct > 1 and beside_traffic else 0
    follows = likeness * len(values) ** 0.5 > 2 or rest.mean() < 5
    quiet = not beside_traffic or (distinct > 2 and not values.min() and values.max() < 10 and follows)
    if distinct <= 5 and (rest.any() or values.min() > 0) and not (vouched and quiet):
        return "a code or a flag"
    if not as_count or distinct < 2 or not beside_traffic or (vouched and rest.mean() < 5):
        return None
    margin = 4 if likeness > 0.3 else 2.5 if likeness > -0.6 else 1.5  # speed falls as traffic rises
    if margin * values.std() / values.mean() < rest.std() / rest.mean():
        return "a speed, as it varies far less than the rest"
    return None if vouched or likeness > 0.3 else "something else, as it does not rise and fall with the rest"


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
