"""Readings whose period or timer does not fit the intervals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.records import Reading
from edgecast.errors import Rejected
from tests.support.roads import HOUR, MONDAY, Site, counts

STEP = 300
NOON = MONDAY + 12 * HOUR
either_clock = pytest.mark.parametrize("clock", ["system", "data"])


def every(period, hours, declared=False, first=NOON):
    """A vehicle in five seconds, give or take."""
    stamps = enumerate(range(first, first + round(hours * HOUR), period))
    return [
        Reading("odd", stamp, period // 5 + n % 3 - 1, period=period * declared or None)
        for n, stamp in stamps
    ]


def played(site, readings, period):
    """Yields after each reading, which is sent when its period has ended."""

    def end(reading):
        return reading.start + (period if reading.detector == "odd" else STEP) + 2

    for reading in sorted(readings, key=end):
        yield site.wait(end(reading) - site.now.wall).send(reading)


def vehicles(site):
    return sum(bin_.values[0] or 0 for bin_ in site.log.values() if bin_.detector == "odd")


@either_clock
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("period", [90, 120, 420, 900, 3600])
def test_a_period_that_does_not_fit_holds_up_nobody_and_is_named_and_estimated(clock, declared, period):
    settling = 4 if period > 900 else 1  # hours
    site, odd = Site(STEP, clock=clock, wall=NOON), every(period, settling + 3, declared)
    later = [
        site.engine.health()["odd"].state
        for _ in played(site, odd + counts((settling + 3) / 24, STEP, first=NOON), period)
        if site.now.wall > NOON + min(settling, 3.1) * HOUR
    ]
    assert set(later) == {"wrong_period"}
    assert vehicles(site) == sum(reading.count for reading in odd)
    assert {bin_.qualities[0] for bin_ in site.log.values() if bin_.detector == "odd"} <= {
        "wrong_period",
        "partial",
    }
    forecasts = site.forecasts()
    for origin in range(NOON + settling * HOUR, NOON + (settling + 2) * HOUR, STEP):
        assert site.delays[origin] < 3
        assert forecasts["odd", "count", origin][:2] == ("estimated", pytest.approx((60, 60), abs=3))


@either_clock
@pytest.mark.parametrize("declared", [False, True])
def test_a_site_left_at_too_short_an_interval_forecasts_the_right_flow(clock, declared):
    site = Site(STEP, clock=clock, wall=NOON)
    *_, _ = played(site, every(900, 4, declared), 900)
    # Without the clock, only the third stamp shows that no reading was lost.
    settled = NOON if declared or clock == "system" else NOON + 1800
    values = [
        value
        for (*_, origin), (_, both, *_) in site.forecasts().items()
        if origin >= settled
        for value in both
    ]
    assert values == pytest.approx([60] * len(values), abs=1)
    assert site.origins()[-36:] == list(range(NOON + HOUR, NOON + 4 * HOUR, STEP))
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"wrong_period"}


def test_a_first_finer_reading_is_not_forecast_as_a_whole_interval():
    site = Site(STEP, clock="system", wall=NOON)
    *_, _ = played(site, every(60, 0.25), 60)
    assert [forecast[1][0] for forecast in site.wait(1).forecasts().values()] == pytest.approx(
        [60] * 3, abs=1
    )


@pytest.mark.parametrize(("before", "after"), [(300, 900), (900, 300), (60, 300), (300, 60), (300, 30)])
def test_a_detector_that_changes_its_period_loses_no_vehicle(before, after):
    site, later = Site(STEP), every(after, 3, first=NOON + 3 * HOUR)
    site.send(*every(before, 3), *later).finish()
    assert vehicles(site) == sum(reading.count for reading in every(before, 3) + later)
    whole = [bin_.values[0] for bin_ in site.log.values() if bin_.qualities[0] == "ok"]
    assert whole == pytest.approx([60] * len(whole), abs=2)
    assert len(whole) == 36 * ((before <= STEP) + (after <= STEP))


@pytest.mark.parametrize("period", [30, 60, 90, 900])
def test_a_change_of_period_gives_no_wrong_forecast_that_passes_for_right(period):
    site = Site(STEP, clock="system", wall=NOON)
    *_, _ = played(site, every(STEP, 2), STEP)
    *_, _ = played(site, every(period, 2, first=NOON + 2 * HOUR), period)
    values = [values[0] for quality, values, *_ in site.forecasts().values() if quality != "estimated"]
    assert values == pytest.approx([60] * len(values), abs=2)
    assert site.rounds[-1].value[0] == pytest.approx([60, 60], abs=2)


def test_a_longer_period_on_an_empty_road_shows_in_when_its_readings_come():
    site = Site(STEP, clock="system", wall=NOON)
    quiet = [reading._replace(count=reading.count % 2) for reading in every(STEP, 2)]
    *_, _ = played(site, quiet + counts(2 / 24, STEP, first=NOON), STEP)
    later = [reading._replace(count=1) for reading in every(900, 1.5, first=NOON + 2 * HOUR)]
    *_, _ = played(site, later + counts(1.5 / 24, STEP, first=NOON + 2 * HOUR), 900)
    assert {site.logged("odd", reading.start)[1] for reading in later} == {"wrong_period"}


def test_a_declared_period_that_changes_within_an_interval_loses_no_vehicle():
    minutes = [Reading("odd", NOON + 60 * n, 10, period=60) for n in range(3)]
    site = Site(STEP).send(*minutes, *(Reading("odd", NOON + 180 + 30 * n, 4, period=30) for n in range(4)))
    assert site.logged("odd", NOON) == (46, "ok")


@settings(max_examples=40)
@given(st.sampled_from([20, 60, 150, 300]), st.floats(0, 1), st.booleans(), st.randoms(use_true_random=False))
def test_a_jittering_timer_loses_no_vehicle_wherever_it_sits(period, share, declared, random):
    offset = random.choice([period // 2, int(share * period)])
    readings = [
        r._replace(start=r.start + offset + random.randint(-1, 1)) for r in every(period, 1, declared)
    ]
    site = Site(STEP).send(*readings, *random.sample(readings, 5)).finish()
    assert vehicles(site) == sum(reading.count for reading in readings)
    inner = [site.logged("odd", start) for start in range(NOON + 2 * STEP, NOON + HOUR - STEP, STEP)]
    assert inner == [(pytest.approx(60, abs=2), "ok")] * 9


@pytest.mark.parametrize(
    ("spacing", "quality"), [(290, "wrong_period"), (59, "wrong_period"), (61, "partial")]
)
def test_a_timer_that_runs_fast_or_slow_loses_no_vehicle_and_marks_the_odd_interval(spacing, quality):
    period = round(spacing / 60) * 60
    site = Site(STEP).send(
        *(Reading("odd", NOON + spacing * n, period / 5 + n % 2, period=period) for n in range(200))
    )
    assert vehicles(site) == 200 * period / 5 + 100
    logged = [(bin_.values[0], bin_.qualities[0]) for bin_ in site.log.values()][:-1]
    assert {judged for _, judged in logged} == {"ok", quality}
    assert all(60 <= count <= 63 for count, judged in logged if judged == "ok")


@pytest.mark.parametrize("value", [np.nan, -1, np.inf])
@pytest.mark.parametrize("quantity", ["count", "speed"])
def test_a_value_that_is_no_measurement_is_refused(quantity, value):
    site = Site(STEP)
    with pytest.raises(Rejected, match=f"'a': {quantity} is {value}"):
        site.send(Reading("a", NOON, 5)._replace(**{quantity: value}))
    assert (site.wait(1).log, site.engine.health()) == ({}, {})
