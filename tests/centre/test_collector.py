"""The real centre on a real broker."""

import json
import sqlite3
from contextlib import closing

from tests.support.broker import Broker, Client, free_port
from tests.support.centre import CentreProcess, rows
from tests.support.command import edgecast
from tests.support.daemon import T0, stamp


def forecasts(sites, first, until):
    for number in range(first, until):
        step = {"horizon": 1, "start": stamp(T0 + 300 * (number + 1)), "value": 5, "low": 2, "high": 8}
        for site in sites:
            head = {"schema": 1, "site": "ignored", "detector": "a", "quantity": "count", "interval": 300}
            body = {
                "origin": stamp(T0 + 300 * number),
                "observed": number,
                "quality": "ok",
                "forecasts": [step],
            }
            yield f"edgecast/{site}/forecast/a/count", head | body


def counts(centre, folder):
    return sorted(value for *_, value, _ in rows(centre.copy(folder), "readings"))


def test_kills_and_a_restart_of_the_broker_lose_and_double_nothing(tmp_path):
    sites = {"one": "one", "two": "two", "..": "%2E."}
    with (
        Broker(tmp_path, "persistence true") as broker,
        CentreProcess(tmp_path, "--url", broker.url) as centre,
    ):
        with Client(broker) as units:
            units.publish_all(forecasts(sites, 0, 400))
            centre.kill()
            units.publish_all(forecasts(sites, 300, 800))
        broker.stop()
        broker.start()
        centre.start().kill()
        centre.start()
        centre.wait(lambda: all(counts(centre, folder) == [*range(800)] for folder in sites.values()))
        assert len(rows(centre.copy("one"), "forecasts")) == 800
        assert not (tmp_path / "edgecast.db").exists()


def test_a_copy_that_is_locked_or_damaged_holds_up_no_other(tmp_path, broker):
    sites = "locked", "damaged", "well"
    with CentreProcess(tmp_path, "--url", broker.url) as centre, Client(broker) as units:
        units.publish_all(forecasts(sites, 0, 2))
        centre.wait(lambda: all(counts(centre, site) == [0, 1] for site in sites))
        with closing(sqlite3.connect(centre.copy("locked"))) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM readings").fetchall()
            centre.copy("damaged").write_bytes(b"not a database" * 100)
            units.publish_all(forecasts(sites, 2, 4))
            centre.wait(lambda: counts(centre, "well") == [0, 1, 2, 3] and "its messages wait" in centre.log)
        centre.wait(lambda: counts(centre, "locked") == [0, 1, 2, 3] and counts(centre, "damaged") == [2, 3])
        assert "set aside" in centre.log


def test_collectors_share_a_store_by_pattern(tmp_path, broker):
    options = "--url", broker.url, "--site"
    with CentreProcess(tmp_path, *options, "n*") as north, CentreProcess(tmp_path, *options, "s*") as south:
        assert (
            "already keeping"
            in edgecast(
                "centre",
                "--store",
                north.store,
                "--listen",
                f"127.0.0.1:{free_port()}",
                *options,
                "n*",
                status=1,
            ).stderr
        )
        with Client(broker) as units:
            units.publish_all(forecasts(["east", "north", "south"], 0, 3))
            units.publish("edgecast/north/status", {"schema": 1, "site": "north", "state": "lost"})
        south.wait(lambda: counts(north, "north") == counts(south, "south") == [0, 1, 2])
        status = north.wait(lambda: [*north.store.glob("*/status.json")])[0]
        assert json.loads(status.read_text())["state"] == "lost"
        assert not (north.store / "east").exists()
