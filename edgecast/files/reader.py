"""From paths to a Recording."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from itertools import count, islice
from pathlib import Path

import numpy as np

from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import FORECASTABLE, Settings, default_horizons, offsets_of
from edgecast.errors import EdgecastError
from edgecast.files import names
from edgecast.files.align import align
from edgecast.files.database import database_rows
from edgecast.files.day_order import settle_day_order
from edgecast.files.detectors import Detectors, check_plan, check_totals
from edgecast.files.disk_rows import DETECTOR, TIME, VALUES, DiskRows
from edgecast.files.input_file import Answer, InputFile, Question
from edgecast.files.layout import describe, state_layout
from edgecast.files.local_time import offsets_seen
from edgecast.files.merge import merge
from edgecast.files.options import FileOptions
from edgecast.files.propose import propose_series
from edgecast.files.propose_time import propose_time
from edgecast.files.recording import Recording
from edgecast.files.rows import RowReader
from edgecast.files.table import Table
from edgecast.files.unpack import on_disk, unpack
from edgecast.formats.calendar import holidays_of, weekend_of, zone_named
from edgecast.store.reader import is_database

OWN_NAMES = set(map(names.squeezed, ("time", "detector", *QUANTITIES)))
TRIALS, TRIAL_ROWS, ANSWERS_SHOWN = 12, 20_000, 4


def read_files(
    paths: Sequence[Path],
    options: FileOptions,
    advance: Callable[[int], None] = lambda rows: None,
    shown_as: Sequence[str] = (),
) -> Recording:
    """Read tables and databases as one site. `-` is standard input; `shown_as` names copies in messages."""
    with ExitStack() as copies:
        sources = [on_disk(path, shown_as[n] if shown_as else None, copies) for n, path in enumerate(paths)]
        try:
            return _read(sources, options, copies, advance)
        except Question as question:
            raise _tried(question, sources, options) from None


def _tried(question: Question, sources: list[InputFile], options: FileOptions) -> Question:
    """With the answers that read the first rows, and those to any question that follows, or why none does."""
    waiting, working, causes, trials = list(question.answers), list[Answer](), list[str](), count()
    while waiting and len(working) < ANSWERS_SHOWN and next(trials) < TRIALS:
        answer = waiting.pop(0)
        try:
            with ExitStack() as copies:
                _read(sources, replace(options, **answer), copies, lambda rows: None, TRIAL_ROWS)
            working += [answer] * (answer not in working)
        except Question as further:
            # Calling a clash corrections would make any wrong answer work, and an interval any wrong time.
            barred = {"corrections", "interval"} if "time_columns" in answer else {"corrections"}
            new = [more for more in further.answers if barred.isdisjoint(more) and answer | more != answer]
            waiting[:0] = [answer | more for more in new]
        except EdgecastError as error:
            causes.append(f"\nThe likeliest answer fails too: {error}")
    return Question(str(question) + (causes[0] if causes and not working else ""), *working)


def _read(
    sources: Sequence[InputFile],
    options: FileOptions,
    copies: ExitStack,
    advance: Callable[[int], None],
    most_rows: int | None = None,
) -> Recording:
    zone, holidays = zone_named(options.timezone) if options.timezone else None, holidays_of(options.holidays)
    files = [_open(part, options) for source in sources for part in unpack(source, options, copies)]
    tables, stored, detectors = [file for file in files if isinstance(file, Table)], DiskRows(), Detectors()
    settle_day_order(tables)
    for number, file in enumerate(files):
        file.number = number
        if isinstance(file, Table):
            rows = islice(RowReader(file, zone, detectors).rows(), most_rows)
        else:
            rows = islice(database_rows(file, detectors, options.aliases), most_rows)
        while added := stored.take_chunk(rows):
            file.rows += added
            advance(added)
    local = offsets_of(zone) if zone else offsets_seen(files)
    if not local and (any(file.offsets for file in files) or tables != files):
        files[0].said.append("the stamps are in UTC, and so is the calendar; for local time give --timezone")
    utc_offset = local or (lambda instant: 0)
    interval, phase, stored = align(stored, files, list(detectors), options, utc_offset)
    used, held = set[float](), np.zeros(len(QUANTITIES), bool)
    for chunk in stored.chunks():
        used.update(np.unique(chunk[:, DETECTOR]).tolist())
        held |= ~np.isnan(chunk[:, VALUES]).all(axis=0)
    ids, head = {number: name for name, number in detectors.items() if number in used}, next(stored.chunks())
    quantities = _to_forecast(files, np.array(QUANTITIES)[held].tolist(), options)
    if "count" in quantities and any(not table.layout.values[0].label for table in tables):
        check_totals(ids, head, tables[0], options)
    in_order = sorted(ids.values())
    check_plan(in_order, files[0], options)
    merged = merge(stored, files, np.array([bisect_left(in_order, name) for name in detectors]), options)
    settings = Settings(
        interval=interval,
        horizons=options.horizons or default_horizons(interval),
        quantities=quantities,
        utc_offset=utc_offset,
        holidays=holidays,
        weekend=weekend_of(holidays),
        events=options.events,
        groups=options.groups,
        alerts=options.alerts,
        phase=phase,
        out_of_service=options.out_of_service,
    )
    notes = tuple(note for file in files for note in file.notes())
    first, last, skipped = int(head[0, TIME]), int(chunk[-1, TIME]), sum(f.skipped.total() for f in files)
    return Recording(settings, tuple(in_order), first, last, notes, skipped, merged)


def _open(file: InputFile, options: FileOptions) -> InputFile:
    known = [unit for units in names.UNITS.values() for unit in units]
    for unknown in set(options.units).difference(known):
        others = [unit for unit in options.units if unit != unknown]
        raise file.question(
            f"--unit: {unknown!r} is none of {', '.join(known)}",
            *({"units": (*others, unit)} for unit in get_close_matches(unknown.lower(), known)),
        )
    if is_database(file.path):
        return InputFile(file.path, file.name, unit="row", stamp="start", rate=0)
    table = Table(file, options)
    state_layout(table)
    propose_time(table)
    propose_series(table)
    units = {(c.quantity, names.unit_of(c.title, c.quantity, options.units)) for c in table.layout.values}
    if sum(quantity == "count" for quantity, _ in units) > 1:
        raise table.question("only some of the counts are named as rates; give --unit or --value-column")
    table.rate, table.full = dict(units).get("count"), dict(units).get("occupancy")
    if not set(map(names.squeezed, table.header)) <= OWN_NAMES or table.free() or table.layout.skipped:
        table.said.append(describe(table))
    if table.rate:
        table.said.append(f"the counts are read as vehicles per {'hour' if table.rate == 3600 else 'minute'}")
    if table.stamp == "end" and not options.stamp:
        table.said.append("going by the header, stamps are read as ends of intervals; see --stamp")
    return table


def _to_forecast(files: Sequence[InputFile], held: list[str], options: FileOptions) -> tuple[str, ...]:
    stated = [quantity for file in files if isinstance(file, Table) for quantity in file.layout.forecast]
    wanted = [options.quantity] if options.quantity else stated or options.quantities
    if chosen := tuple(quantity for quantity in FORECASTABLE if quantity in wanted and quantity in held):
        return chosen
    cause = files[0].commonest_fault() or "see --quantity"
    raise files[0].error(f"there is no {' or '.join(wanted)} to forecast, only {' and '.join(held)}; {cause}")
