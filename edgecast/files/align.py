"""Put rows on a grid of intervals: where they start, in edgecast's units."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import gcd, lcm

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_tolerance, nearest_edge
from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import MAX_INTERVAL, MIN_INTERVAL
from edgecast.files.disk_rows import FILE, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import InputFile
from edgecast.files.numbers import roughly
from edgecast.files.options import FileOptions
from edgecast.files.spacing import RowPeriods
from edgecast.text import duration

COUNT, OCCUPANCY = (VALUES.start + QUANTITIES.index(quantity) for quantity in ("count", "occupancy"))
ZONE_STEP = 900  # every zone is a multiple of this from UTC


def align(
    stored: DiskRows,
    files: Sequence[InputFile],
    detectors: Sequence[str],
    options: FileOptions,
    utc_offset: Callable[[int], int],
) -> tuple[int, int, DiskRows]:
    """The grid's interval and phase, and the rows that have a value, in order of start."""
    stored = stored.by_time()
    periods = RowPeriods(stored, files, len(detectors), options.interval)
    wanted = options.interval
    if options.keep_coarser and wanted and any(wanted % period for period in periods.found):
        wanted = None
    interval = _interval(periods.found, detectors, wanted)
    east = utc_offset(int(next(stored.chunks())[0, TIME]))
    times, over_one = _survey(stored, len(files), east)
    shifts = list(map(_grid_shift, files, periods.of_file, times))
    shift, usual = max(zip(shifts, periods.of_file, files, strict=True), key=lambda one: one[2].rows)[:2]
    # The grid is the clock's, as the daemon's is, unless a zone that was not given would explain the shift.
    origin = (0 if options.timezone or shift % gcd(usual, ZONE_STEP) else shift) - east
    for input_file, length in zip(files, periods.of_file, strict=True):
        _check_for_rates(input_file, length, options)
    at_end, own_origin = np.array([f.stamp == "end" for f in files]), np.array(shifts) - east
    rate = np.array([f.rate or np.nan for f in files])
    scale = np.array([f.occupancy_scale or (0.01 if over_one[f.number] else 1) for f in files])
    aligned, moved = DiskRows(STAMP + 1), np.zeros(len(files), int)
    for chunk in stored.chunks():
        file, period = chunk[:, FILE].astype(int), periods.of_rows(chunk, bool(at_end.all()))
        stamp = chunk[:, TIME] - period * at_end[file]
        rows = np.column_stack([chunk, period, stamp])
        # By way of the file's own grid, so that jitter halfway between two edges does not scatter the rows.
        own = own_origin[file]
        rows[:, TIME] = nearest_edge(nearest_edge(stamp - own, period, 0) + own, period, origin)
        lengths, which = np.unique(period, return_inverse=True)
        tolerance = np.array([edge_tolerance(length) for length in lengths.tolist()])[which]
        moved += np.bincount(file[abs(rows[:, TIME] - stamp) > tolerance], minlength=len(files))
        rows[:, COUNT] *= np.nan_to_num(period / rate[file], nan=1)
        rows[:, OCCUPANCY] /= 1 / scale[file]
        rows[rows[:, OCCUPANCY] > 1, OCCUPANCY] = np.nan
        aligned.append(rows[~np.isnan(rows[:, VALUES]).all(axis=1)])
    for number in np.flatnonzero(moved).tolist():
        files[number].notes.say(f"moved {moved[number]:,} stamps between intervals to the nearest")
    return interval, origin % interval, aligned.by_time()


def _check_for_rates(file: InputFile, period: int, options: FileOptions) -> None:
    """Counts that are all multiples of 4 in quarters of an hour were most likely multiplied by it."""
    if not (file.table and file.layout) or file.rate is not None or period > 1200:
        return
    columns = [cell.column for cell in file.layout.cells if cell.quantity == "count"]
    counts = {roughly(row[i]) for row in file.table.sample for i in columns[:100]}
    whole = [int(count) for count in counts if count > 0]
    if len(whole) >= 10 and gcd(*whole) * period == 3600:
        raise file.notes.question(
            f"the counts are multiples of {gcd(*whole)} in rows {duration(period)} apart, as hourly rates "
            "would be; give --unit veh/h, or --unit veh if they are plain counts",
            *({"units": (*options.units, unit)} for unit in ("veh/h", "veh")),
        )


def _interval(
    periods: dict[int, tuple[InputFile, int | None]], detectors: Sequence[str], wanted: int | None
) -> int:
    interval = wanted or lcm(MIN_INTERVAL, *periods)
    for period, (file, detector) in periods.items():
        if period > interval or interval % period:
            whose = "" if detector is None else f"detector {detectors[detector]!r}: "
            raise file.notes.question(
                f"{whose}rows that are {duration(period)} apart cannot make intervals of "
                f"{duration(interval)}; give --interval {lcm(MIN_INTERVAL, period)} or a multiple",
                {"interval": lcm(MIN_INTERVAL, *periods)},
            )
        if interval > MAX_INTERVAL:
            raise file.notes.error(f"no interval suits rows {' and '.join(map(duration, periods))} apart")
        if period < interval and not wanted:
            file.notes.say(f"rows {duration(period)} apart are summed to intervals of {duration(interval)}")
    return interval


def _survey(stored: DiskRows, files: int, east: int) -> tuple[list[Counter[int]], list[bool]]:
    """For each file, how often each local time of day occurs, and whether occupancy often exceeds 1."""
    times: list[Counter[int]] = [Counter() for _ in range(files)]
    balance = np.zeros(files)
    for rows in stored.chunks():
        file, occupancy = rows[:, FILE].astype(int), rows[:, OCCUPANCY]
        balance += np.bincount(file, 20 * (occupancy > 1) - (occupancy > 0), files)
        keys, counts = np.unique(
            file * DAY + (rows[:, TIME].astype(np.int64) + east) % DAY, return_counts=True
        )
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            times[key // DAY][key % DAY] += count
    return times, (balance > 0).tolist()


def _grid_shift(file: InputFile, period: int, times: Counter[int]) -> int:
    """Settle what the file's stamps mean. Returns how far its grid is from the clock's."""
    skews: Counter[int] = Counter()
    for time, count in times.items():
        skews[time - nearest_edge(time, period, 0)] += count
    tolerance = edge_tolerance(period)
    just_before = sum(count for skew, count in skews.items() if -tolerance <= skew < 0)
    if not file.stamp and just_before > 0.8 * skews.total():
        file.stamp = "end"
        file.notes.say("the stamps fall just before the ends of intervals, and are read as ends; see --stamp")
    if 2 * sum(count for skew, count in skews.items() if abs(skew) <= tolerance) >= skews.total():
        return 0
    skew = skews.most_common(1)[0][0]
    near = sum(n for other, n in skews.items() if abs(other - nearest_edge(other, period, skew)) <= tolerance)
    return 0 if near < 0.8 * skews.total() else round(skew / 60) * 60 if period > 60 else skew
