"""Jumps in time, absences and damage: the log brings the models back."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest

from edgecast.engine.records import Moment, Reading
from edgecast.engine.site import Engine
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, profile_history

STEP = 1800
YEAR = 365 * DAY
WEEKS = counts(59, STEP, (1200, 700, 300))
LATER = MONDAY + 15 * DAY + 8 * HOUR


def between(first, end, shift=0):
    return [r._replace(start=r.start + shift) for r in WEEKS if first <= r.start < end]


@pytest.fixture(scope="module")
def learned():
    site = Site(STEP).send_at_once(*between(0, LATER - 3 * STEP))
    return site, site.snapshot()


@pytest.fixture
def running(learned):
    """A site with two weeks of history, up to LATER. The unit's clock is `error` ahead."""

    def resumed(clock="data", error=0):
        site = Site(STEP, clock=clock, wall=LATER - 3 * STEP + error)
        site.log = dict(learned[0].log)
        cursor = learned[0].engine.cursor(site.now)
        site.engine = Engine.resume(site.settings, site.model, site, cursor, learned[1], site.now)
        return site.live(between(LATER - 3 * STEP, LATER), lambda reading: error + 2)

    return resumed


def last_values(site):
    return np.array([one.value for one in site.rounds[-8:]])


def assert_healed(site, calm, cause, weeks=2):
    """All the weeks are back in the profile, and the forecasts are as good as the same."""
    ours, theirs = (profile_history(one.snapshot()) for one in (site, calm))
    np.testing.assert_array_equal(ours, theirs)
    assert np.isfinite(ours).sum() > 3 * weeks * 7 * 48
    np.testing.assert_allclose(last_values(site), last_values(calm), rtol=0.03, atol=0.3)
    assert {quality for one in site.rounds[-8:] for quality in one.quality} == {"ok"}
    assert [cause in text for kind, text in site.notices if kind == "relearned"] == [True] * bool(cause)


@pytest.mark.parametrize("error", [0, -600, 600, -3 * DAY])
@pytest.mark.parametrize("jump", [YEAR, DAY, 3 * HOUR])
def test_a_clock_that_has_kept_pace_outweighs_a_brief_jump_of_all_detectors(running, error, jump):
    back, end = LATER + 2 * STEP, LATER + 12 * STEP
    site = running("system", error).live(between(LATER, back, jump), lambda reading: error + 2 - jump)
    assert site.logged("d0", LATER + jump)[1] == "future"
    assert {kind for kind, _ in site.notices} == {"time_jump"}
    site.live(between(back, end), lambda reading: error + 2)
    calm = running("system", error).live(between(back, end), lambda reading: error + 2)
    assert site.forecasts() == calm.forecasts()
    assert {health.state for health in site.engine.health().values()} == {"ok"}


@pytest.mark.parametrize(
    ("clock", "error", "jump"),
    [
        *((clock, 0, jump) for clock in ("data", "system") for jump in (YEAR, 2 * DAY, -20 * YEAR)),
        ("system", -600, 2 * DAY),
        ("system", 9 * DAY, YEAR),
        ("system", 9 * DAY, -20 * YEAR),
    ],
)
def test_a_jump_that_lasts_is_followed_and_costs_nothing_once_it_is_undone(running, clock, error, jump):
    back, end = LATER + 8 * STEP, LATER + 30 * STEP
    site = running(clock, error).live(between(LATER, back, jump), lambda reading: error + 2 - jump)
    assert site.engine.time == back - STEP + jump
    assert site.engine.aged_until < back
    assert "ok" not in site.rounds[-1].quality or jump == 2 * DAY
    site.notices.clear()
    site.live(between(back, end), lambda reading: error + 2)
    assert {site.logged("d0", start)[1] for start in range(back, end, STEP)} == {"ok"}
    assert jump < 0 or site.logged("d0", LATER + jump)[1] == "future"
    assert_healed(site, running().send(*between(back, end)), "undone" if jump > 0 else "has returned")


@pytest.mark.parametrize("skipped", [0, 2])
def test_a_jump_is_undone_in_fast_playback_too(running, skipped):
    rest = between(LATER + skipped * STEP, LATER + 12 * STEP)
    site = running().send(*between(LATER, LATER + 2 * STEP, YEAR), *rest)
    assert site.origins()[-10:] == list(range(LATER + 2 * STEP, LATER + 12 * STEP, STEP))
    assert_healed(site, running().send(*rest), "undone")


def test_eight_weeks_come_back_after_a_jump():
    first, back = LATER + 42 * DAY, LATER + 42 * DAY + 2 * STEP
    calm, rest = Site(STEP).send_at_once(*between(0, first)), between(back, back + 10 * STEP)
    site = calm.copy().send(*between(first, back, YEAR), *rest)
    assert_healed(site, calm.send(*rest), "undone", weeks=8)


def test_after_a_reboot_a_clock_that_stood_still_does_not_count_against_the_readings(running):
    site, back = running("system"), LATER + 5 * HOUR
    site.restart(site.snapshot()).wait(30).send(*between(back, back + STEP)).wait(1)
    assert site.engine.time == back


@pytest.mark.parametrize("clock", ["system", "data"])
def test_a_reboot_does_not_explain_a_jump_of_a_year(running, clock):
    site, rest = running(clock), between(LATER + 2 * STEP, LATER + 12 * STEP)
    site.restart(site.snapshot()).wait(20).send(*between(LATER, LATER + 2 * STEP, YEAR))
    assert (site.engine.time > LATER) == (clock == "data")
    site.live(rest) if clock == "system" else site.send(*rest)
    assert_healed(site, running().send(*rest), "undone" * (clock == "data"))


def test_a_site_that_began_a_year_ahead_comes_back_in_fast_playback():
    site = Site(STEP).send(*between(MONDAY, MONDAY + DAY, YEAR), *between(MONDAY + DAY, MONDAY + 2 * DAY))
    assert site.origins()[-48:] == list(range(MONDAY + DAY, MONDAY + 2 * DAY, STEP))


@pytest.mark.parametrize("lost", ["snapshot", "cursor", "journal", "both"])
def test_what_is_lost_is_learned_again_from_the_log(running, learned, lost):
    site, rest = running(), between(LATER, LATER + 12 * STEP)
    cursor = b"\xc1" if lost in ("cursor", "both") else site.engine.cursor(site.now)
    if lost == "journal":
        site.entries[min(site.entries)] = b"x"
    snapshot = None if lost in ("snapshot", "both") else learned[1]
    site.engine = Engine.resume(site.settings, site.model, site, cursor, snapshot, site.now)
    assert site.engine.needs_snapshot
    if site.engine.is_behind_plan:  # as the daemon does
        list(site.engine.relearn_aside())
    assert_healed(site.send(*rest), running().send(*rest), "damaged" if cursor == b"\xc1" else "lost")
    assert len(site.forecasts()) == 3 * 15


def test_a_damaged_cursor_loses_no_part_of_an_open_interval():
    minutes = [Reading("a", MONDAY + 60 * n, 10 + n % 2) for n in range(30)]
    site = Site(300).send(*minutes[:17])
    site.engine = Engine.resume(site.settings, site.model, site, None, None, site.now)
    assert site.send(*minutes[17:]).forecasts() == Site(300).send(*minutes).forecasts()


def with_interval(site, interval):
    site.settings, cursor = replace(site.settings, interval=interval), site.engine.cursor(site.now)
    site.engine = Engine.resume(site.settings, site.model, site, cursor, site.snapshot(), site.now)
    site.rounds.clear()
    return site


@pytest.mark.parametrize("parts", [0, 1])
def test_at_a_coarser_interval_the_log_is_summed_and_learned(running, parts):
    change, end = LATER + parts * STEP, LATER + 24 * STEP
    site = with_interval(running().send(*between(LATER, change)), HOUR).send(*between(change, end))
    calm = Site(HOUR).send_at_once(*between(0, end))
    np.testing.assert_allclose(last_values(site), last_values(calm), rtol=0.03)
    assert set(site.rounds[0].quality) == {"ok"}
    assert "1800 s" in site.notices[0].text
    site.send(*between(LATER - DAY, LATER - DAY + STEP))  # sent again
    assert sum(bin_.values[0] for bin_ in site.log.values()) == sum(r.count for r in between(0, end))


def test_at_a_finer_interval_the_log_gives_the_profile(running):
    site = with_interval(running(), 900).send(*counts(0.1, 900, (1200, 700, 300), first=LATER))
    calm = running().send(*between(LATER, LATER + 2 * STEP))
    assert site.rounds[1].value[:, 0] == pytest.approx(calm.rounds[-2].value[:, 0] / 2, rel=0.15)


@cache
def too_coarse():
    """A site whose interval was too short for its totals, the next totals, and a site that was set right."""
    rest = counts(0.25, 900, first=MONDAY + 3 * DAY)
    calm = Site(900).send_at_once(*counts(3, 900), *rest)
    return Site(300).send_at_once(*counts(3, 900)).finish(), rest, calm


def test_totals_that_were_too_coarse_are_learned_once_the_interval_matches():
    site, rest, calm = too_coarse()
    site = site.copy()
    np.testing.assert_array_equal(last_values(with_interval(site, 900).send(*rest)), last_values(calm))


def test_totals_that_0_1_0_logged_without_their_period_are_learned_too():
    site, rest, calm = too_coarse()
    site = site.copy()
    site.log = {key: msgspec.structs.replace(bin_, parts=()) for key, bin_ in site.log.items()}
    np.testing.assert_allclose(last_values(with_interval(site, 900).send(*rest)), last_values(calm), rtol=0.1)


def test_a_detector_that_returns_after_weeks_goes_on_from_its_history_with_or_without_a_restart():
    off, back = MONDAY + 14 * DAY, MONDAY + 35 * DAY + 7 * HOUR
    calm = Site(STEP).send_at_once(*between(0, off))
    site = calm.copy().send_at_once(*(r for r in between(off, back) if r.detector != "d0"))
    assert "d0" not in site.engine.health()
    assert len(site.rounds[-1].series) == 2
    restarted = site.copy()
    restarted.entries, restarted.now = {}, Moment(0, 0)
    expected = calm.send_at_once(*between(off, back + STEP)).forecasts()["d0", "count", back][1]
    for one in site, restarted.restart():
        quality, values, *_ = one.send(*between(back, back + STEP)).wait(1).forecasts()["d0", "count", back]
        assert (quality, values) == ("ok", pytest.approx(expected, rel=0.1))
