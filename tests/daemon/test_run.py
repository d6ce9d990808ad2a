"""The main job, through the installed command and a real Mosquitto."""

import csv
import shutil
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import msgspec
import pytest

from edgecast.formats.model_file import load_model, save_model
from edgecast.formats.payloads import ForecastMessage
from edgecast.formats.status import Status, read_status
from edgecast.store.folder import is_running
from tests.support.broker import Client
from tests.support.command import SAMPLE_COUNTS, edgecast, invoke
from tests.support.daemon import BACKLOG, LIVE, SITE, STATUS, T0, Daemon, reading, stamp
from tests.support.site import traffic


def test_a_first_reading_is_logged_and_forecast(daemon, client):
    client.wait(STATUS, lambda status: status["state"] == "online")
    client.publish(*reading("north-1", T0, 41, speed=52.5, occupancy=0.12))

    forecast = client.wait(f"edgecast/{SITE}/forecast/north-1/count")
    msgspec.convert(forecast, ForecastMessage)
    steps = forecast.pop("forecasts")
    assert forecast == {
        "schema": 1,
        "site": SITE,
        "detector": "north-1",
        "quantity": "count",
        "interval": 300,
        "origin": stamp(T0),
        "observed": 41,
        "usual": None,
        "quality": "warmup",
    }
    assert [(s["horizon"], s["start"]) for s in steps] == [(h, stamp(T0 + 300 * h)) for h in (1, 2, 3, 6, 12)]
    assert all(type(s["value"]) is float and 0 <= s["low"] <= s["value"] <= s["high"] for s in steps)
    assert all(message.retain and message.qos == 1 for message in client.messages)

    assert daemon.query("SELECT * FROM readings") == [
        ("north-1", "count", stamp(T0), 41, "ok"),
        ("north-1", "speed", stamp(T0), 52.5, "ok"),
    ]
    assert daemon.query("SELECT * FROM occupancies") == [("north-1", "occupancy", stamp(T0), 0.12, "ok")]
    assert daemon.query("SELECT * FROM forecasts") == [
        ("north-1", "count", s["start"], s["horizon"], s["value"], s["low"], s["high"], "warmup")
        for s in steps
    ]


def test_it_logs_what_replay_writes_and_sends_all_of_it_live_in_order(tmp_path, broker, client):
    with SAMPLE_COUNTS.open() as file:
        rows = list(csv.DictReader(file))
    starts = sorted({row["time"] for row in rows})[:220]
    detectors = sorted({row["detector"] for row in rows})[:5]
    rows = [row for row in rows if row["time"] <= starts[-1] and row["detector"] in detectors]
    (tmp_path / "in.csv").write_text(
        "time,detector,count\n" + "".join("{time}Z,{detector},{count}\n".format(**row) for row in rows)
    )
    messages = [
        reading(
            row["detector"],
            datetime.fromisoformat(row["time"]).replace(tzinfo=UTC).timestamp(),
            int(row["count"]),
        )
        for row in rows
    ]
    with Daemon(tmp_path, broker.url, interval=900) as daemon:
        client.publish_all(messages[:503])
        daemon.wait_readings(503)
        daemon.stop()
        client.publish_all(messages[503:])  # the broker keeps these
        daemon.start()
        invoke("replay", tmp_path / "in.csv", "--config", daemon.config, "--out", tmp_path / "out.csv")
        with (tmp_path / "out.csv").open() as file:
            replayed = {
                (*r[:3], int(r[3]), *map(float, r[4:7]), r[7]) for r in islice(csv.reader(file), 1, None)
            }
        daemon.wait(lambda: len(client.received(LIVE)) * 3 >= len(replayed))
        assert len(replayed) > 3000
        assert set(daemon.query("SELECT * FROM forecasts")) == replayed

    sent = [
        (
            m["detector"],
            m["quantity"],
            s["start"],
            s["horizon"],
            s["value"],
            s["low"],
            s["high"],
            m["quality"],
        )
        for m in client.received(LIVE)
        for s in m["forecasts"]
    ]
    assert sorted(sent) == sorted(replayed)
    origins = [message["origin"] for message in client.received(LIVE)]
    assert origins == sorted(origins)
    assert not client.received(BACKLOG)


def test_the_status_tells_the_centre_and_the_cabinet(daemon, client, broker):
    client.publish_all([*traffic(30), (f"edgecast/{SITE}/readings/a", "{")])
    sent = client.wait(STATUS, lambda status: status.get("accepted") == 60 and status["rejected"])
    status = msgspec.convert(sent, Status)
    assert (status.version, status.model) == (edgecast("--version").stdout.split()[-1], load_model().name)
    assert sent["origin"] == sent["detectors"]["a"]["last"] == stamp(T0 + 29 * 300)
    assert status.detectors["b"].state == "ok"
    assert status.detectors["b"].mae > 0
    assert status.accuracy["count"].skill_last < 1
    assert (status.rejected, status.problems) == ({"not_json": 1}, {})
    assert (status.backlog.messages, status.backlog.dropped, status.clock.mode) == (0, 0, "data")
    assert status.data_age is not None
    assert status.disk.free_mb > 0
    assert is_running(daemon.state)

    daemon.stop()
    client.wait(STATUS, lambda status: status["state"] == "stopped")
    assert (read_status(daemon.state).state, is_running(daemon.state)) == ("stopped", False)
    assert len(daemon.log.splitlines()) == 3  # started, the rejection, stopped
    with Client(broker, STATUS) as late:
        assert late.wait(STATUS)["state"] == "stopped"

    daemon.start().kill()
    assert client.wait(STATUS, lambda s: s["state"] == "lost") == {"schema": 1, "site": SITE, "state": "lost"}


def test_the_daemon_does_not_load_pandas_where_it_is_installed(daemon, client):
    def has_pandas(process_id):
        return "/pandas/" in Path(f"/proc/{process_id}/maps").read_text()

    pytest.importorskip("pandas")
    assert has_pandas("self")
    client.publish(*reading("a", T0, 1))
    client.wait(LIVE)
    assert not has_pandas(daemon.process.pid)


def test_a_second_daemon_on_the_folder_refuses(daemon, client):
    assert "already running" in edgecast("run", "--config", daemon.config, status=1).stderr
    client.publish(*reading("a", T0, 1))
    assert client.wait(LIVE)["observed"] == 1


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [({"intervall": 300}, 2, "intervall"), ({"state_dir": "/dev/null/state"}, 1, "/dev/null/state")],
)
def test_it_says_why_it_cannot_start(tmp_path, broker, keys, status, words):
    config = Daemon(tmp_path, broker.url, **keys).config
    assert words in edgecast("run", "--config", config, status=status).stderr


def test_sighup_takes_a_good_model_and_refuses_a_bad_one(daemon, client, tmp_path):
    shipped = load_model()
    shipped.linear[:] += 0.01
    other = save_model(shipped, tmp_path / "good.json")
    client.publish_all(traffic(5))
    assert daemon.wait_status(lambda status: status["accepted"] == 10)["model"] != other.name

    daemon.configure(model="model.json")
    shutil.copy(tmp_path / "good.json", tmp_path / "model.json")
    daemon.reload()
    assert not client.wait(STATUS, lambda status: status["model"] == other.name)["problems"]

    (tmp_path / "model.json").write_bytes((tmp_path / "good.json").read_bytes()[:-99])
    daemon.reload()
    assert client.wait(STATUS, lambda status: "model" in status["problems"])["model"] == other.name
    client.publish_all(traffic(1, start=T0 + 1500))
    client.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 1500))

    daemon.config.write_text("site = ")
    daemon.reload()
    daemon.wait_problem("config", "not valid TOML")

    daemon.stop()
    daemon.configure()
    daemon.start()  # a bad model must not keep a unit down
    assert daemon.wait_problem("model", "shipped")["model"] == load_model().name
