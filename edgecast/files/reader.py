"""From paths to a Recording."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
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
from edgecast.files.layout import describe
from edgecast.files.local_time import offsets_seen
from edgecast.files.merge import merge
from edgecast.files.notes import Answer, Notes, Question, Unusable, quoted
from edgecast.files.options import FileOptions
from edgecast.files.propose import find_layout
from edgecast.files.recording import Recording
from edgecast.files.rows import RowReader
from edgecast.files.stamps import EITHER_ORDER, has_day_and_month, proven_day_first
from edgecast.files.table import TextFile, open_table
from edgecast.files.unpack import Part, copied, unpack
from edgecast.formats.calendar import holidays_of, weekend_of, zone_named
from edgecast.store.reader import is_database
from edgecast.text import listed

STDIN = Path("-")
OWN_NAMES = set(map(names.squeezed, ("time", "detector", *QUANTITIES)))
TRIALS, TRIAL_ROWS, ANSWERS_SHOWN = 12, 20_000, 4


def read_files(
    paths: Sequence[Path],
    options: FileOptions,
    advance: Callable[[int], None] = lambda rows: None,
    shown_as: Sequence[str] = (),
) -> Recording:
    """Read tables and databases as one site. `-` is standard input; `shown_as` names copies in messages."""
    known = [unit for units in names.UNITS.values() for unit in units]
    if unknown := [unit for unit in options.units if unit not in known]:
        raise UsageError(f"--unit: {unknown[0]!r} is none of {', '.join(known)}")
    with ExitStack() as copies:
        shown = shown_as or ["stdin" if path == STDIN else str(path) for path in paths]
        sources = [(_on_disk(path, copies), shown[n]) for n, path in enumerate(paths)]
        try:
            return _read(sources, options, copies, advance)
        except Question as question:
            question.answers = _working(question.answers, sources, options)
            raise


def _working(
    answers: Sequence[Answer], sources: Sequence[tuple[Path, str]], options: FileOptions
) -> tuple[Answer, ...]:
    """The answers with which the first rows can be read, each with those to any question that follows."""
    waiting, working = list(answers), list[Answer]()
    for _ in range(TRIALS):
        if not waiting or len(working) == ANSWERS_SHOWN:
            break
        answer = waiting.pop(0)
        try:
            with ExitStack() as copies:
                _read(sources, replace(options, **answer), copies, lambda rows: None, TRIAL_ROWS)
            working += [answer] * (answer not in working)
        except Question as further:
            # Calling a clash corrections would make any wrong answer work.
            new = [more for more in further.answers if "corrections" not in more and answer | more != answer]
            waiting[:0] = [answer | more for more in new]
        except EdgecastError:
            pass
    return tuple(working)


def _read(
    sources: Sequence[tuple[Path, str]],
    options: FileOptions,
    copies: ExitStack,
    advance: Callable[[int], None],
    most_rows: int | None = None,
) -> Recording:
    zone = zone_named(options.timezone) if options.timezone else None
    holidays = holidays_of(options.holidays)
    stored, detectors = DiskRows(), Detectors(options.aliases)
    parts = [part for path, name in sources for part in unpack(path, name, options, copies)]
    files = [_open(part, number, options) for number, part in enumerate(parts)]
    for file in files:
        rows: Iterator[Row]
        if file.table and file.layout:
            day_first = _day_first(file, files)
            rows = RowReader(file.table, file.layout, day_first, zone, file, detectors, options).rows()
        else:
            rows = database_rows(file.path, file, detectors)
        rows = islice(rows, most_rows)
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
    if len(ids) > 2 and (totals := [id_ for id_ in ids if names.TOTAL.search(names.plain(id_))]):
        files[0].notes.say(f"{listed(totals, 10)} may be a total of other detectors, and is read as one more")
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
    merged = merge(stored, files, ranks, options)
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
    return copied(sys.stdin.buffer if path == STDIN else copies.enter_context(path.open("rb")), copies)


def _open(part: Part, number: int, options: FileOptions) -> InputFile:
    if is_database(part.path):
        return InputFile(part.path, number, Notes(part.name, "row"), stamp="start", rate=0)
    notes = Notes(part.name)
    table = open_table(TextFile(part.path, part.encoding or options.encoding, notes), options)
    layout = find_layout(table, options)
    stamp = layout.stamp if layout.stamp == "start" else options.stamp or layout.stamp
    file = InputFile(part.path, number, notes, table, layout, options.day_first, stamp)
    units = {
        (c.quantity, names.unit_of(table.header[c.column], c.quantity, options.units)) for c in layout.cells
    }
    if sum(quantity == "count" for quantity, _ in units) > 1:
        raise notes.error(
            "only some of the counts are named as rates; give --unit or --value-column", UsageError
        )
    file.rate, file.occupancy_scale = dict(units).get("count"), dict(units).get("occupancy")
    if not set(map(names.squeezed, table.header)) <= OWN_NAMES or table.left(layout.taken()):
        notes.say(describe(table, layout))
    if file.rate:
        notes.say(f"the counts are read as vehicles per {'hour' if file.rate == 3600 else 'minute'}")
    if file.stamp == "end" and not options.stamp:
        notes.say("going by the header, stamps are read as ends of intervals; see --stamp")
    date = [] if layout.style.format or layout.style.date else layout.time[:1]
    if file.day_first is None and any(has_day_and_month(row[i]) for row in table.sample for i in date):
        file.day_first = proven_day_first(table.cells(date), notes)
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
    raise file.notes.question(
        f"{file.day_first.reason}: {quoted(file.day_first.cell or '')} could have the day or the month "
        "first, and no other date shows which; give --day-first or --month-first",
        *EITHER_ORDER,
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
    if not options.quantity:
        wanted = [quantity for file in files if file.layout for quantity in file.layout.forecast] or wanted
    if chosen := tuple(quantity for quantity in FORECASTABLE if quantity in wanted and quantity in held):
        return chosen
    notes = files[0].notes
    fault = f"; see {notes.commonest_fault()}" if notes.skipped else "; see --quantity"
    raise notes.error(f"there is no {' or '.join(wanted)} to forecast, only {' and '.join(held)}{fault}")
