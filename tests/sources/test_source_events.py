"""One message per vehicle. Times in expectations are minutes after T0."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.sources.state import MAX_IDS, SeenIds, digest
from tests.support.daemon import T0
from tests.support.feeds import FRIGATE, ONLINE, Unit, frigate

DAY = 86400
OFFLINE = "frigate/available", "offline"
PULSES = '[[source]]\nkind = "event"\ntopic = "pulse"\ndetector = "gate"\n'


def camera(text=FRIGATE, **options):
    unit = Unit(text, time=T0 - 10, **options)
    unit.send(ONLINE, retained=True)
    return unit


def drive(unit, *seconds, ahead=0, **fields):
    for second in seconds:
        unit.send(frigate(T0 + second + ahead, **fields), at=T0 + second)


def test_an_interval_is_handed_over_once_and_only_when_it_is_over():
    unit = camera()
    drive(unit, 8, 100, 299.9, 300)
    assert unit.readings == []
    unit.run_until(T0 + 311)
    assert [(r.detector, r.start, r.count, r.period, r.partial) for r in unit.readings] == [
        ("north", T0, 3, 300, False)
    ]


def test_only_the_end_of_a_moving_vehicle_counts():
    unit = camera()
    drive(unit, 1, 2, 3, 4, 5, position_changes=0)
    drive(unit, 6, label="person")
    drive(unit, 7, false_positive=True)
    for kind in "new", "update", "end":
        drive(unit, 20, id="car", type=kind)
    unit.run_until(T0 + 320)
    assert unit.counts() == {0: 1}


@pytest.mark.parametrize("clean", [True, False])
def test_an_id_counts_once_across_restarts_and_intervals(clean):
    unit = camera()
    drive(unit, 8)
    unit.restart(clean=clean, queued=[frigate(T0 + 8)])
    unit.send(frigate(T0 + 8))
    drive(unit, 400, id=f"{T0 + 8}-qq71zx")
    unit.run_until(T0 + 900)
    assert unit.counts() == {0: 1}


def test_silence_is_zero_only_while_the_camera_says_that_it_is_alive():
    unit = camera()
    drive(unit, 8)
    unit.send(OFFLINE, at=T0 + 1000)
    unit.send(ONLINE, at=T0 + 1700)
    unit.run_until(T0 + 2120)
    assert unit.counts() == {0: 1, 5: 0, 10: 0, 30: 0}


@pytest.mark.parametrize("lost", ["camera", "link"])
def test_a_zero_is_taken_back_if_contact_turns_out_to_have_been_lost(lost):
    unit = camera()
    drive(unit, 8)
    unit.run_until(T0 + 930)
    assert unit.counts() == {0: 1, 5: 0, 10: 0}
    if lost == "camera":
        unit.send(OFFLINE)
    else:
        unit.reader.link_down(unit.now, 120)
        unit.link_up()
    unit.run_until(T0 + 960)
    assert unit.counts() == {0: 1, 5: 0, 10: "0+"}


def test_silence_without_a_sign_of_life_is_missing():
    unit = Unit(FRIGATE)
    drive(unit, 8, 1000)
    unit.run_until(T0 + 3000)
    assert unit.counts() == {0: 1, 15: 1}


def test_a_heartbeat_holds_for_a_limited_time_and_a_retained_one_for_none():
    unit = camera(FRIGATE + "alive_for = 100")
    drive(unit, 8)
    for second in range(590, 1000, 60):
        unit.send(("frigate/available", b"\xff"), at=T0 + second)
    unit.send(OFFLINE, at=T0 + 1045)
    unit.send(OFFLINE, at=T0 + 1140)
    unit.run_until(T0 + 3000)
    assert unit.counts() == {0: 1, 10: 0}


@pytest.mark.parametrize("how", ["link", "stop", "crash"])
def test_time_that_was_not_heard_gives_no_zero_and_no_whole_count(how):
    unit = camera()
    drive(unit, 8, 310)
    unit.run_until(T0 + 400)
    if how == "link":
        unit.link_down()
        unit.run_until(T0 + 1400)
        unit.link_up()
    else:
        unit.restart(down=1000, clean=how == "stop")
    unit.send(ONLINE, retained=True)
    unit.run_until(T0 + 1820)
    assert unit.counts() == {0: 1, 5: "1+", 25: 0}


def test_a_quick_restart_spoils_a_zero_but_not_a_count():
    unit = camera()
    drive(unit, 8)
    for second in 100, 400:
        unit.run_until(T0 + second)
        unit.restart(down=4)
        unit.send(ONLINE, retained=True)
    unit.run_until(T0 + 920)
    assert unit.counts() == {0: 1, 10: 0}


def test_the_interval_in_which_listening_began_is_partial():
    unit = Unit(FRIGATE, time=T0 + 120)
    drive(unit, 130, 310)
    unit.run_until(T0 + 620)
    assert unit.counts() == {0: "1+", 5: 1}


@pytest.mark.parametrize(("kept", "expected"), [(None, [30] * 5), (45, [30, "25+", None, "10+", 30])])
def test_the_brokers_queue_fills_an_outage_as_far_as_it_goes(kept, expected):
    unit = camera()
    drive(unit, *range(5, 100, 10))
    unit.restart(down=1005, queued=[frigate(T0 + second) for second in range(105, 1100, 10)][:kept])
    drive(unit, *range(1105, 1520, 10))
    assert [unit.counts().get(minute) for minute in range(0, 25, 5)] == expected
    assert len({reading.start for reading in unit.readings}) == len(unit.readings)


def test_no_interval_ends_while_a_slow_queue_comes():
    unit = camera()
    drive(unit, 5)
    unit.link_down()
    for second in range(15, 1200, 10):
        unit.send(frigate(T0 + second), at=T0 + 1200 + second / 1000)
    unit.link_up()
    unit.run_until(T0 + 1220)
    assert [(reading.count, reading.partial) for reading in unit.readings] == [(30, False)] * 4


def test_a_late_vehicle_corrects_its_interval_even_after_a_restart():
    unit = camera()
    drive(unit, 8, 9)
    unit.run_until(T0 + 700)
    unit.restart()
    unit.send(frigate(T0 + 200))
    unit.send(frigate(T0 + 400))
    assert unit.counts() == {0: 3, 5: 1}


def test_a_vehicle_too_late_to_add_never_replaces_a_count():
    unit = camera()
    drive(unit, 8, 9)
    unit.send(frigate(T0 + 200), at=T0 + 4 * 3600)
    drive(unit, 4 * 3600 + 5)
    assert unit.counts()[0] == 2
    assert [rejected.reason for rejected in unit.rejections] == ["wrong_time"]


def test_old_events_in_a_burst_do_not_take_the_clock_back_over_logged_counts():
    unit = camera()
    drive(unit, *range(5, 3600, 100))
    unit.run_until(T0 + DAY)
    for second in range(6, 600, 7):
        unit.send(frigate(T0 + second), at=unit.time + 0.05)
    unit.run_until(T0 + DAY + 3600)
    assert [reading.count for reading in unit.readings if reading.start < T0 + 3600] == [3] * 12


def test_stragglers_from_an_outage_give_it_no_zeros():
    unit = camera()
    drive(unit, 8)
    unit.restart(down=3592)
    unit.send(ONLINE, retained=True)
    for second in 400, 405:
        unit.send(frigate(T0 + second), at=unit.time + 0.05)
    unit.run_until(T0 + 7200)
    assert {minute: count for minute, count in unit.counts().items() if minute < 60} == {0: "1+", 5: "2+"}


@pytest.mark.parametrize("clock", ["system", "data"])
@pytest.mark.parametrize("off", [-20 * 365 * DAY, -40 * DAY, 2 * 3600, 70 * 365 * DAY])
def test_a_lone_absurd_stamp_moves_nothing(clock, off):
    unit = camera(clock=clock)
    drive(unit, 8, 20)
    for _ in range(3):
        unit.send(frigate(T0 + off))
    drive(unit, 40, 310)
    unit.run_until(T0 + 920)
    assert unit.counts() == {0: 3, 5: 1, 10: 0}
    assert [rejected.reason for rejected in unit.rejections] == ["wrong_time"]


@pytest.mark.parametrize("clock", ["system", "data"])
def test_a_stamp_somewhat_ahead_ends_no_interval_early(clock):
    unit = camera(clock=clock)
    drive(unit, 8, 20)
    drive(unit, 30, ahead=1500)
    drive(unit, 40)
    assert unit.readings == []
    unit.run_until(T0 + 1820)
    assert unit.counts() == {0: 3, 5: 0, 10: 0, 15: 0, 20: 0, 25: 1}


@pytest.mark.parametrize("off", [-30 * DAY, 30 * DAY])
def test_a_camera_whose_clock_jumps_and_returns_is_followed_both_ways(off):
    unit = camera()
    drive(unit, *range(5, 600, 10))
    drive(unit, *range(605, 12_000, 10), ahead=off)
    drive(unit, *range(12_005, 12_700, 10))
    counts = unit.counts()
    assert counts[0] == counts[15 + off // 60] == counts[205] == 30
    assert not {minute for minute in counts if 10 <= minute < 200}
    assert 0 not in counts.values()
    assert unit.rejections == []


@pytest.mark.parametrize("wrong_by", [-4 * 3600, -200, 200, 365 * DAY])
def test_a_wrong_unit_clock_and_its_correction_change_no_count(wrong_by):
    unit = camera(wrong_by=wrong_by)
    drive(unit, 8, 100, 310)
    unit.wrong_by = 0
    drive(unit, 500)
    unit.run_until(T0 + 920)
    assert unit.counts() == {0: 2, 5: 2, 10: 0}


@pytest.mark.parametrize(
    ("believed", "steps_after"), [(17 * 60, 90), (17 * 60, 4000), (3601, 90), (3601, 4000)]
)
def test_a_boot_with_an_old_clock_invents_no_zeros_for_the_outage(believed, steps_after):
    unit = camera()
    drive(unit, 8, 3590)
    unit.run_until(T0 + 3600)
    back = 4 * 3600 + 40 * 60
    unit.link_down()
    unit.time, unit.wrong_by = T0 + back, believed - back
    unit.boot()
    unit.link_up()
    unit.send(ONLINE, retained=True)
    unit.run_until(unit.time + steps_after)
    unit.wrong_by = 0
    drive(unit, back + 4500, back + 4510)
    unit.run_until(T0 + back + 5120)
    counts = unit.counts()
    assert not {minute for minute in counts if 60 <= minute < back // 60}
    assert [counts[minute] for minute in (0, 55, back // 60 + 75, back // 60 + 80)] == [1, 1, 2, 0]


def test_a_feed_that_runs_ten_minutes_late_is_handed_over_whole():
    unit = camera()
    drive(unit, *range(605, 1520, 10), ahead=-600)
    assert [(reading.count, reading.partial) for reading in unit.readings] == [(30, False)] * 3


def test_an_old_retained_event_counts_once_and_starts_no_zeros():
    unit = camera()
    for _ in range(3):
        unit.send(frigate(T0 - 7000), retained=True)
        unit.restart()
        unit.send(ONLINE, retained=True)
    unit.run_until(T0 + 1000)
    assert unit.counts() == {-120: "1+"}


def test_old_data_played_fast_gives_zeros_for_a_lull_but_not_for_a_gap():
    unit = camera(clock="data", wrong_by=300 * DAY)
    for second in 3, 100, 910, 1000, 3 * DAY + 5, 3 * DAY + 20, 3 * DAY + 320:
        unit.send(frigate(T0 + second), at=unit.time + 0.01)
    assert unit.counts() == {0: 2, 5: 0, 10: 0, 15: "2+", 3 * 1440: 2}


def test_lanes_by_zone_with_mean_speeds():
    unit = camera(
        FRIGATE
        + """
        count.in = "contains(after.entered_zones, 'inbound')"
        count.out = "contains(after.entered_zones, 'outbound')"
        speed.in = "after.mph"
        scale.speed = 1.5
        """
    )
    drive(unit, 8, mph=20)
    drive(unit, 9, mph=40)
    drive(unit, 10)
    unit.run_until(T0 + 320)
    assert {(r.detector, r.count, r.speed) for r in unit.readings} >= {("north-in", 3, 45)}
    drive(unit, 330, entered_zones=["outbound"])
    unit.run_until(T0 + 620)
    assert (unit.counts("north-in")[5], unit.counts("north-out")[5]) == (0, 1)


def test_a_repeat_does_not_confirm_its_own_stamp_in_a_lane_that_it_is_not_in():
    unit = camera(FRIGATE + "count.out = \"contains(after.entered_zones, 'outbound')\"")
    drive(unit, 8)
    for _ in range(3):
        unit.send(frigate(T0 + 900 * DAY))
    drive(unit, 20, id="turns")
    drive(unit, 21, id="turns", entered_zones=["outbound"])
    unit.run_until(T0 + 920)
    assert unit.counts() == {0: 1, 5: 0, 10: 0}


def test_bare_pulses_count_as_they_come_but_never_from_a_queue():
    unit = Unit(PULSES)
    unit.send(("pulse", "1"), retained=True)
    for second in 5, 5, 6:
        unit.send(("pulse", "1"), at=T0 + second)
    unit.restart(queued=[("pulse", "1")])
    unit.run_until(T0 + 320)
    assert unit.counts() == {0: "3+"}


@pytest.mark.parametrize(
    ("keys", "stop", "down", "clean", "counts"),
    [
        ("", 298, 4, True, {0: "1+", 5: "1+"}),
        ('id = "@"', 100, 4, True, {0: 2, 5: 1}),
        ('id = "@"', 100, 4, False, {0: "1+", 5: 1}),
        ('id = "@"', 260, 45, True, {0: "1+", 5: "2+"}),
        ("where = \"@ != 'queued'\"", 100, 4, True, {0: 1, 5: 1}),
    ],
)
def test_a_queued_vehicle_without_a_stamp_leaves_no_wrong_count_whole(keys, stop, down, clean, counts):
    unit = Unit(PULSES + keys)
    unit.send(("pulse", '"first"'), at=T0 + stop)
    unit.restart(down, clean, queued=[("pulse", '"queued"')])
    unit.restart(0, clean=False)
    unit.send(("pulse", '"last"'), at=T0 + 400)
    unit.run_until(T0 + 620)
    assert unit.counts() == counts


@pytest.mark.parametrize(("live", "counts"), [(0, {}), (1, {0: "1+"})])
def test_a_detector_whose_first_vehicle_was_queued(live, counts):
    unit = Unit(PULSES)
    unit.restart(queued=[("pulse", "1")])
    for _ in range(live):
        unit.send(("pulse", "1"))
    unit.run_until(T0 + 320)
    assert unit.counts() == counts


@given(st.integers(0, 10**6))
def test_each_vehicle_counts_once_through_repeats_delays_and_crashes(seed):
    chance = random.Random(seed)
    passes = sorted(round(chance.uniform(0, 1800), 2) for _ in range(chance.randrange(1, 60)))
    deliveries = [(t + chance.expovariate(1 / 15), n) for n, t in enumerate(passes) for _ in range(2)]
    unit = camera()
    for arrival, number in sorted(deliveries):
        message = frigate(T0 + passes[number], id=f"v{number}")
        unit.send(message, at=max(T0 + arrival, unit.time))
        if chance.random() < 0.1:
            unit.restart(chance.uniform(0, 20), clean=chance.random() < 0.5, queued=[message])
            unit.send(ONLINE, retained=True)
    unit.run_until(T0 + 3000)
    latest = {reading.start: reading.count for reading in unit.readings}
    assert sum(latest.values()) == len(passes)
    assert all(count == sum(0 <= T0 + t - start < 300 for t in passes) for start, count in latest.items())


def test_made_up_detectors_neither_push_out_real_ones_nor_stay():
    unit = camera(max_detectors=3)
    drive(unit, 5, 6)
    for number in range(50):
        drive(unit, 7, camera=f"fake-{number}")
    drive(unit, 8)
    assert [rejected.reason for rejected in unit.rejections] == ["too_many_detectors"] * 48
    drive(unit, 610, camera="south")
    unit.run_until(T0 + 920)
    assert (unit.counts("north")[0], unit.counts("south")[10]) == (3, 1)
    unit.run_until(T0 + 8 * DAY)
    assert unit.reader.wait(unit.now) is None
    assert sum(map(len, unit.rows.values())) < 100


def test_a_sites_intervals_end_in_one_step_and_a_vehicle_changes_little():
    unit = camera()
    for second in range(0, 3600, 3):
        name = f"camera-{second // 3 % 16}"
        unit.send(frigate(T0 + second - second % 7 / 4, camera=name), at=T0 + second)
    topic, _ = message = frigate(unit.time, camera="camera-1")
    unit.reader.receive(topic, str(message[1]).replace("'", '"').encode(), False, unit.now)
    assert 0 < sum(map(len, unit.reader.changes().values())) < 800
    unit.time += unit.reader.wait(unit.now) + 0.001
    assert len(unit.reader.advance(unit.now)) == 16


def test_the_ids_kept_are_bounded_and_survive_as_rows():
    seen, rows = SeenIds({}), {}
    ids = [digest("north", b"%d" % number) for number in range(MAX_IDS + 5000)]
    for number, one in enumerate(ids):
        seen.add(one)
        if number % 30_000 == 999 or one is ids[-1]:
            rows = {key: row for key, row in (rows | seen.changes()).items() if row is not None}
            seen = SeenIds(rows)
    assert all(one in seen for one in ids[-MAX_IDS::997])
    assert ids[-1] in seen
    assert ids[0] not in seen
    assert sum(map(len, rows.values())) < 540_000


def test_a_damaged_row_is_dropped_and_the_others_kept():
    unit = camera()
    drive(unit, 8)
    drive(unit, 9, camera="south")
    [key] = [key for key in unit.rows if key.endswith("south")]
    unit.rows |= {key: unit.rows[key][:9] + b"\x7f" + unit.rows[key][10:], "?": b""}
    unit.restart(clean=False)
    unit.run_until(T0 + 320)
    assert [reading.detector for reading in unit.readings] == ["north"]
    assert not {key, "?"} & set(unit.rows)
