"""Running totals. Times in expectations are minutes after T0."""

import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.daemon import T0
from tests.support.feeds import AXIS, AXIS_ONLINE, COUNTER, Unit, axis, counter

DAY = 86400


def poll(unit, totals, every, first=0, ahead=0, **fields):
    for number, total in enumerate(totals):
        time = T0 + first + number * every
        unit.send(counter(time + ahead, total, **fields), at=time)


@pytest.mark.parametrize(
    ("totals", "vehicles"),
    [
        ([65530, 4], 10),
        ([65530, 0, 4], 10),
        ([65530, 0, 65533], 3),
        ([8100, 0, 8103], 3),
        ([8100, 0, 0, 0, 8103], 3),
        ([8100, 8098, 8105], 5),
        ([8100, 8098, 8099, 8105], 5),
        ([8100, 60000, 8103], 3),
        ([8100, 8102, 0, 2, 5], "7+"),
        ([8100, 3, 5], "5+"),
        ([20, 0, 2, 5], "5+"),
        ([8100, 8100], 0),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
def test_wraps_false_zeros_dips_spikes_and_resets(totals, vehicles, restarts):
    unit = Unit(COUNTER)
    for number, total in enumerate([*totals, totals[-1]]):
        time = T0 + (300 if number == len(totals) else number * 30)
        unit.send(counter(time, total), at=time)
        if restarts:
            unit.restart(clean=False, queued=[counter(time, total)])
    assert unit.counts() == {0: vehicles}


def test_a_new_reset_marker_counts_from_zero():
    unit = Unit(COUNTER)
    poll(unit, [8100], 300, boot=1)
    poll(unit, [3, 9], 300, first=300, boot=2)
    poll(unit, [20], 300, first=900, boot=3)
    assert unit.counts() == {0: "3+", 5: 6, 10: "20+"}


@pytest.mark.parametrize(
    "totals", [[8100, 40000, 40003, 40010], [0, 8100, 8103, 8110], [8100, 5000, 5003, 5010]]
)
def test_a_jump_that_lasts_is_a_new_baseline(totals):
    unit = Unit(COUNTER)
    poll(unit, totals, 300)
    assert unit.counts() == {5: 3, 10: 7}


def test_a_jump_across_a_long_gap_lands_nowhere():
    unit = Unit(COUNTER)
    poll(unit, [100, 110, 120, 130], 120)
    poll(unit, [2000, 2010, 2020, 2030, 2040], 120, first=7320)
    assert unit.counts() == {0: 25, 5: "5+", 120: "15+", 125: 25}


def test_one_bad_sample_between_slow_ones_keeps_the_total_but_is_not_learned():
    unit = Unit(COUNTER)
    poll(unit, [8100, 0, 8140, 8150], 300)
    assert unit.counts() == {0: "20+", 5: "20+", 10: 10}


def test_a_counter_that_falls_silent_gives_no_zeros():
    unit = Unit(COUNTER)
    poll(unit, [5, 5, 5], 300)
    poll(unit, [5], 300, first=9000)
    unit.run_until(T0 + 20_000)
    assert unit.counts() == {0: 0, 5: 0}


def test_samples_a_moment_off_the_boundary_close_it_at_once():
    unit = Unit(COUNTER)
    for second, total in (2, 0), (298, 100), (603, 400):
        poll(unit, [total], 0, first=second)
    assert unit.counts() == {0: 100, 5: 300}


def test_hourly_samples_played_fast_are_not_held():
    unit = Unit(COUNTER, interval=3600, clock="data")
    for second, total in (0, 0), (3602, 500), (7204, 1100):
        unit.send(counter(T0 + second, total))
    assert unit.counts() == {0: 500, 60: 600}


def test_old_samples_sent_again_count_nothing():
    unit = Unit(COUNTER)
    totals = [10, 20, 30, 40, 50, 60]
    poll(unit, totals, 60)
    for _ in range(2):
        for number, total in enumerate(totals):
            unit.send(counter(T0 + number * 60, total))
    poll(unit, [70], 0, first=600)
    assert unit.counts() == {0: 50, 5: 10}


def test_samples_from_before_a_wrap_or_reset_sent_again_count_nothing():
    unit = Unit(COUNTER)
    samples = [counter(T0, 100, boot=1), counter(T0 + 60, 110, boot=1), counter(T0 + 120, 3, boot=2)]
    for message in samples:
        unit.send(message, at=message[1]["t"])
    unit.restart(clean=False, queued=samples)
    for message in samples:
        unit.send(message)
    poll(unit, [5], 0, first=300, boot=2)
    assert unit.counts() == {0: "15+"}


def test_an_absurd_stamp_loses_no_vehicle():
    unit = Unit(COUNTER)
    poll(unit, [10, 20], 100)
    poll(unit, [30], 0, first=200, ahead=4000 * DAY)
    poll(unit, [40], 0, first=300)
    assert unit.counts() == {0: 30}


@pytest.mark.parametrize("off", [-30 * DAY, -3600, 30 * DAY])
@pytest.mark.parametrize("restarted_at", [0, 9000])
def test_a_device_that_loses_its_time_is_followed_again(off, restarted_at):
    unit = Unit(COUNTER)
    poll(unit, range(8000, 8060, 10), 60)
    poll(unit, range(restarted_at, restarted_at + 300, 10), 60, first=360, ahead=off)
    assert unit.counts()[0] == unit.counts()[25 + off // 60] == 50


def test_a_bare_total_is_timed_by_arrival_and_only_when_live():
    unit = Unit('[[source]]\nkind = "counter"\ntopic = "total"\ndetector = "gate"')
    unit.send(("total", "7"), retained=True)
    unit.send(("total", "100"))
    unit.run_until(T0 + 100)
    unit.restart(down=100, queued=[("total", "105")])
    unit.send(("total", "112"), at=T0 + 300)
    assert unit.counts() == {0: 12}


def test_another_count_expression_starts_a_new_baseline():
    unit = Unit(COUNTER)
    poll(unit, [10, 20], 300)
    unit.sources = Unit(COUNTER.replace('"n"', '"sum([n, trucks])"')).sources
    unit.restart()
    poll(unit, [30, 40], 300, first=600, trucks=90)
    assert unit.counts() == {0: 10, 10: 10}


@given(st.integers(0, 10**6))
@example(427)
def test_the_intervals_add_up_to_what_the_counter_counted(seed):
    chance = random.Random(seed)
    unit, time, total = Unit(COUNTER), T0, chance.randrange(65_000, 65_536)
    first = total
    unit.send(counter(time, total))
    for _ in range(40):
        if chance.random() < 0.2:
            unit.send(counter(time + 0.5, chance.choice([0, 30_000, (total - 2) % 65536])), at=time + 0.5)
        if chance.random() < 0.1:
            unit.restart(down=0, clean=False, queued=[counter(time, total % 65536)])
        time += (seconds := chance.uniform(1, 200))
        total += chance.randrange(min(int(seconds) + 1, 20))
        unit.send(counter(time, total % 65536), at=time)
    for more in range(1, 4 if total + 2 == 65536 else 3):  # a zero waits for the total after it
        unit.send(counter(time + more, (total + more) % 65536), at=time + more)
    unit.run_until(time + 1000)
    assert sum({reading.start: reading.count for reading in unit.readings}.values()) == total + more - first


def crossings(unit, *samples, **fields):
    for second, cars in samples:
        unit.send(axis(T0 + second, cars, **fields), at=T0 + second)


def test_crossings_count_where_they_happen_and_people_do_not():
    unit = Unit(AXIS)
    unit.send(AXIS_ONLINE, retained=True)
    crossings(unit, (12, 870), (100, 871), trucks=42)
    crossings(unit, (200, 871), (1000, 872), trucks=42, people=1)
    crossings(unit, (1100, 1), reset="2026-03-10T07:17:00Z")
    unit.run_until(T0 + 1220)
    assert unit.counts() == {0: 1, 5: 0, 10: 0, 15: 2}


def test_crossings_missed_in_a_short_outage_are_shared_out_and_in_a_long_one_dropped():
    unit = Unit(AXIS)
    crossings(unit, (1, 100), (240, 101))
    unit.restart(down=100)
    crossings(unit, (360, 121), (590, 122))
    unit.restart(down=5000)
    crossings(unit, (5800, 900), (5810, 901), (6010, 902))
    unit.run_until(T0 + 6320)
    assert unit.counts() == {0: 11, 5: 11, 95: "1+", 100: 1}


def test_one_camera_being_alive_says_nothing_of_another():
    unit = Unit(AXIS)
    unit.send(("axis/OTHER/event/connection", {"connected": True}))
    unit.send((AXIS_ONLINE[0], {"connected": False}))
    crossings(unit, (1, 100))
    unit.run_until(T0 + 2000)
    assert unit.counts() == {}
