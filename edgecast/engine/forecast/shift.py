"""Hands the forecast to the present level while that keeps beating the models.

The models have learned that a departure from the profile fades, which is nearly always so. After
roadworks begin it is not, and they would need days to find that out.
"""

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.forecast.inputs import COLUMN
from edgecast.engine.tuning import Tuning
from edgecast.models.bank import Bank


def _present_level(inputs: Floats) -> Floats:
    return inputs[..., COLUMN["mean_short"]] * inputs[..., COLUMN["level_change"]]


class ShiftGuard(Bank):
    def __init__(self, size: int, tuning: Tuning) -> None:
        self._tuning = tuning
        self.gain = np.zeros(size, np.float32)  # the error that the present level would lately have saved

    def gains(self, inputs: Floats, blend: Floats, target: Floats, scored: Bools) -> Floats:
        """(series, interval): `gain` after each of these forecasts has fallen due. Changes nothing."""
        tuning, spread = self._tuning, inputs[..., COLUMN["spread"]]
        unit = inputs[..., COLUMN["expected_error"]] / np.sqrt(0.7 + 0.3 * np.square(spread))
        saved = (abs(target - blend) - abs(target - _present_level(inputs))) * unit * scored
        gains: Floats = np.maximum(np.minimum(saved, tuning.shift_largest_gain), -tuning.shift_largest_loss)
        gain = self.gain
        for step in gains.T:
            gain = np.maximum(tuning.shift_memory * gain + step, 0, out=step)
        return gains

    def forecast(self, gains: Floats, inputs: Floats, blend: Floats) -> Floats:
        odds = np.square(np.square(gains / self._tuning.shift_half_weight))[:, None]
        forecast: Floats = blend + odds / (1 + odds) * (_present_level(inputs) - blend)
        return forecast
