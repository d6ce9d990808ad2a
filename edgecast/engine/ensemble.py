"""The three models and their blend. All work in noise units, on the distance from the profile."""

import numpy as np

from edgecast.engine.features import FEATURES, SIGNED
from edgecast.engine.model import Model
from edgecast.engine.records import MEMBERS
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank, Bools, Floats
from edgecast.models.fbkrls import FBKRLSBank
from edgecast.models.ridge import RidgeBank

LINEAR, KERNEL, TREES, BLEND = range(4)
OUTPUTS = 4
KERNEL_INPUTS = [FEATURES.index(name) for name in ("soft", "soft_short", "soft_medium", "unrest_short")]
LARGEST = 200  # noise units; no member may say more
BLEND_RATE, BLEND_MEMORY = 0.05, 2000


class Ensemble(Bank):
    def __init__(self, is_count: Bools, settings: Settings, model: Model) -> None:
        size, horizons = len(is_count), len(settings.horizons)
        self._groups = (~is_count).astype(int)
        self._leads = np.array(settings.horizons) * settings.interval
        self._horizons = settings.horizons
        self.linear = RidgeBank(self._groups, model.priors(settings.horizons), 200, 100, 4000, 24)
        self.kernel = FBKRLSBank(size * horizons, len(KERNEL_INPUTS), 24, 2.0, 3.0, half_life=150)
        self.preference = np.zeros((size, horizons, len(MEMBERS)), np.float32)
        self.use(model)

    def use(self, model: Model) -> None:
        self._forest = model.forest
        self._priors = model.priors(self._horizons)[self._groups]

    def weights(self) -> Floats:
        weights = np.exp(self.preference)
        result: Floats = weights / weights.sum(2, keepdims=True)
        return result

    def predict(self, inputs: Floats, weights: Floats) -> Floats:
        """(series, horizon, OUTPUTS): each member, then the blend."""
        shape = inputs.shape[:2]
        signed, rows = inputs[:, :, : len(SIGNED)], inputs.reshape(-1, len(FEATURES))
        outputs = np.empty((*shape, OUTPUTS), np.float32)
        outputs[:, :, LINEAR] = linear = self.linear.predict(signed)
        outputs[:, :, KERNEL] = linear + self.kernel.predict(rows[:, KERNEL_INPUTS]).reshape(shape)
        outputs[:, :, TREES] = np.vecdot(signed, self._priors) + self._forest.predict(rows).reshape(shape)
        members = outputs[:, :, :BLEND]
        np.clip(members, -LARGEST, LARGEST, out=members)
        outputs[:, :, BLEND] = np.vecdot(members, weights)
        return outputs

    def learn(self, inputs: Floats, outputs: Floats, target: Floats, weight: Floats) -> None:
        """From forecasts as they were made. `weight` is 0 where there is nothing to learn."""
        signed = inputs[:, :, : len(SIGNED)]
        error = target - outputs[:, :, LINEAR]
        leverage = np.sqrt(np.maximum(np.vecdot(signed, signed) / (9 * len(SIGNED)), 1))
        # Weighting by the inverse error fits the median, which is what absolute error rewards.
        self.linear.update(signed, target, weight / (np.maximum(abs(error), 0.7) * leverage))
        rows = inputs.reshape(-1, len(FEATURES))
        self.kernel.update(rows[:, KERNEL_INPUTS], np.clip(error, -2, 2).ravel(), weight.ravel() > 0)

        blend = outputs[:, :, BLEND:]
        pull = (np.tanh(2 * (target[:, :, None] - blend)) * weight[:, :, None]) * (
            outputs[:, :, :BLEND] - blend
        )
        self.preference *= 1 - 1 / BLEND_MEMORY
        self.preference += BLEND_RATE * np.clip(pull, -20, 20)
        np.clip(self.preference, -12, 12, out=self.preference)
