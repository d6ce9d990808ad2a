import json
import math
import re
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.records import Reading
from edgecast.errors import Rejected
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.payloads import (
    MAX_NESTING,
    MAX_PAYLOAD_BYTES,
    ForecastMessage,
    ReadingMessage,
    decode_json,
    decode_reading,
)
from edgecast.formats.status import Status
from edgecast.formats.topics import Topics, checked_detector
from tests.support.command import ROOT

START = 1773126000
GOOD = b'{"start": "2026-03-10T07:00:00Z", "count": 41, "speed": 50.5, "occupancy": 0.1, "period": 300}'


@pytest.mark.parametrize(
    "payload",
    [
        b'{"start": "2026-03-10T07:00:00Z", "count": 41}',
        b'\xef\xbb\xbf {"count": 41.0, "start": "2026-03-10T08:00:00+01:00"}\r\n',
        b'{"start": "2026-03-10 06:59:59.999999999z", "count": 41, "speed": null, "lane": {"n": [1]}}',
    ],
)
def test_spellings_of_one_reading(payload):
    assert decode_reading("a", payload) == Reading("a", START, 41)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"count": -1}, "count"),
        ({"count": "41"}, "count"),
        ({"count": True}, "count"),
        ({"count": 2**63}, "count"),
        ({"count": math.nan}, "nan is none"),
        ({"count": None}, "none of count"),
        ({"occupancy": 12}, "occupancy"),
        ({"period": 0}, "period"),
        ({"start": "2026-03-10T07:00:00"}, "timezone"),
        ({"start": "2026-02-30T07:00:00Z"}, "start"),
        ({"start": "9999-12-31T23:59:59-23:00"}, "start"),
        ({"start": "0001-01-01T00:00:00+23:00"}, "start"),
        ({"start": None}, "start"),
    ],
)
def test_a_bad_reading_is_rejected_with_its_cause(change, words):
    with pytest.raises(Rejected, match=words):
        decode_reading("a", json.dumps({"start": "2026-03-10T07:00:00Z", "count": 41} | change).encode())


def test_the_limits_are_exact_and_brackets_in_text_are_text():
    assert decode_json(b"[" * MAX_NESTING + b"]" * MAX_NESTING)
    assert decode_json(json.dumps([['\\"[{' * 99]] * 99).encode())
    assert decode_json(b"1".ljust(MAX_PAYLOAD_BYTES))
    for payload, reason in [
        (b"[" * (MAX_NESTING + 1) + b"]" * (MAX_NESTING + 1), "too_deep"),
        (b'["]]]]",' * 9999, "too_deep"),
        (b"1".ljust(MAX_PAYLOAD_BYTES + 1), "too_large"),
        (b"[]" * 40 + b'"\\' * 100_000, "not_json"),
    ]:
        with pytest.raises(Rejected) as refusal:
            decode_json(payload)
        assert refusal.value.reason == reason


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)
changed = st.dictionaries(st.sampled_from([*json.loads(GOOD), "travel_time"]), anything, max_size=2).map(
    lambda change: json.dumps(json.loads(GOOD) | change).encode()
)
spliced = st.builds(
    lambda at, cut, new: GOOD[:at] + new + GOOD[at + cut :],
    st.integers(0, len(GOOD)),
    st.integers(0, 4),
    st.binary(max_size=4) | st.text("0123456789eE-+.\\u", max_size=6).map(str.encode),
)


@settings(max_examples=400)
@given(st.binary() | changed | spliced)
def test_any_payload_is_a_sound_reading_or_rejected(payload):
    with suppress(Rejected):
        decode_json(payload)
    with suppress(Rejected):
        reading = decode_reading("a", payload)
        values = [value for value in reading[2:6] if value is not None]
        assert values
        assert all(0 <= value <= 1e9 for value in values)
        assert 0 <= reading.start < 2**33


@given(st.text(max_size=140) | st.text("a/+#%", max_size=5))
def test_an_accepted_id_makes_one_level_of_a_topic(name):
    with suppress(Rejected):
        topic = Topics("s").forecast(checked_detector(name), "count")
        assert len(topic.split("/")) == 5
        assert not set(topic) & set("+#\0\n\x7f\ufeff\uffff")


@pytest.mark.parametrize(
    "topic", ["edgecast/s/readings/", "edgecast/s/readings", "edgecast/s/readings/a/b", "x"]
)
def test_topics_that_name_no_detector(topic):
    with pytest.raises(Rejected):
        Topics("s").detector_of(topic)


def test_the_manuals_examples_fit_the_types_and_leave_out_no_key():
    page = (ROOT / "docs" / "mqtt.md").read_text()
    examples = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    for example, kind in zip(examples, (ReadingMessage, ForecastMessage, AlertMessage, Status), strict=True):
        assert json.loads(msgspec.json.encode(msgspec.json.decode(example, type=kind))) == json.loads(example)
        assert not [
            key for key in kind.__struct_fields__ if f'"{key}"' not in page and f"`{key}`" not in page
        ]
