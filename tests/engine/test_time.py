"""When intervals close, and what wrong stamps and wrong clocks can and cannot do."""

from contextlib import suppress
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import offsets_of
from edgecast.errors import Rejected
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, flow, profile_history

STEP = 300
NOON = MONDAY + 12 * HOUR
either_clock = pytest.mark.parametrize("clock", ["system", "data"])
any_site = pytest.mark.parametrize("peaks", [(1200,), (1200, 900), (1200, 900, 600)], ids=len)


def traffic(first, steps, peaks=(1200, 900, 600)):
    return counts(steps * STEP / DAY, STEP, peaks, first=first)


@cache
def at_noon(clock, peaks):
    return Site(STEP, clock=clock, wall=NOON - HOUR).live(traffic(NOON - HOUR, 12, peaks))


def running(clock="system", peaks=(1200, 900, 600)):
    """A site that has had the hour before noon."""
    return at_noon(clock, peaks).copy()


def test_the_first_reading_gets_a_forecast():
    site = Site(STEP).send(Reading("a", NOON, 41)).wait(1)
    quality, values, lows, highs = site.forecasts()["a", "count", NOON]
    assert (quality, values) == ("warmup", (41, 41))
    assert lows[0] < 41 < highs[0]


def test_an_interval_closes_with_its_last_detector():
    *others, last = traffic(NOON, 1)
    site = running().send(*others).wait(5)
    assert site.origins()[-1] == NOON - STEP
    assert site.send(last).origins()[-1] == NOON


@either_clock
def test_a_missing_detector_is_waited_for_through_the_grace_period_until_it_is_no_longer_live(clock):
    site = running(clock).live(traffic(NOON, 1)[:2]).wait(55)
    assert site.origins()[-1] == NOON - STEP
    assert site.wait(10).forecasts()["d2", "count", NOON][0] == "estimated"
    assert np.isnan(site.rounds[-1].observed[2])
    site.live(traffic(NOON + STEP, 4, (1200, 900)))
    assert site.origins()[-1] == NOON + 4 * STEP
    assert site.engine.health()["d2"] == ("silent", NOON - STEP, None)


def test_later_readings_close_an_interval():
    site = running("data").send(*traffic(NOON, 1)[:2], traffic(NOON + STEP, 1)[0])
    assert site.origins()[-1] == NOON


def test_silence_is_forecast_by_the_system_clock_only():
    assert running("data").wait(HOUR).origins()[-1] == NOON - STEP
    site = running("system").wait(HOUR)
    assert site.origins()[12:] == list(range(NOON, NOON + 11 * STEP, STEP))
    assert set(site.rounds[-1].quality) == {"estimated"}
    assert {health.state for health in site.engine.health().values()} == {"silent"}


def test_readings_held_up_by_an_outage_are_learned_and_not_forecast_twice():
    readings = traffic(NOON, 14)
    steady = running().live(readings)
    held_up = running().wait(HOUR).send(*readings[:36]).live(readings[36:])
    assert held_up.log == steady.log
    last = "d0", "count", NOON + 13 * STEP
    assert held_up.forecasts()[last] == steady.forecasts()[last]


def test_a_straggler_is_learned_but_the_issued_forecast_stands():
    first, second = traffic(NOON, 1), traffic(NOON + STEP, 1)
    late = running("data").send(*first[:2]).wait(70).send(first[2]).wait(1).send(*second).forecasts()
    prompt = running("data").send(*first, *second).forecasts()
    assert late["d2", "count", NOON][0] == "estimated"
    assert late["d2", "count", NOON + STEP] == prompt["d2", "count", NOON + STEP]


def test_late_repeated_and_corrected_readings():
    readings = traffic(NOON, 4)
    site = running("data").send(*readings[1:]).send(*readings[3:] * 45)
    site.send(readings[0], readings[1]._replace(count=7), readings[-1]._replace(count=8)).finish()
    assert site.logged("d0", NOON) == (readings[0].count, "ok")
    assert site.logged("d1", NOON) == (7, "ok")
    assert site.logged("d2", NOON) == (readings[2].count, "ok")
    assert site.logged("d2", NOON + 3 * STEP) == (8, "ok")
    assert len(site.forecasts()) == 16 * 3


def test_a_reading_that_comes_early_waits_for_its_time():
    readings = traffic(NOON, 6)
    site = running("data").send(readings[9], *readings[:9], *readings[10:])
    assert site.forecasts() == running("data").send(*readings).forecasts()


@pytest.mark.parametrize(
    ("clock", "slow"), [("system", {"d0", "d1", "d2"}), ("data", {"d0", "d1", "d2"}), ("data", {"d0", "d1"})]
)
@pytest.mark.parametrize("lag", [100, 600])
def test_a_site_whose_feeds_run_late_is_waited_for(clock, slow, lag):
    site = Site(STEP, clock=clock, wall=NOON)
    site.live(traffic(NOON, 24), lambda reading: lag if reading.detector in slow else 2)
    settled = range(NOON + 6 * STEP, NOON + 24 * STEP, STEP)
    forecasts = site.forecasts()
    assert {forecasts[name, "count", origin][0] for name in ("d0", "d2") for origin in settled} == {"warmup"}
    assert {site.logged(name, start)[1] for name in ("d0", "d2") for start in settled} == {"ok"}


@either_clock
@any_site
@pytest.mark.parametrize("error", [HOUR, DAY, 80 * 365 * DAY, -DAY, -NOON])
def test_one_absurd_stamp_changes_nothing(clock, peaks, error):
    readings = traffic(NOON, 6, peaks)
    site = running(clock, peaks).send(*[Reading("d0", NOON + error, 999)] * 3).live(readings)
    assert site.forecasts() == running(clock, peaks).live(readings).forecasts()
    assert site.logged("d0", NOON + error) == (999, "future" if error > 0 else "late")


@pytest.mark.parametrize("error", [HOUR, 365 * DAY, -20 * 365 * DAY])
def test_a_detector_with_a_wrong_clock_does_not_take_the_site_over_when_the_others_are_off(error):
    site = running()
    for start in range(NOON, NOON + 3 * HOUR, STEP):
        site.wait(start + STEP + 2 - site.now.wall).send(Reading("z", start + error, start % 97))
        site.send(*traffic(start, not NOON + HOUR / 2 <= start < NOON + 2.5 * HOUR))
    assert site.wait(1).origins() == list(range(NOON - HOUR, NOON + 3 * HOUR, STEP))
    assert site.engine.health()["z"].state == "wrong_clock"


def test_of_two_detectors_the_one_whose_clock_jumps_is_the_odd_one_even_without_a_clock():
    readings = [
        r._replace(start=r.start + 600 * (r.detector == "d1")) for r in traffic(NOON, 24, (1200, 900))
    ]
    site = running("data", (1200, 900)).live(readings, lambda r: 2 - 600 * (r.detector == "d1"))
    assert {site.forecasts()["d0", "count", start][0] for start in range(NOON, NOON + HOUR, STEP)} == {
        "warmup"
    }
    assert [health.state for health in site.engine.health().values()] == ["ok", "wrong_clock"]


def test_the_system_clock_counts_against_a_lone_stamp_a_few_minutes_ahead():
    readings = traffic(NOON, 4, (1200,))
    site = running(peaks=(1200,)).send(Reading("d0", NOON + 2 * STEP, 6)).live(readings[:2])
    assert site.forecasts() == running(peaks=(1200,)).live(readings[:2]).forecasts()
    assert site.live(readings[2:]).logged("d0", NOON + 2 * STEP) == (readings[2].count, "ok")


@either_clock
@any_site
@pytest.mark.parametrize("detector", ["d0", "ghost"])
@pytest.mark.parametrize("error", [80 * 365 * DAY, -NOON])
def test_an_absurd_first_stamp_does_not_block_what_follows(clock, peaks, detector, error):
    site = Site(STEP, clock=clock, wall=NOON).send(Reading(detector, NOON + error, 99)).wait(1)
    site.live(traffic(NOON, 6, peaks))
    assert site.engine.time == NOON + 5 * STEP
    assert site.logged(detector, NOON + error)[1] == ("future" if error > 0 else "late")
    assert site.forecasts()["d0", "count", NOON][1][0] == site.logged("d0", NOON)[0]
    assert {site.logged("d0", start)[1] for start in range(NOON, NOON + 6 * STEP, STEP)} == {"ok"}


@either_clock
@pytest.mark.parametrize("error", [DAY, 80 * 365 * DAY])
def test_one_absurd_stamp_on_a_whole_gateway_does_not_block_what_follows(clock, error):
    site = running(clock).send(*traffic(NOON + error, 1)).wait(1).live(traffic(NOON, 3))
    assert site.engine.time == NOON + 2 * STEP
    assert site.logged("d0", NOON)[1] == "ok"
    assert site.logged("d0", NOON + error)[1] == "future"


@either_clock
@pytest.mark.parametrize("error", [HOUR, -HOUR, 9 * DAY])
def test_a_detector_with_a_wrong_clock_is_named_and_recovers(clock, error):
    site = running(clock)
    for start in range(NOON, NOON + 2 * HOUR, STEP):
        *right, wrong = traffic(start, 1)
        with suppress(Rejected):  # where it falls on logged counts
            site.live(right).send(wrong._replace(start=start + error))
    assert site.origins() == list(range(NOON - HOUR, NOON + 2 * HOUR, STEP))
    assert [health.state for health in site.engine.health().values()] == ["ok", "ok", "wrong_clock"]
    assert site.live(traffic(NOON + 2 * HOUR, 2)).engine.health()["d2"].state == "ok"


@either_clock
def test_a_site_that_followed_a_wrong_clock_comes_back(clock):
    site = running(clock, (1200,))
    for step in range(24):
        error = DAY if step < 18 else 0
        site.wait(STEP).send(Reading("d0", NOON + step * STEP + error, 50 + step))
    assert site.engine.time == NOON + 23 * STEP
    assert site.engine.needs_snapshot


@pytest.mark.parametrize("wrong", [{"d2"}, {"d0", "d1", "d2"}], ids=len)
def test_a_clock_that_goes_back_for_a_while_replaces_no_count(wrong):
    site = running()
    before = dict(site.log)
    for start in range(NOON, NOON + 4 * STEP, STEP):
        site.wait(start + STEP + 2 - site.now.wall)
        for reading in traffic(start, 1):
            back = reading._replace(start=start - HOUR, count=500 + start % 7)
            with suppress(Rejected):
                site.send(back if reading.detector in wrong else reading)
    site.live(traffic(NOON + 4 * STEP, 2))
    assert {key: site.log[key] for key in before} == before
    assert np.nanmax(profile_history(site.snapshot())) < 500**0.5
    assert site.forecasts()["d2", "count", NOON + 5 * STEP][0] == "warmup"


def test_corrections_that_always_follow_an_hour_later_stand_even_while_the_detector_is_off():
    site = running()
    for step, start in enumerate(range(NOON, NOON + 8 * STEP, STEP)):
        current, correction = traffic(start, not 3 <= step < 7), [Reading("d2", start - HOUR, 70 + step)]
        site.wait(start + STEP + 2 - site.now.wall).send(
            *(current + correction if step % 2 == 0 else correction + current)
        )
    assert [site.logged("d2", NOON - HOUR + STEP * step) for step in range(8)] == [
        (70 + step, "ok") for step in range(8)
    ]


@either_clock
def test_old_data_sent_again_does_not_turn_time_back(clock):
    site = running(clock).live(traffic(NOON, 24))
    before = site.forecasts()
    assert site.send(*traffic(NOON - HOUR, 12)).wait(1).forecasts() == before
    assert {health.state for health in site.engine.health().values()} == {"ok"}


@either_clock
@any_site
@pytest.mark.parametrize("gap", [2 * STEP, 3 * DAY, 200 * DAY])
def test_a_real_gap_is_survived_even_in_fast_playback(clock, peaks, gap):
    steps = 4 if clock == "data" else 14  # the system clock outweighs a brief jump
    site = running(clock, peaks).send(*traffic(NOON + gap, steps, peaks)).wait(1)
    assert site.origins()[12:] == list(range(NOON + gap, NOON + gap + steps * STEP, STEP))
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}


@any_site
def test_a_unit_that_boots_in_the_past_and_is_then_set_right(peaks):
    site = running("system", peaks)
    history = dict(site.log)
    back = NOON + 3 * HOUR
    site.restart(wall=NOON - 43 * 60).wait(30).send(*traffic(back, 1, peaks)).wait(60)
    site.now = Moment(back + STEP + 60, site.now.steady)
    site.live(traffic(back + STEP, 2, peaks))
    assert site.origins()[12:] == [back, back + STEP, back + 2 * STEP]
    assert {key: site.log[key] for key in history} == history
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}
    assert site.engine.clock_trusted


@pytest.mark.parametrize("seed", [0, 16, 22, 57])
def test_repeats_after_a_power_cut_do_not_vouch_for_a_clock_that_stood_still(seed):
    random, off, on = np.random.default_rng(seed), MONDAY + 7 * HOUR + 30, MONDAY + 10 * HOUR + 30
    readings = counts(1, HOUR, (1200, 900, 600))
    sent = [(r.start + HOUR + (100 if r.detector == "d2" else 2), r) for r in readings]
    sent = sorted(sent + [(time + random.uniform(0, 3 * HOUR), r) for time, r in sent])
    site = Site(HOUR, clock="system")
    for time, reading in sent:
        if time < off:
            site.wait(time - site.now.wall).send(reading)
    site.wait(off - site.now.wall).restart()
    for time, reading in sent:
        if on <= time < MONDAY + DAY:
            site.wait(time - (on - off) - site.now.wall).send(reading)
    late = [site.delays[origin] + on - off for origin in range(MONDAY + 19 * HOUR, MONDAY + 23 * HOUR, HOUR)]
    assert max(late) < 120


@pytest.mark.parametrize("step", [3 * DAY, -3 * DAY])
def test_a_clock_step_changes_no_forecast(step):
    site, readings = running(), traffic(NOON, 6)
    site.now = Moment(site.now.wall + step, site.now.steady)
    site.live(readings, lambda reading: step + 2)
    assert site.forecasts() == running().live(readings).forecasts()
    assert not site.engine.clock_trusted


def test_after_days_without_power_only_the_current_interval_is_forecast():
    site = running().restart(wall=NOON + 3 * DAY + 10).wait(90)
    assert site.origins()[12:] == [NOON + 3 * DAY - STEP]


@pytest.mark.parametrize(("day", "intervals"), [((2026, 3, 29), 92), ((2026, 10, 25), 100)])
def test_the_peak_keeps_its_local_time_when_the_clocks_change(day, intervals):
    zone = ZoneInfo("Europe/Berlin")
    offset = offsets_of(zone)
    midnight = int(datetime(*day, tzinfo=zone).timestamp())
    readings = counts(
        8.6, peaks=(3000,), first=midnight - 7 * DAY, rate=lambda t, peak: flow(t + offset(t), peak)
    )
    site = Site(utc_offset=offset).send_at_once(*readings)
    local = {datetime.fromtimestamp(round_.origin + 1800, zone): round_.value[0, 1] for round_ in site.rounds}
    assert sum(datetime.fromtimestamp(origin, zone).day == day[2] for origin in site.origins()) == intervals
    monday = {time: value for time, value in local.items() if time.day == day[2] + 1 and time.hour < 12}
    peak = max(monday, key=monday.get)
    assert peak.hour + peak.minute / 60 == pytest.approx(8.2, abs=0.45)
