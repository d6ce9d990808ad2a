"""Field conditions in random combination, on the sample. `benchmarks.field` is the long form."""

import numpy as np
import pytest

from tests.support.command import SAMPLE_COUNTS, SAMPLE_TRAVEL_TIMES
from tests.support.field import YOUNG, faults_in, faults_of, played, road_of, scenario


@pytest.mark.parametrize(
    ("path", "age", "seeds"),
    [
        (SAMPLE_COUNTS, 8, range(8)),
        (SAMPLE_COUNTS, 0, range(12, 18)),
        (SAMPLE_TRAVEL_TIMES, 8, range(20, 24)),
    ],
    ids=["counts", "young", "travel times"],
)
def test_the_invariants_hold(path, age, seeds):
    road = road_of(path, age)
    faults = {seed: faults_of(road, scenario(road, seed)) for seed in seeds}
    assert {seed: found for seed, found in faults.items() if found.keys() - {YOUNG}} == {}


def test_each_invariant_can_fail():
    road = road_of(SAMPLE_COUNTS, 8)
    day = scenario(road, 1)
    site, shaken = played(road, day)
    del site.log[next(key for key, bin_ in site.log.items() if bin_.values[0])]
    site.issued_at = {origin: [time + 61 for time in times] for origin, times in site.issued_at.items()}
    for round_ in site.rounds:
        np.multiply(round_.value, 3, out=round_.value)
    assert faults_in(road, day, site, shaken).keys() - {YOUNG} == {
        "vehicles",
        "plausible",
        "on time",
        "recovered",
        "restart",
    }
