"""Changes to the log that an operator asks for. Each function is one short transaction."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, TypeVar

from edgecast.engine.intake.binning import bin_of_readings, end_of, parts_of, reading_of, renamed, values_of
from edgecast.engine.records import NO_VALUES, OK, Bin
from edgecast.engine.settings import MAX_INTERVAL
from edgecast.formats.corrections import Deletion
from edgecast.store import rows
from edgecast.store.rows import AlertRow, ChanceRow, ForecastRow, MarkedBin, NameIds
from edgecast.store.schema import TIME_COLUMNS

T = TypeVar("T")
END_OF_TIME = 1 << 62
_ROWS_A_STEP = 20_000

# What became of a bin: it was new, replaced an earlier import, was there already, or was left because the
# log has another value there, or has that time in intervals of another length.
Outcome = Literal["taken", "corrected", "same", "other_value", "other_interval"]
Span = tuple[int, int]  # from a time, and before another
RowEdit = Callable[[sqlite3.Connection, Span], Counter[str]]


def add_bins(
    connection: sqlite3.Connection,
    bins: Sequence[MarkedBin],
    correct: bool = True,
    on_put: Callable[[MarkedBin], None] = lambda marked: None,
) -> list[Outcome]:
    """Fill in what the log lacks. With `correct`, values that were themselves imported give way."""
    names, outcomes = NameIds(connection), []
    logged = _logged_around(connection, [marked.bin for marked in bins], names)
    for new in bins:
        start, detector, end = new.bin.start, new.bin.detector, _end(new.bin)
        near = (
            old for hour in range(-2, 2) for old in logged.get((detector, start // MAX_INTERVAL + hour), ())
        )
        overlapping = [old for old in near if old.bin.start < end and _end(old.bin) > start]
        outcome, result = _combined(overlapping, new, correct)
        if result is not None:
            put_bin(connection, result, names)
            on_put(result)
            same_hour = logged[detector, start // MAX_INTERVAL]
            same_hour[:] = [*(old for old in same_hour if old.bin.start != start), result]
        outcomes.append(outcome)
    return outcomes


def add_forecasts(connection: sqlite3.Connection, forecasts: Sequence[ForecastRow]) -> int:
    """Returns how many were new."""
    names = NameIds(connection)
    keyed = [
        (origin, names[detector], names[quantity], *numbers, names.quality(quality))
        for origin, detector, quantity, *numbers, quality in forecasts
    ]
    return connection.executemany(rows.INSERT_FORECAST.replace("REPLACE", "IGNORE"), keyed).rowcount


def add_alerts(
    connection: sqlite3.Connection, alerts: Sequence[AlertRow], chances: Sequence[ChanceRow]
) -> int:
    """Returns how many rows were new."""
    names = NameIds(connection)
    keyed = [row.with_ids(names) for row in chances]
    added = connection.executemany(rows.INSERT_CHANCE.replace("REPLACE", "IGNORE"), keyed).rowcount
    return added + connection.executemany(rows.INSERT_ALERT.replace("REPLACE", "IGNORE"), alerts).rowcount


def row_edits(detector: str, new_name: str | None, delete: Deletion) -> dict[str, RowEdit]:
    """What `rename` or `forget` does, by table."""
    if new_name is not None:
        renames = {"bin": rename_bins, "forecast": rename_forecasts}
        return {table: partial(rename, old=detector, new=new_name) for table, rename in renames.items()}
    if delete == "nothing":
        return {"bin": partial(forget_bins, detector=detector)}
    tables = ["bin"] if delete == "imported" else ["bin", "forecast"]
    return {
        t: partial(delete_rows, detector=detector, table=t, only_imported=delete == "imported")
        for t in tables
    }


def edit_before(
    end: int, table: str, edit: RowEdit, connection: sqlite3.Connection
) -> tuple[int, Counter[str]]:
    """Edit as much of a table as one step may, and say where that began: -END_OF_TIME for the last step."""
    time = TIME_COLUMNS[table]
    query = f"SELECT {time} FROM {table} WHERE {time} < ? ORDER BY 1 DESC LIMIT 1 OFFSET {_ROWS_A_STEP}"
    (first,) = connection.execute(query, (end,)).fetchone() or [-END_OF_TIME]
    return first, edit(connection, (first, end))


def rename_bins(connection: sqlite3.Connection, span: Span, old: str, new: str) -> Counter[str]:
    """Where both names have a value, one stays under the old name, and is no longer learned from."""
    where, names = _where("bin"), NameIds(connection)
    own = _marked_bins(connection, where, (*span, old))
    others = {marked.bin.start: marked for marked in _marked_bins(connection, where, (*span, new))}
    for index, marked in enumerate(own):
        other = others.get(marked.bin.start)
        if other and other.bin.interval == marked.bin.interval and _has_traffic(marked) > _has_traffic(other):
            own[index] = other._replace(bin=renamed(other.bin, old))
            put_bin(connection, own[index], names)
            put_bin(connection, marked._replace(bin=renamed(marked.bin, new)), names)
    moved = [marked._replace(bin=renamed(marked.bin, new)) for marked in own]
    outcomes = add_bins(connection, moved, correct=False) if own else []
    for marked, outcome in zip(own, outcomes, strict=True):
        if outcome in ("taken", "same"):
            connection.execute(
                f"DELETE FROM bin WHERE {where}", (marked.bin.start, marked.bin.start + 1, old)
            )
    forget_bins(connection, span, old)
    return Counter(outcomes)


def count_conflicts(connection: sqlite3.Connection, one: str, other: str) -> int:
    """Intervals in which two detectors both saw traffic, and differ."""
    value = "coalesce({0}.count, {0}.travel_time, {0}.speed)".format
    query = f"""SELECT count(*) FROM bin AS a CROSS JOIN bin AS b
        WHERE a.detector = (SELECT id FROM name WHERE text = ?) AND b.start = a.start
            AND b.detector = (SELECT id FROM name WHERE text = ?)
            AND coalesce(a.count_quality, b.count_quality, a.forgotten, b.forgotten) ISNULL
            AND min({value("a")}, {value("b")}) > 0 AND {value("a")} != {value("b")}"""
    return int(connection.execute(query, (one, other)).fetchone()[0])


def rename_forecasts(connection: sqlite3.Connection, span: Span, old: str, new: str) -> Counter[str]:
    """Where both names were forecast, the new one's stay."""
    update = f"UPDATE OR IGNORE forecast SET detector = ? WHERE {_where('forecast')}"
    connection.execute(update, (NameIds(connection)[new], *span, old))
    return delete_rows(connection, span, old, "forecast")


def forget_bins(connection: sqlite3.Connection, span: Span, detector: str) -> Counter[str]:
    update = f"UPDATE bin SET forgotten = 1 WHERE {_where('bin')}"
    return Counter(kept=connection.execute(update, (*span, detector)).rowcount)


def delete_rows(
    connection: sqlite3.Connection, span: Span, detector: str, table: str, only_imported: bool = False
) -> Counter[str]:
    delete = f"DELETE FROM {table} WHERE {_where(table)}" + " AND imported" * only_imported
    deleted = connection.execute(delete, (*span, detector)).rowcount
    return Counter(deleted=deleted if table == "bin" else 0)


def has_bins(connection: sqlite3.Connection, detector: str) -> bool:
    query = f"SELECT 1 FROM bin WHERE {_where('bin')} ORDER BY start DESC LIMIT 1"
    return bool(connection.execute(query, (-END_OF_TIME, END_OF_TIME, detector)).fetchall())


def put_bin(connection: sqlite3.Connection, marked: MarkedBin, names: NameIds) -> None:
    connection.execute(rows.INSERT_MARKED_BIN, (*rows.bin_row(marked.bin, names), *marked[1:]))


def _has_traffic(marked: MarkedBin) -> bool:
    """An id that is not wired, or no longer, often sends zeros."""
    value, quality = next(
        (pair for pair in zip(marked.bin.values, marked.bin.qualities, strict=True) if pair[0] is not None),
        (0, OK),
    )
    return bool(value) and quality == OK and not marked.forgotten


def _where(table: str) -> str:
    """Takes a span and a detector's name."""
    time = TIME_COLUMNS[table]
    return f"{time} >= ? AND {time} < ? AND detector = (SELECT id FROM name WHERE text = ?)"


def _marked_bins(connection: sqlite3.Connection, where: str, parameters: Sequence[object]) -> list[MarkedBin]:
    query = f"SELECT {rows.BIN_COLUMNS}, imported, forgotten {rows.FROM_BINS} WHERE {where}"
    return list(filter(None, map(rows.marked_bin_of, connection.execute(query, parameters).fetchall())))


def _logged_around(
    connection: sqlite3.Connection, bins: Sequence[Bin], names: NameIds
) -> dict[tuple[str, int], list[MarkedBin]]:
    """All that may overlap these, by detector and hour."""
    first, end = min(bin_.start for bin_ in bins), max(map(_end, bins))
    ids = ", ".join(str(names[detector]) for detector in {bin_.detector for bin_ in bins})
    reaches_first = "(start + interval > ?2 OR count_quality NOTNULL)"  # `wrong_period` may last longer
    where = f"start > ?1 AND start < ?3 AND detector IN ({ids}) AND {reaches_first}"
    logged = defaultdict(list)
    for marked in _marked_bins(connection, where, (first - 2 * MAX_INTERVAL, first, end)):
        logged[marked.bin.detector, marked.bin.start // MAX_INTERVAL].append(marked)
    return logged


def _end(bin_: Bin) -> int:
    """A reading that lasts longer than its interval covers further ones."""
    end = bin_.start + bin_.interval
    return max(end, end_of(bin_) - bin_.interval // 2) if bin_.qualities[0] == "wrong_period" else end


def _combined(logged: list[MarkedBin], new: MarkedBin, correct: bool) -> tuple[Outcome, MarkedBin | None]:
    """The outcome, and the bin to write, given those that overlap it."""
    if not logged:
        return "taken", new
    old = next(
        (one for one in logged if (one.bin.start, one.bin.interval) == (new.bin.start, new.bin.interval)),
        None,
    )
    if old is None:
        return "other_interval", None
    if old.imported and new.bin.qualities[0] == "partial":  # the rest may have been in an earlier file
        if {part.period for part in old.bin.parts} != {part.period for part in new.bin.parts}:
            return "other_interval", None
        parts = {part.start: part for part in (*old.bin.parts, *new.bin.parts)}
        new = new._replace(bin=bin_of_readings([*parts.values()], new.bin.start, new.bin.interval))
    back_in_service = old.imported and old.bin.qualities[0] == "out_of_service" != new.bin.qualities[0]
    if old.forgotten and not new.forgotten and old.bin.values == new.bin.values:
        return "taken", old._replace(forgotten=False)
    pairs = list(zip(old.bin.values, new.bin.values, strict=True))
    taken = [value is not None and (value != was or back_in_service) for was, value in pairs]
    if not any(taken):
        return "same", None
    replaces = any(take and was is not None for take, (was, _) in zip(taken, pairs, strict=True))
    if replaces and not (correct and old.imported):
        return "other_value", None
    result = MarkedBin(
        _with_quantities(old.bin, new.bin, taken), old.imported and new.imported, new.forgotten
    )
    return "corrected" if replaces else "taken", result


def _with_quantities(old: Bin, new: Bin, taken: Sequence[bool]) -> Bin:
    def chosen(olds: Sequence[T], news: Sequence[T]) -> tuple[T, ...]:
        return tuple(new if take else old for old, new, take in zip(olds, news, taken, strict=True))

    parts = []
    if old.parts or new.parts:
        kept = [(part, chosen(values_of(part), NO_VALUES)) for part in parts_of(old)]
        added = [(part, chosen(NO_VALUES, values_of(part))) for part in parts_of(new)]
        parts = [
            reading_of(old.detector, part.start, values, part.period, part.partial and values[0] is not None)
            for part, values in kept + added
            if values != NO_VALUES
        ]
    columns = chosen(old.values, new.values), chosen(old.qualities, new.qualities), chosen(old.fed, new.fed)
    return Bin(old.detector, old.start, old.interval, *columns, tuple(parts), old.of_group)
