"""The members' forecasts, and their blend."""

from graphlib import TopologicalSorter

import numpy as np

from edgecast.arrays import Floats, Ints, bounded
from edgecast.engine.forecast.inputs import LARGEST
from edgecast.engine.forecast.members import MEMBERS, Outputs
from edgecast.engine.model import Model
from edgecast.engine.settings import Settings
from edgecast.engine.tuning import Tuning
from edgecast.models.bank import Bank

OUTPUTS = (*MEMBERS, "blend", *(name for member in MEMBERS.values() for name in member.extra_outputs))
LARGEST_PREFERENCE = 12  # so that a member that has lost its weight can win it back
_ORDER = [*TopologicalSorter({name: member.builds_on for name, member in MEMBERS.items()}).static_order()]


def by_name(outputs: Floats) -> Outputs:
    """Views of an array whose last axis follows OUTPUTS."""
    return {name: outputs[..., column] for column, name in enumerate(OUTPUTS)}


def blend_weights(preference: Floats, tuning: Tuning) -> Floats:
    """(series, horizon, member)."""
    first = np.array([tuning.first_log_weights.get(name, 0) for name in MEMBERS], np.float32)
    weights = np.exp(preference + first)
    shares: Floats = weights / weights.sum(2, keepdims=True)
    return shares


class Ensemble(Bank):
    def __init__(self, families: Ints, settings: Settings, model: Model) -> None:
        self._tuning = settings.tuning
        self._members = {name: MEMBERS[name](families, settings, model) for name in _ORDER}
        vars(self).update(self._members)  # so that they are part of the state
        self.preference = np.zeros((len(families), len(settings.horizons), len(MEMBERS)), np.float32)

    def use(self, model: Model) -> None:
        for member in self._members.values():
            member.use(model)

    def predict(self, inputs: Floats) -> tuple[Floats, Floats]:
        """(series, horizon, interval, INPUTS) to (series, horizon, interval, OUTPUTS), and the weights."""
        outputs = np.empty((*inputs.shape[:-1], len(OUTPUTS)), np.float32)
        named, weights = by_name(outputs), blend_weights(self.preference, self._tuning)
        for name, member in self._members.items():
            named[name][...] = member.predict(inputs, named)
        outputs[..., : len(MEMBERS)] = forecasts = bounded(outputs[..., : len(MEMBERS)], LARGEST)
        named["blend"][...] = np.vecdot(forecasts, weights[:, :, None])
        return outputs, weights

    def learn(self, inputs: Floats, outputs: Floats, target: Floats, weight: Floats) -> None:
        """As `Member.learn`."""
        named, tuning = by_name(outputs), self._tuning
        for member in self._members.values():
            member.learn(inputs, named, target, weight)
        # Exponentiated gradient: a member gains as it would have pulled the blend toward the truth.
        direction = np.tanh(2 * (target - named["blend"])) * np.minimum(weight, 4)
        pull = (direction[:, :, None] @ (outputs[..., : len(MEMBERS)] - named["blend"][..., None]))[:, :, 0]
        preference = self.preference * (1 - target.shape[2] / tuning.blend_memory) + tuning.blend_rate * pull
        self.preference[...] = bounded(preference, LARGEST_PREFERENCE)
