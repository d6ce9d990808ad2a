"""Hands the forecast to the present level while that keeps beating the models.

The models have learned that a departure from the profile fades, which is nearly always so. After
roadworks begin it is not, and they would need days to find that out.
"""

import numpy as np

from edgecast.engine.features import FEATURES
from edgecast.models.bank import Bank, Bools, Floats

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
        """The lead after one more forecast per series has fallen due. Changes nothing."""
        unit = inputs[:, _STRETCH] / np.sqrt(0.7 + 0.3 * np.square(inputs[:, _SPREAD]))
        gain = (abs(target - blend) - abs(target - _present_level(inputs))) * unit * scored
        lead: Floats = MEMORY * self.lead + np.maximum(np.minimum(gain, LARGEST_LEAD), -LARGEST_LOSS)
        return np.maximum(lead, 0)

    @staticmethod
    def steer(lead: Floats, inputs: Floats, blend: Floats) -> Floats:
        strength = np.square(np.square(lead / CONVINCING))[:, None]
        steered: Floats = blend + strength / (1 + strength) * (_present_level(inputs) - blend)
        return steered

    def learn(self, lead: Floats) -> None:
        self.lead[...] = lead
