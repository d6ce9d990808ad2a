"""Put rows on a grid of intervals: where they start, in edgecast's units."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import gcd, lcm

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_tolerance, nearest_edge
from edgecast.engine.settings import MAX_INTERVAL, MIN_INTERVAL
from edgecast.files.disk_rows import COUNT, DETECTOR, FILE, OCCUPANCY, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import InputFile
from edgecast.files.options import FileOptions
from edgecast.files.spacing import STRIDE, Periods, find_periods, series_times
from edgecast.files.table import Table
from edgecast.text import duration

Offsets = Callable[[int], int]  # from UTC, at an instant
MIN_PERIOD = 10
TIME_APART = "; if the time of day is in a column of its own, give --time-column twice or --period-column"
ZONE_STEP = 900  # every zone is a multiple of this from UTC


def align(
    stored: DiskRows, files: list[InputFile], ids: list[str], options: FileOptions, offset: Offsets
) -> tuple[int, int, DiskRows]:
    """The grid's interval and phase, and the rows that have a value, in order of start."""
    stored = _unless_empty(stored, files[0]).by_time()
    periods = find_periods(stored, files, options.interval)
    interval = _interval(periods, files, ids, options)
    periods = {key: own for key, own in periods.items() if own != [(0, files[key // STRIDE].period)]}
    east = offset(int(next(stored.chunks())[0, TIME]))
    shifts, largest = _survey(stored, files, east), max(files, key=lambda file: file.rows)
    # The grid is the clock's, as the daemon's is, unless a zone that was not given would explain the shift.
    shift = shifts[largest.number]
    origin = (0 if options.timezone or shift % gcd(largest.period, ZONE_STEP) else shift) - east
    facts = np.array([(f.period, f.stamp == "end", f.rate or np.nan, f.full) for f in files])
    own_origin, tolerance = np.array(shifts) - east, np.array([edge_tolerance(f.period) for f in files])
    skipped = [number for number, name in enumerate(ids) if name in options.skip_detectors]
    aligned, moved = DiskRows(STAMP + 1), np.zeros(len(files), int)
    for chunk in stored.chunks():
        file = chunk[:, FILE].astype(int)
        (period, at_end, rate, full), own = facts[file].T, own_origin[file]
        for at, (key, time) in enumerate(series_times(chunk) if periods else ()):
            if kept := periods.get(key):
                period[at] = next((p for since, p in kept[::-1] if since + at_end[at] <= time), kept[0][1])
        stamp = chunk[:, TIME] - period * at_end
        rows = np.column_stack([chunk, period, stamp])
        # By way of the file's own grid, so that jitter halfway between two edges does not scatter the rows.
        rows[:, TIME] = nearest_edge(nearest_edge(stamp - own, period, 0) + own, period, origin)
        moved += np.bincount(file[abs(rows[:, TIME] - stamp) > tolerance[file]], minlength=len(files))
        rows[:, COUNT] *= np.nan_to_num(period / rate, nan=1)
        rows[:, OCCUPANCY] = np.where(rows[:, OCCUPANCY] > full, np.nan, rows[:, OCCUPANCY] / full)
        aligned.append(rows[~np.isnan(rows[:, VALUES]).all(axis=1) & ~np.isin(rows[:, DETECTOR], skipped)])
    for name in options.skip_detectors:
        files[0].said.append(f"left out detector {name!r}" if name in ids else f"found no {name!r} to skip")
    for number in np.flatnonzero(moved).tolist():
        files[number].said.append(f"moved {moved[number]:,} stamps between intervals to the nearest")
    return interval, origin % interval, _unless_empty(aligned, files[0]).by_time()


def _unless_empty(rows: DiskRows, file: InputFile) -> DiskRows:
    if not len(rows):
        raise file.error(f"there are no readings; {file.commonest_fault() or 'no row has a value'}")
    return rows


def _interval(found: dict[int, Periods], files: list[InputFile], ids: list[str], options: FileOptions) -> int:
    keys = {period: key for key in reversed(found) for _, period in found[key]}
    wanted = options.interval
    if options.keep_coarser and wanted and any(wanted % period for period in keys):
        wanted = None
    interval = wanted or lcm(MIN_INTERVAL, *keys)
    for period, key in sorted(keys.items(), reverse=True):
        file, apart = files[key // STRIDE], f"{duration(period)} apart"
        if period > MAX_INTERVAL:
            hint = TIME_APART if period >= DAY else ""
            raise file.error(f"the rows are {apart}, and an interval is an hour at most{hint}")
        if period < MIN_PERIOD or DAY % period:
            raise file.error(
                f"the rows are mostly {apart}, which is no regular interval; "
                "edgecast reads totals per interval, not single vehicles"
            )
        if interval % period:
            whose = "" if period == file.period or file.periods else f"detector {ids[key % STRIDE]!r}: "
            raise file.question(
                f"{whose}rows that are {apart} cannot make intervals of {duration(interval)}; "
                f"give --interval {lcm(MIN_INTERVAL, period)} or a multiple",
                {"interval": lcm(MIN_INTERVAL, *keys)},
            )
        if period < interval and not wanted:
            file.said.append(f"rows {apart} are summed to intervals of {duration(interval)}")
    if interval > MAX_INTERVAL:
        raise files[0].error(f"no interval suits rows {' and '.join(map(duration, keys))} apart")
    return interval


def _survey(stored: DiskRows, files: Sequence[InputFile], east: int) -> list[int]:
    """Settle what each file's values and stamps mean. Returns how far its grid is from the clock's."""
    skews, balance = [Counter[int]() for _ in files], np.zeros(len(files))
    for rows in stored.chunks():
        number, occupancy, time = rows[:, FILE].astype(int), rows[:, OCCUPANCY], rows[:, TIME] + east
        balance += np.bincount(number, 20 * (occupancy > 1) - (occupancy > 0), len(files))
        skew = time - nearest_edge(time, np.array([file.period for file in files], float)[number], 0)
        keys, counts = np.unique(skew.astype(int) * len(files) + number, return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            skews[key % len(files)][key // len(files)] += count
    for file in files:
        file.full = file.full or (100 if balance[file.number] > 0 else 1)
        if isinstance(file, Table) and file.rate is None and file.period <= 1200:
            _check_for_rates(file)
    return list(map(_grid_shift, files, skews))


def _check_for_rates(table: Table) -> None:
    """Counts that are all multiples of 4 in quarters of an hour were most likely multiplied by it."""
    columns = [column for column in table.layout.values[:100] if column.quantity == "count"]
    whole = {int(count) for column in columns for count in column.numbers().tolist() if count > 0}
    if len(whole) >= 10 and gcd(*whole) * table.period == 3600:
        raise table.question(
            f"the counts are multiples of {gcd(*whole)} in rows {duration(table.period)} apart, as hourly "
            "rates would be; give --unit veh/h, or --unit veh if they are plain counts",
            *({"units": (*table.options.units, unit)} for unit in ("veh/h", "veh")),
        )


def _grid_shift(file: InputFile, skews: Counter[int]) -> int:
    period, tolerance = file.period, edge_tolerance(file.period)
    if not file.stamp and sum(n for skew, n in skews.items() if -tolerance <= skew < 0) > 0.8 * skews.total():
        file.stamp = "end"
        file.said.append("the stamps fall just before intervals end, and are read as ends; see --stamp")
    if 2 * sum(n for skew, n in skews.items() if abs(skew) <= tolerance) >= skews.total():
        return 0
    skew = skews.most_common(1)[0][0]
    near = sum(n for other, n in skews.items() if abs(other - nearest_edge(other, period, skew)) <= tolerance)
    return 0 if near < 0.8 * skews.total() else round(skew / 60) * 60 if period > 60 else skew
