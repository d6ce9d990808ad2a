"""`edgecast push`, and what a unit makes of a pushed plan."""

import subprocess

import pytest

from edgecast.cli.unit_config import unit_config
from edgecast.config import Config, converted, toml_table
from edgecast.daemon import plans
from edgecast.monitor import push as pushing
from edgecast.monitor import watcher
from edgecast.problems import Problems
from edgecast.pushed import MAX_PLAN_BYTES, PLAN_FILE, check_plan, combined, name_of, parse_plan
from tests.support.broker import Broker, Client, free_port, program
from tests.support.command import invoke
from tests.support.daemon import SITE, T0, Daemon, reading
from tests.support.mosquitto import Centre

TOPIC = f"edgecast/{SITE}/plan"
CLOSURE = '[[event]]\nname = "works"\nstart = 2026-03-10\ndetectors = ["a"]\nclosed = true\n'
ALIAS = '[aliases]\nloop-1 = "a"\n'
ROUTE = '[[route]]\nname = "in"\nmembers = ["a", "b"]\n'
OWN = '[[event]]\nname = "works"\nstart = 2026-03-10\ndetectors = ["b"]\n'
GROUP = '[[group]]\nname = "north"\nmembers = ["a", "{}"]\n'


def name(text):
    return name_of(parse_plan(text.encode()))


def config_of(text, folder="none"):
    top = f'site = "{SITE}"\ntimezone = "UTC"\nstate_dir = "{folder}"\naccept_plans = true\n'
    return converted(toml_table((top + text).encode()), Config)


@pytest.fixture
def push(tmp_path, monkeypatch):
    monkeypatch.setattr(pushing, "SETTLED_AFTER", 0.4)
    monkeypatch.setattr(watcher, "SETTLED_AFTER", 0.4)

    def run(text, *options, site=SITE, status=0):
        path = tmp_path / "pushed.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return invoke("push", path, "--site", site, *options, status=status).output

    return run


def test_a_name_depends_on_what_a_plan_says_and_on_nothing_else():
    respelled = "\ufeff# note\r\n" + CLOSURE.replace("2026-03-10", '"2026-03-10"').replace("\n", "\r\n")
    assert name(ALIAS + CLOSURE) == name(respelled + ALIAS) == name_of(config_of(CLOSURE + ALIAS))
    others = [CLOSURE, CLOSURE.replace("true", "false"), OWN, "", ROUTE, ROUTE.replace("route", "group")]
    assert len({*map(name, others)}) == len(others)
    alert = '[[alert]]\nname = "x"\ndetector = "in"\nquantity = "speed"\nbelow = 20\n'
    # Units of different releases must agree.
    assert name('out_of_service = ["c"]\n' + ALIAS + CLOSURE + ROUTE + alert) == "c5c06ab4bb"


def test_a_push_is_added_to_the_configs_own_and_wins_by_name():
    own = 'out_of_service = ["c"]\n[aliases]\nloop-1 = "z"\nloop-2 = "b"\n' + OWN + GROUP.format("b")
    both = combined(config_of(own), parse_plan(f"{ALIAS}{CLOSURE}{GROUP.format('c')}".encode()))
    assert (both.out_of_service, both.aliases) == (("c",), {"loop-1": "a", "loop-2": "b"})
    assert ([one.closed for one in both.event], [one.members for one in both.group]) == (
        [True, False],
        [("a", "c")],
    )
    # It is in order in Berlin, though not in UTC.
    check_plan(parse_plan(b'[[event]]\nname = "x"\nstart = 2026-03-14T15:00:00\nend = 2026-03-14T14:30:00Z'))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('site = "a"\n[broker]\npassword = "secret"', "only a unit's own config may set `site`, `broker`"),
        ('model = "/secret"', "may set `model`"),
        (CLOSURE.replace("detectors", "detector"), "event no. 1: unknown key `detector`; did you mean"),
        (CLOSURE + "end = 2026-03-01", "`end` is not after `start`"),
        (ROUTE + ROUTE, "two groups or routes are named 'in'"),
        (ALIAS + 'out_of_service = "a"', "belongs at the top"),
        (b"# \xfc", "line 1 is not UTF-8"),
        pytest.param("#" * (MAX_PLAN_BYTES + 1), "over 128 KiB", id="large"),
    ],
)
def test_a_bad_plan_is_stopped_before_any_connection(push, text, cause):
    said = push(text, "--url", f"mqtt://127.0.0.1:{free_port()}", status=2)
    assert cause in said
    assert "secret" not in said


def test_a_plan_counts_only_once_it_is_saved_and_a_damaged_one_is_outlived(tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "SAVE_AGAIN_AFTER", 0)
    (tmp_path / PLAN_FILE).write_bytes(b"\xff")
    problems, changes = Problems(), []
    keeper = plans.PlanKeeper(config_of(OWN, tmp_path), problems)
    assert "cannot be read" in problems.current()["plan_unused"]

    def take(*payloads):
        for payload in payloads:
            keeper.receive(payload.encode())
        return keeper.take(lambda: changes.append(1))

    (obstacle := tmp_path / f"{PLAN_FILE}.new").mkdir()
    assert not take(CLOSURE)
    assert "cannot be saved" in keeper.status.refused.reason
    obstacle.rmdir()
    assert take()
    assert (keeper.status.pushed, keeper.status.name) == (name(CLOSURE), name(OWN + CLOSURE))
    changes.clear()
    assert not take(CLOSURE + "# again", "a = " + "[" * 5000, 'state_dir = "/"', "")
    assert (changes, problems.current(), (tmp_path / PLAN_FILE).read_text()) == ([], {}, CLOSURE)


def test_a_refused_subscription_names_the_acl_line(tmp_path):
    problems = Problems()
    plans.PlanKeeper(config_of("", tmp_path), problems).on_subscribed([TOPIC])
    assert "`pattern read edgecast/%u/plan`" in problems.current()["plan_subscription"]


def test_a_fleet_is_reported_in_groups(push, broker):
    def status(site, state="stopped", **keys):
        return f"edgecast/{site}/status", {"schema": 1, "site": site, "state": state, **keys}

    def plan(accepts):
        return {"version": "9", "plan": {"name": "x", "source": "config", "accepts": accepts}}

    fleet = [status(f"cab-{number}", **plan(True)) for number in range(200)]
    fleet += [status("old", version="0.1.0"), status("shut", **plan(False)), status("gone", "lost")]
    fleet += [status("deaf", "online", **plan(True)), (TOPIC, ALIAS), ("edgecast/cab-2/plan", b"\xff")]
    with Client(broker) as client:
        client.publish_all(fleet, retain=True)
    url = "--url", broker.url
    assert "no unit matches 'cba*'" in push(CLOSURE, *url, "--site", "cba*", status=2)
    said = push(CLOSURE, *url, "--dry-run", site="cab-*")
    assert "198 units with no pushed plan: cab-0, cab-3," in said
    assert f'1 unit with plan {name(ALIAS)} retained: cab-1\n  - alias "loop-1" = "a"\n  + event' in said
    assert "1 unit with an unreadable plan retained: cab-2" in said

    said = push(CLOSURE, *url, "--wait", 0.2, site="*", status=1)
    for words in (
        f"1 unit with plan {name(ALIAS)}",
        "Offline, and will get it later: 201 units",
        "gone: if it accepts plans",
        "old: release 0.1.0 cannot take plans",
        "shut: `accept_plans = true` is not",
        "No answer: 1 unit\n  deaf",
    ):
        assert words in said
    assert len(said.splitlines()) < 35
    said = push(CLOSURE, *url, "--dry-run", site="*", status=1)
    assert f"202 units with plan {name(CLOSURE)} retained" in said
    assert "no change" in said
    with Client(broker, "edgecast/old/plan", "edgecast/shut/plan", TOPIC) as client:
        client.publish(TOPIC, "1")
        assert [one.topic for one in client.messages if one.payload != b"1"] == [TOPIC]


def test_a_unit_keeps_its_last_good_plan_through_bad_days(tmp_path, push, broker, client):
    url = "--url", broker.url
    keys = {"accept_plans": True, "quantities": ["count"]}
    with Daemon(tmp_path / "unit", broker.url, extra=OWN + GROUP.format("b"), **keys) as unit:
        config, stored = ("--config", unit.config), unit.state / PLAN_FILE
        assert (unit.status["plan"]["name"], unit.status["timezone"]) == (name(unit.extra), "Europe/Berlin")
        first = ALIAS + CLOSURE + GROUP.format("c")
        assert 'Took it: 1 unit\n  cab-1: in place of its own group "north"' in push(first, *url)
        written = stored.stat().st_mtime_ns
        client.publish(*reading("loop-1", T0, 0))
        unit.wait(lambda: unit.count("readings", "detector = 'a'"))

        assert "Refused it: 1 unit\n  cab-1: route: it adds travel times" in push(ROUTE, *url, status=1)
        unit.wait_problem("plan_refused")
        for page in (invoke("status", *config, status=1), invoke("watch", *url, "--detail", status=1)):
            assert f"with the pushed {name(first)}" in page.output
            assert f"plan {name(ROUTE)} was refused: route" in page.output
        assert "closes a" in invoke("check", *config).output
        assert len(unit_config(unit.config).event) == 2

        # The refused plan is still retained, and at first the broker is away.
        unit.kill()
        unit.configure(broker={"url": f"mqtt://127.0.0.1:{free_port()}"})
        unit.start(online=False)
        assert unit.wait_problem("broker")["plan"]["pushed"] == name(first)
        unit.kill()
        unit.configure(broker={"url": broker.url})
        assert unit.start().wait_problem("plan_refused")["plan"]["pushed"] == name(first)
        client.publish(TOPIC, b"\0\xff", retain=True)
        assert unit.wait_problem("plan_refused", "UTF-8")["rejected"] == {}
        assert "Took it" in push(first, *url)
        assert stored.stat().st_mtime_ns == written

        own, unit.extra = unit.extra, '[[group]]\nname = "a"\nmembers = ["x"]'
        unit.configure()
        unit.reload()
        assert unit.wait_problem("config", "clashes with the pushed plan")["plan"]["pushed"] == name(first)
        assert "clashes" in invoke("check", *config, status=2).output
        unit.stop()
        assert unit.start().wait_problem("plan_unused", "clashes")["plan"]["source"] == "config"
        unit.extra = own
        unit.configure()
        unit.reload()
        unit.wait_status(lambda status: status["plan"].get("pushed") and not status["problems"])

        assert "own config alone" in push("", *url)
        unit.wait_status(lambda status: status["plan"]["name"] == name(own))
        client.publish(*reading("loop-1", T0 + 300, 5))
        unit.wait(lambda: unit.count("readings", "detector = 'loop-1'"))


def test_a_plan_that_a_source_overhears_is_neither_taken_nor_read(tmp_path, broker, client):
    source = '[[source]]\ntopic = "edgecast/+/{id}"\ndetector = "{id}"\nid = "id"\nkind = "event"\n'
    client.publish(TOPIC, ALIAS, retain=True)
    with Daemon(tmp_path / "unit", broker.url, extra=source) as unit:
        client.publish(TOPIC, ALIAS)
        client.publish(*reading("loop-1", T0, 5))
        unit.wait_readings(1)
        unit.stop()
    assert unit.query("SELECT DISTINCT detector FROM readings") == [("loop-1",)]
    assert (unit.status["plan"]["accepts"], unit.status["rejected"]) == (False, {})


def test_under_the_shipped_acl_only_admin_pushes_and_an_offline_unit_catches_up(tmp_path, push):
    with Broker(tmp_path) as cabinet, Centre(tmp_path) as centre:
        operator = centre.watch_options
        admin = [word.replace("operator", "admin") for word in operator]
        access = centre.access_for(SITE)
        with Daemon(tmp_path / "unit", cabinet.url, centre=access, accept_plans=True) as unit:
            unit.wait_status(lambda status: status["links"]["centre"]["connected"])
            assert "needs `topic readwrite edgecast/+/plan`" in push(CLOSURE, *operator, status=1)
            assert "Took it" in push(ALIAS, *admin)
            unit.kill()
            assert "Offline" in push(CLOSURE, *admin)
            unit.start().wait_status(lambda status: status["plan"]["name"] == name(CLOSURE))
            assert "Took it" in push(ALIAS, *admin)
            unit.stop()
        other = centre.access_for("cab-2")
        login = "--cafile", centre.authority, "--cert", other["cert_file"], "--key", other["key_file"]
        place = "-h", "127.0.0.1", "-p", str(centre.port), "-t", TOPIC
        heard = subprocess.run(
            [program("mosquitto_sub"), *login, *place, "-W", "1"], capture_output=True, check=False
        )
        assert (heard.stdout, heard.stderr) == (b"", b"Timed out\n")
