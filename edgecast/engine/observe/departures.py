"""Unusual traffic: a two-sided CUSUM of how far each series lies from what is usual, in deviations."""

from typing import NamedTuple

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.records import Departure
from edgecast.engine.scale import to_units
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

SIDES = np.array([-1, 1])
COUNTING_NOISE = 0.5  # on the model scale
DEVIATION_PER_NOISE = 1.25  # a standard deviation over a mean absolute one


class Run(NamedTuple):
    """Since a sum was last 0. Each is (series, side)."""

    cusum: Floats
    raised: Floats
    seconds: Floats
    readings: Floats
    observed: Floats  # totals, in the quantity's unit
    usual: Floats


class Departures(Bank):
    def __init__(self, is_count: Bools, settings: Settings) -> None:
        self._tuning, self._interval = settings.tuning, settings.interval
        self._least, self._slack = COUNTING_NOISE * is_count, np.array(settings.tuning.unusual_slack)
        self._fall = (settings.interval / 300) ** 0.5  # or it would take six hours of hourly readings to end
        self.runs = np.zeros((len(is_count), len(SIDES), len(Run._fields)))
        self._none = self.runs.copy()

    def after(
        self, scaled: Floats, usual: Floats, noise: Floats, watched: Bools, suspect: Bools, steps: int
    ) -> Floats:
        """`runs` with one more interval. A suspect reading can lower a sum, but not raise it."""
        tuning, before = self._tuning, Run(*self.runs.transpose(2, 0, 1))
        deviation = np.maximum(
            np.maximum(DEVIATION_PER_NOISE * noise, self._least), tuning.unusual_share * usual
        )
        terms = np.minimum(((scaled - usual) / (deviation + 1e-6))[:, None] * SIDES, tuning.unusual_cut)
        terms -= self._slack
        counted = (terms == terms) > (suspect[:, None] & (terms > 0))
        terms = np.where((terms < 0) & (before.raised > 0), terms * self._fall, terms)
        cusum = np.where(counted, before.cusum + terms, before.cusum)
        running = (cusum > 0) & watched[:, None]
        if not np.count_nonzero(running):
            return self._none
        runs = self.runs.copy()
        run = Run(*runs.transpose(2, 0, 1))
        # The cap lets it end soon after the traffic is usual again.
        run.cusum[...] = np.minimum(cusum, tuning.unusual_threshold + 1)
        run.seconds[...] += self._interval * np.where(before.seconds, steps, 1)
        values = to_units(np.array([scaled, usual]))[..., None]
        run.readings[...] += counted
        runs[..., -2:] += np.where(counted, values, 0).transpose(1, 2, 0)
        lasting = (cusum > tuning.unusual_threshold) & (run.seconds >= tuning.unusual_seconds)
        np.maximum(run.raised, lasting & counted & (terms > 0), out=run.raised)
        runs *= running[..., None]
        return runs


def raised(runs: Floats, end: int) -> dict[int, Departure]:
    """By row. `end` is that of the interval."""
    found = {}
    for row, side in zip(*runs[..., Run._fields.index("raised")].nonzero(), strict=True):
        run = Run(*runs[row, side])
        means = (round(float(total / run.readings), 2) for total in (run.observed, run.usual))
        found[int(row)] = Departure(end - int(run.seconds), *means)
    return found
