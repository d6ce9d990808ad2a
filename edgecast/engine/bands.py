"""The 80% band: an online quantile regression for the logarithm of each side's width.

A miss widens that side and a hit narrows it, in proportion to each input. At rest, one value in ten
falls beyond each side, and that holds along every input: by night and day, in calm and in unrest.
"""

import numpy as np

from edgecast.engine.features import FEATURES
from edgecast.models.bank import Bank, Bools, Floats

TAIL = 0.1
SIDES = np.array([-1, 1], np.float32)
LOGGED = ("spread", "unrest_short", "unrest_long", "stretch", "spread_change", "horizon")
SQUASHED = ("forecast", "residual", "slope")
INPUTS = (
    *LOGGED,
    *SQUASHED,
    *(f"{name}_size" for name in SQUASHED),
    *("stretch_ahead", "persistence_ahead", "light", "heavy"),
    *("day_sine", "day_cosine", "half_day_sine", "half_day_cosine", "constant"),
)
RATE, FIRST_RATE = 0.003, 0.02
_LOGGED = [FEATURES.index(name) for name in LOGGED]
_RESIDUAL, _SLOPE, _PERSISTENCE, _LEVEL, _HOUR = map(
    FEATURES.index, ("residual", "slope", "persistence_1", "level", "hour")
)
_TURNS = (np.pi / 12 * np.array([1, 1, 2, 2], np.float32))[:, None]
_PHASES = (np.pi / 2 * np.array([0, 1, 0, 1], np.float32))[:, None]


def band_inputs(features: Floats, forecast: Floats) -> Floats:
    """(rows, FEATURES) and (rows,) to (rows, INPUTS), each of about unit size."""
    columns = features.T
    inputs = np.ones((len(INPUTS), len(forecast)), np.float32)
    inputs[:6] = np.log(np.minimum(columns[_LOGGED], 20) * 0.8 + 0.2)
    inputs[5] -= 0.7
    signed = np.array([forecast, columns[_RESIDUAL], 3 * columns[_SLOPE]])
    size = abs(signed)
    inputs[6:9] = signed / (1 + 0.5 * size)
    inputs[9:12] = np.log1p(size) - 0.3
    inputs[12] = inputs[5] * inputs[3]
    inputs[13] = inputs[5] * (columns[_PERSISTENCE] - 0.4)
    inputs[14], inputs[15] = columns[_LEVEL] < 0.65, columns[_LEVEL] > 1.25
    inputs[16:20] = np.sin(_TURNS * columns[_HOUR] + _PHASES)
    return inputs.T


class Bands(Bank):
    def __init__(self, start: Floats, horizons: int) -> None:
        """`start` is (series, side, INPUTS)."""
        self.coefficients = np.repeat(start[:, None], horizons, axis=1).astype(np.float32)
        self.steps = np.zeros((len(start), horizons), np.float32)

    def widths(self, inputs: Floats) -> Floats:
        """(series, horizon, side): from the forecast to the low and the high edge, over the scale."""
        widths: Floats = np.exp(np.minimum(np.vecdot(self.coefficients, inputs[:, :, None]), 4))
        return widths

    def learn(self, inputs: Floats, missed: Bools, active: Bools) -> None:
        """`missed` is (series, horizon, side): the value fell below, or above, the band as issued."""
        self.steps += active
        rate = active * np.maximum(FIRST_RATE / np.sqrt(1 + self.steps / 100), RATE)
        step = np.where(missed, 1 - TAIL, -TAIL).astype(np.float32) * rate[:, :, None]
        self.coefficients += step[:, :, :, None] * inputs[:, :, None]
        # A band that can never be missed, as on a road without traffic, must not shrink for ever.
        np.maximum(self.coefficients, -2, out=self.coefficients)
