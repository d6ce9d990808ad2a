"""One pass of the engine bins the readings and gives its own forecasts; every method works from that."""

import time
from calendar import timegm
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.durations import WEEK
from edgecast.engine.model import Model
from edgecast.engine.records import NO_VALUES, QUANTITIES, Output, Reading, Series, Values
from edgecast.engine.settings import Settings
from edgecast.engine.site import Engine
from edgecast.files import Recording
from edgecast.formats.calendar import is_workday
from edgecast.lab.compare.plan import Plan, Split
from edgecast.lab.replay import replay

Rows = list[tuple[int, float, Floats, Floats]]  # a series' time, value, and engine and weekly forecasts


@dataclass(frozen=True)
class SeriesData:
    """A series' readings up to the end of its test part. Arrays have a row per reading."""

    series: Series
    interval: int
    times: Ints
    local_times: Ints
    workday: Bools
    values: Floats
    others: dict[str, Floats]  # the detector's other quantities, for travel times; NaN where missing
    engine: dict[int, Floats]  # by horizon: the forecast that was issued after this reading
    weekly: dict[int, Floats]  # likewise; NaN in the first week
    engine_microseconds: float  # per series and interval, all horizons together
    train: slice  # the test part follows it


def split_readings(times: Ints, split: Split) -> tuple[slice, int]:
    """The training part, and where the test part ends.

    They lie at the start, so that the engine has no more history than the other methods. But the weekly
    average needs a week, so a shorter training part is moved up to the end of the first week.
    """
    count = len(times)
    train, test = split
    if test is None:
        train = min(train, count * 3 // 4)
    elif train + test > count:
        train = count * train // (train + test)
        test = count - train
    week = int(np.searchsorted(times, times[0] + WEEK))
    boundary = max(train, min(week, count - (test or count // 4)))
    return slice(boundary - train, boundary), boundary + test if test else count


def _has_enough(rows: Rows, split: Split) -> bool:
    train, test = split
    return test is not None and len(rows) >= train + test and rows[-test][0] >= rows[0][0] + WEEK


def collect_series(
    recording: Recording,
    settings: Settings,
    model: Model,
    wanted: Sequence[Series],
    plan: Plan,
    advance: Callable[[int], None],
) -> list[SeriesData]:
    """Run the whole site from a cold start, until each wanted series has what its study needs, or ends."""
    readings: Iterable[Reading] = recording
    if plan.since:
        midnight = timegm(plan.since.timetuple())
        readings = dropwhile(lambda one: one.start + settings.utc_offset(one.start) < midnight, readings)
    ends = recording.last_starts()
    logs: dict[Series, Rows] = {series: [] for series in wanted if series in ends}
    unfilled = dict(logs)
    bins: dict[str, dict[int, Values]] = defaultdict(dict)
    engine = Engine(settings, model)
    began, steps = time.process_time(), 0
    for output in replay(engine, readings, advance):
        _record(output, unfilled, bins)
        steps += sum(len(round_.series) for round_ in output.rounds)
        learned = engine.learned_until or 0
        unfilled = {
            series: rows
            for series, rows in unfilled.items()
            if learned < ends[series] and not _has_enough(rows, plan.split(series.quantity))
        }
        if not unfilled:
            break
    microseconds = (time.process_time() - began) / max(steps, 1) * 1e6
    return [
        _series_data(series, rows, plan, bins[series.detector], settings, microseconds)
        for series, rows in logs.items()
        if rows
    ]


def _record(output: Output, logs: dict[Series, Rows], bins: dict[str, dict[int, Values]]) -> None:
    for bin_ in output.bins:
        if Series(bin_.detector, "travel_time") in logs:
            bins[bin_.detector][bin_.start] = bin_.fed
    for round_ in output.rounds:
        for row in np.flatnonzero(np.isfinite(round_.observed)).tolist():
            rows = logs.get(round_.series[row])
            if rows is not None and (not rows or round_.origin > rows[-1][0]):
                rows.append((round_.origin, round_.observed[row], round_.value[row], round_.weekly[row]))


def _series_data(
    series: Series, rows: Rows, plan: Plan, bins: dict[int, Values], settings: Settings, cost: float
) -> SeriesData:
    train, end = split_readings(np.array([row[0] for row in rows]), plan.split(series.quantity))
    times, values, engine, weekly = (np.array(column) for column in zip(*rows[:end], strict=True))
    local_times = times + [settings.utc_offset(instant) for instant in times.tolist()]
    days = local_times.astype("datetime64[s]").astype("datetime64[D]").tolist()
    others = {}
    if series.quantity == "travel_time":
        table = np.array([bins.get(instant, NO_VALUES) for instant in times.tolist()], float)
        others = {name: table[:, at] for at, name in enumerate(QUANTITIES) if name != series.quantity}
    return SeriesData(
        series,
        settings.interval,
        times,
        local_times,
        np.array([is_workday(day, settings.holidays) for day in days]),
        values.astype(float),
        others,
        dict(zip(settings.horizons, engine.T.astype(float), strict=True)),
        dict(zip(settings.horizons, weekly.T.astype(float), strict=True)),
        cost,
        train,
    )
