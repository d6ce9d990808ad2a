"""The three members and their blend. Each forecasts the distance from the profile, over the scale.

trees   learned elsewhere: linear weights, and boosted trees on what those leave
linear  learned here: a ridge regression that starts from those weights, with the trees as one more input
kernel  learned here: FB-KRLS on what the ridge regression leaves, by time of day and recent residual
"""

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.forecast.features import FEATURES, SIGNED
from edgecast.engine.model import Model
from edgecast.engine.records import MEMBERS
from edgecast.engine.settings import BATCH, Settings
from edgecast.models.bank import Bank
from edgecast.models.fbkrls import FBKRLSBank
from edgecast.models.ridge import RidgeBank

# Outputs: the MEMBERS, their blend, and the trees' own share of their member.
LINEAR, KERNEL, TREES, BLEND, CORRECTION = range(5)
OUTPUTS = 5
LARGEST = 30  # no member may say more
FIRST_PREFERENCE = np.array([-1, 1, -0.5], np.float32)
BLEND_RATE, BLEND_MEMORY = 0.05, 2000
KERNEL_SHARE = 0.45  # a few stored errors are noisy, so only part of their word is taken
_KERNEL_SOURCES = np.array(
    [FEATURES.index(name) for name in ("hour", "hour", "residual", "mean_short", "rest_day")]
)
_KERNEL_FACTORS = np.array([np.pi / 12, np.pi / 12, 0.5, 1, 1])
_QUARTER_TURN = np.array([0, np.pi / 2])


def blend_weights(preference: Floats) -> Floats:
    weights = np.exp(preference + FIRST_PREFERENCE)
    shares: Floats = weights / weights.sum(2, keepdims=True)
    return shares


class Ensemble(Bank):
    def __init__(self, groups: Ints, settings: Settings, model: Model) -> None:
        size, horizons = len(groups), len(settings.horizons)
        self._groups = groups
        self._horizons = settings.horizons
        self.linear = RidgeBank(
            self._groups,
            self._ridge_priors(model),
            own_pull=600,
            group_pull=120,
            half_life=1500,
            solve_every=4,
        )
        # The label update turns each stored label into a local mean, which is what noisy errors need.
        self.kernel = FBKRLSBank(
            size * horizons,
            len(_KERNEL_SOURCES),
            budget=16,
            sigma=1.2,
            regularization=3,
            label_step=0.05,
            half_life=2000,
        )
        # Its update is the dearest part of a step, and close intervals tell it much the same.
        self._kernel_stride = 1 if settings.interval >= 1800 else 2 if settings.interval >= 600 else 3
        self.preference = np.zeros((size, horizons, len(MEMBERS)), np.float32)
        self.use(model)

    def use(self, model: Model) -> None:
        self._forest = model.forest
        self._priors = model.priors(self._horizons)[self._groups][:, :, None]
        self.linear.draw_toward(self._ridge_priors(model))

    def predict(self, inputs: Floats, weights: Floats) -> Floats:
        """(series, horizon, interval, FEATURES) to (series, horizon, interval, OUTPUTS)."""
        shape = inputs.shape[:-1]
        outputs = np.empty((*shape, OUTPUTS), np.float32)
        prior = np.vecdot(inputs[..., : len(SIGNED)], self._priors)
        rows = np.concatenate([inputs, prior[..., None]], axis=-1).reshape(prior.size, -1)
        outputs[..., CORRECTION] = _bounded(self._forest.predict(rows), LARGEST).reshape(shape)
        outputs[..., TREES] = prior + outputs[..., CORRECTION]
        outputs[..., LINEAR] = linear = self.linear.predict(_ridge_inputs(inputs, outputs))
        outputs[..., KERNEL] = linear + self.kernel.predict(_kernel_inputs(inputs)).reshape(shape)
        outputs[..., :BLEND] = members = _bounded(outputs[..., :BLEND], LARGEST)
        outputs[..., BLEND] = np.vecdot(members, weights[:, :, None])
        return outputs

    def learn(self, inputs: Floats, outputs: Floats, target: Floats, weight: Floats) -> None:
        """From a batch of forecasts as they were made. `weight` is 0 where there is nothing to learn."""
        error = target - outputs[..., LINEAR]
        points = _kernel_inputs(inputs)
        labels = (KERNEL_SHARE * _bounded(error, 1.5)).reshape(-1, BATCH)
        active = (weight > 0).reshape(-1, BATCH)
        for at in range(self._kernel_stride - 1, BATCH, self._kernel_stride):
            self.kernel.update(points[:, at], labels[:, at], active[:, at])

        # Exponentiated gradient: a member gains as it would have pulled the blend toward the truth.
        blend = outputs[..., BLEND]
        direction = np.tanh(2 * (target - blend)) * np.minimum(weight, 4)
        pull = (direction[:, :, None] @ (outputs[..., :BLEND] - blend[..., None]))[:, :, 0]
        self.preference[...] = _bounded(self.preference * (1 - BATCH / BLEND_MEMORY) + BLEND_RATE * pull, 12)

        # Weighting by the inverse error fits the median, which is what absolute error rewards.
        self.linear.update(_ridge_inputs(inputs, outputs), target, weight / np.maximum(abs(error), 0.7))

    def _ridge_priors(self, model: Model) -> Floats:
        priors = model.priors(self._horizons)
        return np.concatenate([priors, np.ones_like(priors[:, :, :1])], axis=2)


def _ridge_inputs(inputs: Floats, outputs: Floats) -> Floats:
    return np.concatenate([inputs[..., : len(SIGNED)], outputs[..., CORRECTION:]], axis=-1)


def _kernel_inputs(inputs: Floats) -> Floats:
    """(series × horizon, interval, 5)."""
    points: Floats = inputs[..., _KERNEL_SOURCES] * _KERNEL_FACTORS
    points[..., :2] = 2 * np.sin(points[..., :2] + _QUARTER_TURN)
    return points.reshape(-1, *points.shape[2:])


def _bounded(values: Floats, limit: float) -> Floats:
    """`np.clip` takes three times as long on arrays this small."""
    bounded: Floats = np.maximum(np.minimum(values, limit), -limit)
    return bounded
