import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecast.engine.records import Reading
from edgecast.engine.settings import default_horizons
from edgecast.errors import Rejected
from tests.support.roads import MONDAY, Site


def minutes(numbers, count=10.0, **fields):
    return [Reading("a", MONDAY + 60 * number, count, **fields) for number in numbers]


@pytest.mark.parametrize(
    ("interval", "horizons"),
    [(60, (1, 2, 15, 30, 60)), (300, (1, 2, 3, 6, 12)), (900, (1, 2, 4)), (3600, (1, 2))],
)
def test_default_horizons(interval, horizons):
    assert default_horizons(interval) == horizons


@pytest.mark.parametrize("period", [60, None])
def test_finer_readings_are_summed_and_close_with_the_last(period):
    site = Site(300).send(*minutes(range(15), period=period))
    assert [site.logged("a", MONDAY + 300 * step) for step in range(3)] == [(50, "ok")] * 3
    assert [round_.observed[0] for round_ in site.rounds] == [50] * 3


@pytest.mark.parametrize("period", [60, None])
def test_a_partly_covered_interval_is_not_a_quiet_one(period):
    site = Site(300).send(*minutes([*range(22), *range(25, 30)], period=period))
    assert site.logged("a", MONDAY + 1200) == (20, "partial")
    quality, values, *_ = site.forecasts()["a", "count", MONDAY + 1200]
    assert quality == "estimated"
    assert values[0] == pytest.approx(50, abs=1)


def test_a_start_in_mid_interval_is_partial():
    site = Site(300).send(*minutes(range(3, 10))).finish()
    assert [site.logged("a", MONDAY + offset) for offset in (0, 300)] == [(20, "partial"), (50, "ok")]


def test_a_reading_that_says_it_is_partial_is_not_waited_on_or_learned():
    site = Site(300).send(*minutes([0, 5]), *minutes([10], 3, partial=True))
    assert site.logged("a", MONDAY + 600) == (3, "partial")
    assert site.forecasts()["a", "count", MONDAY + 600][:2] == ("estimated", (10, 10))


@given(st.permutations(range(5)), st.lists(st.integers(0, 4)), st.sampled_from([60, None]))
def test_order_and_repeats_do_not_change_a_sum(order, repeats, period):
    site = Site(300).send(*minutes(range(-10, 0), period=period))
    site.send(*(Reading("a", MONDAY + 60 * number, 2.0**number, period=period) for number in order + repeats))
    assert site.logged("a", MONDAY) == (31, "ok")


@given(st.lists(st.integers(-4, 4), min_size=12, max_size=12), st.sampled_from([60, 300]))
def test_stamps_a_few_seconds_off_the_grid_land_in_their_interval(jitter, period):
    site = Site(300).send(*(Reading("a", MONDAY + period * n + off, 7.0) for n, off in enumerate(jitter)))
    assert [site.logged("a", MONDAY + offset) for offset in (0, 300)] == [(7 * 300 / period, "ok")] * 2


def test_a_very_late_part_joins_its_logged_bin_once():
    site = Site(300).send(*minutes([0, 1, 2, 4, *range(5, 60)])).send(*minutes([3, 3]))
    assert site.logged("a", MONDAY) == (50, "ok")


def test_means_are_weighted_by_vehicles_and_occupancy_by_time():
    site = Site(120).send(
        Reading("a", MONDAY, 30, 100, 80, 0.3, 60), Reading("a", MONDAY + 60, 10, 200, 40, 0.1, 60)
    )
    assert site.log[MONDAY, "a"].values == pytest.approx((40, 125, 70, 0.2))


def test_a_total_and_its_own_minutes_are_not_added():
    site = Site(300).send(Reading("a", MONDAY, 50, period=300), *minutes(range(5), period=60))
    assert site.logged("a", MONDAY) == (50, "ok")


def test_quantities_in_separate_messages_are_joined_and_waited_for():
    site = Site(300)
    for start in range(MONDAY, MONDAY + 1500, 300):
        site.send(Reading("a", start, 40)).send(Reading("a", start, travel_time=90)).wait(1)
    assert site.log[MONDAY + 1200, "a"].values == (40, 90, None, None)
    assert len(site.forecasts()) == 10
    assert {quality for quality, *_ in site.forecasts().values()} == {"warmup"}


@pytest.mark.parametrize("period", [3601, 0])
def test_a_period_that_cannot_be_is_rejected(period):
    site = Site(300)
    with pytest.raises(Rejected, match=f"period of {period} s"):
        site.send(Reading("a", MONDAY, 5, period=period))
    assert site.engine.health() == {}


def test_hours_off_the_utc_grid():
    site = Site(3600, phase=1800).send(*(Reading("a", MONDAY + 1800 + 3600 * n, 9) for n in range(3)))
    assert site.origins() == [MONDAY + 1800 + 3600 * n for n in range(3)]


@pytest.mark.parametrize("spacing", [900, 3600])
def test_counts_that_cover_several_intervals_are_not_taken_for_one(spacing):
    readings = [Reading("a", MONDAY + spacing * step, 120 + step) for step in range(7)]
    site = Site(300).send(*readings).wait(1)
    assert site.logged("a", MONDAY + 6 * spacing) == (126, "wrong_period")
    assert site.engine.health()["a"].state == "wrong_period"
    declared = Site(300).send(*(reading._replace(period=300) for reading in readings))
    assert declared.logged("a", MONDAY + 6 * spacing) == (126, "ok")


def test_a_detector_that_loses_every_other_reading_is_believed_until_that_must_be_its_period():
    steps = [*range(12), *range(13, 113, 2)]
    site = Site(300).send(*(Reading("a", MONDAY + 300 * step, 40 + step % 7) for step in steps)).wait(1)
    assert [site.logged("a", MONDAY + 300 * step)[1] for step in steps] == ["ok"] * 51 + ["wrong_period"] * 11
