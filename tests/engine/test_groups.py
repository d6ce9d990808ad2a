"""Groups and routes as series of their own."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.engine.events import Event
from edgecast.engine.hierarchy import Hierarchy, group_series
from edgecast.engine.plan import Group
from edgecast.engine.records import Reading, Series
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, travel_times

NORTH = Group("north", ("d0", "d1", "d2"))
PEAKS, TUESDAY = (1200, 700, 900), MONDAY + 15 * DAY
HISTORY, TODAY = counts(15, peaks=PEAKS), counts(1, peaks=PEAKS, first=TUESDAY, seed=1)
NOON = TUESDAY + 12 * HOUR


@cache
def warm():
    return Site(groups=(NORTH,)).send_at_once(*HISTORY)


def total(readings, start):
    return sum(reading.count for reading in readings if reading.start == start)


def test_a_group_is_the_sum_of_its_members_with_a_narrower_band_that_holds():
    site = warm()
    issued, inside = site.forecasts(), []
    for origin in range(MONDAY + 7 * DAY, TUESDAY - HOUR, 900):
        quality, *own = issued["north", "count", origin]
        value, low, high = np.sum([issued[name, "count", origin][1:] for name in NORTH.members], 0)
        assert (quality, own[0]) == ("ok", pytest.approx(value))
        truth = total(HISTORY, origin + 900)
        assert site.logged("north", origin + 900) == (truth, "ok")
        inside.append([own[1][0] <= truth <= own[2][0], low[0] <= truth <= high[0]])
    own, added = np.mean(inside, 0)
    assert 0.75 < own < 0.85 < 0.93 < added


@pytest.mark.parametrize("fault", [None, 0.0, 99_999.0])
def test_a_silent_or_faulty_member_is_estimated_and_not_taught(fault):
    site, broken = warm().copy(), range(NOON, NOON + 6 * HOUR, 900)
    faulty = [r._replace(count=fault) if r.detector == "d0" and r.start in broken else r for r in TODAY]
    issued = site.send(*(reading for reading in faulty if reading.count is not None)).forecasts()
    for origin in broken:
        quality, value, low, high = issued["north", "count", origin]
        assert quality == "estimated"
        assert low[0] < value[0] == pytest.approx(total(TODAY, origin + 900), rel=0.2)
        assert high[0] - low[0] < 0.4 * value[0]
        assert site.bin("north", origin) is None
    assert issued["north", "count", broken.stop][0] == "ok"


def test_a_group_with_a_member_that_never_reported_is_not_forecast():
    site = Site(groups=(NORTH,)).send(*counts(0.2))
    assert {name for name, *_ in site.forecasts()} | {name for _, name in site.log} == {"d0", "d1"}


@pytest.mark.parametrize("hours_late", [1, 9])
def test_late_readings_and_corrections_reach_the_groups_log(hours_late):
    site, span = warm().copy(), range(NOON, NOON + HOUR, 900)
    late = [reading for reading in TODAY if reading.detector == "d1" and reading.start in span]
    arrival = span.stop + hours_late * HOUR
    site.send(*(reading for reading in TODAY if reading.start < arrival and reading not in late))
    site.send(*late, TODAY[120]._replace(count=TODAY[120].count + 7))
    site.send(*(reading for reading in TODAY if reading.start >= arrival))
    assert [site.logged("north", start)[0] for start in span] == [total(TODAY, start) for start in span]
    assert site.logged("north", TODAY[120].start)[0] == total(TODAY, TODAY[120].start) + 7


def test_a_new_group_starts_from_its_members_history_also_after_a_restart():
    site = Site().send_at_once(*HISTORY)
    site.engine.use_plan(frozenset(), groups=(NORTH,))
    site.settings = site.engine.settings
    assert site.restart(site.snapshot()).engine.is_behind_plan
    list(site.engine.relearn_aside())
    assert not site.engine.is_behind_plan
    new, always = (one.send_at_once(*TODAY).forecasts() for one in (site, warm().copy()))
    assert new["north", "count", NOON][0] == "ok"
    assert np.allclose(new["north", "count", NOON][1:], always["north", "count", NOON][1:], rtol=0.01)


@pytest.mark.parametrize("groups", [(), (NORTH._replace(members=("d0", "d1")),)])
def test_a_changed_group_keeps_nothing_of_its_past(groups):
    site = warm().copy()
    snapshot = site.snapshot()
    site.settings = Site(horizons=(1, 3), groups=groups).settings  # only the profile fits
    site.rounds = []
    site.restart(snapshot).send_at_once(*TODAY)
    usual = [r.usual[r.series.index(("north", "count"))] for r in site.rounds if groups and r.origin == NOON]
    assert usual == [pytest.approx(total([r for r in TODAY if r.detector != "d2"], NOON), rel=0.2)] * len(
        groups
    )
    assert ("north" in {name for name, *_ in site.forecasts()}) == bool(groups)


def test_a_closed_member_is_missing_from_the_forecast_and_nothing_else():
    site = warm().copy()
    works = Event("works", NOON, NOON + 4 * HOUR, ("d0", "north"), closed=True)
    site.engine.use_plan(frozenset(), (works,), (NORTH,))
    today = [
        r._replace(count=0.0) if r.detector == "d0" and works.start <= r.start < works.end else r
        for r in TODAY
    ]
    quality, value, low, high = site.send(*today).forecasts()["north", "count", NOON + HOUR]
    assert quality == "ok"
    assert low[0] < value[0] == pytest.approx(total(today, NOON + HOUR + 900), rel=0.2)
    assert high[0] < 1.25 * value[0]


def test_a_route_adds_travel_times():
    readings = travel_times(0.1)
    site = Site(groups=(Group("in", ("link0", "link1"), is_route=True),)).send(*readings)
    assert site.logged("in", MONDAY, 1)[0] == pytest.approx(readings[0].travel_time + readings[1].travel_time)


@pytest.mark.parametrize(
    ("lanes", "speed"),
    [
        ([(30, 100), (10, 60)], 90),
        ([(30, 100), (0, None)], 100),  # an empty lane has no speed, and needs none
        ([(30, 100), (10, None)], None),
        ([(30, 100), (None, 60)], None),
    ],
)
def test_speeds_are_means_by_vehicles(lanes, speed):
    site = Site(groups=(Group("both", ("a", "b")),), quantities=("count", "speed"))
    site.send(Reading("a", MONDAY, 20, speed=80), Reading("b", MONDAY, 21, speed=81))
    site.send(*(Reading(name, MONDAY + 900, n, speed=v) for name, (n, v) in zip("ab", lanes, strict=True)))
    logged = site.finish().bin("both", MONDAY + 900)
    assert (logged and logged.values[2]) == speed


@given(st.lists(st.tuples(st.integers(1, 500), st.integers(1, 200)), min_size=3, max_size=8), st.data())
def test_a_group_of_groups_equals_one_of_all_their_members(lanes, data):
    names, cut = tuple(map(str, range(len(lanes)))), data.draw(st.integers(1, len(lanes) - 1))
    groups = (
        Group("a", names[:cut]),
        Group("b", names[cut:]),
        Group("nested", ("a", "b")),
        Group("flat", names),
    )
    series = [Series(name, quantity) for name in names for quantity in ("count", "speed")]
    series += group_series(groups, series)
    measured = np.full((len(series), 4), np.nan)
    measured[: 2 * len(lanes), [0, 2]] = np.repeat(lanes, 2, 0)
    Hierarchy(series, groups).combine(measured[:, None])
    vehicles, speeds = np.array(lanes).T
    for name in ("nested", "flat"):
        assert measured[series.index((name, "count")), 0] == vehicles.sum()
        assert measured[series.index((name, "speed")), 2] == pytest.approx(
            np.average(speeds, weights=vehicles)
        )


def test_a_group_changes_no_forecast_of_its_members():
    alone, grouped = Site().send_at_once(*HISTORY[: 3 * 96 * 4]).forecasts(), warm().forecasts()
    differences = np.subtract([own[1] for own in alone.values()], [grouped[key][1] for key in alone])
    assert abs(differences).mean() < 0.01  # rounding differs with the number of series
