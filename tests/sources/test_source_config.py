"""Mistakes in a [[source]] block are named when the config is loaded, and no message breaks a good one."""

import json
import math
from contextlib import suppress
from itertools import permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from edgecast.config import load_config
from edgecast.errors import UsageError
from edgecast.formats.payloads import MAX_INSTANT
from edgecast.formats.topics import id_fault
from edgecast.sources import Source, check_sources
from edgecast.sources.block import presets
from edgecast.sources.patterns import overlap, without_overlaps
from tests.support.daemon import T0, toml
from tests.support.feeds import AXIS, AXIS_ONLINE, COUNTER, FRIGATE, ONLINE, Unit, axis, counter, frigate

GOOD = {"name": "loops", "topic": "site/{loop}", "detector": "{loop}", "time": "t", "count": "n"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"count": "lanes[.n"}, "count: 'lanes[.n' is not valid JMESPath at character 7"),
        ({"count": "lane-1"}, '"lane-1"'),
        ({"count": {"left": "a |"}}, "count.left: 'a |' is not valid JMESPath at its end"),
        ({"count": "total(lanes)"}, "no function total()"),
        ({"count": "sum(a, b)"}, "sum() takes 1"),
        ({"count": "(" * 900 + "a" + ")" * 900}, "count: "),
        ({"count": ""}, "`count` is missing"),
        ({"count": {}}, "table of lanes is empty"),
        ({"count": {"a": "a"}, "speed": "v"}, "speed: `count` is a table"),
        ({"where": "port == 14"}, "backticks"),
        ({"where": 'type == "end"'}, "end would be read as a field's name"),
        ({"where": "moving == true"}, "true would be read as a field's name"),
        ({"where": "topic('lop') == 'a'"}, "{lop} is not a capture in the topic, which has {loop}"),
        ({"where": "moving == `True`"}, "backticks must hold JSON"),
        ({"where": "!after.parked"}, "write !(a.b)"),
        ({"preset": "frigat"}, "no preset 'frigat' (did you mean 'frigate'?)"),
        ({"detector": "{id}"}, "detector: {id} is not a capture in the topic"),
        ({"detector": "{loop"}, "braces"),
        ({"detector": ""}, "`detector` is missing"),
        ({"only": {"station": 1}}, "only: {station} is not a capture"),
        ({"only": {"loop": []}}, "only.loop must list"),
        ({"topic": ""}, "`topic` is missing"),
        ({"topic": "a/#/{loop}"}, "# the whole last level"),
        ({"topic": "a+/{loop}"}, "+ must be a whole level"),
        ({"topic": "{loop}/{loop}"}, "twice"),
        ({"topic": "$share/g/{loop}"}, "shared subscription"),
        ({"period": 120}, "period: 120 s does not divide the interval of 300 s"),
        ({"period": 900}, "set `interval` to 900"),
        ({"stamp": "end"}, "`period` is missing"),
        ({"unit": "veh/h"}, "`period` is missing"),
        ({"time": ""}, "`period` is missing"),
        ({"stamp": "end", "end": "e"}, "stamp: with `end` set"),
        ({"modulus": 65536}, 'modulus: this key is for kind = "counter"'),
        ({"kind": "event"}, "`id` is missing"),
        ({"kind": "counter", "alive_topic": "up/{camera}"}, "alive_topic: {camera} is not a capture"),
        ({"kind": "counter", "alive_topic": "up/+"}, "alive_topic: in place of +"),
        ({"kind": "counter", "alive_when": "up"}, "alive_when: it needs `alive_topic`"),
        ({"scale": {"sped": 2}}, "scale: 'sped'"),
        ({"timezone": "Mars/Olympus"}, "Mars/Olympus"),
        ({"time_format": "dd.mm.yyyy"}, "time_format: "),
        ({"time_format": "%d.%m.%Y %I:%M"}, "time_format: "),
        ({"cuont": "n"}, "cuont"),
        ({"kind": "events"}, "events"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, keys, words):
    block = toml(GOOD | keys).replace("\n[", "\n[source.")
    path = tmp_path / "unit.toml"
    path.write_text(f'site = "a"\ntimezone = "UTC"\n{FRIGATE}[[source]]\n{block}')
    with pytest.raises(UsageError, match=r"unit\.toml: source no\. 2") as raised:
        load_config(path)
    assert words in str(raised.value)


def test_a_where_of_ones_own_narrows_the_presets():
    unit = Unit(FRIGATE + "where = \"after.camera == 'north'\"")
    notes = [unit.send(frigate(T0, **fields)).note for fields in ({}, {"camera": "south"}, {"label": "dog"})]
    assert [note.startswith("filtered") for note in notes] == [False, True, True]


@pytest.mark.parametrize("preset", presets())
@pytest.mark.parametrize("kind", ["interval", "counter"])
def test_a_preset_can_be_used_for_another_kind(preset, kind):
    period = 300 if kind == "interval" else None
    topic = None if "topic" in presets()[preset] else "a"
    [mapping] = check_sources([Source(preset=preset, kind=kind, topic=topic, count="n", period=period)], 300)
    assert mapping.source.kind == kind


TOKENS = [
    *"()[]{}.,|&!@*?:`'\"<-/+#0a ",
    "==",
    "sum(",
    "topic(",
    "{loop}",
    "`1`",
    "[::0]",
    "abs(",
    "%Y",
    "\0",
]
TEXT = st.lists(st.sampled_from(TOKENS), max_size=5).map("".join)
KEYS = ["topic", "each", "where", "detector", "time", "count", "end", "time_format", "timezone"]


@settings(max_examples=400)
@given(st.sampled_from(KEYS), TEXT)
def test_any_text_in_a_block_is_refused_or_works(key, text):
    with suppress(UsageError):
        unit = Unit("[[source]]\n" + toml(GOOD | {key: text}))
        unit.send(("site/a", {"t": T0, "n": 1, "a": [1, "x", None]}))
        assert all(reading.start == T0 for reading in unit.readings)


TIMES = st.sampled_from([0, -1, 631_152_000, 1e13, 7.2e9, T0 + 86400, T0 - 86400, "1970-01-03T00:00Z"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | TIMES
JUNK = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("value"), inner), max_leaves=3
)
ALL = (
    FRIGATE
    + AXIS
    + COUNTER
    + """
[[source]]
preset = "fiware"
topic = "city/flow"
[[source]]
preset = "digitraffic-5min"
[[source]]
preset = "things-stack"
period = 300
count = { l = "l", r = "max(r)" }
"""
)
MESSAGES = [
    ONLINE,
    AXIS_ONLINE,
    frigate(T0),
    axis(T0, 870, 42),
    counter(T0, 5, boot=1),
    (
        "city/flow",
        {"id": "a", "laneId": 1, "intensity": {"value": 4}, "dateObserved": T0, "dateObservedTo": T0 + 60},
    ),
    ("tms-v2/1/5116", {"value": 12, "time": T0}),
    ("v3/a/devices/b/up", {"received_at": T0, "uplink_message": {"decoded_payload": {"l": 1, "r": [2]}}}),
]


def spoiled(draw, value):
    """The value with one part, at any depth, replaced."""
    if isinstance(value, dict) and draw(st.integers(0, 9)):
        key = draw(st.sampled_from(sorted(value)))
        return value | {key: spoiled(draw, value[key])}
    return draw(TIMES | JUNK)


@settings(max_examples=70)
@given(st.data(), st.sampled_from(["system", "data"]))
def test_spoiled_messages_give_only_sound_readings(data, clock):
    unit = Unit(ALL, clock=clock)
    topic, body = data.draw(st.sampled_from(MESSAGES))
    for _ in range(6):
        payload = json.dumps(spoiled(data.draw, body) if data.draw(st.integers(0, 3)) else body)
        unit.send(
            (topic, payload), unit.time + data.draw(st.sampled_from([0, 20, 700])), data.draw(st.booleans())
        )
        if not data.draw(st.integers(0, 4)):
            unit.restart(clean=False)
    unit.run_until(unit.time + 1000)
    for reading in unit.readings:
        assert id_fault(reading.detector) is None
        assert type(reading.start) is int
        assert 0 <= reading.start < MAX_INSTANT
        assert reading.period is None or 300 % reading.period == 0
        assert all(value is None or (math.isfinite(value) and value >= 0) for value in reading[2:6])


def test_filters_overlap_and_cover_as_a_broker_matches_them():
    def paths(levels, longest):
        return ["/".join(path) for length in range(1, longest + 1) for path in product(levels, repeat=length)]

    filters = paths(["a", "$b", "+"], 2)
    filters += ["#", *(f"{one}/#" for one in filters)]
    topics = paths(["a", "$b", "c"], 4)
    matched = {one: {topic for topic in topics if topic_matches_sub(one, topic)} for one in filters}
    for one, other in permutations(filters, 2):
        assert overlap(one, other) == bool(matched[one] & matched[other]), (one, other)
        kept = without_overlaps([one, other])
        assert set().union(*map(matched.get, kept)) == matched[one] | matched[other], (one, other)
        assert kept == [one] or not matched[other] < matched[one], (one, other)
