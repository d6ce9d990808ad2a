import json
import os
import re
import sqlite3
import sys
import time
from contextlib import closing, contextmanager
from subprocess import run

import pytest

from edgecast.engine.observe.faults import FLAGS
from edgecast.monitor.findings import FAULTS, PROBLEMS
from edgecast.monitor.local import read_unit
from edgecast.monitor.pages import unit_page
from edgecast.store import folder, reader
from tests.support.command import ROOT, edgecast, invoke
from tests.support.daemon import SITE, T0, Daemon, stamp
from tests.support.site import OfflineUnit, traffic
from tests.support.units import NOW, status


@contextmanager
def running(state, /, **keys):
    """A state folder as a daemon with this status holds it."""
    descriptor = folder.lock(state)
    (state / "status.json").write_text(json.dumps(status(SITE, **keys)[1]))
    try:
        yield
    finally:
        os.close(descriptor)


def kinds(view):
    return [finding.kind for finding in view.findings]


def test_it_follows_a_real_daemon(daemon, client, broker):
    def look(exit_status):
        return json.loads(edgecast("status", "--config", daemon.config, "--json", status=exit_status).stdout)

    client.publish_all(traffic(6))
    daemon.wait_status(lambda s: s["accepted"] == 12 and s.get("origin") == stamp(T0 + 1500))
    sent = client.wait("edgecast/+/forecast/a/count", lambda m: m["origin"] == stamp(T0 + 1500))
    well = look(0)
    assert (well["level"], well["state"], well["findings"]) == ("ok", "online", [])
    assert well["forecasts"][0] == {key: sent[key] for key in well["forecasts"][0]}

    broker.kill()
    daemon.wait_problem("broker")
    screen = edgecast("status", "--config", daemon.config, status=1).stdout
    assert screen.startswith("CRITICAL: cab-1 is online")
    assert "systemctl status mosquitto" in screen
    assert f"{sent['forecasts'][0]['value']:.1f}" in screen

    daemon.stop()
    before = {path: path.stat().st_mtime_ns for path in daemon.state.iterdir()}
    stopped = look(1)
    assert stopped["findings"][0]["text"] == "the daemon was stopped"
    assert stopped["forecasts"] == well["forecasts"]
    assert before == {path: path.stat().st_mtime_ns for path in daemon.state.iterdir()}


def test_a_real_daemons_group_and_alert(tmp_path, broker, client):
    plan = '[[group]]\nname = "both"\nmembers = ["a", "b"]\n'
    plan += '[[alert]]\nname = "busy"\ndetector = "both"\nquantity = "count"\nabove = 5\n'
    with Daemon(tmp_path, broker.url, extra=plan) as daemon:
        client.publish_all(traffic(6))
        daemon.wait_status(lambda s: s.get("origin") == stamp(T0 + 1500) and s.get("alerts"))
        shown = invoke("status", "--config", daemon.config, "--all").stdout
    assert shown.startswith("OK: cab-1 is online; all is well; alerts: 1 active")
    assert re.search(r"^both +group ", shown, re.MULTILINE)
    assert " * out of date: busy was active" in invoke("status", "--config", daemon.config, status=1).stdout


def test_what_was_stashed_since_the_status_counts_as_data(tmp_path):
    with running(tmp_path, data_age=5):
        assert read_unit(SITE, tmp_path, NOW + 200).data_age == 205
        (tmp_path / folder.STASH_FILE).touch()
        os.utime(tmp_path / folder.STASH_FILE, (NOW + 180, NOW + 180))
        assert read_unit(SITE, tmp_path, NOW + 200).data_age == 20


def test_a_unit_that_never_ran_and_a_missing_config(tmp_path):
    unit = Daemon(tmp_path, "mqtt://user:secret@127.0.0.1:1")
    shown = edgecast("status", "--config", unit.config, status=1).stdout
    assert "has never run" in shown
    assert "secret" not in shown
    assert not unit.state.exists()
    assert (
        "none.toml: No such file" in edgecast("status", "--config", tmp_path / "none.toml", status=2).stderr
    )


def test_it_loads_no_numpy(tmp_path):
    unit = Daemon(tmp_path, "mqtt://127.0.0.1:1", holidays="DE-NW")
    OfflineUnit(unit.state).play(traffic(2))
    command = [sys.executable, "-X", "importtime", "-m", "edgecast", "status", "--config", unit.config]
    done = run(command, capture_output=True, text=True, check=False)
    assert "warmup" in done.stdout
    assert not re.search(r"\| +(numpy|sqlite_utils|paho)", done.stderr)


def test_the_work_does_not_grow_with_the_database(tmp_path, monkeypatch):
    steps, plain = [], reader.connect_read_only

    def counting(path):
        connection = plain(path)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    monkeypatch.setattr(reader, "connect_read_only", counting)
    unit, work = OfflineUnit(tmp_path), []
    for start, intervals in ((0, 3), (3, 100)):
        unit.play(traffic(intervals, start=T0 + 300 * start))
        steps.clear()
        assert len(read_unit(SITE, tmp_path, NOW).forecasts) == 2
        work.append(len(steps))
    assert work[1] < 1.2 * work[0]


@pytest.mark.parametrize(
    ("keys", "level", "found"),
    [
        ({}, "ok", []),
        ({"faults": ["out_of_service"]}, "ok", []),
        ({"rejected": {"invalid": 1}}, "ok", []),
        ({"clock": {"mode": "data", "trusted": False, "offset": 10**7}}, "ok", []),
        ({"now": NOW + 86400}, "ok", []),
        ({"clock": {"mode": "system", "trusted": False, "offset": -7200}}, "warning", ["clock"]),
        ({"rejected": {"invalid": 200}}, "warning", ["rejected"]),
        ({"size": 0, "data_age": None}, "warning", ["waiting"]),
        ({"size": 0}, "ok", []),
        ({"state": "stopped"}, "warning", ["starting"]),
        ({"faults": ["stuck", "novel"]}, "warning", ["detector_stuck", "detector_novel"]),
        ({"problems": {"novel": "x"}}, "warning", ["novel"]),
        ({"problems": {"model": "x", "disk": "y"}}, "critical", ["disk", "model"]),
        ({"problems": {"broker": "x", "no_data": "y"}, "faults": ["silent"] * 4}, "critical", ["broker"]),
        (
            {"problems": {"no_data": "y"}, "faults": ["switched_off"] * 4},
            "warning",
            ["detector_switched_off"],
        ),
        ({"now": NOW - 3600}, "critical", ["stale"]),
    ],
)
def test_the_level_and_the_findings(tmp_path, keys, level, found):
    with running(tmp_path, **keys):
        view = read_unit(SITE, tmp_path, NOW)
    assert (view.level, kinds(view)) == (level, found)
    assert all(finding.advice for finding in view.findings)


def test_a_killed_daemon_is_not_taken_at_its_last_word(tmp_path):
    with running(tmp_path):
        pass
    view = read_unit(SITE, tmp_path, NOW + 60)
    assert (view.state, view.data_age) == ("not running", 65)
    assert "without a clean stop" in view.findings[0].text


@pytest.mark.parametrize("damage", ["status.json", "edgecast.db", "row"])
def test_damage_is_a_finding(tmp_path, damage):
    unit = OfflineUnit(tmp_path)
    unit.play(traffic(2))
    unit.store.close()
    with running(tmp_path):
        if damage == "row":
            with closing(sqlite3.connect(tmp_path / "edgecast.db")) as db, db:
                db.execute("UPDATE forecast SET interval = 1e18")
        else:
            (tmp_path / damage).write_bytes(b"\xff" * 2000)
        assert "unreadable" in kinds(read_unit(SITE, tmp_path, NOW))


def test_a_large_troubled_site_fits_one_screen_with_the_worst_on_it(tmp_path):
    unit = Daemon(tmp_path, "mqtt://127.0.0.1:1")
    trouble = {"faults": ["ok"] * 249 + ["stuck"], "problems": {"model": "refused", "centre": "no route 東"}}
    with running(unit.state, now=int(time.time()), size=250, **trouble):
        lines = edgecast(
            "status", "--config", unit.config, status=1, env={"PYTHONIOENCODING": "latin-1"}
        ).stdout.splitlines()
        everything = unit_page(read_unit(SITE, unit.state, time.time()), 80)
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert lines[2] == "!! no route ?"
    assert next(line for line in lines if re.match(r"d\d", line)).startswith("d249      stuck")
    assert lines[-1].endswith("use --all")
    assert [line.text.split()[0] for line in everything[-249:]] == [f"d{n}" for n in range(249)]


def test_every_problem_and_fault_has_advice_and_a_place_in_the_docs():
    source = "".join(
        path.read_text() for path in (ROOT / "edgecast").rglob("*.py") if "centre" not in path.parts[-3:]
    )
    reported = set(re.findall(r'problems\.report\(\s*"(\w+)"', source))
    assert {"disk", "no_data"} < reported <= PROBLEMS.keys()
    assert set(FLAGS[1:]) <= FAULTS.keys()
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert [kind for kind in (*PROBLEMS, *(f"detector_{f}" for f in FAULTS)) if f"`{kind}`" not in page] == []
