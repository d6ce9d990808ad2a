"""Put rows on a grid of intervals: where they start, in edgecast's units."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import lcm

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_tolerance, nearest_edge
from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import MAX_INTERVAL, MIN_INTERVAL
from edgecast.errors import UsageError
from edgecast.files.disk_rows import FILE, STAMP, TIME, VALUES, DiskRows
from edgecast.files.input_file import InputFile
from edgecast.files.options import FileOptions
from edgecast.files.spacing import RowPeriods
from edgecast.text import duration

COUNT, OCCUPANCY = (VALUES.start + QUANTITIES.index(quantity) for quantity in ("count", "occupancy"))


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
    origin = shifts[max(files, key=lambda file: file.rows).number] - east
    at_end, per_hour, percent = np.array([(f.stamp == "end", f.per_hour, f.percent) for f in files]).T
    percent |= over_one
    aligned, moved = DiskRows(STAMP + 1), np.zeros(len(files), int)
    for chunk in stored.chunks():
        file, period = chunk[:, FILE].astype(int), periods.of_rows(chunk, bool(at_end.all()))
        stamp = chunk[:, TIME] - period * at_end[file]
        rows = np.column_stack([chunk, period, stamp])
        rows[:, TIME] = nearest_edge(stamp, period, origin)
        lengths, which = np.unique(period, return_inverse=True)
        tolerance = np.array([edge_tolerance(length) for length in lengths.tolist()])[which]
        moved += np.bincount(file[abs(rows[:, TIME] - stamp) > tolerance], minlength=len(files))
        rows[:, COUNT] *= np.where(per_hour[file], period / 3600, 1)
        rows[:, OCCUPANCY] /= np.where(percent[file], 100, 1)
        rows[rows[:, OCCUPANCY] > 1, OCCUPANCY] = np.nan
        aligned.append(rows[~np.isnan(rows[:, VALUES]).all(axis=1)])
    for number in np.flatnonzero(moved).tolist():
        files[number].notes.say(f"moved {moved[number]:,} stamps between intervals to the nearest")
    return interval, origin % interval, aligned.by_time()


def _interval(
    periods: dict[int, tuple[InputFile, int | None]], detectors: Sequence[str], wanted: int | None
) -> int:
    interval = wanted or lcm(MIN_INTERVAL, *periods)
    for period, (file, detector) in periods.items():
        if period > interval or interval % period:
            whose = "" if detector is None else f"detector {detectors[detector]!r}: "
            raise file.notes.error(
                f"{whose}rows that are {duration(period)} apart cannot make intervals of "
                f"{duration(interval)}; give --interval {lcm(MIN_INTERVAL, period)} or a multiple",
                UsageError,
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
    return round(skew / 60) * 60 if period > 60 else skew
