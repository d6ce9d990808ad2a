"""Which columns hold the time, the detector and the values. Here it is only what the user has stated."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from edgecast.engine.durations import DAY
from edgecast.engine.records import QUANTITIES
from edgecast.errors import UsageError
from edgecast.files import names
from edgecast.files.options import FileOptions
from edgecast.files.stamps import StampStyle, has_date
from edgecast.files.table import TextTable


class ValueColumn(NamedTuple):
    column: int
    quantity: str
    label: str = ""  # wide: the detector that the column stands for
    seconds: int = 0  # daily: the column's time of day


@dataclass
class Layout:
    time: list[int]  # the period's number comes last
    style: StampStyle
    detector: list[int]
    cells: list[ValueColumn] = field(default_factory=list)
    # long: a row is a reading. wide: a column is a detector. daily: a row is a detector's day.
    # named: a row is one value, and a column names its quantity.
    shape: Literal["long", "wide", "daily", "named"] = "long"
    stamp: str | None = None  # where the header says which edge the stamps mark
    skipped: list[int] = field(default_factory=list)
    forecast: Sequence[str] = ()  # where the user has named the values

    def taken(self) -> set[int]:
        return {*self.time, *self.detector, *(cell.column for cell in self.cells)}


def stated_layout(table: TextTable, options: FileOptions) -> Layout:
    time = table.columns(options.time_columns, "--time-column")
    if not options.time_format:
        time.sort(key=lambda column: not table.most(column, has_date))
    if options.period_column and not options.periods:
        raise UsageError("--period-column needs the numbers that a day has, as in --periods 0-95")
    period = table.columns([options.period_column] if options.period_column else [], "--period-column")
    layout = Layout(
        [column for column in time if column not in period] + period,
        StampStyle(options.time_format, options.date, options.periods if period else None),
        table.columns(options.detector_columns, "--detector-column"),
        skipped=table.columns(options.skip_columns, "--skip-column"),
        stamp="start" if options.periods else None,
    )
    cells = _values(table, options, {*layout.skipped, *layout.taken()})
    if options.periods and not period:
        if len(cells) != len(options.periods):
            raise table.text.notes.error(
                f"--periods needs --period-column, or {len(options.periods)} columns in --value-column",
                UsageError,
            )
        layout.shape = "daily"
        layout.cells = [cell._replace(seconds=n * DAY // len(cells)) for n, cell in enumerate(cells)]
    elif cells:
        set_values(table, layout, cells)
    held = [cell.quantity for cell in cells]
    layout.forecast = [quantity for quantity in options.quantities if quantity in held] or held[:1]
    return layout


def _values(table: TextTable, options: FileOptions, taken: set[int]) -> list[ValueColumn]:
    stated: dict[int, str | None] = {}
    for name in filter(None, (options.value_column, *options.value_columns)):
        quantity, _, rest = name.partition("=")
        prefixed = quantity in QUANTITIES and rest and name not in table.header
        found = table.columns([rest if prefixed else name], "--value-column")
        stated |= {column: quantity if prefixed else None for column in found if column not in taken}
        if not stated.keys() & found:
            raise table.text.notes.error(f"--value-column: {name!r} is given another use too", UsageError)
    cells = []
    for column, given in stated.items():
        meaning = names.quantity_of(table.header[column])
        named = meaning[0] if meaning and not (options.quantity and len(stated) == 1) else None
        cells.append(ValueColumn(column, given or named or options.quantity or "count"))
    return cells


def set_values(table: TextTable, layout: Layout, cells: Sequence[ValueColumn]) -> None:
    """Columns of one quantity are a detector each. Those of another quantity go with them in order."""
    groups = [[cell for cell in cells if cell.quantity == q] for q in dict.fromkeys(c[1] for c in cells)]
    if len(set(map(len, groups))) > 1:
        raise table.text.notes.error("--value-column: give as many columns for each quantity", UsageError)
    layout.cells = list(cells)
    if len(groups[0]) > 1:
        labels = [table.header[cell.column] or f"column {cell.column + 1}" for cell in groups[0]]
        if len(set(labels)) < len(labels):
            labels = [f"{label} {cell.column + 1}" for label, cell in zip(labels, groups[0], strict=True)]
        layout.shape = "wide"
        layout.cells = [cell._replace(label=labels[n]) for group in groups for n, cell in enumerate(group)]


def describe(table: TextTable, layout: Layout) -> str:
    """Every column, taken or left."""
    time = [*filter(None, [layout.style.date, table.listing(layout.time)])]
    parts = [f"time from {' and '.join(time)}" + f" as {layout.style.format}" * bool(layout.style.format)]
    if periods := layout.style.periods:
        parts[0] += f", in periods {periods[0]} to {periods[-1]} of the day"
    if layout.detector:
        parts.append(f"detector from {table.listing(layout.detector)}")
    each = {"wide": ", a column per detector", "daily": ", a column per time of day"}.get(layout.shape, "")
    for quantity in dict.fromkeys(cell.quantity for cell in layout.cells):
        columns = table.listing([cell.column for cell in layout.cells if cell.quantity == quantity])
        parts.append(f"{'values' if layout.shape == 'named' else quantity} from {columns}{each}")
    if left := table.left(layout.taken()):
        parts.append(f"left out {table.listing(left)}")
    return "; ".join(parts)
