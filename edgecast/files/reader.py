"""From paths to a Recording."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import FORECASTABLE, Settings, default_horizons, offsets_of
from edgecast.errors import EdgecastError, UsageError
from edgecast.files import names
from edgecast.files.align import align
from edgecast.files.database import database_rows
from edgecast.files.disk_rows import DETECTOR, TIME, VALUES, DiskRows, Row
from edgecast.files.input_file import Detectors, InputFile
from edgecast.files.layout import describe, find_layout
from edgecast.files.local_time import offsets_seen
from edgecast.files.merge import merge
from edgecast.files.notes import Notes, Unusable, quoted
from edgecast.files.options import FileOptions
from edgecast.files.recording import Recording
from edgecast.files.rows import RowReader
from edgecast.files.stamps import has_day_and_month, proven_day_first
from edgecast.files.table import open_table
from edgecast.formats.calendar import holidays_of, weekend_of, zone_named
from edgecast.store.reader import is_database
from edgecast.text import listed

STDIN = Path("-")


def read_files(
    paths: Sequence[Path],
    options: FileOptions,
    advance: Callable[[int], None] = lambda rows: None,
    shown_as: Sequence[str] = (),
) -> Recording:
    """Read tables and databases as one site. `-` is standard input; `shown_as` names copies in messages."""
    zone = zone_named(options.timezone) if options.timezone else None
    holidays = holidays_of(options.holidays)
    stored, detectors = DiskRows(), Detectors(options.aliases)
    with ExitStack() as copies:
        shown = shown_as or ["stdin" if path == STDIN else str(path) for path in paths]
        files = [_open(_on_disk(path, copies), n, shown[n], options) for n, path in enumerate(paths)]
        for file in files:
            rows: Iterator[Row]
            if file.table and file.layout:
                day_first = _day_first(file, files)
                rows = RowReader(file.table, file.layout, day_first, zone, file, detectors).rows()
            else:
                rows = database_rows(file.path, file, detectors)
            while added := stored.take_chunk(rows):
                file.rows += added
                advance(added)
    if not len(stored):
        raise _nothing(files)
    local = offsets_of(zone) if zone else offsets_seen(files)
    if not local and (any(file.offsets for file in files) or not all(file.table for file in files)):
        files[0].notes.say("the stamps are in UTC, and so is the calendar; for local time give --timezone")
    utc_offset = local or (lambda instant: 0)
    interval, phase, stored = align(stored, files, list(detectors.by_name), options, utc_offset)
    if not len(stored):
        raise _nothing(files)
    used, held, first, last = _contents(stored)
    ids = sorted(name for name, number in detectors.by_name.items() if number in used)
    ranks = np.zeros(len(detectors.by_name))
    ranks[[detectors.by_name[name] for name in ids]] = range(len(ids))
    if aliased := [f"{id_} as {options.aliases[id_]}" for id_ in detectors if id_ in options.aliases]:
        files[0].notes.say(f"by [aliases], read {listed(aliased, 10)}")
    groups = {group.name for group in options.groups}
    if clashing := sorted(groups.intersection(ids)):
        raise UsageError(
            f"{listed(clashing, 10)} is both a detector in the files and a group or route in the config; "
            "rename one of them, or give the detector another name under [aliases]"
        )
    if absent := sorted(
        {name for event in options.events for name in event.detectors or ()} - {*ids, *groups}
    ):
        files[0].notes.say(f"[[event]] names {listed(absent, 10)}, of which there is no reading here")
    merged = merge(stored, files, ranks)
    settings = Settings(
        interval=interval,
        horizons=options.horizons or default_horizons(interval),
        quantities=_to_forecast(files, held, options),
        utc_offset=utc_offset,
        holidays=holidays,
        weekend=weekend_of(holidays),
        events=options.events,
        groups=options.groups,
        alerts=options.alerts,
        phase=phase,
        out_of_service=options.out_of_service,
    )
    notes = tuple(note for file in files for note in file.notes.messages())
    skipped = sum(file.notes.skipped for file in files)
    return Recording(settings, tuple(ids), first, last, notes, skipped, merged)


def _on_disk(path: Path, copies: ExitStack) -> Path:
    """The file, or a copy of a pipe: some files are read twice."""
    if path != STDIN and (path.is_dir() or not path.exists()):
        raise UsageError(
            f"{path}: {'this is a folder; name the files in it' if path.is_dir() else 'no such file'}"
        )
    if path != STDIN and path.is_file():
        return path
    copy = copies.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(sys.stdin.buffer if path == STDIN else copies.enter_context(path.open("rb")), copy)
    copy.flush()
    return Path(copy.name)


def _open(path: Path, number: int, name: str, options: FileOptions) -> InputFile:
    if is_database(path):
        return InputFile(path, number, Notes(name, "row"), stamp="start")
    notes = Notes(name)
    table = open_table(path, options, notes)
    layout = find_layout(table, options)
    stamp = layout.stamp if layout.stamp == "start" else options.stamp or layout.stamp
    file = InputFile(path, number, notes, table, layout, options.day_first, stamp, options.detector)
    titles = {cell.quantity: names.plain(table.header[cell.column]) for cell in layout.cells}
    file.per_hour = bool(names.PER_HOUR.search(titles.get("count", "")))
    file.percent = bool(names.PERCENT.search(titles.get("occupancy", "")))
    used = [
        table.header[i] for i in (*layout.time, *layout.detector, *(cell.column for cell in layout.cells))
    ]
    if not {names.squeezed(title) for title in used} <= set(
        map(names.squeezed, ("time", "detector", *QUANTITIES))
    ):
        notes.say(describe(table, layout))
    if file.per_hour:
        notes.say("the counts are read as vehicles per hour")
    if file.stamp == "end" and not options.stamp:
        notes.say("going by the header, stamps are read as ends of intervals; see --stamp")
    date = layout.time[0]
    if file.day_first is None and any(has_day_and_month(row[date]) for row in table.sample):
        file.day_first = proven_day_first(table.cells([date]), notes)
    return file


def _day_first(file: InputFile, files: Sequence[InputFile]) -> bool | None:
    """A file's own order of day and month, or the one proven by others with the same header."""
    if not isinstance(file.day_first, Unusable):
        return file.day_first
    alike = (
        other for other in files if other.table and file.table and other.table.header == file.table.header
    )
    proven = {other.day_first for other in alike if isinstance(other.day_first, bool)}
    if len(proven) == 1:
        return proven.pop()
    raise file.notes.error(
        f"{file.day_first.reason}: {quoted(file.day_first.cell or '')} could have the day or the month "
        "first, and no other date shows which; give --day-first or --month-first",
        UsageError,
    )


def _nothing(files: Sequence[InputFile]) -> EdgecastError:
    notes = files[0].notes
    cause = f"see {notes.commonest_fault()}" if notes.skipped else "no row has a value"
    return notes.error(f"there are no readings; {cause}")


def _contents(stored: DiskRows) -> tuple[set[float], list[str], int, int]:
    """The detectors and quantities that have values, and the first and last start."""
    used: set[float] = set()
    held = np.zeros(len(QUANTITIES), bool)
    for rows in stored.chunks():
        used.update(np.unique(rows[:, DETECTOR]).tolist())
        held |= ~np.isnan(rows[:, VALUES]).all(axis=0)
    quantities = [quantity for quantity, there in zip(QUANTITIES, held, strict=True) if there]
    return used, quantities, int(next(stored.chunks())[0, TIME]), int(rows[-1, TIME])


def _to_forecast(files: Sequence[InputFile], held: Sequence[str], options: FileOptions) -> tuple[str, ...]:
    wanted = [options.quantity] if options.quantity else options.quantities
    if options.value_column and not options.quantity:
        wanted = [file.layout.cells[0].quantity for file in files if file.layout] or wanted
    if chosen := tuple(quantity for quantity in FORECASTABLE if quantity in wanted and quantity in held):
        return chosen
    notes = files[0].notes
    fault = f"; see {notes.commonest_fault()}" if notes.skipped else "; see --quantity"
    raise notes.error(f"there is no {' or '.join(wanted)} to forecast, only {' and '.join(held)}{fault}")
