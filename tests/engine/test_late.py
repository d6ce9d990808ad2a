"""Detectors that are late: the others do not wait, and what comes late is learned."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.records import Reading
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, profile_history

STEP = 300
PEAKS = 1200, 900, 600, 800
NOON = MONDAY + 12 * HOUR
either_clock = pytest.mark.parametrize("clock", ["system", "data"])


def traffic(first, hours, peaks=PEAKS):
    return counts(hours / 24, STEP, peaks, first=first)


def states(site):
    return [health.state for health in site.engine.health().values()]


def observed(site):
    """All that the engine knows before its models come in."""
    names = ("profile.history", "residuals.", "faults.", "covariates.", "reported", "baselines.")
    return {name: array for name, array in site.snapshot().items() if name.startswith(names)}


@cache
def on_time(*readings):
    return Site(STEP).send_at_once(*readings)


def hourly(*uploaders):
    """Each uploads on the hour, ten minutes after the one before."""

    def delay(reading):
        if reading.detector not in uploaders:
            return 2
        return 1 + (600 * uploaders.index(reading.detector) - reading.start - STEP) % HOUR

    return delay


@either_clock
@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("lag", [100, 600, 1200])
def test_a_laggard_holds_up_nobody_and_is_named_estimated_and_learned(clock, size, lag):
    readings = traffic(NOON, 3, PEAKS[:size])
    site = Site(STEP, clock=clock, wall=NOON).live(readings, lambda r: 2 + lag * (r.detector == "d1"))
    forecasts = site.forecasts()
    for origin in range(NOON + HOUR, NOON + 3 * HOUR, STEP):
        assert site.delays[origin] < 3
        assert [forecasts[name, "count", origin][0] for name in ("d0", "d1")] == ["warmup", "estimated"]
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}
    assert np.isfinite(profile_history(observed(site.finish()))).sum() >= len(readings) - 5


@pytest.mark.parametrize("lag", [100, 1200])
def test_a_laggard_is_named_with_its_lag_until_it_is_on_time(lag):
    site = Site(STEP, clock="system", wall=NOON)
    readings = [r for r in traffic(NOON, 2) if r.detector != "d1" or r.start + lag < NOON + 2 * HOUR]
    site.live(readings, lambda r: 2 + lag * (r.detector == "d1"))
    assert states(site) == ["ok", "lagging", "ok", "ok"]
    assert site.engine.health()["d1"].lag == pytest.approx(lag, abs=3)
    assert states(site.live(traffic(NOON + 2 * HOUR, 0.25))) == ["ok"] * 4


@pytest.mark.parametrize("unit_error", [0, -600, 600, 3 * DAY])
@pytest.mark.parametrize("error", [-2 * HOUR, -1200, STEP, 1200, 2 * HOUR])
@pytest.mark.parametrize("odd", ["d0", "d3"])
def test_one_wrong_clock_delays_nobody_whoever_speaks_first(unit_error, error, odd):
    settling = max(abs(error), 1200)
    readings = traffic(NOON, settling / HOUR + 2)
    readings = [r._replace(start=r.start + error * (r.detector == odd)) for r in readings]
    site = Site(STEP, clock="system", wall=NOON + unit_error)
    site.live(readings, lambda r: unit_error + 1 + int(r.detector[1]) - error * (r.detector == odd))
    forecasts = site.forecasts()
    for origin in range(NOON + settling + 3 * STEP, NOON + settling + 2 * HOUR, STEP):
        assert 0 < site.delays[origin] - unit_error < 5
        assert forecasts["d1", "count", origin][0] == "warmup"
    assert site.engine.health()["d1"].state == "ok"


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_detector_that_agrees_with_the_clock_does_not_wait_for_a_late_majority(from_the_start):
    def delay(reading):
        return 2 + 1200 * (reading.detector != "d2" and (from_the_start or reading.start >= NOON + HOUR / 2))

    site = Site(STEP, clock="system", wall=NOON)
    site.live([r for r in traffic(NOON, 3) if r.start + delay(r) < NOON + 3 * HOUR], delay)
    for origin in range(NOON + HOUR, NOON + 3 * HOUR - STEP, STEP):
        assert (site.delays[origin] < 60.01, site.forecasts()["d2", "count", origin][0]) == (True, "warmup")
    assert states(site) == ["lagging", "lagging", "ok", "lagging"]


def test_a_site_whose_readings_come_just_as_the_grace_ends_is_waited_for():
    random = np.random.default_rng(0)
    readings = traffic(NOON, 6)
    site = Site(STEP, clock="system", wall=NOON).live(
        readings, {r: random.uniform(55, 65) for r in readings}.get
    )
    assert np.mean([quality == "estimated" for one in site.rounds[3:] for quality in one.quality]) < 0.02


@either_clock
def test_a_site_that_is_polled_slowly_is_waited_for(clock):
    site = Site(STEP, clock=clock, wall=NOON)
    site.live(traffic(NOON, 2, range(900, 908)), lambda r: 35 * int(r.detector[1]))
    assert {quality for one in site.rounds[-12:] for quality in one.quality} == {"warmup"}
    assert set(states(site)) == {"ok"}


def test_a_site_whose_readings_come_at_any_moment_is_waited_for():
    random = np.random.default_rng(0)
    readings = traffic(NOON, 6, range(900, 916))
    delays = {reading: random.uniform(0, STEP) for reading in readings}
    site = Site(STEP, clock="system", wall=NOON).live(readings, delays.get)
    assert np.mean([quality == "estimated" for one in site.rounds[-60:] for quality in one.quality]) < 0.03


def test_the_wait_for_a_missing_detector_ends_with_the_grace():
    site = Site(STEP, clock="system", wall=NOON).live(traffic(NOON, 1), lambda r: 40)
    site.live(traffic(NOON + HOUR, 1 / 12, PEAKS[:3]), lambda r: 40).wait(30)
    assert site.delays[NOON + HOUR] == site.engine.delay == pytest.approx(60, abs=0.01)


@either_clock
@pytest.mark.parametrize("uploaders", [("d1",), ("d0", "d1", "d2", "d3")], ids=len)
def test_hourly_uploads_are_all_learned_and_their_state_is_steady(clock, uploaders):
    readings = traffic(MONDAY, 30)
    site, seen = Site(STEP, clock=clock), set()
    delay = hourly(*uploaders)
    for reading in sorted(readings, key=lambda reading: reading.start + delay(reading)):
        site.wait(reading.start + STEP + delay(reading) - site.now.wall)
        if MONDAY + 4 * HOUR < site.now.wall < MONDAY + 30 * HOUR:
            seen.add(site.engine.health()["d1"].state)
        site.send(reading)
    assert seen == {"lagging"}
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}
    last = traffic(MONDAY + 30 * HOUR, 1)
    live = on_time(*readings, *last).copy().finish()
    np.testing.assert_array_equal(
        *(profile_history(observed(one)) for one in (site.send(*last).finish(), live))
    )


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_once_late_readings_have_come_it_is_as_if_they_had_been_on_time(seed):
    random = np.random.default_rng(seed)
    readings = counts(2.5, 900, PEAKS[:3], seed=seed)
    timed = []
    for reading in readings:
        held = reading.detector != "d0" and MONDAY + HOUR < reading.start < MONDAY + 2.3 * DAY
        late = reading.start + held * (random.random() < 0.2) * random.integers(0, 2 * HOUR)
        timed.append((late, reading))
        if late > reading.start + 900 and random.random() < 0.5:
            timed.append((reading.start, reading._replace(count=reading.count + 9)))  # to be corrected
    shuffled = [reading for _, reading in sorted(timed, key=lambda pair: pair[0])]
    prompt, late = (observed(Site().send_at_once(*rows).finish()) for rows in (readings, shuffled))
    for name, array in prompt.items():
        if name not in ("baselines.weekly", "residuals.extremes"):  # these keep a corrected value
            np.testing.assert_allclose(late[name], array, rtol=1e-3, atol=1e-3, err_msg=name)


@cache
def after_a_day(clock):
    return Site(STEP, clock=clock).live(traffic(MONDAY, 26))


@either_clock
@pytest.mark.parametrize("hours", [1, 30])
def test_backlogs_that_come_in_turn_are_all_learned(clock, hours):
    before, held, after = (
        traffic(MONDAY, 26),
        traffic(MONDAY + 26 * HOUR, hours),
        MONDAY + (26 + hours) * HOUR,
    )
    site = after_a_day(clock).copy().wait(hours * HOUR + 20)
    issued = site.forecasts()
    for name in ("d0", "d1", "d2", "d3"):
        site.send_at_once(*(reading for reading in held if reading.detector == name)).wait(10)
    site.live(traffic(after, 0.5), lambda r: 1 + int(r.detector[1]))
    live = on_time(*before, *held, *traffic(after, 0.5))
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}
    np.testing.assert_array_equal(profile_history(observed(site)), profile_history(observed(live)))
    assert issued.items() <= site.forecasts().items()
    quality, values, *_ = site.forecasts()["d3", "count", after]
    assert (quality != "estimated", states(site)) == (True, ["ok"] * 4)
    assert values == pytest.approx(live.forecasts()["d3", "count", after][1], rel=0.1)


def test_a_backlog_behind_the_first_live_readings_is_learned_and_undoes_nothing():
    readings = traffic(NOON, 7)
    site = Site(STEP).send(*readings[:48], *readings[-52:-48]).send(*readings[48:-52], *readings[-48:])
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}
    assert np.isfinite(profile_history(observed(site.finish()))).sum() == len(readings)
    assert len(site.forecasts()) == len(readings)


def test_the_forecast_catches_up_with_a_batch():
    readings = [
        r._replace(count=r.count // 3) if r.detector == "d1" and r.start > NOON + 2 * DAY else r
        for r in traffic(MONDAY, 62.5)
    ]
    site = Site(STEP).send_at_once(*readings[: 60 * 48])
    live = site.copy().send_at_once(*readings[60 * 48 :]).forecasts()
    site.now = site.now._replace(wall=NOON + 2 * DAY)
    forecasts = site.live(readings[60 * 48 :], hourly("d1")).forecasts()
    stale, fresh, next_ = (("d1", "count", NOON + 2 * DAY + minutes * 60) for minutes in (50, 55, 60))
    before, after, later = (forecasts[key][1][0] - live[key][1][0] for key in (stale, fresh, next_))
    assert before > 20
    assert max(after, later) < 0.6 * before


@pytest.mark.parametrize("hours", [1, 8])
def test_a_dead_loop_that_is_uploaded_late_is_judged(hours):
    first = MONDAY + 2 * DAY + 8 * HOUR
    readings = traffic(MONDAY, 56 + hours + 0.5)
    dead = [r._replace(count=0) for r in readings if r.detector == "d1" and first <= r.start]
    others = [r for r in readings if r.detector != "d1" or r.start < first]
    site = Site(STEP).send_at_once(*others[:-3], *dead[:-1], *others[-3:]).wait(70)
    assert {site.logged("d1", r.start)[1] for r in dead[4:-1]} == {"stuck_at_zero"}
    assert site.engine.health()["d1"].state == "stuck_at_zero"


def test_a_detector_whose_whole_history_comes_late_is_forecast_from_it():
    readings = counts(9, 900)
    own = [r for r in readings[:-8] if r.detector == "d1"]
    site = Site().send_at_once(*(r for r in readings[:-8] if r.detector == "d0"), *own, *readings[-8:])
    key = "d1", "count", readings[-1].start
    quality, values, *_ = site.forecasts()[key]
    assert quality == "ok"
    assert values == pytest.approx(Site().send_at_once(*readings).forecasts()[key][1], rel=0.15)


def test_what_is_older_than_the_profile_is_only_logged():
    site = Site().send(*counts(0.1))
    site.send(*(Reading("d0", MONDAY - 60 * DAY + 900 * n, 5) for n in range(3)), *counts(0.2)[-16:])
    assert site.logged("d0", MONDAY - 60 * DAY + 900) == (5, "late")
