"""Interval totals: picking, filtering, summing and placing them in time."""

import pytest

from edgecast.engine.records import Reading
from edgecast.sources.patterns import TopicPattern, without_overlaps
from tests.support.daemon import T0, stamp
from tests.support.feeds import Unit

PLAIN = '[[source]]\ntopic = "site/{loop}"\ndetector = "{loop}"\n'
STAMPED = PLAIN + 'time = "t"\ncount = "n"\n'
BARE = PLAIN + "period = 300\n"
FIWARE = '[[source]]\npreset = "fiware"\ntopic = "city/flow"\n'
RADAR = STAMPED + 'stamp = "end"\nperiod = 600\n'


def taken(text, body, topic="site/a", **options):
    return Unit(text, **options).send((topic, body))


@pytest.mark.parametrize(
    "written",
    [
        T0,
        float(T0),
        str(T0),
        T0 * 10**3,
        T0 * 10**6,
        T0 * 10**9,
        "2026-03-10T07:00:00Z",
        "2026-03-10t07:00:00.000000001z",
        "2026-03-10 08:00:00+01:00",
        " 2026-03-10T02:00-0500 ",
        "20260310T070000Z",
    ],
)
def test_spellings_of_a_time(written):
    assert taken(STAMPED, {"t": written, "n": "41"}).readings == [Reading("a", T0, 41)]


def test_local_times_need_a_zone_and_the_repeated_hour_follows_the_clock():
    assert "timezone" in str(taken(STAMPED, {"t": "2026-03-10T08:00", "n": 1}).rejected)
    local = STAMPED + 'timezone = "Europe/Berlin"\ntime_format = "%d/%m/%Y %H:%M"'
    first = 1792888200  # 2026-10-25T00:30Z
    for instant in first, first + 3600:
        outcome = taken(local, {"t": "25/10/2026 02:30", "n": 1}, time=instant + 305)
        assert outcome.readings[0].start == instant


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"n": 1}, "time (t) is missing"),
        ({"t": 86_400, "n": 1}, "cannot be the date"),
        ({"t": 20260310070000, "n": 1}, "cannot be the date"),
        ({"t": "9999-12-31T00:00Z", "n": 1}, "cannot be the date"),
        ({"t": "yesterday", "n": 1}, "ISO 8601"),
        ({"t": T0, "n": -1}, "negative"),
        ({"t": T0, "n": "NaN"}, "not a number"),
        ({"t": T0, "n": "4,5"}, "not a number"),
        ({"t": T0, "n": True}, "not a number"),
        ({"t": T0, "n": 10**40}, "not a number"),
        ({"t": f"{stamp(T0)}/{stamp(T0 + 900)}", "n": 1}, "covers 900 s, which does not divide 300 s"),
        ({"t": f"{stamp(T0)}/{stamp(T0)}", "n": 1}, "covers 0 s"),
        (b"\xff", "not JSON"),
        (b"[" * 100, "nested"),
    ],
)
def test_a_bad_message_is_rejected_with_its_cause(body, words):
    outcome = taken(STAMPED, body)
    assert words in str(outcome.rejected)
    assert outcome.readings == []


@pytest.mark.parametrize(("length", "period"), [(300, 300), (299, 300), (303, 300), (59, 60), (29, 30)])
def test_a_span_gives_the_period(length, period):
    outcome = taken(STAMPED + 'end = "e"\nunit = "veh/h"', {"t": T0, "e": T0 + length, "n": 720})
    assert outcome.readings == [Reading("a", T0, period / 5, period=period)]


@pytest.mark.parametrize(
    ("lanes", "count"), [([{"n": 3}, {"n": "4"}], 7), ([{"n": 0}], 0), ([], None), ([{}], None), (None, None)]
)
def test_a_sum_of_nothing_is_missing_not_zero(lanes, count):
    outcome = taken(PLAIN + 'time = "t"\ncount = "sum(lanes[].n)"', {"t": T0, "lanes": lanes})
    assert [reading.count for reading in outcome.readings] == ([] if count is None else [count])
    assert outcome.rejected is None


def test_a_sum_with_a_part_missing_is_rejected():
    assert "cannot sum" in str(taken(PLAIN + 'time = "t"\ncount = "sum([a, b])"', {"t": T0, "a": 3}).rejected)


LANES = """
[[source]]
topic = "site/{loop}"
each = "lanes"
where = "valid && topic('loop') != 'test'"
detector = "{loop}-{@.lane}"
time = "message().t"
count = "n"
speed = "mph"
occupancy = "percent"
scale = { speed = 1.5, occupancy = 0.01 }
"""


def test_records_are_filtered_and_left_out_one_by_one():
    lanes = [{"lane": 1.0, "n": 5, "mph": 20, "percent": 50, "valid": 1}, {"lane": 2, "n": -1, "valid": 0}]
    body = {"t": T0, "lanes": lanes}
    assert taken(LANES, body).readings == [Reading("a-1", T0, 5, speed=30, occupancy=0.5)]
    assert "`where` is false" in taken(LANES, body, "site/test").note
    for second, words in [
        ({"lane": 2, "n": -1}, "negative"),
        ({"n": 1}, "missing"),
        ({"lane": 1, "n": 5}, "same"),
    ]:
        outcome = taken(LANES, {"t": T0, "lanes": [lanes[0], second | {"valid": True}]})
        assert words in str(outcome.rejected or outcome.losses)
        assert len(outcome.readings) == (words != "same")


def test_one_sources_rejection_does_not_block_another():
    unit = Unit(STAMPED + STAMPED.replace('"n"', '"m"').replace('= "{loop}"', '= "{loop}-trucks"'))
    unit.send(("site/a", {"t": T0, "n": "?", "m": 2}))
    assert (unit.readings, len(unit.rejections)) == ([Reading("a-trucks", T0, 2)], 1)


ENTITY = {"id": "urn:x:mill", "type": "TrafficFlowObserved", "intensity": 0, "averageVehicleSpeed": 52.6}
ENTITY |= {"dateObserved": "2026-03-10T07:00:00/2026-03-10T07:05:00", "occupancy": None}
WRAPPED = {key: value if key in ("id", "type") else {"value": value} for key, value in ENTITY.items()}


@pytest.mark.parametrize(
    "body",
    [
        ENTITY,
        [ENTITY],
        WRAPPED,
        {"subscriptionId": "1", "data": [WRAPPED, {"id": "sky", "type": "WeatherObserved", "intensity": 3}]},
        {"metadata": {}, "body": {"type": "Notification", "data": [WRAPPED]}},
    ],
)
def test_fiware_shapes(body):
    assert taken(FIWARE, body, "city/flow").readings == [Reading("urn:x:mill", T0, 0, speed=52.6, period=300)]


def test_a_bare_number_is_for_the_period_that_just_ended():
    unit = Unit(BARE)
    for second, body in (298, "41\n"), (602, '"42"'), (1000, "0"):
        unit.send(("site/a", body), at=T0 + second)
    assert unit.counts() == {0: 41, 5: 42, 10: 0}


def test_a_bare_number_that_waited_is_placed_only_after_a_brief_stop():
    unit = Unit(BARE, time=T0 + 295)
    unit.restart(down=10, queued=[("site/a", "41")])
    unit.restart(down=1000, queued=[("site/a", "42")])
    unit.restart(down=1, clean=False, queued=[("site/a", "43")])
    assert "retained" in unit.send(("site/a", "44"), retained=True).note
    assert unit.counts() == {0: 41}
    assert [rejected.reason for rejected in unit.rejections] == ["no_time"] * 2


@pytest.mark.parametrize("offset", range(0, 600, 20))
def test_a_free_running_timer_fills_each_period_once(offset):
    unit = Unit(RADAR, interval=600)
    for number, jitter in enumerate([0, -4, 5, -3, 4, 0, -5, 5]):
        message = "site/a", {"t": T0 + offset + 600 * number + jitter, "n": number}
        unit.send(message)
        unit.restart(clean=False, queued=[message])
    first = min(unit.counts())
    assert unit.counts() == {first + 10 * number: number for number in range(8)}


def test_of_sliding_windows_one_stands_for_each_period():
    unit = Unit('[[source]]\npreset = "digitraffic-5min"')
    windows = [
        ("tms-v2/1/5116", {"value": 12 * minute, "time": T0 + 60 * minute + 20}) for minute in range(3, 17)
    ]
    for message in windows:
        unit.send(message)
    unit.restart(clean=False, queued=windows[3:])
    assert [(reading.start - T0, reading.count) for reading in unit.readings] == [
        (0, 5),
        (300, 10),
        (600, 15),
        (600, 15),
    ]


@pytest.mark.parametrize(
    ("pattern", "topic", "captures"),
    [
        ("a/{x}/+/{y}-{z}", "a/1//2-3-4", {"x": "1", "y": "2", "z": "3-4"}),
        ("v1.1/D({id})/#", "v1.1/D(9)", {"id": "9"}),
        ("v1.1/D({id})/#", "v1.1/D(9)/a/b", {"id": "9"}),
        ("v1.1/D({id})/#", "v1x1/D(9)/a", None),
        ("a/{x}", "a/1/2", None),
        ("#", "a/b", {}),
    ],
)
def test_topic_captures(pattern, topic, captures):
    assert TopicPattern(pattern).match(topic) == captures


def test_only_what_is_wanted_is_subscribed_to_and_only_once():
    unit = Unit('[[source]]\npreset = "digitraffic"\nonly.station = [1, "2"]', interval=3600)
    sensors = [f"tms-v2/{n}/{s}" for n in (1, 2) for s in (5054, 5055)]
    assert sorted(unit.reader.subscriptions) == [*sensors, "tms-v2/status"]
    assert unit.send(("tms-v2/1/50540", {})) is None
    assert without_overlaps(["a/b", "a/+", "a/+", "c/#", "c", "c/+/#", "a/+/#"]) == ["c/#", "a/+/#"]
