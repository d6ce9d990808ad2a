"""The members of the ensemble. To add one, write a `Member` here and name it in `MEMBERS`.

Each forecasts the distance from the profile, over the scale. Arrays are (series, horizon, interval), and
`inputs` has a further axis that follows INPUTS.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from edgecast.arrays import Floats, Ints, bounded
from edgecast.engine.forecast.inputs import COLUMN, LARGEST, SIGNED
from edgecast.engine.model import Model
from edgecast.engine.settings import Settings
from edgecast.models.bank import Bank
from edgecast.models.fbkrls import FBKRLSBank
from edgecast.models.ridge import RidgeBank

Outputs = Mapping[str, Floats]  # the members' forecasts and their `extra_outputs`, by name


class Member(Bank, ABC):
    """One model for every series and horizon. What it learns is saved and restored as for any `Bank`."""

    title: ClassVar[str]  # in the report
    builds_on: ClassVar[tuple[str, ...]] = ()  # the members whose outputs it reads
    extra_outputs: ClassVar[tuple[str, ...]] = ()  # that `predict` writes into `outputs`, for others

    def __init__(self, families: Ints, settings: Settings, model: Model) -> None:
        """`families` has each series' place in the model's weights."""
        self._families, self._settings = families, settings

    def use(self, model: Model) -> None:
        """Go on with another model file."""

    @abstractmethod
    def predict(self, inputs: Floats, outputs: Outputs) -> Floats:
        """Must change nothing of its own, and give an interval the same forecast in a run of any length."""

    def learn(self, inputs: Floats, outputs: Outputs, target: Floats, weight: Floats) -> None:
        """From a batch of forecasts as they were made. `weight` is 0 where there is none to learn."""


class TreesMember(Member):
    """Learned elsewhere: linear weights, and boosted trees on what those leave."""

    title = "Boosted trees"
    extra_outputs = ("tree_correction",)

    def __init__(self, families: Ints, settings: Settings, model: Model) -> None:
        super().__init__(families, settings, model)
        self.use(model)

    def use(self, model: Model) -> None:
        self._forest = model.forest
        self._priors = model.priors(self._settings.horizons)[self._families][:, :, None]

    def predict(self, inputs: Floats, outputs: Outputs) -> Floats:
        prior = np.vecdot(inputs[..., : len(SIGNED)], self._priors)
        rows = np.concatenate([inputs, prior[..., None]], axis=-1).reshape(prior.size, -1)
        outputs["tree_correction"][...] = bounded(self._forest.predict(rows), LARGEST).reshape(prior.shape)
        forecast: Floats = prior + outputs["tree_correction"]
        return forecast


class RidgeMember(Member):
    """A ridge regression that starts from the model file's weights, with the trees as one more input."""

    title = "Local ridge regression"
    builds_on = ("trees",)

    def __init__(self, families: Ints, settings: Settings, model: Model) -> None:
        super().__init__(families, settings, model)
        tuning = settings.tuning
        self.ridge = RidgeBank(
            families,
            self._priors(model),
            own_pull=tuning.ridge_own_pull,
            group_pull=tuning.ridge_site_pull,
            half_life=tuning.ridge_half_life,
            solve_every=tuning.ridge_solve_every,
        )

    def use(self, model: Model) -> None:
        self.ridge.draw_toward(self._priors(model))

    def predict(self, inputs: Floats, outputs: Outputs) -> Floats:
        return self.ridge.predict(self._rows(inputs, outputs))

    def learn(self, inputs: Floats, outputs: Outputs, target: Floats, weight: Floats) -> None:
        # Weighting by the inverse error fits the median, which is what absolute error rewards.
        error = np.maximum(abs(target - outputs["linear"]), self._settings.tuning.ridge_error_floor)
        self.ridge.update(self._rows(inputs, outputs), target, weight / error)

    def _priors(self, model: Model) -> Floats:
        priors = model.priors(self._settings.horizons)
        return np.concatenate([priors, np.ones_like(priors[:, :, :1])], axis=2)

    @staticmethod
    def _rows(inputs: Floats, outputs: Outputs) -> Floats:
        parts = inputs[..., : len(SIGNED)], outputs["tree_correction"][..., None]
        return np.concatenate(parts, axis=-1, dtype=inputs.dtype)


class KernelMember(Member):
    """The ridge regression, plus FB-KRLS on its errors by time of day, recent residual and beat."""

    title = "FB-KRLS"
    builds_on = ("linear",)
    # Input and factor. The first two become the sine and the cosine of the time of day.
    _INPUTS = (
        ("hour", np.pi / 12),
        ("hour", np.pi / 12),
        ("residual", 0.5),
        ("mean_short", 1),
        ("rest_day", 1),
        ("beat", 1.5),
    )
    _COLUMNS, _FACTORS = np.array([COLUMN[name] for name, _ in _INPUTS]), np.array([f for _, f in _INPUTS])
    _PHASES = np.array([0, np.pi / 2])

    def __init__(self, families: Ints, settings: Settings, model: Model) -> None:
        super().__init__(families, settings, model)
        tuning = settings.tuning
        self.filters = FBKRLSBank(
            len(families) * len(settings.horizons),
            len(self._INPUTS),
            budget=tuning.kernel_budget,
            sigma=tuning.kernel_sigma,
            regularization=tuning.kernel_regularization,
            label_step=tuning.kernel_label_step,
            half_life=tuning.kernel_half_life,
        )
        # Its update is the dearest part of a step, and close intervals tell it much the same.
        self._stride = 2 if settings.interval >= 600 else 5

    def predict(self, inputs: Floats, outputs: Outputs) -> Floats:
        return outputs["linear"] + self.filters.predict(self._points(inputs)).reshape(inputs.shape[:-1])

    def learn(self, inputs: Floats, outputs: Outputs, target: Floats, weight: Floats) -> None:
        tuning, points = self._settings.tuning, self._points(inputs)
        error = bounded(target - outputs["linear"], tuning.kernel_largest_error)
        shape = points.shape[:2]
        labels, active = (tuning.kernel_share * error).reshape(shape), (weight > 0).reshape(shape)
        for at in range(self._stride - 1, shape[1], self._stride):
            self.filters.update(points[:, at], labels[:, at], active[:, at])

    def _points(self, inputs: Floats) -> Floats:
        """(series × horizon, interval, input)."""
        points: Floats = inputs[..., self._COLUMNS] * self._FACTORS
        points[..., :2] = 2 * np.sin(points[..., :2] + self._PHASES)
        return points.reshape(-1, *points.shape[2:])


MEMBERS: Mapping[str, type[Member]] = {"linear": RidgeMember, "kernel": KernelMember, "trees": TreesMember}
