"""What holds of every forecast, and how good they are."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.engine.forecast.members import MEMBERS
from edgecast.engine.model import TREE_INPUTS
from edgecast.engine.records import Reading
from edgecast.engine.site import Engine
from edgecast.files import FileOptions, read_files
from edgecast.lab.replay import replay
from edgecast.models.trees import Forest, Tree
from tests.support.command import SAMPLE_COUNTS, SAMPLE_TRAVEL_TIMES
from tests.support.roads import DAY, HOUR, MONDAY, Site, counts, flow, shipped


def assert_sane(site):
    for round_ in site.rounds:
        assert np.isfinite(round_.high).all()
        assert ((round_.low >= 0) & (round_.low <= round_.value) & (round_.value <= round_.high)).all()


def errors(site, readings, since):
    """Of horizon 1."""
    forecasts, step = site.forecasts(), site.settings.interval
    later = (reading for reading in readings if reading.start >= since)
    return np.array([forecasts[r.detector, "count", r.start - step][1][0] - r.count for r in later])


VALUES = st.none() | st.sampled_from([0.0, 1e-300, 7.0, 1e9]) | st.floats(0, 3000)


@settings(max_examples=25)
@given(
    st.sampled_from([60, 420, 3600]),
    st.lists(st.tuples(*[VALUES] * 4, st.integers(1, 3)), min_size=1, max_size=12),
)
def test_forecasts_are_finite_and_ordered_whatever_comes(interval, pattern):
    site = Site(interval, (1, 5, 96), quantities=("count", "travel_time", "speed"))
    start = MONDAY // interval * interval
    for *values, gap in (pattern * 60)[:60]:
        start += gap * interval
        site.send(Reading("a", start, *values), Reading("b", start, 5))
    assert len(site.finish().rounds) >= 60
    assert_sane(site)


def test_endless_zeros_then_sevens_then_traffic():
    flat = [Reading("d0", MONDAY + HOUR * (step - 1008), 7.0 * (step >= 504)) for step in range(1008)]
    readings = counts(14, HOUR, (1200,))
    site = Site(HOUR).send_at_once(*flat, *readings)
    assert_sane(site)
    assert abs(errors(site, readings, MONDAY + 10 * DAY)).mean() < 0.15 * np.mean([r.count for r in readings])


def test_later_rows_change_no_earlier_forecast():
    readings, cut = counts(4), MONDAY + 3 * DAY + 9 * HOUR
    other = [r._replace(count=3 * r.count + 1) if r.start > cut else r for r in readings]
    whole, changed, short = (
        Site().send_at_once(*rows).finish().forecasts()
        for rows in (readings, other, [r for r in readings if r.start <= cut])
    )
    assert short == {key: forecast for key, forecast in whole.items() if key[2] <= cut}
    assert short == {key: forecast for key, forecast in changed.items() if key[2] <= cut}
    assert whole != changed


# Limits lie about 1% above the figures as measured. The shipped model has seen neither file.
@pytest.mark.parametrize(
    ("path", "mae", "skill"), [(SAMPLE_COUNTS, 3.38, 0.296), (SAMPLE_TRAVEL_TIMES, 3.08, 0.137)]
)
def test_accuracy_on_the_sample(path, mae, skill):
    recording = read_files([path], FileOptions())
    engine = Engine(recording.settings, shipped())
    for _ in replay(engine, recording):
        pass
    scores = engine.scores()
    assert np.mean([score.mae for score in scores]) < mae
    assert np.mean([score.skill_last for score in scores]) > skill
    assert min(score.skill_weekly for score in scores) > 0
    assert 0.77 < np.median([score.coverage for score in scores]) < 0.83


def test_scores_are_what_the_forecasts_give():
    readings = counts(9, HOUR, (60,))
    site = Site(HOUR).send_at_once(*readings).finish()
    score = site.engine.scores()[1]
    truth = np.array([reading.count for reading in readings])
    value, low, high = np.array([forecast[1:] for forecast in site.forecasts().values()])[:-2, :, 1].T
    actual, error = truth[2:], abs(value - truth[2:])
    assert (score.horizon, score.points) == (2, len(actual))
    expected = {
        "mae": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "nrmse": np.sqrt((error**2).mean()) / actual.std(),
        "mape": 100 * (error[actual > 0] / actual[actual > 0]).mean(),
        "geh": (np.sqrt(2 * error**2 / np.maximum(value + actual, 1e-9)) < 5).mean(),
        "coverage": ((low <= actual) & (actual <= high)).mean(),
        "skill_last": 1 - error.sum() / abs(truth[:-2] - actual).sum(),
        "skill_weekly": 1 - error[166:].sum() / abs(truth[168:] - truth[:-168]).sum(),
    }
    assert {name: getattr(score, name) for name in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("peak", [0, 0.5, 4])
def test_unused_and_quiet_lanes_do_not_narrow_the_bands_of_busy_ones(peak):
    rounds = Site(900).send_at_once(*counts(14, peaks=(1200, 700, *[peak] * 8))).rounds
    covered = [
        (one.low[:2, 0] <= then.observed[:2]) & (then.observed[:2] <= one.high[:2, 0])
        for one, then in pairwise(rounds)
    ]
    assert 0.77 < np.mean(covered) < 0.83


def test_trees_that_go_bad_lose_their_weight():
    readings, swap = counts(16, HOUR), 8 * 48
    noise = [Tree([TREE_INPUTS.index("residual_2")], [0.0], [True], [1], [-6.0, 9.0])]
    broken = Site(HOUR).send_at_once(*readings[:swap])
    sound = broken.copy().send_at_once(*readings[swap:])
    broken.engine.use_model(replace(shipped(), forest=Forest(noise, len(TREE_INPUTS))))
    broken.send_at_once(*readings[swap:])
    assert broken.rounds[-1].weights[:, :, [*MEMBERS].index("trees")].max() < 0.02
    since = MONDAY + 12 * DAY
    assert abs(errors(broken, readings, since)).mean() < 1.15 * abs(errors(sound, readings, since)).mean()


@pytest.mark.parametrize("announced", [True, False])
def test_a_holiday_is_forecast_and_does_not_spoil_the_profile(announced):
    holiday = MONDAY + 16 * DAY

    def rate(instant, peak):
        return flow(instant + 4 * DAY if holiday <= instant < holiday + DAY else instant, peak)

    readings = counts(24, HOUR, (3000,), rate=rate)
    site = Site(HOUR, (1, 6), holidays={date(2026, 3, 18)} if announced else set()).send_at_once(*readings)
    evening = site.forecasts()["d0", "count", holiday + 16 * HOUR][1][0]
    assert evening == pytest.approx(rate(holiday + 17 * HOUR, 3000), rel=0.1 if announced else 0.25)
    # Made at night, when the day has not yet shown what it is.
    week_later = site.forecasts()["d0", "count", holiday + 7 * DAY + 2 * HOUR][1][1]
    assert week_later == pytest.approx(flow(MONDAY + 8 * HOUR, 3000), rel=0.05)


def test_what_foretells_the_next_count_is_used():
    random = np.random.default_rng(0)
    surges = random.normal(0, 0.2, 1100)
    blind, with_neighbour, with_occupancy = [], [], []
    for step in range(1, len(surges)):
        start = MONDAY + 900 * step
        reading = Reading("down", start, float(random.poisson(300 * np.exp(surges[step - 1]))))
        blind.append(reading)
        with_neighbour += [reading, Reading("up", start, float(random.poisson(300 * np.exp(surges[step]))))]
        with_occupancy.append(reading._replace(occupancy=0.2 * np.exp(surges[step])))
    alone, *helped = (
        abs(errors(Site().send_at_once(*rows), blind, MONDAY + 9 * DAY)).mean()
        for rows in (blind, with_neighbour, with_occupancy)
    )
    assert max(helped) < 0.7 * alone
