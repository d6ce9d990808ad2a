import contextlib
import json
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.engine.model import TREE_INPUTS, Model
from edgecast.errors import EdgecastError
from edgecast.formats.model_file import SHIPPED, decode_model, encode_model, load_model, save_model
from edgecast.models.trees import Forest, Tree

TREES = [Tree([0, 3], [0.5, -1.0], [True, False], [1, 2], [0.1, 0.2, 0.3])]
SMALL = encode_model(replace(Model.blank(), forest=Forest(TREES, len(TREE_INPUTS))))
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=6
)


def assert_same(one, other):
    assert one.forest.trees == other.forest.trees
    np.testing.assert_array_equal(one.linear, other.linear)
    np.testing.assert_array_equal(one.band, other.band)


def resealed(change, data=SMALL):
    """A model, changed, under a checksum that matches."""
    body = json.loads(data)["model"]
    change(body)
    text = json.dumps(body)
    checksum = sha256(text.encode()).hexdigest()
    return f'{{"format":"edgecast-model","version":1,"sha256":"{checksum}","model":{text}}}'.encode()


def test_the_shipped_model_is_small_and_survives_a_round_trip(tmp_path):
    assert SHIPPED.stat().st_size < 500_000
    assert len(load_model().forest.trees) > 50
    saved = save_model(load_model(), tmp_path / "copy")
    assert saved.name == load_model(tmp_path / "copy").name
    assert_same(load_model(tmp_path / "copy"), load_model())


def test_inputs_are_matched_by_name():
    def reverse(body):
        signed = len(body["linear"][0][0])
        order = [*reversed(range(signed)), *reversed(range(signed, len(body["features"])))]
        body["features"] = [body["features"][at] for at in order]
        body["band_inputs"].reverse()
        body["linear"], body["band"] = (np.flip(body[key], -1).tolist() for key in ("linear", "band"))
        for tree in body["trees"]:
            tree[0] = [order.index(feature) for feature in tree[0]]

    assert_same(decode_model(resealed(reverse, SHIPPED.read_bytes())), load_model())


def test_an_input_that_a_file_does_not_know_gets_no_weight():
    def without_the_second(body):
        del body["features"][1], body["band_inputs"][1]
        body["linear"], body["band"] = (
            np.ones_like(body[key])[..., 1:].tolist() for key in ("linear", "band")
        )
        body["trees"][0][0] = [0, 2]

    model = decode_model(resealed(without_the_second))
    assert model.forest.trees == TREES
    for weights in model.linear, model.band:
        assert not weights[..., 1].any()
        assert np.delete(weights, 1, axis=-1).all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not an edgecast model"),
        (SMALL[:-40], "damaged"),
        (b'{"x":' + b"[" * 100_000, "damaged"),
        (b" " * (17 << 20), "larger than 16 MB"),
        (SMALL.replace(b"0.2", b"0.7"), "checksum"),
        (SMALL.replace(b'"version":1', b'"version":2'), "format version 2"),
        (
            resealed(lambda body: body["features"].append("weather")),
            "inputs that this edgecast lacks .weather",
        ),
        (resealed(lambda body: body["band_inputs"].pop()), "wrong shape"),
        (resealed(lambda body: body["features"].append("hour")), "an input twice"),
        (resealed(lambda body: body["linear"].pop()), "wrong shape"),
        (resealed(lambda body: body["trees"][0].__setitem__(4, [0, 1e30, 0])), "absurdly large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, data, cause):
    (tmp_path / "site.model").write_bytes(data)
    with pytest.raises(EdgecastError, match=rf"site\.model: .*{cause}"):
        load_model(tmp_path / "site.model")


@given(st.integers(0, len(SMALL) - 2), st.integers(1, 255))
def test_any_changed_byte_is_noticed(place, flip):
    data = bytearray(SMALL)
    data[place] ^= flip
    with pytest.raises(EdgecastError):
        decode_model(bytes(data))


@given(st.integers(0, 4), st.integers(0, 1), ANYTHING)
def test_a_forged_tree_is_refused_or_gives_finite_numbers(part, place, value):
    with contextlib.suppress(EdgecastError):
        model = decode_model(resealed(lambda body: body["trees"][0][part].__setitem__(place, value)))
        rows = np.random.default_rng(0).normal(size=(20, len(TREE_INPUTS))).astype(np.float32)
        assert np.isfinite(model.forest.predict(rows)).all()
