"""A file and the live path make the same of the same stamps."""

import random

import pytest

from edgecast.engine.intake.binning import parts_of
from edgecast.engine.records import Reading
from tests.support.roads import MONDAY, Site
from tests.support.tables import read, table


def both_ways(folder, readings, interval):
    """The sites that got these readings live, and from a file."""
    rows = [(reading.start, reading.detector, reading.count) for reading in readings]
    recording = read(folder, table(rows, form="{0},{1},{2}"), interval=interval)
    replayed = Site(interval, phase=recording.settings.phase).send_at_once(*recording).finish()
    return Site(interval).send(*readings).finish(), replayed


def bins(site):
    """Not those that were left empty when a first guess at the period was put right."""
    return {key: (bin_.values, bin_.qualities[0]) for key, bin_ in site.log.items() if parts_of(bin_)}


def periods(site):
    return {part.period for bin_ in site.log.values() for part in parts_of(bin_)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("period", "interval"),
    [
        *((period, 300) for period in (10, 12, 20, 30, 60, 150, 300)),
        *((period, 900) for period in (90, 180, 300, 450, 900)),
        *((period, 3600) for period in (120, 240, 360, 600, 1200, 1800, 3600)),
    ],
)
def test_jittered_stamps_with_gaps_give_the_same_period_and_bins(tmp_path, period, interval, seed):
    chance, jitter = random.Random(f"{period} {seed}"), min(period // 20, 5)
    # No live rule can tell a loss among a detector's very first readings from a longer period.
    numbers = [n for n in range(60) if n < 4 or chance.random() > 0.1]
    readings = [
        Reading("a", MONDAY + n * period + chance.randint(-jitter, jitter), chance.randint(1, 9))
        for n in numbers
    ]
    live, replayed = both_ways(tmp_path, readings, interval)
    assert periods(live) == periods(replayed) == {period}
    assert bins(live) == bins(replayed)


def test_a_stamp_halfway_between_two_intervals_goes_to_the_later(tmp_path):
    readings = [
        Reading(detector, MONDAY + 300 * n + offset, 10 + n)
        for n in range(12)
        for detector, offset in (("a", 0), ("b", 0), ("halfway", 150))
    ]
    live, replayed = both_ways(tmp_path, readings, 300)
    assert replayed.logged("halfway", MONDAY + 900) == (12, "ok")
    assert bins(live) == bins(replayed)
