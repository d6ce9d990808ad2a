"""A copy equals its unit's log, whatever the day brings. There is no broker here."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgecast.centre.copy import Limits, keep
from edgecast.centre.folders import folder_of
from edgecast.daemon.control.editor import Editor
from edgecast.daemon.control.protocol import AddBins, Finish, Forget, Rename
from edgecast.engine.records import ALL_OK, Bin
from edgecast.formats.payloads import compressed
from edgecast.formats.site_plan import AlertTable, GroupTable
from edgecast.mqtt.wire import Message
from edgecast.problems import Problems
from edgecast.store.history import HistoryReader
from edgecast.store.rows import MarkedBin
from tests.support.centre import rows, views
from tests.support.daemon import SITE, T0, reading, stamp
from tests.support.site import OfflineUnit, traffic

DAY, LIMITS = 86400, Limits(90, 500)
PLAN = {
    "group": (GroupTable("both", ("a", "b")),),
    "alert": (AlertTable("busy", "both", "count", above=100),),
}
FORECAST = {
    **{"schema": 1, "site": SITE, "detector": "a", "quantity": "count", "interval": 300, "origin": stamp(T0)},
    **{"observed": 4, "quality": "ok"},
    "forecasts": [{"horizon": 1, "start": stamp(T0 + 300), "value": 5, "low": 2, "high": 8}],
}


def sent(unit):
    """What a healthy link would carry, in its order."""
    messages = []
    while batch := unit.outbox.after(0):
        for one in unit.outbox.unpack(batch):
            topic = unit.topics.forecast(one.detector, one.quantity) if one.detector else unit.topics.batch()
            messages.append(Message(topic, one.payload, False))
        unit.outbox.remove(batch)
    for queue in (unit.alert_queue, unit.corrections.queue):
        while first := queue.first():
            messages.append(Message(*first[1:], False))
            queue.remove(first[0])
    return messages


def deliver(folder, messages, limits=LIMITS, wall=T0 + 1000 * DAY):
    problems = Problems()
    keep(folder, messages, limits, wall, problems)
    return problems


def assert_equal(folder, unit):
    unit.commit(unit.now)
    assert not deliver(folder, sent(unit)).rejected
    for view, own in views(unit.store.path).items():
        assert {*rows(folder / "edgecast.db", view)} ^ {*own} == set()


def forecast(**changes):
    return Message(f"edgecast/{SITE}/forecast/a/count", json.dumps(FORECAST | changes).encode(), False)


@pytest.mark.parametrize("batch", [False, True])
def test_a_clean_day_needs_no_correction_and_repeats_double_nothing(tmp_path, batch):
    unit = OfflineUnit(tmp_path / "unit", batch=batch, **PLAN)
    unit.play(traffic(60))
    messages = sent(unit)
    assert not [message for message in messages if message.topic == unit.topics.corrections]
    deliver(tmp_path, messages)
    deliver(tmp_path, messages[::2])
    assert_equal(tmp_path, unit)
    assert all(
        rows(tmp_path / "edgecast.db", view) for view in ("readings", "forecasts", "alerts", "chances")
    )


MISHAPS = {
    "clean": lambda at: [reading("a", at, at % 89), reading("b", at, at % 83)],
    "unforecast": lambda at: [reading("a", at, 30, speed=51.5, occupancy=0.2), reading("b", at, speed=40)],
    "empty": lambda at: [reading("a", at, 0, travel_time=0), reading("b", at, 3, travel_time=60)],
    "missing": lambda at: [reading("a", at, at % 89)],
    "correction": lambda at: [reading("a", at, 31), reading("b", at, 32), reading("a", at - 600, 77)],
    "late": lambda at: [reading("a", at, 33), reading("b", at - 300, 34), reading("b", at - 600, 35)],
    "impossible": lambda at: [reading("a", at, 9999), reading("b", at, 36)],
    "partial": lambda at: [reading("a", at, 7, period=60), reading("b", at, 37)],
    "longer": lambda at: [reading("a", at, 38), reading("c", at - 600, 90, period=900)],
    "ahead": lambda at: [reading("a", at, 39), reading("b", at + 3600, 40), reading("b", at, 41)],
    "jump": lambda at: [reading(name, at + 400 * DAY + n * 300, 42 + n) for n in range(4) for name in "ab"],
}


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.sampled_from([*MISHAPS]), st.booleans(), st.booleans()), min_size=4, max_size=14)
)
def test_the_copy_follows_bad_days_restarts_and_outages(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("copy")
    unit = OfflineUnit(folder / "unit", **PLAN)
    unit.play(traffic(6))
    for number, (mishap, restart, online) in enumerate(steps, 6):
        unit.play(MISHAPS[mishap](T0 + 300 * number))
        if restart:
            unit.commit(unit.now, final=True)
            unit.store.close()
            unit = OfflineUnit(folder / "unit", unit.now, **PLAN)
        if online:
            deliver(folder, sent(unit), wall=T0)
    for message in traffic(16, start=T0 + 300 * (6 + len(steps))):
        unit.play([message])
    unit.wait(900)
    assert_equal(folder, unit)


@pytest.mark.parametrize("edit", [Rename("a", "z"), Forget("a"), Forget("a", "all"), Forget("a", "imported")])
def test_imports_and_edits_reach_the_copy(tmp_path, edit):
    unit = OfflineUnit(tmp_path / "unit")
    unit.play(traffic(8))
    values = 17.0, None, None, None
    history = [
        MarkedBin(Bin("a", T0 - 300 * n, 300, values, ALL_OK, values), True, False) for n in range(1, 9)
    ]
    editor = Editor(unit, lambda: unit.now)
    for request in (AddBins(history), Finish(), edit):
        list(editor.run(request))
    unit.play(traffic(3, start=T0 + 8 * 300))
    unit.wait(900)
    assert_equal(tmp_path, unit)
    with HistoryReader.open(tmp_path / "edgecast.db") as copy, HistoryReader.open(unit.store.path) as own:
        assert sorted(map(repr, copy.bins())) == sorted(map(repr, own.bins()))


def test_readings_outlast_forecasts_that_were_given_up(tmp_path):
    unit = OfflineUnit(tmp_path / "unit", max_backlog_mb=0.01)
    unit.play(traffic(40))
    assert unit.outbox.state.dropped
    deliver(tmp_path, sent(unit))
    assert rows(tmp_path / "edgecast.db", "readings") == rows(unit.store.path, "readings")


@pytest.mark.parametrize(
    "bad",
    [
        forecast(quantity="count; DROP TABLE bin"),
        forecast(interval=7),
        forecast(observed=-1),
        forecast(observed=10**30),
        forecast(detector=""),
        forecast(origin="9999-01-01T00:00:00Z"),
        forecast(forecasts=[FORECAST["forecasts"][0] | {"horizon": 10**30}]),
        forecast(forecasts=[FORECAST["forecasts"][0] | {"high": 1e300}]),
        Message(f"edgecast/{SITE}/corrections", b"\xff", False),
        Message(f"edgecast/{SITE}/batch/forecast", compressed(b"[" + b" " * 10**7 + b"]"), False),
        Message(f"edgecast/{SITE}/batch/forecast", b"\x1f\x8b and no more", False),
    ],
)
def test_a_bad_message_costs_no_other(tmp_path, bad):
    assert deliver(tmp_path, [bad, forecast(detector="b")]).rejected.total() == 1
    assert rows(tmp_path / "edgecast.db", "readings") == [("b", "count", stamp(T0), 4, "ok")]


def test_an_earlier_release_gives_readings_and_a_faulty_one_is_never_ok(tmp_path):
    deliver(tmp_path, [forecast(observed=9999, quality="estimated"), forecast(detector="b", observed=None)])
    assert rows(tmp_path / "edgecast.db", "readings") == [("a", "count", stamp(T0), 9999, "faulty")]


def test_rows_grow_old_but_not_by_a_stamp_from_the_future(tmp_path):
    def kept(day, wall):
        deliver(tmp_path, [forecast(origin=stamp(T0 + day * DAY))], Limits(3, 500), T0 + wall * DAY)
        return [start for _, _, start, *_ in rows(tmp_path / "edgecast.db", "readings")]

    assert kept(0, wall=50) == [stamp(T0)]
    assert stamp(T0) in kept(400, wall=1)
    assert stamp(T0) not in kept(4, wall=4)


@given(st.lists(st.text(min_size=1, max_size=128) | st.sampled_from([".", "..", "%2E"]), unique=True))
def test_each_site_has_a_folder_of_its_own_inside_the_store(tmp_path, sites):
    folders = {folder_of(tmp_path, site) for site in sites}
    assert len(folders) == len(sites)
    for folder in folders:
        assert folder.resolve().parent == tmp_path
        assert len(folder.name.encode()) < 255
        assert not folder.name.startswith(".")


def test_edits_that_come_twice_are_made_once(tmp_path):
    unit = OfflineUnit(tmp_path / "unit")
    unit.play([*traffic(8, "abc"), reading("a", T0 + 900 * DAY, 5), reading("c", T0 + 8 * 300, 6)])
    editor = Editor(unit, lambda: unit.now)
    for edit in (Rename("a", "x"), Rename("b", "a"), Rename("x", "b"), Forget("c", "all")):
        list(editor.run(edit))
    unit.play(traffic(2, start=T0 + 8 * 300))
    deliver(tmp_path, messages := sent(unit))
    deliver(tmp_path, messages)
    assert_equal(tmp_path, unit)


def test_an_import_on_a_new_card_replaces_no_measurement(tmp_path):
    deliver(tmp_path, [forecast()])
    unit, values = OfflineUnit(tmp_path / "unit"), (17.0, None, None, None)
    editor = Editor(unit, lambda: unit.now)
    for request in (AddBins([MarkedBin(Bin("a", T0, 300, values, ALL_OK, values), True, False)]), Finish()):
        list(editor.run(request))
    list(editor.run(Forget("a", "imported")))
    deliver(tmp_path, sent(unit))
    assert rows(tmp_path / "edgecast.db", "readings") == [("a", "count", stamp(T0), 4, "ok")]
