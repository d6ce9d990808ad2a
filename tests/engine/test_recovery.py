"""Restarts, and series that come and go."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.events import Event
from edgecast.engine.plan import Alert, Group, Threshold
from edgecast.engine.records import Reading
from edgecast.engine.site import Engine
from edgecast.errors import Rejected
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, profile_history


def messy(seed):
    """Two and a half days, with readings lost, repeated, corrected, delayed and absurdly stamped."""
    random = np.random.default_rng(seed)
    timed = []
    for reading in counts(2.5, HOUR, (1200, 700, 5), seed=seed):
        if reading.detector == "d1" and reading.start < MONDAY + DAY:
            continue
        fate, later = random.random(), reading.start + random.integers(0, 4 * HOUR)
        if fate > 0.05:
            timed.append((later if fate < 0.1 else reading.start, reading))
        if fate > 0.85:
            wrong = [{}, {"count": 0.0}, {"start": reading.start + 400 * DAY}, {"travel_time": 60.0}]
            timed.append((later, reading._replace(**wrong[random.integers(4)])))
    return [reading for _, reading in sorted(timed, key=lambda pair: pair[0])]


@settings(max_examples=15)
@given(
    st.integers(0, 1000), st.sets(st.integers(0, 170), max_size=5), st.sets(st.integers(0, 170), max_size=2)
)
def test_restarts_at_any_moment_change_nothing(seed, restarts, snapshots):
    steady, shaken, snapshot = Site(HOUR).send_at_once(*messy(seed)).finish(), Site(HOUR), None
    for number, reading in enumerate(messy(seed)):
        shaken.send(reading)
        if number in snapshots:
            snapshot = shaken.snapshot()
        if number in restarts:
            shaken.restart(snapshot)
    assert shaken.finish().forecasts() == steady.forecasts()
    assert shaken.log == steady.log
    assert shaken.engine.scores() == steady.engine.scores()


def assert_same_work(hasty, patient):
    assert patient.forecasts() == hasty.forecasts()
    assert patient.log == hasty.log
    assert patient.engine.scores() == hasty.engine.scores()
    np.testing.assert_equal(patient.snapshot(), hasty.snapshot())


def test_a_copy_goes_on_as_the_site_does():
    """Other tests rely on it."""
    readings = messy(0)
    site = Site(HOUR).send_at_once(*readings[:90])
    copy = site.copy()
    assert_same_work(site.send_at_once(*readings[90:]), copy.send_at_once(*readings[90:]))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 200))
def test_putting_off_the_forecasts_of_a_messy_feed_changes_no_bit(seed, size):
    readings, patient = messy(seed), Site(HOUR)
    for first in range(0, len(readings), size):
        patient.send_at_once(*readings[first : first + size])
    assert_same_work(Site(HOUR).send(*readings), patient)


@pytest.mark.parametrize(
    ("detectors", "horizons"), [(1, (1,)), (1, (3, 20)), (2, (1, 2, 11)), (9, (1, 2, 3, 6, 12)), (40, (1,))]
)
def test_putting_off_the_forecasts_changes_no_bit_whatever_the_size(detectors, horizons):
    readings = [r for r in counts(8, HOUR, range(900, 900 + detectors)) if r.start % (31 * HOUR)]
    assert_same_work(Site(HOUR, horizons).send(*readings), Site(HOUR, horizons).send_at_once(*readings))


@pytest.mark.parametrize(("seed", "size"), [(0, 1), (1, 3)])
def test_putting_off_the_work_changes_no_bit_with_a_plan_and_faults(seed, size):
    """It has gaps, a dead and a frozen loop, a jam, an event, a closure, and a change of the clocks."""
    random, step, readings = np.random.default_rng(seed), 1800, []
    for r in counts(5, step, (1200, 700, 20)[:size], seed=seed):
        day = (r.start - MONDAY) / DAY
        count = {"d0": 0 if 3.3 < day < 3.6 else r.count, "d1": 77 if 2.3 < day < 2.7 else r.count}
        time = random.normal(60, 2) * (3 if 4.3 < day < 4.45 else 1)
        if random.random() > 0.03:
            readings.append(
                r._replace(count=count.get(r.detector, r.count), travel_time=time, speed=4e3 / time)
            )
    plan = {
        "groups": (Group("g", ("d0", "d1", "d2")[:size]),),
        "alerts": (Alert("slow", Threshold("g", "travel_time", 90, True)),),
        "events": tuple(
            Event(name, MONDAY + hour * HOUR, MONDAY + (hour + 2) * HOUR, closed=name == "works")
            for name, hour in (("fair", 40), ("fair", 68), ("works", 93))
        ),
        "utc_offset": lambda instant: HOUR * (instant < MONDAY + 50 * HOUR),
    }
    hasty, patient = Site(step, **plan).send(*readings), Site(step, **plan).send_at_once(*readings)
    assert_same_work(hasty, patient)
    assert patient.reports == hasty.reports
    assert {"slow", "unusual/d0"} <= {report.name for report in hasty.reports if report.state == "active"}
    assert any("stuck_at_zero" in bin_.qualities for bin_ in hasty.log.values())


def test_a_start_without_a_snapshot_forecasts_at_once_and_learns_the_rest_aside():
    readings = counts(12, 1800)
    before, after = readings[:-96], readings[-96:]
    steady = Site(1800).send_at_once(*before)
    steady.entries = {}
    quick = steady.copy().restart()
    assert quick.engine.is_behind_plan
    np.testing.assert_array_equal(profile_history(quick.snapshot()), profile_history(steady.snapshot()))
    mended = quick.copy().restart(quick.snapshot())
    assert mended.engine.is_behind_plan
    for _ in mended.engine.relearn_aside():
        pass
    assert not mended.engine.is_behind_plan
    expected = steady.send_at_once(*after).forecasts()
    assert mended.send_at_once(*after).forecasts() == expected
    assert quick.send_at_once(*after).forecasts() != expected
    ours, theirs = ([one.value for one in site.rounds[-48:]] for site in (quick, steady))
    assert abs(np.subtract(ours, theirs)).mean() < 0.01 * np.mean(theirs)


def test_a_fault_in_one_quantity_costs_the_others_no_history_when_the_log_is_learned():
    stuck = range(MONDAY + DAY, MONDAY + 2 * DAY)
    site = Site(1800).send_at_once(
        *(
            r._replace(travel_time=60 if r.start in stuck else 50 + n % 7)
            for n, r in enumerate(counts(12, 1800))
        )
    )
    assert ("ok", "stuck") in {bin_.qualities[:2] for bin_ in site.log.values()}
    expected, site.entries = profile_history(site.snapshot()), {}
    np.testing.assert_array_equal(profile_history(site.restart().snapshot()), expected)


def test_a_start_without_a_snapshot_still_forecasts_a_detector_that_has_been_silent_for_days():
    readings = [r for r in counts(12, 900) if r.detector == "d0" or r.start < MONDAY + 7 * DAY]
    site = Site().send_at_once(*readings[:-1])
    site.entries = {}
    key = "d1", "count", readings[-1].start
    expected, found = (
        one.send(readings[-1]).finish().forecasts()[key] for one in (site.copy(), site.restart())
    )
    assert found[0] == "estimated"
    assert found[1] == pytest.approx(expected[1], rel=0.15, abs=2)


@settings(max_examples=10)
@given(st.randoms(use_true_random=False))
def test_the_order_within_an_interval_does_not_matter(random):
    readings = [
        reading
        for number, reading in enumerate(counts(2, HOUR, (1200, 700, 300)))
        if not (reading.detector == "d1" and (number < 80 or 100 < number < 125))
    ]
    shuffled = sorted(readings, key=lambda reading: (reading.start, random.random()))
    one, other = (Site(HOUR).send_at_once(*rows).finish().forecasts() for rows in (shuffled, readings))
    assert one == other


@pytest.mark.parametrize("damage", ["layout", "shape", "missing"])
def test_a_snapshot_that_does_not_fit_is_rebuilt_from_the_log(damage):
    readings = counts(3, HOUR)
    site = Site(HOUR).send_at_once(*readings[:100])
    snapshot, site.entries = site.snapshot(), {}
    if damage == "missing":
        del snapshot["series"]
    else:
        snapshot["layout" if damage == "layout" else "profile.history.week_0"] = np.zeros(3)
    assert site.restart(snapshot).engine.needs_snapshot
    assert site.send(*readings[100:]).forecasts() == Site(HOUR).send_at_once(*readings).forecasts()


def test_a_restored_array_has_the_type_of_the_live_one():
    site = Site(HOUR).send(*messy(0))
    live, restored = site.snapshot(), site.restart(site.snapshot()).snapshot()
    assert [array.dtype for array in restored.values()] == [array.dtype for array in live.values()]


def test_an_unreadable_cursor_falls_back_on_the_log():
    readings = counts(3, HOUR)
    site = Site(HOUR).send_at_once(*readings[:100])
    site.engine = Engine.resume(site.settings, site.model, site, b"\xc1", None, site.now)
    site.send(*readings[90:]).finish()
    assert site.forecasts() == Site(HOUR).send_at_once(*readings).forecasts()


@pytest.mark.parametrize(
    "array", ["ensemble.linear.ridge.moments", "ensemble.preference", "residuals.means", "bands.coefficients"]
)
def test_a_bad_state_is_rebuilt_and_never_saved(array):
    readings = counts(5, HOUR)
    site = Site(HOUR).send_at_once(*readings[:100])
    site.engine.snapshot()[array][0] = np.nan
    site.send(*readings[100:])
    assert np.isfinite([forecast[1:] for forecast in site.forecasts().values()]).all()
    assert len(site.forecasts()) == len(readings)
    site.engine.snapshot()[array][1] = np.nan
    assert np.isfinite(site.snapshot()[array]).all()


def test_a_detector_that_appears_after_the_close_gets_its_forecast():
    site = Site().send(*counts(0.25))
    origin = site.origins()[-1]
    assert site.send(Reading("new", origin, 12)).wait(1).forecasts()["new", "count", origin][0] == "warmup"


def test_a_detector_that_vanishes_is_estimated_and_then_forgotten():
    site = Site(HOUR).send(*(r for r in counts(8, HOUR) if r.detector == "d0" or r.start < MONDAY + DAY))
    assert site.forecasts()["d1", "count", MONDAY + 4 * DAY][0] == "estimated"
    assert [series.detector for series in site.rounds[-1].series] == list(site.engine.health()) == ["d0"]
    site.send(*counts(1, HOUR, first=MONDAY + 8 * DAY)).finish()
    assert [score.points for score in site.engine.scores() if score.detector == "d1"] == [23 + 24, 22 + 24]


def test_made_up_ids_do_not_push_out_real_detectors():
    readings = counts(1)
    site = Site(max_detectors=5).send(*readings[:20])
    site.send(*(Reading(f"junk{number}", readings[19].start, 1) for number in range(3)))
    with pytest.raises(Rejected, match="limit of 5"):
        site.send(Reading("junk3", readings[19].start, 1))
    site.send(*readings[20:])
    assert all(site.logged(reading.detector, reading.start) == (reading.count, "ok") for reading in readings)
    assert list(site.engine.health()) == ["d0", "d1"]
