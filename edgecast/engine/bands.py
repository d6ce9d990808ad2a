"""The 80% band: an online quantile regression for the logarithm of each side's width.

A miss widens that side and a hit narrows it, in proportion to each input. At rest, one value in ten
falls beyond each side, and that holds along every input: in light and heavy traffic, calm and unrest.
"""

import numpy as np

from edgecast.engine.features import FEATURES
from edgecast.models.bank import Bank, Bools, Floats

TAIL = 0.1
INPUTS = ("constant", "light", "heavy", "spread", "unrest_short", "unrest_long", "stretch", "departure")
START = np.array([0.3, 0, 0, 0.2, 0, 0.3, -0.2, 0.1], np.float32)
LOGGED = [FEATURES.index(name) for name in INPUTS[3:7]]
LEVEL = FEATURES.index("level")
SIDES = np.array([-1, 1], np.float32)
RATE, FIRST_RATE = 0.012, 0.15


class Bands(Bank):
    def __init__(self, size: int, horizons: int) -> None:
        self.coefficients = np.tile(START, (size, horizons, 2, 1))
        self.steps = np.zeros((size, horizons), np.float32)

    @staticmethod
    def describe(features: Floats, forecast: Floats) -> Floats:
        inputs = np.empty((*forecast.shape, len(INPUTS)), np.float32)
        inputs[:, :, 0] = 1
        inputs[:, :, 1] = features[:, :, LEVEL] < 0.65
        inputs[:, :, 2] = features[:, :, LEVEL] > 1.25
        inputs[:, :, 3:7] = np.log(np.minimum(features[:, :, LOGGED], 20) * 0.8 + 0.2)
        inputs[:, :, 7] = np.log1p(abs(forecast)) - 0.3
        return inputs

    def offsets(self, inputs: Floats) -> Floats:
        """(series, horizon, 2): from the forecast to the low and the high edge, in noise units."""
        logs = np.vecdot(self.coefficients, inputs[:, :, None])
        result: Floats = np.exp(np.minimum(logs, 5)) * SIDES
        return result

    def learn(self, inputs: Floats, missed: Bools, active: Bools) -> None:
        """`missed` is (series, horizon, 2): the value fell below, or above, the band as issued."""
        self.steps += active
        rate = active * np.maximum(FIRST_RATE / np.sqrt(1 + self.steps / 20), RATE)
        self.coefficients += ((missed - TAIL) * rate[:, :, None])[:, :, :, None] * inputs[:, :, None]
        np.clip(self.coefficients, -3, 3, out=self.coefficients)
