import numpy as np
import pytest

from edgecast.engine.records import Reading
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, flow

STEP = 300
PEAKS = 1500, 1000, 40  # d2 is a side street
THURSDAY = MONDAY + 3 * DAY
FAULT = THURSDAY + 10 * HOUR + 20 * 60


@pytest.fixture(scope="module")
def three_days():
    site = Site(STEP).send_at_once(*counts(3, STEP, PEAKS))
    return site, site.snapshot()


@pytest.fixture
def thursday(three_days):
    """Runs a day in which the named detectors' counts are changed for some hours."""

    def run(change, hours=3, detectors=("d0",), until=17):
        learned, snapshot = three_days
        site = Site(STEP)
        site.log, site.engine = dict(learned.log), learned.engine
        site.restart(snapshot)
        hit = range(FAULT, FAULT + hours * HOUR)
        return site.send_at_once(
            *(
                r._replace(count=change(r.count)) if r.detector in detectors and r.start in hit else r
                for r in counts(until / 24, STEP, PEAKS, first=THURSDAY, seed=1)
            )
        )

    return run


def qualities(site, detector, first, end):
    return [site.logged(detector, start)[1] for start in range(first, end, STEP)]


def off_by(site, origin):
    """The horizon-1 forecast of d0 over the true flow."""
    return site.forecasts()["d0", "count", origin][1][0] / (flow(origin + STEP, PEAKS[0]) * STEP / HOUR)


def test_a_quiet_night_is_not_a_fault(three_days):
    site, _ = three_days
    assert sum(bin_.values[0] == 0 for bin_ in site.log.values()) > 200
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}


@pytest.mark.parametrize(
    ("value", "verdict", "within", "detectors"),
    [
        (0, "stuck_at_zero", 1800, ("d0",)),
        (0, "stuck_at_zero", 1800, ("d0", "d1", "d2")),
        (57, "stuck", 3600, ("d0",)),
        (65535, "impossible", STEP, ("d0",)),
    ],
)
def test_a_fault_is_flagged_not_learned_and_cleared(thursday, value, verdict, within, detectors):
    site, end = thursday(lambda count: value, detectors=detectors), FAULT + 3 * HOUR
    assert set(qualities(site, "d0", FAULT + within - STEP, end)) == {verdict}
    assert site.logged("d0", end - STEP)[0] == value
    assert site.forecasts()["d0", "count", end - STEP][0] == "estimated"
    assert off_by(site, end - STEP) == pytest.approx(1, abs=0.2)
    assert set(qualities(site, "d0", end, end + HOUR)) == {"ok"}
    assert site.forecasts()["d0", "count", end][0] == "ok"
    assert site.engine.health()["d0"].state == "ok"


def test_the_faulty_detector_is_named(thursday):
    health = thursday(lambda count: 0, hours=9, until=12).engine.health()
    assert {name: one.state for name, one in health.items()} == {
        "d0": "stuck_at_zero",
        "d1": "ok",
        "d2": "ok",
    }


def test_roadworks_that_halve_the_flow_are_followed_within_two_hours(thursday):
    random = np.random.default_rng(0)
    site = thursday(lambda count: float(random.binomial(count, 0.5)), hours=24)
    assert set(qualities(site, "d0", FAULT, FAULT + 6 * HOUR)) == {"ok"}
    third_hour, forecasts = range(FAULT + 2 * HOUR, FAULT + 3 * HOUR, STEP), site.forecasts()
    forecast = sum(forecasts["d0", "count", start - STEP][1][0] for start in third_hour)
    assert forecast == pytest.approx(sum(site.logged("d0", start)[0] for start in third_hour), rel=0.05)


def test_a_chattering_loop_is_refused_but_a_rewired_detector_is_accepted_in_time():
    readings = counts(11, 1800, (200,))
    site = Site(1800).send_at_once(
        *(r._replace(count=r.count + 900) if r.start >= MONDAY + 9 * DAY else r for r in readings)
    )
    assert site.logged("d0", MONDAY + 9 * DAY)[1] == "impossible"
    assert site.logged("d0", MONDAY + 10 * DAY)[1] == "ok"


@pytest.mark.parametrize("seconds", [0, 1e6])
def test_an_impossible_travel_time(seconds):
    site = Site(STEP).send(
        *(Reading("a", MONDAY + STEP * n, 30 + n, time) for n, time in enumerate([90, seconds]))
    )
    assert site.log[MONDAY + STEP, "a"].qualities[:2] == ("ok", "impossible")
    assert site.forecasts()["a", "travel_time", MONDAY + STEP][:2] == ("estimated", (90, 90))


def test_a_detector_out_of_service_is_logged_and_neither_learned_nor_waited_for():
    site = Site(STEP, out_of_service=frozenset({"d1"})).send(
        *counts(0.1, STEP), Reading("d0", MONDAY + 29 * STEP, 3)
    )
    assert site.wait(1).origins()[-1] == MONDAY + 29 * STEP
    assert site.logged("d1", MONDAY)[1] == "out_of_service"
    assert {detector for detector, *_ in site.forecasts()} == {"d0"}
    assert site.engine.health()["d1"].state == "out_of_service"


def road_with_empty_nights(at_night, counted=True, frozen_from=np.inf):
    """Four days of a road that is empty from 20:00 to 06:00."""
    random = np.random.default_rng(0)
    readings = []
    for start in range(MONDAY + 6 * HOUR, MONDAY + 4 * DAY, 900):
        empty = not 6 * HOUR <= start % DAY < 20 * HOUR
        count = 0 if empty else int(random.integers(1, 6))
        seconds = 77 if start >= frozen_from else at_night if empty else random.normal(70, 4)
        readings.append(Reading("a", start, count if counted else None, seconds))
    return Site().send_at_once(*readings).finish()


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("at_night", [0, 60])
def test_an_empty_road_raises_no_alarm(at_night, counted):
    site = road_with_empty_nights(at_night, counted)
    assert {quality for bin_ in site.log.values() for quality in bin_.qualities[:2]} == {"ok"}
    for (_, quantity, _), (quality, values, *_) in site.forecasts().items():
        assert min(values) > 50 if quantity == "travel_time" else quality != "estimated"


@pytest.mark.parametrize(("counted", "hours"), [(True, 5), (False, 17)])
def test_a_travel_time_frozen_under_traffic_is_stuck(counted, hours):
    first = THURSDAY + 6 * HOUR
    site = road_with_empty_nights(60, counted, frozen_from=first)
    assert site.logged("a", first + hours * HOUR, 1) == (77, "stuck")


def test_a_loop_that_dies_on_its_first_day_is_flagged():
    death = MONDAY + 10 * HOUR
    readings = (r._replace(count=0) if r.start >= death else r for r in counts(0.5, STEP, (1500,)))
    assert set(qualities(Site(STEP).send(*readings), "d0", death + STEP, death + HOUR)) == {"stuck_at_zero"}
