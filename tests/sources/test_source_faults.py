"""What devices get wrong, and what it may cost. Times in expectations are minutes after T0."""

from datetime import date
from itertools import accumulate

import numpy as np
import pytest

from edgecast.engine.records import Reading
from edgecast.errors import Rejected, UsageError
from edgecast.formats.calendar import Holidays
from edgecast.formats.payloads import decode_json, decode_reading
from tests.support.daemon import T0
from tests.support.feeds import AXIS, COUNTER, FRIGATE, ONLINE, Unit, axis, counter, frigate

PLAIN = '[[source]]\ntopic = "x"\ndetector = "a"\ntime = "t"\n'
LANES = '[[source]]\ntopic = "x"\ndetector = "{@.lane}"\ntime = "t"\ncount = "n"\nspeed = "v"\n'


def polled(totals, every=300, text=COUNTER):
    unit = Unit(text)
    for number, total in enumerate(totals):
        unit.send(counter(T0 + number * every, int(total)), at=T0 + number * every)
        unit.restart(down=0, clean=False)
    return unit


@pytest.mark.parametrize(
    ("steps", "counts"),
    [
        ([-600, 30, 30], [None, 30, 30]),
        ([-45, 30, 30], [None, 30, 30]),
        ([-8, 30, 30], [None, 30, 30]),
        ([-8, 68, 30], ["30+", "30+", 30]),
        ([-748, 30, 30], ["12+", 30, 30]),
        ([-760, 30, 790, 30], [None, 30, None, 30]),
        ([-45, 30, 105, 30], [None, 30, None, 30]),
        ([400, 30, 30], ["400+", 30, 30]),
        ([400, 380, 30], [400, 380, 30]),
        ([90, 30], [90, 30]),
    ],
)
def test_a_step_is_judged_against_the_traffic(steps, counts):
    unit = polled(accumulate([700, 30, 30, *steps]))
    assert [unit.counts().get(10 + 5 * n) for n in range(len(counts))] == counts
    assert bool(unit.losses) == any(not isinstance(count, int) for count in counts)


def test_a_source_can_allow_bursts():
    assert polled([9, 9, 160, 160], text=COUNTER + "burst = 200").counts() == {0: 0, 5: 151, 10: 0}


@pytest.mark.parametrize(
    ("totals", "counts"),
    [([65387, 65457, 65527, 0, 70], [70, 70, "9+", 70]), ([65529, 65532, 65534, 0, 3], [3, 2, 2, 3])],
)
def test_a_wrap_that_ends_on_zero_may_be_a_reboot(totals, counts):
    assert list(polled(totals).counts().values()) == counts


# Of the last four, two reboot just before a wrap, and two have an empty road after the fault.
@pytest.mark.parametrize("seed", [*range(40), 53, 623, 343, 969])
def test_a_whole_count_is_true_and_a_fault_costs_only_its_own_time(seed):
    chance = np.random.default_rng(seed)
    every = int(chance.choice([10, 60, 300]))
    rates = chance.uniform(0.02, 0.3) * every * np.repeat([1, 1.5, 6, 1], 15)
    steps = chance.poisson(rates)
    totals = np.cumsum([65_000, *steps])
    at = int(chance.choice([8, 22, 54]))
    jump = [0, -int(chance.integers(200, 9000)), 9000, -totals[at], 1000][seed % 5]
    totals[at:] += jump
    unit = polled([*totals % 65_536, (totals[-1] + 1) % 65_536], every)  # only a vehicle explains a fault
    true = steps.reshape(-1, 300 // every).sum(axis=1)
    spoiled = (at - 1) * every // 300 if jump else None
    whole = {minute // 5: count for minute, count in unit.counts().items() if not isinstance(count, str)}
    whole.pop(len(true), None)
    zeros = [loss for loss in unit.losses if "by a wrap or a reboot" in str(loss) and 65_536 in totals]
    assert len(zeros) <= 1
    assert whole == {number: true[number] for number in whole if number != spoiled}
    assert len(true) - len(whole) <= 2 * bool(jump) + len(zeros)
    assert len(unit.losses) == bool(jump) + len(zeros)


@pytest.mark.parametrize("timer", [130, 200, 280, 293, 315])
def test_a_wrong_timer_loses_no_total_and_repeats_none(timer):
    unit = Unit(PLAIN + 'count = "n"\nstamp = "end"\nperiod = 300')
    messages = [("x", {"t": T0 + 7 + n * timer, "n": n}) for n in range(45)]
    for number, message in enumerate(messages):
        unit.send(message)
        unit.restart(clean=False, queued=messages[max(number - 3, 0) : number + 1])
    assert sorted(count for _, count in {(r.start, r.count) for r in unit.readings}) == list(range(45))
    assert len({reading.start for reading in unit.readings}) == 45


@pytest.mark.parametrize("switch", ["detect/state OFF", "enabled/state OFF", "status/detect offline"])
def test_a_camera_that_is_off_gives_no_zeros(switch):
    topic, word = f"frigate/north/{switch}".split()
    unit = Unit(FRIGATE)
    unit.send(ONLINE, retained=True)
    for camera in "north", "south":
        unit.send(frigate(T0 + 5, camera=camera), at=T0 + 5)
    unit.send((topic, word), at=T0 + 450)
    unit.send((topic, "ON"), at=T0 + 1000)
    unit.run_until(T0 + 1520)
    assert unit.counts("north") == {0: 1, 20: 0}
    assert unit.counts("south") == {0: 1, 5: 0, 10: 0, 15: 0, 20: 0}
    assert [loss.reason for loss in unit.losses] == ["switched_off"]


def test_topics_that_carry_no_new_count():
    topic, body = axis(T0, 5)
    assert "skip_endings" in Unit(AXIS).send((topic + "Interval", body)).note
    assert not Unit('[[source]]\npreset = "digitraffic"', interval=3600).send(("tms-v2/status", {})).rejected


@pytest.mark.parametrize("other", [b"nan", b"-NaN", b"-Infinity", b"ovf"])
def test_json_printed_by_hand(other):
    payload = b'{"start":"2026-03-10T07:00:00Z","count":7,"id":"nan \\" inf","x":%b}\0\0' % other
    assert decode_reading("a", payload) == Reading("a", T0, 7)
    assert decode_json(payload)["id"] == 'nan " inf'
    with pytest.raises(Rejected, match="NUL"):
        decode_json(payload + b"old")


@pytest.mark.parametrize(
    ("missing", "losses"), [("", 2), ('missing = [-1, "n/a"]', 0), ("missing.speed = -1", 1)]
)
def test_a_bad_value_costs_nothing_else(missing, losses):
    lanes = [{"lane": "a", "t": T0, "n": 4, "v": -1}, {"lane": "b", "t": T0, "n": "N/A", "v": 50}]
    outcome = Unit(LANES + 'each = "@"\n' + missing).send(("x", lanes))
    assert outcome.readings == [Reading("a", T0, 4), Reading("b", T0, speed=50)]
    assert len(outcome.losses) == losses


@pytest.mark.parametrize("part", [-1, float("nan")])
@pytest.mark.parametrize("missing", ["", 'missing = [-1, "nan"]'])
def test_a_sum_with_a_part_missing_is_no_count(part, missing):
    outcome = Unit(PLAIN + 'count = "sum(n[])"\n' + missing).send(("x", {"t": T0, "n": [9, part]}))
    assert (outcome.readings, bool(outcome.rejected)) == ([], not missing)


def test_delimited_text():
    text = LANES + 'delimiter = ";"\ndecimal = ","\ncolumns = ["t", "lane", "", "n", "v"]'
    payload = f'T;Lane;x;n;v\r\n{T0};007;x; 41;12,5;\r\n{T0};"L;2";x;0;\n{T0};L3;x;4\0'
    outcome = Unit(text).send(("x", payload))
    assert outcome.readings == [Reading("007", T0, 41, speed=12.5), Reading("L;2", T0, 0)]
    assert "has 4 field(s)" in str(*outcome.losses)
    assert "`delimiter`" in str(Unit(LANES).send(("x", payload)).rejected)
    with pytest.raises(UsageError, match="columns"):
        Unit(LANES + 'delimiter = ";"')


DOTTED = 'delimiter = ";"\ncolumns = ["t", "lane", "n", "v"]\n'


@pytest.mark.parametrize(
    ("where", "lanes"),
    [
        ("abs(v) > `10`", ["1.1", "1.10", "1.0", "1"]),
        ("lane == '1.10'", ["1.10"]),
        ("to_string(lane) != '1.10' && lane != '1.0'", ["1.1", "1"]),
    ],
)
def test_a_dotted_id_keeps_its_spelling(where, lanes):
    payload = "\n".join(f"{T0};{lane};4;12.50" for lane in ["1.1", "1.10", "1.0", "1"])
    outcome = Unit(f'{LANES}{DOTTED}where = "{where}"').send(("x", payload))
    assert outcome.readings == [Reading(lane, T0, 4, speed=12.5) for lane in lanes]


def test_dotted_vehicle_ids_and_times_keep_their_spelling():
    keys = 'kind = "event"\nid = "lane"\ntime_format = "%Y%m%d%H.%M"\ntimezone = "UTC"'
    unit = Unit(PLAIN + DOTTED + keys)
    unit.send(("x", "2026031007.10;1.1;;\n2026031007.10;1.10;;"), at=T0 + 600)
    unit.run_until(T0 + 920)
    assert unit.counts() == {10: 2}


def test_sundays_listed_as_holidays_are_ordinary(monkeypatch):
    import holidays

    monkeypatch.setattr(
        holidays, "country_holidays", lambda *_: holidays.SE(years=2026, include_sundays=True)
    )
    days = Holidays("SE", None, (5, 6))
    assert (date(2026, 4, 5) in days, date(2026, 4, 12) in days) == (True, False)


@pytest.mark.parametrize(
    ("keys", "counts"),
    [
        ('where = "!fault"\ncount = "lanes[0].n"', [10]),
        ('count = "sum(lanes[?valid].n)"', [10]),
        ('count = "sum(lanes[?!valid].n)"', [255]),
        ('count = "sum(lanes[?valid && n > `0`].n)"', [10]),
        ('count = "fault || lanes[0].n"', [0]),
    ],
)
def test_a_flag_of_zero_is_false(keys, counts):
    message = {"t": T0, "fault": 0, "lanes": [{"valid": 1, "n": 10}, {"valid": 0, "n": 255}]}
    assert [one.count for one in Unit(PLAIN + keys).send(("x", message)).readings] == counts


def test_a_flag_of_zero_is_false_in_a_lanes_condition():
    unit = Unit(PLAIN + 'kind = "event"\nid = "t"\ncount.in = "moving && lane == `1`"')
    for number, moving in enumerate([0, 1, 0]):
        unit.send(("x", {"t": T0 + number, "moving": moving, "lane": 1}), at=T0 + number)
    unit.run_until(T0 + 320)
    assert unit.counts() == {0: 1}


@pytest.mark.parametrize("count", ["n", "sum([n])"])
@pytest.mark.parametrize(
    ("decimal", "cell", "counts"),
    [
        (",", "1.200", [1200]),
        (",", "012,5", [12.5]),
        (",", "99,9", []),
        (",", "-01,0", []),
        (".", "1.200", [1.2]),
        (".", "+07", [7]),
        (".", ".5", [0.5]),
    ],
)
def test_numbers_as_controllers_spell_them(count, decimal, cell, counts):
    keys = f'delimiter = ";"\ncolumns = ["t", "n"]\ndecimal = "{decimal}"\nmissing = ["99,9", -1]\n'
    outcome = Unit(PLAIN + keys + f'count = "{count}"').send(("x", f"{T0};{cell}"))
    assert ([one.count for one in outcome.readings], outcome.rejected) == (counts, None)


def test_records_that_clash_cost_no_other_detector():
    lanes = [{"lane": lane, "t": T0, "n": 5} for lane in "aab"]
    outcome = Unit(LANES + 'each = "@"').send(("x", lanes))
    assert [one.detector for one in outcome.readings] == ["b"]
    assert "same detector and time ('a')" in str(outcome.losses[0])


def test_the_advice_for_an_absent_part_works():
    message = "x", {"t": T0, "a": 3}
    assert "not_null(part, `0`)" in str(Unit(PLAIN + 'count = "sum([a, b])"').send(message).rejected)
    assert Unit(PLAIN + 'count = "sum([a, not_null(b, `0`)])"').send(message).readings[0].count == 3
