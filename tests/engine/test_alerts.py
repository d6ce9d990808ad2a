"""Chances, the states of alerts, and unusual traffic."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest

from edgecast.engine.events import Event
from edgecast.engine.plan import Alert, Group, Threshold
from edgecast.engine.records import Reading
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, travel_times

ROUTE = Group("in", ("link0", "link1"), is_route=True)
SLOW = Alert("slow", Threshold("in", "travel_time", 500, above=True))
BUSY = Alert("busy", Threshold("d0", "count", 150, above=True))
QUIET = Alert("quiet", Threshold("d0", "count", 2, above=False))
TUESDAY = MONDAY + 15 * DAY
NOON, EIGHT = TUESDAY + 12 * HOUR, TUESDAY + 8 * HOUR
COUNTS, COUNTS_TODAY = counts(15), counts(1, first=TUESDAY, seed=1)
TIMES_TODAY = travel_times(1, TUESDAY, seed=1)


@cache
def _warm(kind):
    if kind == "route":
        return Site(horizons=(1, 2, 4), groups=(ROUTE,), alerts=(SLOW,)).send_at_once(*travel_times(15))
    holidays = {datetime.fromtimestamp(TUESDAY + DAY, UTC).date()}
    return Site(alerts=(BUSY, QUIET), holidays=holidays).send_at_once(*COUNTS)


def warm(kind):
    site = _warm(kind).copy()
    site.reports = []
    return site


def states(site, alert):
    return [report.state for report in site.changes(alert)]


def changed(readings, change, start=NOON, hours=3):
    """With the first detector's count changed for a while. None leaves a reading out."""
    during = range(start, start + round(hours * HOUR))
    own = [
        r._replace(count=change(r.count)) if r.detector == "d0" and r.start in during else r for r in readings
    ]
    return [reading for reading in own if reading.count is not None]


def test_chances_are_calibrated_and_beat_a_yes_or_no():
    truth = {reading.start: reading.count for reading in COUNTS if reading.detector == "d0"}
    rows = [
        (round_.chances[BUSY][0], round_.value[0, 0] > 150, truth[round_.origin + 900] > 150)
        for round_ in _warm("counts").rounds[3 * 96 : -1]
    ]
    chance, point, past = np.array(rows).T
    for some in (chance < 0.2, (chance >= 0.2) & (chance < 0.8), chance >= 0.8):
        standard_error = np.sqrt((chance * (1 - chance))[some].sum())
        assert abs((past - chance)[some].sum()) < 3 * standard_error
    assert np.square(chance - past).sum() < 0.8 * (point != past).sum()


def test_chances_learn_what_the_band_does_not_show():
    """Jams that come from nowhere lie far outside the band."""
    random = np.random.default_rng(0)
    spikes = {start for start in range(MONDAY, TUESDAY, 900) if random.random() < 0.06}
    alert = Alert("spike", Threshold("link0", "travel_time", 600, above=True))
    site = Site(alerts=(alert,)).send_at_once(
        *travel_times(12, delay=lambda at: 900 * (at in spikes), links=1)
    )
    assert np.mean([round_.chances[alert][1] for round_ in site.rounds[-300:]]) == pytest.approx(
        0.06, abs=0.025
    )


def test_a_jam_is_expected_active_and_clear():
    site = warm("route").send(*TIMES_TODAY)
    expected, active, clear = site.changes("slow")
    assert states(site, "slow") == ["expected", "active", "clear"]
    past = [start for start in range(TUESDAY, NOON, 900) if site.logged("in", start, 1)[0] > 500]
    assert expected.time <= past[0] - 1800
    assert abs(expected.expected - past[0]) <= 900
    assert expected.observed < 500 < active.observed
    assert (active.time, clear.time) == (past[0] + 900, past[-1] + 3 * 900)


def test_readings_that_hover_at_the_threshold_do_not_flap():
    hovering = travel_times(1, TUESDAY, 1, lambda at: 150 * (NOON <= at < NOON + 8 * HOUR))
    site = warm("route").send(*hovering)
    crossings = np.diff([site.logged("in", start, 1)[0] > 500 for start in range(NOON, NOON + 8 * HOUR, 900)])
    assert crossings.sum() > 10
    assert states(site, "slow").count("active") <= 3  # one is the morning's


@pytest.mark.parametrize("fault", ["silent", "all silent", "frozen"])
def test_a_dead_detector_leaves_no_jam_standing(fault):
    site = warm("route")
    site.send(*(reading for reading in TIMES_TODAY if reading.start <= EIGHT))
    after = [reading for reading in TIMES_TODAY if reading.start > EIGHT]
    if fault == "frozen":
        site.send(*(r._replace(travel_time=450.0) if r.detector == "link0" else r for r in after))
    elif fault == "silent":
        site.send(*(reading for reading in after if reading.detector != "link0"))
    else:
        site = Site(
            clock="system", alerts=(SLOW._replace(threshold=SLOW.threshold._replace(detector="link0")),)
        )
        site.live(travel_times(0.1, delay=lambda at: 500)).wait(2 * HOUR)
    last = site.changes("slow")[-1]
    assert states(site, "slow")[-2:] == ["active", "clear"]
    assert (last.reason, last.observed) == ("no_data", None)
    assert last.time <= EIGHT + (5 * HOUR if fault == "frozen" else HOUR)


@pytest.mark.parametrize("fault", [lambda count: None, lambda count: 0.0, lambda count: 99_999.0])
def test_a_dead_detector_raises_nothing(fault):
    site = warm("counts").send(*changed(COUNTS_TODAY, fault, TUESDAY + 5 * HOUR, hours=14))
    assert not [report for report in site.reports if report.changed]
    assert [report.reason for report in site.reports if report.name == "busy"] == ["no_data", None]


def test_a_stuck_count_is_no_unusual_traffic():
    site = warm("counts").send(*changed(COUNTS_TODAY, lambda count: 40.0))
    assert site.logged("d0", NOON + 2 * HOUR) == (40, "stuck")
    assert states(site, "unusual/d0") == []


@pytest.mark.parametrize("at", [EIGHT - HOUR, EIGHT, EIGHT + HOUR])
def test_alerts_and_chances_are_exact_across_a_restart(at):
    steady, site = warm("route").send_at_once(*TIMES_TODAY), warm("route")
    snapshot = site.snapshot()
    site.send(*(reading for reading in TIMES_TODAY if reading.start < at)).restart(snapshot)
    site.send(*(reading for reading in TIMES_TODAY if reading.start >= at))
    assert site.reports == steady.reports
    assert [round_.chances for round_ in site.rounds] == [round_.chances for round_ in steady.rounds]


def test_an_alert_that_leaves_the_plan_ends():
    site = warm("route").send(*(reading for reading in TIMES_TODAY if reading.start <= EIGHT))
    site.engine.use_plan(frozenset(), groups=(ROUTE,))
    assert not site.engine.is_behind_plan
    assert site.wait(1).changes("slow")[-1].reason == "removed"
    assert site.engine.alerts() == []


@pytest.mark.parametrize("factor", [0.3, 2])
def test_unusual_traffic_has_its_size_and_beginning(factor):
    site = warm("counts").send(*changed(COUNTS_TODAY, lambda count: float(round(count * factor))))
    active, clear = site.changes("unusual/d0")
    assert (active.state, active.since, clear.state) == ("active", NOON, "clear")
    assert active.time <= NOON + HOUR
    assert active.observed / active.usual == pytest.approx(factor, rel=0.2)
    assert NOON + 3 * HOUR < clear.time <= NOON + 5 * HOUR
    assert states(site, "unusual/d1") == []


def test_noise_and_a_lone_spike_are_not_unusual():
    site = _warm("counts").copy().send(*changed(COUNTS_TODAY, lambda count: 3 * count, hours=0.25))
    assert not [report for report in site.reports if report.name.startswith("unusual/")]


@pytest.mark.parametrize("excuse", ["warm-up", "holiday", "event"])
def test_unusual_traffic_is_quiet_when_there_is_no_usual(excuse):
    site, day = (Site(), MONDAY) if excuse == "warm-up" else (warm("counts"), TUESDAY)
    noon = day + 36 * HOUR if excuse != "event" else NOON
    if excuse == "event":
        site.engine.use_plan(frozenset(), (Event("fair", noon, noon + 3 * HOUR),))
    site.send_at_once(*changed(counts(2, first=day, seed=1), lambda count: 2 * count, noon))
    assert states(site, "unusual/d0") == []


def test_unusual_traffic_begins_anew_after_a_gap():
    doubled = changed(COUNTS_TODAY, lambda count: 2 * count, hours=8)
    site = warm("counts").send(*(r for r in doubled if not NOON + 2 * HOUR <= r.start < NOON + 5 * HOUR))
    first, _, second, *_ = site.changes("unusual/d0")
    assert first.since == NOON < NOON + 5 * HOUR <= second.since


def test_a_jam_shows_through_a_late_member():
    site, by_start = warm("route"), {(one.detector, one.start): one for one in TIMES_TODAY}
    for start in range(TUESDAY, NOON, 900):
        site.send(by_start["link1", start], *filter(None, [by_start.get(("link0", start - 1800))]))
    assert site.forecasts()["in", "travel_time", EIGHT][0] == "estimated"
    assert states(site, "slow")[-2:] == ["active", "clear"]
    assert site.changes("slow")[-1].reason is None


def test_the_sound_members_alone_can_prove_a_jam():
    jam = travel_times(1, TUESDAY, 1, lambda at: 500 * (NOON <= at < NOON + 2 * HOUR))
    site = warm("route").send(*(one for one in jam if one.detector == "link1" or one.start < NOON - HOUR))
    active, clear = site.changes("slow")[-2:]
    assert (active.time, active.state, active.quality) == (NOON + 900, "active", "estimated")
    assert 500 < active.observed < 700
    assert clear.reason == "no_data"


def test_a_frozen_travel_time_is_no_unusual_traffic():
    frozen = [
        r._replace(travel_time=300.0) if r.detector == "link0" and r.start >= NOON else r for r in TIMES_TODAY
    ]
    site = warm("route").send(*frozen)
    assert states(site, "unusual/link0") == states(site, "unusual/in") == []


def test_a_speed_of_zero_with_vehicles_is_a_fault_and_no_jam():
    site = Site(quantities=("speed",), alerts=(Alert("slow", Threshold("a", "speed", 40, above=False)),))
    site.send(*(Reading("a", MONDAY + 900 * n, 30 + n, speed=(90 + n) * (n < 4)) for n in range(8)))
    assert site.logged("a", MONDAY + 900 * 4, 2) == (0, "impossible")
    assert states(site, "slow") == []
