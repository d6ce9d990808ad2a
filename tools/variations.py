"""Real series as other roads might give them: coarser, finer, quieter, at a signal, and disturbed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.events import Event
from edgecast.engine.records import Reading
from edgecast.files import Recording
from tests.support.signals import CONTROLS, stop_line_counts

COUNT, TRAVEL_TIME, SPEED = range(3)
LONGEST = 5000  # intervals of a variation


@dataclass(frozen=True)
class ReadingGrid:
    first: int
    interval: int
    quantity: str
    values: np.ndarray  # (interval, detector, quantity); NaN where missing
    summed: int = 1  # rows that make one of the engine's intervals
    events: tuple[Event, ...] = ()
    at_signal: bool = False

    @classmethod
    def of(cls, recording: Recording) -> "ReadingGrid":
        length = (recording.last - recording.first) // recording.interval + 1
        values = np.full((length, len(recording.detectors), 4), np.nan)
        for reading in recording:
            row = (reading.start - recording.first) // recording.interval
            values[row, recording.detectors.index(reading.detector)] = np.array(reading[2:6], float)
        return cls(recording.first, recording.interval, recording.quantities[0], values)

    def readings(self) -> Iterator[Reading]:
        for row, column in np.argwhere(~np.isnan(self.values).all(2)).tolist():
            values = (None if value != value else value for value in self.values[row, column].tolist())
            yield Reading(f"d{column:03}", self.first + row * self.interval, *values, self.interval)


def variations(grid: ReadingGrid, random: np.random.Generator) -> Iterator[ReadingGrid]:
    """Each starts cold at a random date."""
    shapes = [grid]
    coarser = [interval for interval in (600, 900, 1800, 3600) if _fits(grid, interval)]
    shapes += [_coarser(grid, interval) for interval in coarser]
    shapes += [replace(grid, summed=interval // grid.interval) for interval in coarser[:2]]
    if grid.quantity == "count":
        if grid.interval == 900:
            shapes += [_at_signal(grid, int(random.choice(some)), random) for some in ([60, 120, 180], [300])]
        if grid.interval > 300:
            shapes += [_finer(grid, 4 if grid.interval == 3600 else 3, random)] * 2
        if not np.isnan(grid.values[:, :, SPEED]).all() and np.isnan(grid.values[:, :, TRAVEL_TIME]).all():
            shapes += [_as_travel_time(grid)] * 2
    for shape in shapes:
        cut = _cut(shape, LONGEST * shape.summed, random)
        yield _disturbed(_with_events(cut, random) if random.random() < 0.3 else cut, random)


def _cut(grid: ReadingGrid, rows: int, random: np.random.Generator) -> ReadingGrid:
    start = int(random.integers(max(len(grid.values) - rows, 0) + 1))
    return replace(grid, first=grid.first + start * grid.interval, values=grid.values[start:][:rows])


def _fits(grid: ReadingGrid, interval: int) -> bool:
    factor = interval / grid.interval
    return factor in ((3, 4, 12) if grid.quantity == "count" else (2, 3, 6))


def _coarser(grid: ReadingGrid, interval: int) -> ReadingGrid:
    factor, skip = interval // grid.interval, -grid.first % interval // grid.interval
    values = grid.values[skip:]
    values = values[: len(values) // factor * factor].reshape(-1, factor, *values.shape[1:])
    given = (~np.isnan(values)).sum(1)
    means = np.nansum(values, 1) / np.where(given >= 0.66 * factor, given, np.nan)
    means[:, :, COUNT] = np.round(means[:, :, COUNT] * factor)
    return ReadingGrid(grid.first + skip * grid.interval, interval, grid.quantity, means)


def _finer(grid: ReadingGrid, factor: int, random: np.random.Generator) -> ReadingGrid:
    """Each count is dealt out at random along the trend."""
    counts = np.nan_to_num(grid.values[:, :, COUNT])
    middles = (np.arange(len(counts) * factor) + 0.5) / factor - 0.5
    trend = np.array([np.interp(middles, np.arange(len(counts)), column) for column in counts.T]) + 0.1
    shares = trend.reshape(len(trend), -1, factor)
    dealt = random.multinomial(counts.T.astype(int), shares / shares.sum(2, keepdims=True))
    values = np.full((len(middles), len(trend), 4), np.nan)
    values[:, :, COUNT] = dealt.reshape(len(trend), -1).T + 0 * grid.values[:, :, COUNT].repeat(factor, 0)
    return ReadingGrid(grid.first, grid.interval // factor, "count", values)


def _at_signal(grid: ReadingGrid, interval: int, random: np.random.Generator) -> ReadingGrid:
    """A loop for each kind of control, twice over, with the shape of this road's demand."""
    grid = _cut(grid, LONGEST * interval // grid.interval, random)
    columns = []
    for control in CONTROLS * 2:
        counts = grid.values[:, random.choice(np.flatnonzero(np.nansum(grid.values[:, :, COUNT], 0))), COUNT]
        (known,) = np.isfinite(counts).nonzero()
        demand = np.convolve(np.interp(range(len(counts)), known, counts[known]), [0.25, 0.5, 0.25], "same")
        demand *= random.uniform(400, 2000) * grid.interval / 3600 / np.quantile(demand, 0.995)
        columns.append(stop_line_counts(demand, grid.interval, interval, control, random))
    values = np.full((len(columns[0]), len(columns), 4), np.nan)
    values[:, :, COUNT] = np.transpose(columns)
    return ReadingGrid(grid.first, interval, "count", values, at_signal=True)


def _with_events(grid: ReadingGrid, random: np.random.Generator) -> ReadingGrid:
    """A crowd leaves every few days, at about the scheduled end."""
    values, column = grid.values.copy(), COUNT if grid.quantity == "count" else TRAVEL_TIME
    times = grid.first + grid.interval * (np.arange(len(values)) + 0.5)
    width, jitter, hours = random.uniform(600, 2400), random.uniform(0, 1500), random.uniform(10, 23, 3)
    sizes = np.nanmean(values[:, :, column]) * random.exponential(0.8, values.shape[1])
    days = [day for day in range(grid.first // DAY, int(times[-1] // DAY)) if random.random() < 0.4]
    ends = [int(day * DAY + random.choice(hours) * 3600) for day in days]
    for end in ends:
        shape = np.exp(-0.5 * np.square((times - random.normal(end + width, jitter)) / width))
        extra = shape[:, None] * sizes * random.lognormal(0, 0.35) * (random.random() > 0.05)
        values[:, :, column] += random.poisson(extra) if column == COUNT else extra
    return replace(grid, values=values, events=tuple(Event("crowd", end - 7200, end) for end in ends))


def _as_travel_time(grid: ReadingGrid) -> ReadingGrid:
    values = grid.values.copy()
    values[:, :, TRAVEL_TIME], values[:, :, SPEED] = 3600 / np.maximum(values[:, :, SPEED], 1), np.nan
    return replace(grid, quantity="travel_time", values=values)


def _disturbed(grid: ReadingGrid, random: np.random.Generator) -> ReadingGrid:
    values, is_count = grid.values.copy(), grid.quantity == "count"
    length, width, _ = values.shape
    seconds = np.arange(length) * grid.interval
    factors = np.ones((length, width))
    for _ in range(int(seconds[-1] / DAY * (0.25 if is_count else 0.12))):
        duration = np.exp(random.uniform(np.log(3600), np.log(5 * DAY if random.random() < 0.3 else 36000)))
        since = seconds - random.uniform(0, seconds[-1])
        ramp = duration**0.5 * random.uniform(3, 20)
        shape = np.clip(since / ramp, 0, 1) * np.clip((duration - since) / ramp, 0, 1)
        hit = random.random(width) < random.uniform(0.1, 0.7)
        hit[random.integers(width)] = True
        size = random.normal(0, 0.45) if is_count else random.exponential(0.4 if duration < 20000 else 0.1)
        factors *= np.exp(shape[:, None] * size * hit * random.uniform(0.5, 1.2, width))
    if is_count:
        # Thinning keeps the noise that real counts of a quieter road would have.
        busy = np.nanmean(values[:, :, COUNT])
        factors *= 1 if grid.at_signal else np.exp(random.uniform(np.log(min(15 / busy, 1)), 0))
        counts = np.nan_to_num(values[:, :, COUNT]).astype(int)
        values[:, :, COUNT] = (
            factors // 1 * counts + random.binomial(counts, factors % 1) + 0 * values[:, :, COUNT]
        )
    else:
        values[:, :, TRAVEL_TIME] *= factors
    for _ in range(int(seconds[-1] / DAY / 5)):
        values[random.integers(length) :, random.integers(width)][: random.geometric(0.1)] = np.nan
    return replace(grid, values=values)
