"""The model file: one JSON object with a version, a checksum and the model as plain numbers."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np

from edgecast.engine.forecast import bands
from edgecast.engine.model import TREE_INPUTS, Model
from edgecast.errors import EdgecastError
from edgecast.models.trees import Forest, Tree

FORMAT, VERSION = "edgecast-model", 1
SHIPPED = Path(__file__).with_name("shipped_model.json")
MAX_BYTES = 16 << 20
LARGEST_NUMBER = 1e4  # of a weight or a leaf, which are in noise units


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
    body = msgspec.json.encode(_Body(list(TREE_INPUTS), linear, list(bands.INPUTS), band, trees))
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
    for theirs, ours in ((body.features, TREE_INPUTS), (body.band_inputs, bands.INPUTS)):
        if tuple(theirs) != ours:
            odd = ", ".join(sorted(set(theirs) ^ set(ours))[:3]) or "their order"
            raise EdgecastError(f"it was trained on other inputs ({odd}); train it again")
    linear, band, blank = np.array(body.linear), np.array(body.band), Model.blank()
    if linear.shape != blank.linear.shape or band.shape != blank.band.shape:
        raise ValueError("the linear weights have the wrong shape")
    leaves = (abs(leaf) for tree in body.trees for leaf in tree.leaves)
    if max(abs(linear).max(), abs(band).max(), max(leaves, default=0)) > LARGEST_NUMBER:
        raise ValueError("a weight or a leaf is absurdly large")
    return Model(name, linear, Forest(body.trees, len(TREE_INPUTS)), band)
