"""The manual's lines for import, backup, rename and forget, against the real daemon."""

import csv
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from edgecast.config import load_config
from edgecast.daemon.control.protocol import Finish
from edgecast.history.access import UnitAccess
from tests.support.broker import Broker, Client, wait_for
from tests.support.command import EDGECAST, ROOT, edgecast, invoke
from tests.support.daemon import LIVE, Daemon, reading, stamp
from tests.support.history import messages, write_export
from tests.support.roads import DAY, MONDAY, counts

MANUAL = "".join((ROOT / "docs" / page).read_text() for page in ("install.md", "troubleshooting.md"))
NAMES = {"d0": "north-1", "d1": "north-2"}
ROAD = [one._replace(detector=NAMES[one.detector]) for one in counts(9)]
TODAY = MONDAY + 8 * DAY
PAST, LATER = [one for one in ROAD if one.start < TODAY], [one for one in ROAD if one.start >= TODAY]


def blocks(section, language="sh"):
    return re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL.split(f"## {section}\n")[1].split("\n## ")[0])


def follow(block, daemon, folder, run=invoke):
    """What the manual's line prints."""
    words = shlex.split(block)
    if words == ["sudo", "systemctl", "reload", "edgecast"]:
        daemon.reload()
        return daemon.wait(lambda: "plan was reloaded" in daemon.log)
    assert words[:2] == ["sudo", "edgecast"]
    with chdir(folder):
        return run(*words[2:], "--config", daemon.config).stdout


def play(daemon, client, readings):
    """The forecasts that follow them, by detector and origin."""
    client.messages.clear()
    client.publish_all(messages(readings))
    wanted = {(one.detector, stamp(one.start)) for one in readings}

    def received():
        return {(m["detector"], m["origin"]): m for m in client.received(LIVE)}

    daemon.wait(lambda: {origin for _, origin in wanted} <= {origin for _, origin in received()})
    daemon.wait(lambda: len(received()) >= len(wanted))
    return received()


def error_of(values):
    """An hour ahead, given the values by detector and the start that they forecast."""
    pairs = [(values.get((one.detector, stamp(one.start))), one.count) for one in LATER[8:]]
    return np.mean([abs(value - count) for value, count in pairs])


def hour_ahead(forecasts, names=None):
    steps = {key: message["forecasts"][-1] for key, message in forecasts.items()}
    return {((names or {}).get(d, d), step["start"]): step["value"] for (d, _), step in steps.items()}


def retained(broker):
    with Client(broker, LIVE, "end") as late:
        late.publish("end", "{}")
        late.wait("end")
        return {message["detector"] for message in late.received(LIVE)}


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """The error of a replay of the whole history, on the last day."""
    folder = tmp_path_factory.mktemp("replay")
    invoke("replay", write_export(folder / "all.csv", ROAD), "--timezone", "UTC", "--out", folder / "out")
    with (folder / "out").open() as file:
        rows = [row for row in csv.DictReader(file) if row["horizon"] == "4"]
    return error_of({(row["detector"], row["start"]): float(row["value"]) for row in rows})


@pytest.fixture
def unit(tmp_path, broker):
    unit = Daemon(tmp_path / "unit", broker.url, interval=900, timezone="UTC")
    yield unit
    unit.__exit__()


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """A state folder with all but the last hour of the past."""
    unit = Daemon(tmp_path_factory.mktemp("imported"), "mqtt://127.0.0.1:1", interval=900, timezone="UTC")
    invoke("import", write_export(unit.folder / "past.csv", PAST[:-8]), "--config", unit.config)
    return unit.state


@pytest.fixture
def experienced(unit, client, imported):
    """Running, with eight days of history, of which it has logged the last hour itself."""
    shutil.copytree(imported, unit.state)
    play(unit.start(), client, PAST[-8:])
    return unit


@pytest.mark.parametrize("state", ["new", "running", "with readings", "stopped with readings"])
def test_commissioning(unit, client, tmp_path, replayed, state):
    write_export(tmp_path / "january.csv", PAST[:1000])
    write_export(tmp_path / "february.csv", PAST[1000:])
    own = PAST[-2:] if "readings" in state else []
    if state != "new":
        play(unit.start(), client, own)
    if "stopped" in state:
        unit.stop()
    client.messages.clear()
    (line,) = blocks("Import history")
    said = follow(line, unit, tmp_path)
    assert f"Took {len(PAST) - len(own):,} intervals" in said
    assert ("Matched live detectors: north-1, north-2" if own else "has these ids: north-1, north-2") in said
    logged = unit.query("SELECT * FROM readings")
    assert "Took 0 intervals.\nLeft 1,536: already in the log" in follow(line, unit, tmp_path)
    assert (unit.query("SELECT * FROM readings"), len(logged)) == (logged, len(PAST))
    if "new" in state or "stopped" in state:
        unit.start()
    forecasts = play(unit, client, LATER)
    assert len(client.received("edgecast/+/+/+/count")) == len(LATER)  # and nothing of the history
    assert {message["quality"] for message in forecasts.values()} == {"ok"}
    assert error_of(hour_ahead(forecasts)) == pytest.approx(replayed, rel=0.02)
    assert not unit.status["problems"]


def test_with_the_system_clock_history_that_ended_days_ago_is_used_at_once(tmp_path, broker, client):
    noon = [one for one in LATER if one.start == TODAY + DAY // 2]
    keys = {"interval": 900, "timezone": "UTC", "clock": "system", "wall": noon[0].start + 902}
    with Daemon(tmp_path / "unit", broker.url, **keys) as unit:
        export = write_export(tmp_path / "past.csv", PAST[: -4 * 96] + LATER[-6:])
        assert "Left 6: not over yet" in invoke("import", export, "--config", unit.config).stdout
        forecasts = play(unit, client, noon)
        for one in LATER[96 + 8 : 96 + 10]:
            assert hour_ahead(forecasts)[one.detector, stamp(one.start)] == pytest.approx(one.count, rel=0.25)
        assert len(client.received(LIVE)) == 2


def test_swapping_a_card(experienced, client, broker, tmp_path, replayed):
    take, restore = blocks("Swap a card")
    assert "1,536 intervals of 2 detectors" in follow(take, experienced, tmp_path, edgecast)
    views = [experienced.query(f"SELECT * FROM {view}") for view in ("readings", "forecasts")]
    experienced.kill()
    edgecast("report", tmp_path / "cab-0142.db", "--timezone", "UTC", "--out", tmp_path / "report.html")
    assert [path.name for path in tmp_path.glob("*cab-0142*")] == ["cab-0142.db"]
    with Daemon(tmp_path / "new", broker.url, interval=900, timezone="UTC") as unit:
        follow(restore, unit, tmp_path)
        for view, before in zip(("readings", "forecasts"), views, strict=True):
            assert sorted(unit.query(f"SELECT * FROM {view}")) == sorted(before)
        assert error_of(hour_ahead(play(unit, client, LATER))) == pytest.approx(replayed, rel=0.02)


def renumbered(readings):
    return [one._replace(detector="loop-0017") if one.detector == "north-1" else one for one in readings]


def test_renumbering_a_loop_that_keeps_its_name(experienced, client, broker, tmp_path, replayed):
    unit = experienced
    unit.configure(grace=0)
    unit.stop()
    unit.start()
    client.publish_all(messages(renumbered(LATER[:4])))
    unit.wait_readings(len(PAST) + 4)
    reload, join, _ = blocks("Renumber a loop")
    unit.extra = blocks("Renumber a loop", "toml")[0]
    unit.configure(grace=60)
    follow(reload, unit, tmp_path)
    assert "with 2 intervals" in follow(join, unit, tmp_path, edgecast)
    unit.wait(lambda: retained(broker) == {"north-1", "north-2"})
    unit.stop()
    unit.start()
    play(unit, client, renumbered(LATER[4:]))
    assert unit.count("readings", "detector = 'north-1'") == len(ROAD) // 2
    values = unit.query("SELECT detector, start, value FROM forecasts WHERE horizon = 4")
    assert error_of({(name, start): value for name, start, value in values}) < 1.02 * replayed


@pytest.mark.parametrize("running", [True, False])
def test_renumbering_a_loop_that_takes_its_new_id(experienced, client, broker, tmp_path, replayed, running):
    unit, forecasts = experienced, experienced.count("forecasts")
    if not running:
        unit.stop()
    assert "with 768 intervals" in follow(blocks("Renumber a loop")[2], unit, tmp_path)
    assert unit.count("forecasts", "detector = 'loop-0017'") == forecasts // 2
    assert unit.count("readings", "detector = 'north-1'") == 0
    if not running:
        unit.start()
    unit.wait(lambda: retained(broker) == {"north-2"})
    unit.wait_status(lambda status: set(status["detectors"]) == {"loop-0017", "north-2"})
    values = hour_ahead(play(unit, client, renumbered(LATER)), {"loop-0017": "north-1"})
    assert error_of(values) == pytest.approx(replayed, rel=0.02)


def test_a_forgotten_detector_stays_forgotten_and_its_readings_stay(experienced, client, broker, tmp_path):
    unit = experienced
    assert "keeps its 768 intervals" in follow(*blocks("Remove a detector"), unit, tmp_path)
    unit.wait(lambda: retained(broker) == {"north-1"})
    unit.kill()
    (unit.state / "learned.bin").unlink()
    forecasts = play(unit.start(), client, LATER[0:8:2])
    assert {detector for detector, _ in forecasts} == set(unit.status["detectors"]) == {"north-1"}
    assert unit.count("readings", "detector = 'north-2'") == 768
    assert play(unit, client, LATER[8:10])["north-2", stamp(LATER[9].start)]["quality"] == "warmup"
    invoke("forget", "north-2", "--delete-readings", "--config", unit.config)
    assert [unit.count(view, "detector = 'north-2'") for view in ("readings", "forecasts")] == [0, 0]


def test_topics_are_cleared_when_the_centre_is_back(tmp_path, broker, client):
    with (
        Broker(tmp_path, "persistence true") as centre,
        Daemon(tmp_path / "unit", broker.url, interval=900, centre={"url": centre.url}) as unit,
    ):
        client.publish_all(messages(PAST[:4]))
        unit.wait(lambda: retained(centre) == {"north-1", "north-2"})
        centre.stop()
        edgecast("forget", "north-2", "--config", unit.config)
        client.publish_all(messages(PAST[4:40:2]))
        unit.wait_readings(22)
        centre.start()
        unit.wait(lambda: retained(centre) == {"north-1"})


@pytest.mark.parametrize("victim", ["command", "daemon"])
def test_a_kill_halfway_loses_nothing(unit, client, tmp_path, victim):
    export = write_export(tmp_path / "long.csv", long := counts(3, peaks=[900] * 60))
    play(unit.start(), client, own := [one._replace(count=one.count + 1) for one in long[-60:]])
    command = subprocess.Popen([EDGECAST, "import", export, "--config", unit.config], stderr=subprocess.PIPE)
    unit.wait(lambda: unit.count("bin") > len(own))
    command.send_signal(signal.SIGSTOP)
    if victim == "daemon":
        unit.kill()
        command.send_signal(signal.SIGCONT)
        assert b"Run this again" in command.communicate()[1]
        unit.start()
    else:
        command.kill()
        command.communicate()
    unit.wait(lambda: "learned the log" in unit.log)
    assert len(own) < unit.count("readings") < len(long)
    assert "Left 60: the unit logged another" in invoke("import", export, "--config", unit.config).stdout
    assert unit.query("SELECT count(*), total(value) FROM readings") == [
        (len(long), sum(one.count for one in long[:-60] + own))
    ]


def test_a_second_command_is_told_to_wait(unit, client):
    play(unit.start(), client, PAST[:2])
    with UnitAccess(load_config(unit.config)) as first:
        first.ask(Finish())
        assert "wait until it ends" in invoke("forget", "north-1", "--config", unit.config, status=1).stderr
    said = invoke("forget", "North-1", "--config", unit.config, status=1).stderr
    assert "no detector 'North-1'; it has north-1, north-2" in said


def test_files_that_root_makes_belong_to_the_folders_owner(tmp_path):
    with tempfile.TemporaryDirectory() as name:  # tmp_path is closed to other users
        owner = os.getuid() or 65534
        os.chown(name, owner, -1)
        unit = Daemon(tmp_path, "mqtt://127.0.0.1:1", interval=900, state_dir=name)
        edgecast("import", write_export(tmp_path / "past.csv", PAST[:20]), "--config", unit.config)
        assert {path.stat().st_uid for path in Path(name).iterdir()} == {owner}


def test_the_plan_reloads_and_a_bad_one_is_refused_whole(daemon, client):
    def logged(number):
        client.publish_all(reading(name, MONDAY + 300 * number, 7) for name in ("K1.1", "b"))
        daemon.wait_readings(2 * number + 2)
        query = "SELECT detector, quality FROM readings WHERE start = ?"
        return dict(daemon.query(query, stamp(MONDAY + 300 * number)))

    daemon.extra = '[aliases]\n"K1.1" = "a"\n'
    daemon.configure(out_of_service=["b"], retention_days=5)
    daemon.reload()
    daemon.wait_problem("config", "a restart is needed for the change of retention_days")
    assert logged(0) == {"a": "ok", "b": "out_of_service"}
    daemon.extra = '[aliases]\n"K1.1" = ""\n'
    daemon.configure(out_of_service=[], retention_days=90)
    daemon.reload()
    daemon.wait_problem("config", "nothing was reloaded")
    assert logged(1) == {"a": "ok", "b": "out_of_service"}
    daemon.extra = '[aliases]\n"K1.1" = "b"\nb = "K1.1"\n'
    daemon.configure(out_of_service=["K1.1"])
    daemon.reload()
    wait_for(lambda: daemon.log.count("plan was reloaded") == 2)
    assert logged(2) == {"b": "ok", "K1.1": "out_of_service"}
