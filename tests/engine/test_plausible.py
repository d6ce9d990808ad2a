"""Whatever the history, a forecast is plausible and its quality is honest."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.records import Reading
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, flow

HORIZONS = 1, 2, 4
PEAKS = 3000, 2000


def changed(readings, first, end, change):
    """d0's counts from `first` to `end`, in days. A change to None loses the reading."""
    hit = range(MONDAY + round(first * DAY), MONDAY + round(end * DAY))
    rows = (
        r._replace(count=change(r.count)) if r.detector == "d0" and r.start in hit else r for r in readings
    )
    return [reading for reading in rows if reading.count is not None]


class Run:
    """The forecasts of one series, beside what a sound detector would have read."""

    def __init__(self, readings, sound, interval=HOUR, detector="d0", site=None):
        """`site` has had what came before the readings."""
        self.site = (site or Site(interval, HORIZONS)).send_at_once(*readings).finish()
        self.interval = interval
        self.forecasts = {key[2]: made for key, made in self.site.forecasts().items() if key[0] == detector}
        self.truth = {r.start: r.count for r in sound if r.detector == detector}

    def origins(self, first, end):
        return range(MONDAY + round(first * DAY), MONDAY + round(end * DAY), self.interval)

    def qualities(self, first, end):
        return {self.forecasts[origin][0] for origin in self.origins(first, end)}

    def table(self, first, end):
        """Value, low, high and truth, each as (origin, horizon)."""
        rows = [
            (*self.forecasts[origin][1:], [self.truth[origin + ahead * self.interval] for ahead in HORIZONS])
            for origin in self.origins(first, end)
        ]
        return np.array(rows).transpose(1, 0, 2)

    def errors(self, first, end):
        value, _, _, truth = self.table(first, end)
        return abs(value - truth)


@cache
def undisturbed(days, interval=HOUR, peaks=PEAKS):
    sound = counts(days, interval, peaks)
    return sound, Run(sound, sound, interval)


@pytest.mark.parametrize(
    ("first", "end", "factor", "worst"),
    [(0, 34 / 24, 0, 0.15), (10 / 24, 14 / 24, 0, 0.15), (0, 1, 0.1, 0.35), (0, 34 / 24, 0.1, 0.15)],
)
def test_a_bad_start_gives_a_modest_error_a_day_later(first, end, factor, worst):
    sound = counts(4, 900, PEAKS)
    run = Run(changed(sound, first, end, lambda count: count * factor // 1), sound, 900)
    highest = max(run.truth.values())
    assert run.errors(end + 1, end + 2).max() < worst * highest
    assert run.table(end, 3.5)[0].max() < 1.2 * highest


@pytest.mark.parametrize("factor", [0.1, 0.5, 2, 3, 10])
@pytest.mark.parametrize("hour", [14, 34, 67, 84])
def test_a_day_after_a_lasting_change_in_the_first_days_no_step_is_left(hour, factor):
    (sound, clean), end = undisturbed(6, 900, peaks=(600, 400)), hour / 24
    needed = [reading for reading in sound if reading.start <= MONDAY + (end + 1.875) * DAY]
    run = Run(changed(needed, 0, end, lambda count: count * factor // 1), sound, 900)
    errors, usual = (one.errors(end + 0.875, end + 1.875) for one in (run, clean))
    assert errors.mean() < 1.25 * usual.mean()
    assert errors.max() < 1.5 * usual.max()


@pytest.mark.parametrize(("gone", "factor"), [(1.5, 0.3), (2.35, 2.5)])
def test_two_odd_readings_after_a_gap_are_no_lasting_change(gone, factor):
    (sound, clean), odd = undisturbed(12, peaks=(600, 400)), 3.45 - 2 / 24
    gappy = changed(sound, gone, odd, lambda count: None)
    run = Run(changed(gappy, odd, 3.45, lambda count: count * factor // 1), sound)
    assert run.errors(7, 10).mean() < 1.15 * clean.errors(7, 10).mean()


def test_a_busy_night_on_the_only_workday_is_not_expected_on_the_next():
    sound = counts(5, 900, PEAKS, first=MONDAY + 4 * DAY)
    run = Run(changed(sound, 4 + 1 / 24, 4 + 4 / 24, lambda count: count + 400), sound, 900)
    assert run.errors(7, 7 + 3 / 24).max() < 100


def test_a_loop_wired_after_two_weeks_starts_afresh():
    sound = counts(19, HOUR, PEAKS)
    run = Run(changed(sound, 0, 14.5, lambda count: 0.0), sound)
    fresh = Run(changed(sound, 0, 14.5, lambda count: None), sound)
    assert {bin_.qualities[0] for bin_ in run.site.log.values()} == {"ok"}
    assert (run.qualities(3, 14.5), run.qualities(14.5, 16.25)) == ({"ok"}, {"warmup"})
    assert run.qualities(16.5, 18) == {"ok"}
    assert run.errors(15.75, 18).mean() < 1.1 * fresh.errors(15.75, 18).mean()
    value, low, high, truth = run.table(15.75, 18)
    assert ((low <= truth) & (truth <= high)).mean() > 0.7
    assert (high - low).mean() < 0.5 * value.mean()


def test_a_busy_night_is_added_to_the_morning_and_does_not_multiply_it():
    sound = counts(11, HOUR, PEAKS)
    run = Run(changed(sound, 10 - 2 / 24, 10.5, lambda count: count + 600), sound)
    value, _, _, usual = run.table(10, 10 + 5 / 24)
    assert (value > 0.9 * usual).all()
    assert (value < 1.15 * (usual + 600)).all()


@pytest.mark.parametrize(("weeks", "quality"), [(2, "ok"), (13, "warmup")])
def test_after_a_long_absence_the_quality_says_whether_the_history_is_used(weeks, quality):
    back = 7 + 7 * weeks
    readings = counts(7, HOUR, PEAKS) + counts(3, HOUR, PEAKS, first=MONDAY + back * DAY)
    run = Run(readings, readings)
    assert run.qualities(back + 0.25, back + 1.75) == {quality}
    assert run.qualities(back + 2.25, back + 3) == {"ok"}


@pytest.mark.parametrize("peak", [0, 0.5, 4, 3000])
def test_quality_turns_ok_after_two_days_and_stays(peak):
    readings = counts(9, HOUR, (peak,))
    run = Run(readings, readings)
    assert (run.qualities(0, 1.75), run.qualities(2.25, 9)) == ({"warmup"}, {"ok"})


def test_a_sparse_travel_time_stays_ok_at_night():
    random = np.random.default_rng(0)
    starts = [start for start in range(MONDAY, MONDAY + 9 * DAY, HOUR) if random.random() < flow(start) / 150]
    site = Site(HOUR).send_at_once(*(Reading("a", start, None, random.normal(60, 3)) for start in starts))
    assert {made[0] for key, made in site.forecasts().items() if key[2] > MONDAY + 4 * DAY} == {"ok"}


def test_a_day_after_a_disturbance_nothing_is_left_of_it():
    sound, cut = counts(19, HOUR, PEAKS), 15 * 24 * len(PEAKS)
    before = Site(HOUR, HORIZONS).send_at_once(*sound[:cut])

    def errors(readings):
        site = before.copy().send_at_once(*readings)
        return np.array(
            [Run([], sound, HOUR, name, site).errors(17.25, 18.25).mean() for name in ("d0", "d1")]
        )

    usual = errors(sound[cut:])
    for factor in (0, 0.1, 0.5, 3, 10):
        disturbed = changed(sound[cut:], 15.25, 16.25, lambda count, factor=factor: count * factor // 1)
        assert (errors(disturbed) < 1.1 * usual).all(), factor


def test_an_estimated_band_widens_and_still_covers():
    random = np.random.default_rng(0)
    drift = np.convolve(random.normal(0, 0.02, 1000), 0.9 ** np.arange(60))
    sound = counts(
        40, HOUR, PEAKS, rate=lambda at, peak: flow(at, peak) * np.exp(drift[(at - MONDAY) // HOUR])
    )
    readings, days = sound, range(10, 39, 2)
    for day in days:
        readings = changed(readings, day + 0.25, day + 0.75, lambda count: None)
    run = Run(readings, sound)
    value, low, high, truth = np.hstack([run.table(day + 0.375, day + 0.75) for day in days])[..., 0]
    assert 0.72 < ((low <= truth) & (truth <= high)).mean() < 0.92
    live, live_low, live_high, _ = np.hstack([run.table(day - 0.625, day - 0.25) for day in days])[..., 0]
    assert ((high - low) / value).mean() > 1.15 * ((live_high - live_low) / live).mean()


# Each spell is its hours, and a factor on the readings with a constant added. NaN is a gap.
SPELLS = st.tuples(
    st.integers(1, 60), st.sampled_from([0, 0, 0.1, 1, 1, 3, 10, np.nan]), st.sampled_from([0, 0, 70])
)


@settings(max_examples=20)
@given(st.lists(SPELLS, min_size=2, max_size=6), st.sampled_from([3, 1200]))
def test_values_and_bands_stay_near_what_was_shown(spells, peak):
    factors, constants = np.repeat([spell[1:] for spell in spells], [spell[0] for spell in spells], 0).T
    readings = [
        Reading(
            "a",
            reading.start,
            reading.count * factor // 1 + constant,
            (60 + reading.count / 40) * factor + constant,
        )
        for reading, factor, constant in zip(counts(15, HOUR, (peak,)), factors, constants, strict=False)
        if factor == factor
    ]
    site = Site(HOUR, HORIZONS).send_at_once(*readings).finish()
    for (_, quantity, origin), (_, *band) in site.forecasts().items():
        value, low, high = np.array(band)
        shown = [getattr(reading, quantity) for reading in readings if reading.start <= origin]
        assert (value <= 1.51 * max(shown)).all()
        assert (high <= 2.01 * max(shown) + 5.1).all()
        if quantity == "count":
            assert (high - low >= np.sqrt(value) - 0.4).all()
        else:
            assert (value >= min(filter(None, shown)) / 1.51).all()
            assert (high - low > 0.015 * value).all()
