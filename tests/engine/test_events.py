"""Known events: what is learned from them, what is not, and closures."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.events import Event
from edgecast.engine.records import Reading
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, flow


def at(day, hour=0):
    return MONDAY + round(day * DAY + hour * HOUR)


MATCHES = tuple(
    Event("match", at(day, hour - 2), at(day, hour), ("d0",))
    for day, hour in [(3, 21), (8, 11), (10, 22), (15, 20)]
)


def with_crowds(instant, peak):
    """d0 has 900 more vehicles in the hour after each match."""
    return flow(instant, peak) + 900 * (
        peak == 1200 and any(m.end <= instant < m.end + HOUR for m in MATCHES)
    )


def played(readings, events=(), **keys):
    return Site(HOUR, events=events, **keys).send_at_once(*readings)


def ahead(site, target, detector="d0", horizon=1, quantity="count"):
    """Quality, value, low and high."""
    quality, *band = site.forecasts()[detector, quantity, target - horizon * HOUR]
    return quality, *(part[horizon - 1] for part in band)


def share(site, target, truth, **which):
    return ahead(site, target, **which)[1] / truth


@cache
def season(known):
    return played(counts(18, HOUR, rate=with_crowds), MATCHES * known)


def test_a_crowd_is_expected_from_the_second_event_on_at_any_time_of_day():
    first, second, _, last = (share(season(True), m.end, with_crowds(m.end, 1200)) for m in MATCHES)
    assert first < 0.4
    assert second == pytest.approx(1, abs=0.3)
    assert last == pytest.approx(1, abs=0.3)
    assert share(season(False), MATCHES[-1].end, with_crowds(MATCHES[-1].end, 1200)) < 0.4


FAIRS = tuple(Event("fair", at(day, hour), at(day, hour + 7)) for day, hour in [(8, 12), (10, 7)])


def during_fairs(change, known=True):
    def rate(instant, peak):
        usual = flow(instant, 60)
        return change(usual) if any(fair.start <= instant < fair.end for fair in FAIRS) else usual

    return played(counts(11, HOUR, (60,), rate=rate), FAIRS * known), rate


def test_the_first_event_of_a_name_is_forecast_as_without_a_schedule():
    (known, _), (unknown, _) = (during_fairs(lambda usual: 3 * usual, known) for known in (True, False))
    for target in range(FAIRS[0].start, FAIRS[0].end, HOUR):
        assert ahead(known, target)[1] == pytest.approx(ahead(unknown, target)[1], rel=0.1)


def test_a_crowd_of_many_times_the_usual_traffic_is_believed_and_expected_throughout():
    site, rate = during_fairs(lambda usual: usual + 700)
    assert {bin_.qualities[0] for bin_ in site.log.values()} == {"ok"}
    for target in range(FAIRS[1].start + HOUR, FAIRS[1].end, HOUR):
        assert share(site, target, rate(target, 60)) == pytest.approx(1, abs=0.35)


def test_a_loss_of_traffic_carries_over_to_another_time_of_day_as_a_share():
    works = tuple(Event("lane", at(day, hour), at(day, hour + 3)) for day, hour in [(7, 7), (8, 7), (10, 19)])

    def rate(instant, peak):
        return flow(instant, peak) * (0.5 if any(one.start <= instant < one.end for one in works) else 1)

    target = at(10, 20)
    assert share(
        played(counts(11, HOUR, rate=rate), works), target, rate(target, 1200), horizon=2
    ) == pytest.approx(1, abs=0.3)


def test_other_detectors_expect_no_crowd():
    end = MATCHES[-1].end
    assert share(season(True), end, flow(end, 700), detector="d1") == pytest.approx(1, abs=0.2)


def daily_matches(days):
    events = tuple(Event("match", at(day, 19), at(day, 21)) for day in days)
    return events, lambda instant, peak: flow(instant, peak) + 900 * any(instant == e.end for e in events)


def test_events_do_not_spoil_the_ordinary_profile():
    events, rate = daily_matches([1, 3, 4, 7, 8, 9])
    readings, target = counts(11, HOUR, rate=rate), at(10, 21)
    assert ahead(played(readings, events), target)[1] == pytest.approx(flow(target), abs=30)
    assert ahead(played(readings), target)[1] > flow(target) + 200


def test_events_that_are_over_may_be_taken_off_the_plan():
    events, rate = daily_matches([1, 3, 4, 7, 8, 9])
    readings = counts(11, HOUR, rate=rate)
    site = played(readings[:-40], events)
    site.engine.use_plan(frozenset(), ())
    site.settings = site.engine.settings
    list(site.restart(site.snapshot()).engine.relearn_aside())
    site.send_at_once(*readings[-40:])
    assert ahead(site, at(10, 21)) == ahead(played(readings, events), at(10, 21))


def test_an_event_on_every_day_is_not_counted_twice():
    events, rate = daily_matches(range(10))
    assert share(
        played(counts(10, HOUR, rate=rate), events), at(9, 21), rate(at(9, 21), 1200)
    ) == pytest.approx(1, abs=0.1)


def test_school_holidays_are_learned_by_time_of_day_and_outlast_the_log_and_an_upgrade():
    breaks = (Event("Holidays", at(7), at(12)), Event("holidays", at(21), at(23)))

    def rate(instant, peak):
        is_off = any(one.start <= instant < one.end for one in breaks)
        return flow(instant, peak) * (0.5 if is_off and 7 <= instant % DAY / HOUR < 10 else 1)

    readings = counts(22, HOUR, rate=rate)
    site = played([one for one in readings if one.start < at(19)], breaks[:1])
    site.log = {key: bin_ for key, bin_ in site.log.items() if key[0] >= at(14)}
    site.settings, site.entries = replace(site.settings, events=breaks[1:]), {}
    site.restart(site.snapshot() | {"layout": np.array("of another release")})
    site.send_at_once(*(one for one in readings if one.start >= at(19)))
    for target in at(21, 8), at(21, 17):
        assert share(site, target, rate(target, 1200), horizon=2) == pytest.approx(1, abs=0.25)


def test_events_entered_afterwards_are_learned_from_the_log():
    readings = counts(16, HOUR, rate=with_crowds)
    site = played([one for one in readings if one.start < at(12)])
    site.engine.use_plan(frozenset(), MATCHES[-1:])
    assert not site.engine.is_behind_plan
    site.settings = replace(site.settings, events=MATCHES)
    assert site.restart(site.snapshot()).engine.is_behind_plan
    list(site.engine.relearn_aside())
    assert not site.engine.is_behind_plan
    site.send_at_once(*(one for one in readings if one.start >= at(12)))
    assert ahead(site, MATCHES[-1].end) == ahead(season(True), MATCHES[-1].end)


def test_a_late_upload_of_an_event_is_learned():
    readings = counts(9, HOUR, rate=with_crowds)
    late = [one for one in readings if one.detector == "d0" and at(3, 12) <= one.start < at(4, 12)]
    readings.sort(key=lambda one: at(4, 11.5) if one in late else one.start)
    end = MATCHES[1].end
    assert share(played(readings, MATCHES), end, with_crowds(end, 1200)) == pytest.approx(1, abs=0.3)


CLOSURE = Event("works", at(8, 10), at(19, 14), ("d0",), closed=True)


@cache
def before_the_closure():
    return played(counts(8, HOUR), (CLOSURE,))


def closed(passing):
    def rate(instant, peak):
        return flow(instant, peak) * (
            passing if peak == 1200 and CLOSURE.start <= instant < CLOSURE.end else 1
        )

    return before_the_closure().copy().send_at_once(*counts(22, HOUR, rate=rate)[8 * 48 :])


def test_a_closed_road_is_forecast_empty_raises_no_alarm_and_reopens_as_it_was():
    site = closed(0)
    forecasts, during = site.forecasts(), range(CLOSURE.start, CLOSURE.end, HOUR)
    assert {(f[0], f[1][0], f[3][0]) for t in during[1:] for f in [forecasts["d0", "count", t - HOUR]]} == {
        ("ok", 0, 0)
    }
    assert {site.logged("d0", start) for start in during} == {(0, "ok")}
    for target in CLOSURE.start - HOUR, CLOSURE.end, at(21, 8):
        assert share(site, target, flow(target)) == pytest.approx(1, abs=0.15)
    assert share(site, at(10, 8), flow(at(10, 8), 700), detector="d1") == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("passing", [0.1, 0.5, 0.8, 1])
def test_a_closure_gives_way_to_the_traffic_that_passes(passing):
    site = closed(passing)
    forecasts, targets = site.forecasts(), range(CLOSURE.start + HOUR, CLOSURE.end, HOUR)
    value, low, high = np.array([forecasts["d0", "count", t - HOUR][1:] for t in targets])[:, :, 0].T
    truth = np.array([site.logged("d0", target)[0] for target in targets])
    assert abs(value - truth).mean() < 2 * np.sqrt(truth).mean()
    assert ((low <= truth) & (truth <= high)).mean() > 0.7
    assert share(site, at(21, 8), flow(at(21, 8))) == pytest.approx(1, abs=0.15)


def test_before_a_closure_the_band_allows_for_a_late_start():
    site = before_the_closure().copy().send_at_once(*counts(8.5, HOUR)[8 * 48 :])
    assert ahead(site, CLOSURE.start)[1:] == (0, 0, pytest.approx(flow(CLOSURE.start), rel=0.15))


def test_a_loop_that_sticks_or_chatters_during_a_closure_is_flagged():
    def broken(count):
        readings = counts(10, HOUR)[8 * 48 :]
        return [one._replace(count=count) if one.start >= CLOSURE.start else one for one in readings]

    stuck, chattering = (
        before_the_closure().copy().send_at_once(*broken(count)) for count in (255.0, 65535.0)
    )
    assert {stuck.logged("d0", at(9, hour))[1] for hour in range(24)} == {"stuck"}
    assert ahead(chattering, at(9, 8))[:2] == ("estimated", 0)


def test_a_loop_that_stays_dead_after_a_closure_is_flagged():
    readings = [
        one._replace(count=0.0) if one.detector == "d0" and one.start >= at(8, 10) else one
        for one in counts(9, HOUR)
    ]
    site = played(readings, (CLOSURE._replace(end=at(8, 14)),))
    assert [site.logged("d0", at(8, hour))[1] for hour in (13, 15)] == ["ok", "stuck_at_zero"]


def test_a_unit_that_starts_on_a_closed_road_forecasts_no_traffic():
    site = played([Reading("d0", at(9, hour), 0.0) for hour in range(5)], (CLOSURE,))
    assert ahead(site, at(9, 3))[1:] == (0, 0, 0)


def test_a_travel_time_that_is_held_on_a_closed_road_is_not_stuck():
    random = np.random.default_rng(0)
    times = [
        Reading("d0", start, None, 61.0 if start >= CLOSURE.start else random.normal(60, 3))
        for start in range(at(0), at(11), HOUR)
    ]
    assert played(times).logged("d0", at(10, 12), 1)[1] == "stuck"
    site = played(times, (CLOSURE,))
    assert site.logged("d0", at(10, 12), 1)[1] == "ok"
    assert ahead(site, at(10, 12), quantity="travel_time")[1] == pytest.approx(60, rel=0.2)


EVENTS = st.lists(
    st.builds(
        lambda name, start, length, detectors, closed: Event(
            name, at(0, start), at(0, start + length), detectors, closed
        ),
        st.sampled_from("ab"),
        st.floats(-10, 80),
        st.floats(0.1, 60),
        st.sampled_from([None, ("d0",), ("x",)]),
        st.booleans(),
    ),
    min_size=1,
    max_size=5,
).map(tuple)


@settings(max_examples=8)
@given(EVENTS, EVENTS, st.integers(1, 160))
def test_under_any_change_of_plan_a_restart_changes_nothing_and_forecasts_stay_in_order(before, after, cut):
    readings = counts(3.5, HOUR)
    steady, shaken = played(readings[:cut], before), Site(HOUR, events=before).send(*readings[:cut])
    for site in steady, shaken:
        site.engine.use_plan(frozenset(), after)
    shaken.settings, snapshot = shaken.engine.settings, shaken.snapshot()
    shaken.send(*readings[cut : cut + 7]).restart(snapshot).send(*readings[cut + 7 :])
    forecasts = steady.send_at_once(*readings[cut:]).forecasts()
    assert shaken.forecasts() == forecasts
    value, low, high = np.array([forecast[1:] for forecast in forecasts.values()]).swapaxes(0, 1)
    assert ((low >= 0) & (low <= value) & (value <= high) & (high < 3000)).all()


def test_the_weekend_is_that_of_the_calendar():
    def rate(instant, peak):
        return flow(instant + DAY, peak)

    readings, friday, sunday = counts(14, HOUR, rate=rate), at(11, 8), at(13, 8)
    site = played(readings, weekend=(4, 5))
    for target in friday, sunday:
        assert share(site, target, rate(target, 1200), horizon=2) == pytest.approx(1, abs=0.12)
    assert share(played(readings), friday, rate(friday, 1200), horizon=2) != pytest.approx(1, abs=0.25)
