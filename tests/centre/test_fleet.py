"""Real daemons, Mosquitto with the shipped TLS and ACL, and the centre, through a fleet's bad week."""

import json
from contextlib import ExitStack

from tests.support.broker import Client
from tests.support.centre import CentreProcess, rows
from tests.support.command import edgecast, invoke
from tests.support.daemon import T0, Daemon, reading, stamp
from tests.support.mosquitto import Centre
from tests.support.site import traffic

SITES = {"cab-1": {}, "cab-2": {"batch": True}, "cab-3": {"accept_plans": False}}
GROUP = '[[group]]\nname = "both"\nmembers = ["a", "b"]\n'
ALERT = '[[alert]]\nname = "busy"\ndetector = "both"\nquantity = "count"\nabove = 120\n'


def at(number):
    return T0 + 300 * number


def test_an_outage_a_pushed_closure_and_a_restore(tmp_path, broker):
    with ExitStack() as stack:
        hub = stack.enter_context(Centre(tmp_path))
        centre = stack.enter_context(CentreProcess(tmp_path, *hub.watch_options))
        detectors = stack.enter_context(Client(broker))
        units = {}
        for site, keys in SITES.items():
            keys = {"site": site, "accept_plans": True, "centre": hub.access_for(site)} | keys
            units[site] = stack.enter_context(
                Daemon(tmp_path / site, broker.url, extra=GROUP + ALERT, **keys)
            )

        def play(first, until, *more):
            for site, unit in units.items():
                messages = [*more, *traffic(until - first, start=at(first), seed=first)]
                detectors.publish_all((topic.replace("cab-1", site), body) for topic, body in messages)
                unit.wait(
                    lambda unit=unit: unit.count("forecasts", f"start = '{stamp(at(until + 11))}'") == 3
                )

        def wait_equal():
            for site, unit in units.items():
                centre.wait_equal(site, unit.database)

        play(0, 20)
        wait_equal()

        hub.stop()
        play(20, 30, reading("a", at(3), 99, speed=48.5, occupancy=0.3))
        centre.kill()
        hub.start()
        for unit in units.values():
            unit.wait_status(lambda status: status["links"]["centre"]["connected"])
        play(30, 35)
        centre.start()
        wait_equal()
        assert ("a", "occupancy", stamp(at(3)), 0.3, "ok") in rows(centre.copy("cab-2"), "occupancies")
        assert rows(centre.copy("cab-2"), "alerts")

        plan = tmp_path / "closure.toml"
        span = f"start = {stamp(at(40))}\nend = {stamp(at(60))}"
        plan.write_text(
            f'out_of_service = ["aa"]\n[[event]]\nname = "works"\n{span}\ndetectors = ["a"]\nclosed = true\n'
        )
        admin = [option.replace("operator", "admin") for option in hub.watch_options]
        said = edgecast("push", plan, "--site", "cab-*", *admin, status=1).stdout
        assert "none of these units has aa." in said
        took, refusing = said.split("Took it")[1].split("Not accepting")
        assert ("cab-1" in took, "cab-2" in took, "cab-3" in refusing) == (True, True, True)
        play(35, 38)
        wait_equal()
        for site, keys in SITES.items():
            forecasts = rows(centre.copy(site), "forecasts")
            (value,) = [row[4] for row in forecasts if row[:4] == ("a", "count", stamp(at(43)), 6)]
            assert (value == 0) == keys.get("accept_plans", True)
        watched = edgecast("watch", "--once", "--json", *hub.watch_options).stdout.splitlines()
        assert [len(json.loads(line)["forecasts"]) for line in watched] == [3, 3, 3]

        dead, kept = units["cab-1"], rows(centre.copy("cab-1"), "readings")
        dead.kill()
        keys = dead.keys | {"state_dir": str(tmp_path / "new card")}
        units["cab-1"] = blank = Daemon(tmp_path / "blank", extra=dead.extra, **keys)
        invoke("import", centre.copy("cab-1"), "--config", blank.config)
        assert rows(blank.database, "readings") == kept == rows(dead.database, "readings")
        stack.enter_context(blank).wait_status(lambda status: status["plan"]["source"] == "pushed")
        play(38, 40)
        wait_equal()
