"""Abrupt changes of level in a series' first days, when there are too few other days to outweigh them.

Readings are on the model scale, one to a slot, and NaN where missing. Ratios are logarithms on that scale.
"""

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.scale import ANSCOMBE

WINDOWS_A_DAY = 48  # a step is measured between two such windows
LEAST_RATIO, NOISE = 0.15, 1.2  # a step is at least this ratio, plus this much on the model scale for noise
ABRUPT = 1.5  # a step counts in full up to this many times the jump between its two nearest readings
MOST_STEPS = 8
AGREEMENT = 2  # the factor by which two measures of one change may differ
# An odd stretch lies between two opposite steps, or between the first reading and a step.
LONGEST_STRETCH, LONGEST_START = 0.4, 0.25  # days
ODD_RATIO = 0.3
RUSH_HOUR = 0.8  # the ratio by which a workday may draw away from a rest day in an hour
# A lasting change has a single step.
LASTING = 1 / 8  # of the time before it, or of a day
OTHER_KIND = 0.05  # weight of a comparison between a workday and a rest day
DOUBT = 0.15  # of a ratio that rests on one hour of average traffic
SCATTER = 0.5  # of the ratio; the most for its doubt and its variation from hour to hour
LARGEST_FACTOR = 20  # beyond it a road is shut or a loop dead, and its history will be needed again


def even_out(days: Floats, rested: Bools) -> float:
    """In place, drop odd stretches, and bring what precedes a lasting change to the new level.

    Both arguments are (day, slot). Returns the factor on the first reading.
    """
    readings, day, total = days.reshape(-1), days.shape[1], 1.0
    steps = _steps(days)
    while steps:
        end, size = steps.pop()
        starts = [(at, its) for at, its in steps if _agree(-its, size) and end - at <= LONGEST_STRETCH * day]
        start = min(starts, key=lambda step: abs(step[1] + size))[0] if starts else 0
        if (start or end < LONGEST_START * day) and _is_odd(days, rested, start, end, -size):
            readings[start:end] = np.nan
            steps = [step for step in steps if step[0] < start]
        elif factor := _lasting_factor(days, rested, end, size):
            readings[:end] = np.sqrt(_units(readings[:end]) * factor + ANSCOMBE)
            total *= factor
    return total


def _steps(days: Floats) -> list[tuple[int, float]]:
    """The slot and ratio of each jump, less the trend around it or what another day shows then."""
    window = max(days.shape[1] // WINDOWS_A_DAY, 1)
    places = np.flatnonzero(days == days)
    if len(places) < 2 * window:
        return []
    readings = days.take(places)
    means = np.convolve(readings, np.ones(window) / window, "valid")
    before, after, places = means[:-window], means[window:], places[window : len(means)]
    own, jumps = np.log(after / before), np.zeros(days.shape)
    jumps.put(places, own)
    # The second highest and lowest at each time of day, so that no day excuses itself.
    ranked = np.sort(np.vstack([jumps, np.zeros((2, days.shape[1]))]), axis=0)
    padded, slots = np.pad(own, window), places % days.shape[1]
    earlier, later = padded[: -2 * window], padded[2 * window :]
    trend = (earlier + later) / 2
    sizes = own - np.clip(own, np.minimum(ranked[1, slots], trend), np.maximum(ranked[-2, slots], trend))
    # A trend that runs against a step hides part of it.
    sizes -= np.median([earlier, later, np.zeros_like(own)], axis=0) * (sizes * trend < 0)
    sudden = np.diff(np.log(readings))[window - 1 :][: len(own)]
    sizes *= np.clip(ABRUPT * sudden / np.where(own, own, 1), 0, 1)
    strength = abs(sizes) / (LEAST_RATIO + NOISE / window**0.5 * 2 / (before + after))
    steps: list[tuple[int, float]] = []
    while len(steps) < MOST_STEPS and strength[at := strength.argmax()] > 1:
        steps.append((int(places[at]), float(sizes[at])))
        strength[max(at - window + 1, 0) : at + window] = 0
    return sorted(steps)


def _same_times(days: Floats, start: int, end: int) -> tuple[Ints, Bools]:
    """Both are (day, slot of the stretch): the places at its times of day, and which can be compared."""
    own = np.arange(start, end)
    places = own % days.shape[1] + np.arange(0, days.size, days.shape[1])[:, None]
    return places, ((places < start) | (places >= end)) & np.isfinite(days.take(places) + days.take(own))


def _is_odd(days: Floats, rested: Bools, start: int, end: int, size: float) -> bool:
    """Whether the stretch stands apart from every other day, in the direction of its step."""
    places, known = _same_times(days, start, end)
    if abs(size) < RUSH_HOUR * np.sqrt(24 / days.shape[1]):
        known &= rested.take(places) == rested.flat[start:end]
    enough = known.sum(1) > (end - start) / 3
    if abs(size) < ODD_RATIO or not enough.any():
        return False
    own, others = (np.where(known, part, 0).sum(1) for part in (days.flat[start:end], days.take(places)))
    ratios = np.log(own[enough] / others[enough]) * np.sign(size)
    return bool(ratios.min() > max(ODD_RATIO, abs(size) / AGREEMENT))


def _lasting_factor(days: Floats, rested: Bools, end: int, size: float) -> float | None:
    """From the day's worth of readings before a step to all that follows, if that bears the step out."""
    if np.isfinite(days.flat[end:]).sum() < LASTING * max(end, days.shape[1]):
        return None
    start = int(np.flatnonzero(np.isfinite(days.flat[:end]))[-days.shape[1] :][0])
    places, known = _same_times(days, start, end)
    known &= places >= end
    weights = known * np.where(rested.take(places) == rested.flat[start:end], 1, OTHER_KIND)
    hours = np.arange(0, end - start, max(days.shape[1] // 24, 1))
    before, after = (
        np.add.reduceat(np.where(known, _units(part), 0) * weights, hours, axis=1)
        for part in (days.flat[start:end], days.take(places))
    )
    if not before.sum() / LARGEST_FACTOR < after.sum() < before.sum() * LARGEST_FACTOR:
        return None
    factor = float(after.sum() / before.sum())
    ratio = np.log(factor) / 2
    scatter = abs(after - factor * before).sum() / (2 * after.sum())
    evidence = before.sum() / np.nanmean(_units(days.flat[start:end])) * 24 / days.shape[1]
    clear = scatter + DOUBT / np.sqrt(evidence) < SCATTER * abs(ratio)
    return factor if clear and _agree(size, ratio) else None


def _agree(one: float, other: float) -> bool:
    return one * other > 0 and 1 / AGREEMENT < one / other < AGREEMENT


def _units(readings: Floats) -> Floats:
    units: Floats = np.maximum(readings * readings - ANSCOMBE, 0)
    return units
