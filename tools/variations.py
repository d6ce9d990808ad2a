"""Real series as other roads might give them: coarser, finer, quieter, with incidents, shifts and gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.records import Reading
from edgecast.files import Recording

COUNT, TRAVEL_TIME, SPEED = range(3)


@dataclass(frozen=True)
class ReadingGrid:
    first: int
    interval: int
    quantity: str
    values: np.ndarray  # (interval, detector, quantity); NaN where missing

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
    """Each starts cold at a random date, and is at most 5,000 intervals long."""
    shapes = [grid]
    shapes += [_coarser(grid, interval) for interval in (600, 900, 1800, 3600) if _fits(grid, interval)]
    if grid.quantity == "count":
        if grid.interval > 300:
            shapes += [_finer(grid, 4 if grid.interval == 3600 else 3, random)] * 2
        if not np.isnan(grid.values[:, :, SPEED]).all() and np.isnan(grid.values[:, :, TRAVEL_TIME]).all():
            shapes += [_as_travel_time(grid)] * 2
    for shape in shapes:
        start = int(random.integers(max(len(shape.values) - 5000, 0) + 1))
        cut = replace(shape, first=shape.first + start * shape.interval, values=shape.values[start:][:5000])
        yield _disturbed(cut, random)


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
        factors *= np.exp(random.uniform(np.log(min(15 / busy, 1)), 0))
        counts = np.nan_to_num(values[:, :, COUNT]).astype(int)
        values[:, :, COUNT] = (
            factors // 1 * counts + random.binomial(counts, factors % 1) + 0 * values[:, :, COUNT]
        )
    else:
        values[:, :, TRAVEL_TIME] *= factors
    for _ in range(int(seconds[-1] / DAY / 5)):
        values[random.integers(length) :, random.integers(width)][: random.geometric(0.1)] = np.nan
    return replace(grid, values=values)
