"""Unusual traffic: a two-sided CUSUM of how far each series lies from what is usual, in deviations."""

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.records import Departure
from edgecast.engine.scale import to_units
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank

SIDES = np.array([-1, 1])
COUNTING_NOISE = 0.5  # on the model scale
DEVIATION_PER_NOISE = 1.25  # a standard deviation over a mean absolute one
# Since a sum was last 0: the sum, whether it has raised an alarm, the seconds, the readings, and the totals
# of the observed and the usual values.
_NO_RUN = (0.0,) * 6


class Departures(Bank):
    def __init__(self, is_count: Bools, settings: Settings) -> None:
        self._tuning, self._interval = settings.tuning, settings.interval
        self._least, self._slack = COUNTING_NOISE * is_count, np.array(settings.tuning.unusual_slack)
        self._fall = (settings.interval / 300) ** 0.5  # or it would take six hours of hourly readings to end
        self.runs: Floats = np.zeros((len(is_count), len(SIDES), len(_NO_RUN)))

    def after(
        self,
        origin: int,
        skipped: int,
        scaled: Floats,
        usual: Floats,
        noise: Floats,
        watched: Bools,
        suspect: Bools,
    ) -> tuple[Floats, list[dict[int, Departure]]]:
        """`runs` after these intervals, and each one's alarms by row. Arrays are (interval, series).

        A suspect reading can lower a sum, but not raise it.
        """
        tuning, interval = self._tuning, self._interval
        deviation = np.maximum(
            np.maximum(DEVIATION_PER_NOISE * noise, self._least), tuning.unusual_share * usual
        )
        gaps = ((scaled - usual) / (deviation + 1e-6))[..., None] * SIDES
        terms = np.minimum(gaps, tuning.unusual_cut) - self._slack
        terms[suspect[..., None] & (terms > 0)] = np.nan
        terms[~watched] = -np.inf
        runs, alarms = np.zeros_like(self.runs), [dict[int, Departure]() for _ in scaled]
        values, usuals = to_units(np.array([scaled.T, usual.T])).tolist()
        for row, side in np.argwhere((terms > 0).any(0) | (self.runs[..., 0] > 0)).tolist():
            cusum, raised, seconds, readings, observed, expected = self.runs[row, side].tolist()
            seconds += skipped * interval * (cusum > 0)
            for at, term in enumerate(terms[:, row, side].tolist()):
                if not (cusum or term > 0):
                    continue
                if term == term:
                    cusum += term * self._fall if raised and term < 0 else term
                    if cusum <= 0:
                        cusum, raised, seconds, readings, observed, expected = _NO_RUN
                        continue
                    readings += 1
                    observed, expected = observed + values[row][at], expected + usuals[row][at]
                seconds += interval
                if cusum > tuning.unusual_threshold and term > 0:
                    raised = raised or seconds >= tuning.unusual_seconds
                    # The cap lets it end soon after the traffic is usual again.
                    cusum = min(cusum, tuning.unusual_threshold + 1)
                if raised:
                    means = round(observed / readings, 2), round(expected / readings, 2)
                    alarms[at][row] = Departure(origin + (at + 1) * interval - int(seconds), *means)
            runs[row, side] = cusum, raised, seconds, readings, observed, expected
        return runs, alarms
