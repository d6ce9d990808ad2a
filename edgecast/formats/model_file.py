"""The model file: one JSON object with a version, a checksum and the model as plain numbers."""

from collections.abc import Collection
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.forecast.bands import BAND_INPUTS
from edgecast.engine.forecast.inputs import SIGNED
from edgecast.engine.model import TREE_INPUTS, Model
from edgecast.errors import EdgecastError
from edgecast.models.trees import Forest, Tree

FORMAT, VERSION = "edgecast-model", 1
SHIPPED = Path(__file__).with_name("shipped_model.json")
MAX_BYTES = 16 << 20
LARGEST_NUMBER = 1e4  # of a weight or a leaf, which are in noise units
# Inputs as the files of release 0.1.0 name them.
FORMER_NAMES = {
    "upset_residual": "anomaly_residual",
    "upset_residual_1": "anomaly_residual_1",
    "upset_slope": "anomaly_slope",
    "upset_analog": "anomaly_analog",
    "unrest_residual": "volatility_residual",
    "unrest_short_mean": "volatility_short_mean",
    "unrest_short": "volatility_short",
    "unrest_long": "volatility_long",
    "leaders_surprise": "leaders_innovation",
    "side_count_or_time": "covariate_count_or_time",
    "side_speed": "covariate_speed",
    "side_occupancy": "covariate_occupancy",
    "stretch": "expected_error",
}


class _Envelope(msgspec.Struct):
    format: str
    version: int
    sha256: str = ""  # of `model`, byte for byte
    model: msgspec.Raw = msgspec.Raw(b"")


class _Body(msgspec.Struct):
    features: list[str]
    linear: list[list[list[float]]]
    band_inputs: list[str]
    band: list[list[list[float]]]
    trees: list[Tree]


def load_model(path: Path | None = None) -> Model:
    """The shipped model if there is no path."""
    path = path or SHIPPED
    try:
        with path.open("rb") as file:
            return decode_model(file.read(min(path.stat().st_size, MAX_BYTES) + 1))
    except OSError as error:
        raise EdgecastError(f"model file {path}: {error.strerror}") from error
    except EdgecastError as error:
        raise EdgecastError(f"model file {path}: {error}") from error


def save_model(model: Model, path: Path) -> Model:
    """Replace the file in one step, as a daemon may be reading it. Returns the model under its name."""
    data = encode_model(model)
    name = decode_model(data).name
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(data)
    draft.replace(path)
    return replace(model, name=name)


def encode_model(model: Model) -> bytes:
    linear, band, trees = model.linear.tolist(), model.band.tolist(), list(model.forest.trees)
    body = msgspec.json.encode(_Body(list(TREE_INPUTS), linear, list(BAND_INPUTS), band, trees))
    return (
        msgspec.json.encode(_Envelope(FORMAT, VERSION, sha256(body).hexdigest(), msgspec.Raw(body))) + b"\n"
    )


def decode_model(data: bytes) -> Model:
    if len(data) > MAX_BYTES:
        raise EdgecastError(f"it is larger than {MAX_BYTES >> 20} MB")
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.format != FORMAT:
            raise EdgecastError("it is not an edgecast model")
        if envelope.version != VERSION:
            raise EdgecastError(f"it has format version {envelope.version}; this edgecast reads {VERSION}")
        if sha256(envelope.model).hexdigest() != envelope.sha256:
            raise EdgecastError("it is damaged: the checksum does not match")
        return _model_of(msgspec.json.decode(envelope.model, type=_Body), envelope.sha256[:12])
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise EdgecastError(f"it is damaged or not an edgecast model ({error})") from error


def _model_of(body: _Body, name: str) -> Model:
    """Inputs are matched by name. One that the file does not know gets no weight."""
    leaves = (abs(leaf) for tree in body.trees for leaf in tree.leaves)
    linear, band, blank = np.array(body.linear), np.array(body.band), Model.blank()
    if linear.shape[:-1] != blank.linear.shape[:-1] or band.shape[:-1] != blank.band.shape[:-1]:
        raise ValueError("the linear weights have the wrong shape")
    if max(abs(linear).max(), abs(band).max(), max(leaves, default=0)) > LARGEST_NUMBER:
        raise ValueError("a weight or a leaf is absurdly large")
    columns = dict(enumerate(_columns(body.features, TREE_INPUTS)))
    trees = [
        msgspec.structs.replace(tree, features=[columns.get(feature, -1) for feature in tree.features])
        for tree in body.trees
    ]
    weights = _rearranged(linear, body.features[: linear.shape[-1]], SIGNED)
    return Model(
        name, weights, Forest(trees, len(TREE_INPUTS)), _rearranged(band, body.band_inputs, BAND_INPUTS)
    )


def _columns(theirs: list[str], ours: Collection[str]) -> list[int]:
    """Where each of a file's inputs is among ours."""
    names, column = (
        [FORMER_NAMES.get(name, name) for name in theirs],
        {name: at for at, name in enumerate(ours)},
    )
    if unknown := [name for name in names if name not in column]:
        listed = ", ".join(unknown[:3])
        raise EdgecastError(f"it has inputs that this edgecast lacks ({listed}); upgrade, or train it again")
    if len(set(names)) < len(names):
        raise ValueError("it names an input twice")
    return [column[name] for name in names]


def _rearranged(weights: Floats, theirs: list[str], ours: Collection[str]) -> Floats:
    if weights.shape[-1] != len(theirs):
        raise ValueError("the linear weights have the wrong shape")
    result = np.zeros((*weights.shape[:-1], len(ours)))
    result[..., _columns(theirs, ours)] = weights
    return result
