"""Put rows on a grid of intervals: where they start, in edgecast's units."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import lcm

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.grid import edge_tolerance, nearest_edge
from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import MAX_INTERVAL, MIN_INTERVAL
from edgecast.errors import UsageError
from edgecast.files.source import Source
from edgecast.files.spacing import Periods, span
from edgecast.files.spool import SOURCE, STAMP, TIME, VALUES, Spool

COUNT, OCCUPANCY = (VALUES.start + QUANTITIES.index(quantity) for quantity in ("count", "occupancy"))


@dataclass(frozen=True)
class Grid:
    interval: int
    phase: int
    rows: Spool  # by start, none without a value


def put_on_grid(
    spool: Spool,
    sources: Sequence[Source],
    detectors: Sequence[str],
    interval: int | None,
    utc_offset: Callable[[int], int],
) -> Grid:
    spool = spool.by_time()
    periods = Periods(spool, sources, len(detectors), interval)
    interval = _interval(periods.found, detectors, interval)
    east = utc_offset(int(next(spool.chunks())[0, TIME]))
    shifts = [
        _inspect(source, period, times, over_one)
        for source, period, (times, over_one) in zip(
            sources, periods.of_source, _survey(spool, len(sources), east), strict=True
        )
    ]
    origin = shifts[max(sources, key=lambda source: source.rows).number] - east
    at_end, per_hour, percent = np.array([(s.stamp == "end", s.per_hour, s.percent) for s in sources]).T
    placed, moved = Spool(STAMP + 1), np.zeros(len(sources), int)
    for chunk in spool.chunks():
        source, period = chunk[:, SOURCE].astype(int), periods.of_rows(chunk, bool(at_end.all()))
        stamp = chunk[:, TIME] - period * at_end[source]
        rows = np.column_stack([chunk, period, stamp])
        rows[:, TIME] = nearest_edge(stamp, period, origin)
        lengths, which = np.unique(period, return_inverse=True)
        tolerance = np.array([edge_tolerance(length) for length in lengths])[which]
        moved += np.bincount(source[abs(rows[:, TIME] - stamp) > tolerance], minlength=len(sources))
        rows[:, COUNT] *= np.where(per_hour[source], period / 3600, 1)
        rows[:, OCCUPANCY] /= np.where(percent[source], 100, 1)
        rows[rows[:, OCCUPANCY] > 1, OCCUPANCY] = np.nan
        placed.append(rows[~np.isnan(rows[:, VALUES]).all(axis=1)])
    for number in np.flatnonzero(moved).tolist():
        sources[number].notes.say(f"moved {moved[number]:,} stamps between intervals to the nearest")
    return Grid(interval, origin % interval, placed.by_time())


def _interval(
    periods: dict[int, tuple[Source, int | None]], detectors: Sequence[str], wanted: int | None
) -> int:
    interval = wanted or lcm(MIN_INTERVAL, *periods)
    for period, (source, detector) in periods.items():
        if period > interval or interval % period:
            whose = "" if detector is None else f"detector {detectors[detector]!r}: "
            raise source.notes.error(
                f"{whose}rows that are {span(period)} apart cannot make intervals of {span(interval)}; "
                f"give --interval {lcm(MIN_INTERVAL, period)} or a multiple",
                UsageError,
            )
        if interval > MAX_INTERVAL:
            raise source.notes.error(f"no interval suits rows {' and '.join(map(span, periods))} apart")
        if period < interval and not wanted:
            source.notes.say(f"rows {span(period)} apart are summed to intervals of {span(interval)}")
    return interval


def _survey(spool: Spool, sources: int, east: int) -> list[tuple[Counter[int], bool]]:
    """For each file, how often each local time of day occurs, and whether occupancy often exceeds 1."""
    times: list[Counter[int]] = [Counter() for _ in range(sources)]
    balance = np.zeros(sources)
    for rows in spool.chunks():
        source, occupancy = rows[:, SOURCE].astype(int), rows[:, OCCUPANCY]
        balance += np.bincount(source, 20 * (occupancy > 1) - (occupancy > 0), sources)
        keys, counts = np.unique(
            source * DAY + (rows[:, TIME].astype(np.int64) + east) % DAY, return_counts=True
        )
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            times[key // DAY][key % DAY] += count
    return list(zip(times, (balance > 0).tolist(), strict=True))


def _inspect(source: Source, period: int, times: Counter[int], over_one: bool) -> int:
    """Settle what the file's stamps and occupancies mean. Returns how far its grid is from the clock's."""
    source.percent |= over_one
    leads: Counter[int] = Counter()
    for time, count in times.items():
        leads[time - nearest_edge(time, period, 0)] += count
    slack = edge_tolerance(period)
    just_before = sum(count for lead, count in leads.items() if -slack <= lead < 0)
    if not source.stamp and just_before > 0.8 * leads.total():
        source.stamp = "end"
        source.notes.say(
            "the stamps fall just before the ends of intervals, and are read as ends; see --stamp"
        )
    if 2 * sum(count for lead, count in leads.items() if abs(lead) <= slack) >= leads.total():
        return 0
    lead = leads.most_common(1)[0][0]
    return round(lead / 60) * 60 if period > 60 else lead
