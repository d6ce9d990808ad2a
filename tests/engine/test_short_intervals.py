"""What lies within and between short intervals: a signal's beat, and the order of the vehicles."""

import numpy as np
import pytest

from edgecast.engine.forecast.beat import Beat
from edgecast.engine.intake.binning import summed, with_trends
from edgecast.engine.records import Reading
from edgecast.engine.settings import Settings
from edgecast.sources.counts import IntervalCounts
from tests.support.roads import DAY, HOUR, MONDAY, Site, flow
from tests.support.signals import CONTROLS, stop_line_counts


def errors(site, since):
    """The MAE at the first horizon, by detector."""
    found = {}
    for (detector, _, origin), (_, values, _, _) in site.forecasts().items():
        if origin >= since and (bin_ := site.bin(detector, origin + site.settings.interval)):
            found.setdefault(detector, []).append(abs(values[0] - bin_.values[0]))
    return {detector: np.mean(own) for detector, own in found.items()}


def test_the_beat_is_learned_under_each_kind_of_control_through_gaps():
    random, starts = np.random.default_rng(3), range(MONDAY, MONDAY + 2 * DAY, 60)
    demand = np.array([flow(start, 1400) / 4 for start in starts[::15]])
    loops = {control: stop_line_counts(demand, 900, 60, control, random) for control in CONTROLS}
    site = Site(60, (1,)).send_at_once(
        *(
            Reading(control, start, float(loop[at]))
            for at, start in enumerate(starts)
            for control, loop in loops.items()
            if random.random() > 0.02 and not 1500 < at < 1560
        )
    )
    for control, error in errors(site, MONDAY + DAY).items():
        # No forecast that is blind to the beat could do better than the true demand.
        blind = abs(loops[control] - demand.repeat(15) / 15)[1440:].mean()
        assert error < (0.95 if control == "actuated" else 0.8) * blind, control


def test_a_run_of_swings_gives_what_they_give_one_by_one():
    swings = np.tile(np.float32([[2, -1], [-1, 0], [-1, 1]]), (20, 1))
    at_once, singly = (Beat(2, Settings(300, (1, 2, 40))) for _ in range(2))
    whole = at_once.compare(100, swings)
    for tick, row in enumerate(swings, 100):
        singly.adopt((last := singly.compare(tick, row[None])).updates)
    np.testing.assert_equal(last.updates, whole.updates)
    np.testing.assert_equal(last.swings, whole.swings[:, -2:])
    np.testing.assert_allclose(last.swings[:, 0], [-1, 2, -1, 2], atol=0.15)


def test_finer_readings_and_single_vehicles_give_the_same_trend():
    # The rate rises from 0 to twice its mean.
    parts = [
        Reading("a", MONDAY + 60 * minute, 2.0 * minute + 1, speed=50.0, period=60) for minute in range(15)
    ]
    vehicles = IntervalCounts(900, 0)
    for part in parts:
        vehicles.add(part.start + 30, part.count)
    (reading,) = vehicles.finish("a", MONDAY + 900, MONDAY + DAY, False)
    count, travel_time, speed, _ = with_trends(summed("a", parts, MONDAY, 900))[4:]
    assert (count, reading.trend, speed) == pytest.approx((1, 1, 0), abs=0.01)
    assert travel_time is None


def test_the_order_within_an_interval_is_used():
    random, starts = np.random.default_rng(0), range(MONDAY, MONDAY + 12 * DAY, 1200)
    drift = np.convolve(random.normal(0, 0.05, len(starts)), 0.9 ** np.arange(40))[: len(starts)]
    thirds = random.poisson(1000 * np.exp(drift)).astype(float).reshape(-1, 3)
    finer = [
        Reading("a", start, count, period=1200) for start, count in zip(starts, thirds.flat, strict=True)
    ]
    sums = [Reading("a", start, row.sum()) for start, row in zip(starts[::3], thirds, strict=True)]
    timed = [
        one._replace(trend=2 * (row[2] - row[0]) / row.sum()) for one, row in zip(sums, thirds, strict=True)
    ]
    of_finer, of_timed, of_sums = (
        errors(Site(HOUR, (1,)).send_at_once(*readings), MONDAY + 5 * DAY)["a"]
        for readings in (finer, timed, sums)
    )
    assert max(of_finer, of_timed) < 0.97 * of_sums
