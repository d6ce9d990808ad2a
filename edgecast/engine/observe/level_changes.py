"""Abrupt changes of level in a series' first days, when there are too few other days to outweigh them.

Readings are on the model scale, one to a slot, and NaN where missing. Ratios are logarithms on that scale.
"""

from hashlib import sha256
from math import prod

import numpy as np

from edgecast.arrays import Bools, Floats, Ints
from edgecast.engine.scale import ANSCOMBE
from edgecast.engine.tuning import Tuning

WINDOWS_A_DAY = 48  # a step is measured between two such windows
MOST_STEPS = 8

Correction = tuple[int, int, float]  # from a slot, until another, a factor on the readings; NaN drops them


class LevelChanges:
    """A series' first days stay the same for weeks, so what was found in them is remembered."""

    def __init__(self, size: int, tuning: Tuning) -> None:
        self._size, self._tuning = size, tuning
        self._found: dict[bytes, list[Correction]] = {}

    def even_out(self, days: Floats, rested: Bools) -> float:
        """In place, drop anomalies, and bring what precedes a lasting change to the new level.

        Both arguments are (day, slot). Returns the factor on the first reading.
        """
        key = sha256(days.tobytes() + rested.tobytes()).digest()
        if key not in self._found:
            if len(self._found) > 8 * self._size:
                self._found.clear()
            self._found[key] = _corrections(days.copy(), rested, self._tuning)
        for correction in self._found[key]:
            _correct(days, *correction)
        return prod(factor for _, _, factor in self._found[key] if factor == factor)


def _corrections(days: Floats, rested: Bools, tuning: Tuning) -> list[Correction]:
    """An anomaly lies between two opposite steps, or before the first. A lasting change has one step."""
    found: list[Correction] = []
    day, steps = days.shape[1], _steps(days, tuning)
    while steps:
        end, size = steps.pop()
        near = [(at, its) for at, its in steps if end - at <= tuning.longest_anomaly * day]
        starts = [(at, its) for at, its in near if _agree(-its, size, tuning)]
        start = min(starts, key=lambda step: abs(step[1] + size))[0] if starts else 0
        is_short = start or end < tuning.longest_odd_start * day
        if is_short and _is_anomaly(days, rested, start, end, -size, tuning):
            found.append((start, end, np.nan))
            steps = [step for step in steps if step[0] < start]
        elif factor := _lasting_factor(days, rested, end, size, tuning):
            found.append((0, end, factor))
        else:
            continue
        _correct(days, *found[-1])
    return found


def _correct(days: Floats, start: int, end: int, factor: float) -> None:
    readings = days.reshape(-1)[start:end]
    readings[:] = np.sqrt(_units(readings) * factor + ANSCOMBE)


def _steps(days: Floats, tuning: Tuning) -> list[tuple[int, float]]:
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
    padded, slots = np.concatenate([np.zeros(window), own, np.zeros(window)]), places % days.shape[1]
    earlier, later = padded[: -2 * window], padded[2 * window :]
    trend = (earlier + later) / 2
    sizes = own - np.clip(own, np.minimum(ranked[1, slots], trend), np.maximum(ranked[-2, slots], trend))
    # A trend that runs against a step hides part of it.
    shared = np.maximum(np.minimum(earlier, later), np.minimum(np.maximum(earlier, later), 0))
    sizes -= shared * (sizes * trend < 0)
    sudden = np.diff(np.log(readings))[window - 1 :][: len(own)]
    sizes *= np.clip(tuning.abruptness * sudden / np.where(own, own, 1), 0, 1)
    strength = abs(sizes) / (tuning.least_step + tuning.step_noise / window**0.5 * 2 / (before + after))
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


def _is_anomaly(days: Floats, rested: Bools, start: int, end: int, size: float, tuning: Tuning) -> bool:
    """Whether the stretch stands apart from every other day, in the direction of its step."""
    places, known = _same_times(days, start, end)
    if abs(size) < tuning.rush_hour_ratio * np.sqrt(24 / days.shape[1]):
        known &= rested.take(places) == rested.flat[start:end]
    enough = known.sum(1) > (end - start) / 3
    if abs(size) < tuning.anomaly_ratio or not enough.any():
        return False
    own, others = (np.where(known, part, 0).sum(1) for part in (days.flat[start:end], days.take(places)))
    ratios = np.log(own[enough] / others[enough]) * np.sign(size)
    return bool(ratios.min() > max(tuning.anomaly_ratio, abs(size) / tuning.agreement))


def _lasting_factor(days: Floats, rested: Bools, end: int, size: float, tuning: Tuning) -> float | None:
    """From the day's worth of readings before a step to all that follows, if that bears the step out."""
    if np.isfinite(days.flat[end:]).sum() < tuning.lasting_share * max(end, days.shape[1]):
        return None
    start = int(np.flatnonzero(np.isfinite(days.flat[:end]))[-days.shape[1] :][0])
    places, known = _same_times(days, start, end)
    known &= places >= end
    weights = known * np.where(rested.take(places) == rested.flat[start:end], 1, tuning.other_kind_weight)
    hours = np.arange(0, end - start, max(days.shape[1] // 24, 1))
    before, after = (
        np.add.reduceat(np.where(known, _units(part), 0) * weights, hours, axis=1)
        for part in (days.flat[start:end], days.take(places))
    )
    if not before.sum() / tuning.largest_factor < after.sum() < before.sum() * tuning.largest_factor:
        return None
    factor = float(after.sum() / before.sum())
    ratio = np.log(factor) / 2
    scatter = abs(after - factor * before).sum() / (2 * after.sum())
    evidence = before.sum() / np.nanmean(_units(days.flat[start:end])) * 24 / days.shape[1]
    clear = scatter + tuning.ratio_error / np.sqrt(evidence) < tuning.ratio_scatter * abs(ratio)
    return factor if clear and _agree(size, ratio, tuning) else None


def _agree(one: float, other: float, tuning: Tuning) -> bool:
    return one * other > 0 and 1 / tuning.agreement < one / other < tuning.agreement


def _units(readings: Floats) -> Floats:
    units: Floats = np.maximum(readings * readings - ANSCOMBE, 0)
    return units
