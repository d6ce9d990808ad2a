"""Counting goes on from what earlier commits stored. `make_rows.py` made the files."""

import json
from pathlib import Path

import pytest

from tests.sources.make_rows import HELD, SOURCES, STOPPED
from tests.support.daemon import T0
from tests.support.feeds import ONLINE, Unit, counter, frigate


@pytest.fixture(params=["f66505b", "d73d6a4"])
def rows(request):
    text = Path(__file__).with_name(f"rows-{request.param}.json").read_text()
    return {key: bytes.fromhex(row) for key, row in json.loads(text).items()}


def upgraded(rows, queued=(), wrong_by=0):
    unit = Unit(SOURCES, time=STOPPED, wrong_by=wrong_by)
    unit.rows = dict(rows)
    unit.restart(down=2, clean=False, queued=queued)
    unit.send(ONLINE)
    return unit


def test_no_row_is_dropped_as_damaged(rows):
    unit = Unit(SOURCES, time=STOPPED)
    unit.rows = rows
    unit.start()
    assert unit.reader.changes() == {}


def test_open_and_finished_intervals_go_on_and_no_vehicle_counts_twice(rows):
    unit = upgraded(rows)
    for stamp in (20, 350, 290, 410):  # two repeats, a late vehicle and a new one
        unit.send(frigate(T0 + stamp), at=T0 + 410)
    unit.run_until(T0 + 620)
    assert unit.counts("north") == {0: 4, 5: 2}


def test_a_counter_goes_on_from_its_total(rows):
    unit = upgraded(rows)
    unit.send(counter(T0 + 600, 5, boot=1), at=T0 + 600)
    assert unit.counts("a") == {5: 4 + 7}


def test_a_held_vehicle_counts_once_the_next_stamp_agrees(rows):
    unit = upgraded(rows)
    unit.send(frigate(HELD + 15, camera="ahead"), at=T0 + 410)
    unit.run_until(T0 + 620)
    assert {r.start - T0: r.count for r in unit.readings if r.detector == "ahead"} == {300: 1, 7500: 2}


def test_totals_without_a_stamp_stay_in_step(rows):
    unit = upgraded(rows)
    unit.send(("counts/east", "38"), at=T0 + 539)  # alone, this would go to the period before
    assert unit.counts("east") == {5: 38}


def test_a_queued_total_is_taken_after_a_short_stop(rows):
    assert upgraded(rows, queued=[("counts/west", "7")]).counts("west") == {0: 7}


@pytest.mark.parametrize("rows", ["d73d6a4"], indirect=True)  # the first to store its arrival clock
def test_a_unit_that_wakes_in_the_past_goes_on_from_its_last_stamp(rows):
    unit = upgraded(rows, wrong_by=-86_400)
    unit.send(("counts/east", "38"), at=T0 + 541)
    assert unit.counts("east") == {5: 38}
