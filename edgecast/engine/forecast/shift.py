"""Hands the forecast to the present level while that keeps beating the models.

The models have learned that a departure from the profile fades, which is nearly always so. After
roadworks begin it is not, and they would need days to find that out.
"""

import numpy as np

from edgecast.arrays import Bools, Floats
from edgecast.engine.forecast.features import FEATURES
from edgecast.models.bank import Bank

MEMORY = 0.95  # per interval
CONVINCING = 4  # the summed lead, in noise units, at which the level gets half the say
LARGEST_LEAD, LARGEST_LOSS = 2, 9  # in one interval: trust comes slowly and goes at once
_MEAN, _RISE, _STRETCH, _SPREAD = map(FEATURES.index, ("mean_short", "level_change", "stretch", "spread"))


def _present_level(inputs: Floats) -> Floats:
    return inputs[..., _MEAN] * inputs[..., _RISE]


class ShiftGuard(Bank):
    def __init__(self, size: int) -> None:
        self.lead = np.zeros(size, np.float32)

    def weigh(self, inputs: Floats, blend: Floats, target: Floats, scored: Bools) -> Floats:
        """(series, interval): the lead after each of these forecasts has fallen due. Changes nothing."""
        unit = inputs[..., _STRETCH] / np.sqrt(0.7 + 0.3 * np.square(inputs[..., _SPREAD]))
        gains = (abs(target - blend) - abs(target - _present_level(inputs))) * unit * scored
        leads: Floats = np.maximum(np.minimum(gains, LARGEST_LEAD), -LARGEST_LOSS)
        lead = self.lead
        for gain in leads.T:
            lead = np.maximum(MEMORY * lead + gain, 0, out=gain)
        return leads

    @staticmethod
    def steer(leads: Floats, inputs: Floats, blend: Floats) -> Floats:
        strength = np.square(np.square(leads / CONVINCING))[:, None]
        steered: Floats = blend + strength / (1 + strength) * (_present_level(inputs) - blend)
        return steered
