"""The shipped Mosquitto configs and certify.sh, on a real Mosquitto."""

import json
import subprocess

import pytest

from tests.support.broker import program
from tests.support.command import edgecast
from tests.support.daemon import SITE, T0, Daemon, reading, stamp
from tests.support.mosquitto import PASSWORD, Cabinet, Centre, certify
from tests.support.site import traffic

OVER_THE_DEFAULT_QUEUE = 1500
NUMBERS = "".join(f"{number}\n" for number in range(OVER_THE_DEFAULT_QUEUE))


@pytest.fixture
def centre(tmp_path):
    with Centre(tmp_path) as centre:
        yield centre


@pytest.fixture
def cabinet(tmp_path):
    with Cabinet(tmp_path) as cabinet:
        yield cabinet


def client(tool, login, *words, stdin=""):
    command = [program(f"mosquitto_{tool}"), "-h", "127.0.0.1", "-V", "5", "-q", "1", *login, *words]
    return subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, text=True, timeout=90, check=False
    )


def may_write(login, topic):
    done = client("pub", login, "-t", topic, "-m", "{}")
    return done.returncode == 0 and not done.stderr


def as_unit(centre, site):
    access = centre.access_for(site)
    return [
        "-p",
        centre.port,
        "--cafile",
        centre.authority,
        "--cert",
        access["cert_file"],
        "--key",
        access["key_file"],
    ]


def as_user(centre, name, password=PASSWORD):
    return ["-p", centre.second_port, "--cafile", centre.authority, "-u", name, "-P", password]


def as_detector(cabinet, password=PASSWORD):
    return ["-p", cabinet.second_port, "-u", "north-1", "-P", password]


def test_a_unit_is_fed_and_is_watched_at_the_centre_over_tls(tmp_path, cabinet, centre):
    with Daemon(tmp_path / "unit", broker=cabinet.access, centre=centre.access_for(SITE)) as unit:
        cabinet.send(traffic(3, ["north-1"]))
        unit.wait_readings(3)
        unit.wait_status(lambda status: status["links"]["centre"]["connected"] and status["detectors"])
        unit.stop()
        assert unit.status["problems"] == {}
    seen = json.loads(edgecast("watch", *centre.watch_options, "--once", "--json", status=1).stdout)
    assert (seen["site"], seen["state"], seen["forecasts"][0]["origin"]) == (SITE, "stopped", stamp(T0 + 600))

    untrusting = edgecast("watch", *centre.watch_options[:2], status=1)
    assert "certificate is not trusted" in untrusting.stderr
    (centre.folder / "password").write_text("wrong")
    assert "refused the connection" in edgecast("watch", *centre.watch_options, status=1).stderr


def test_the_centre_confines_each_unit_to_its_own_topics(centre):
    unit, admin = as_unit(centre, "cab-1"), as_user(centre, "admin")
    for rest in ("status", "forecast/a/count", "backlog/a/count"):
        assert may_write(unit, f"edgecast/cab-1/{rest}")
        assert not may_write(unit, f"edgecast/cab-2/{rest}")
    assert not may_write([*unit, "-u", "cab-2"], "edgecast/cab-2/status")
    assert not may_write(as_user(centre, "operator"), "edgecast/cab-1/status")
    assert not may_write(as_user(centre, "admin", "wrong"), "edgecast/cab-1/status")
    assert not may_write(unit[:4], "edgecast/cab-1/status")
    assert not may_write(admin[:4], "edgecast/cab-1/status")

    client("pub", admin, "-t", "edgecast/cab-2/status", "-m", "private", "-r")
    listen = "-t", "edgecast/#", "-C", 1, "-W"
    assert client("sub", as_user(centre, "operator"), *listen, 60).stdout == "private\n"
    unheard = client("sub", unit, *listen, 1)
    assert (unheard.stdout, unheard.stderr) == ("", "Timed out\n")


def test_the_centre_keeps_a_subscribers_queue_across_a_restart_and_a_clashing_client_id(centre):
    unit = as_unit(centre, "cab-1")
    archive = [*as_user(centre, "operator"), "-c", "-i", "archive", "-x", 3600, "-t", "edgecast/#"]
    client("sub", archive, "-E")
    client("pub", unit, "-t", "edgecast/cab-1/backlog/a/count", "-l", stdin=NUMBERS)
    centre.stop()
    centre.start()
    client("pub", [*unit, "-i", "archive"], "-t", "edgecast/cab-1/status", "-m", "last")
    assert client("sub", archive, "-C", OVER_THE_DEFAULT_QUEUE + 1, "-W", 60).stdout == NUMBERS + "last\n"


def test_the_cabinet_keeps_readings_while_edgecast_is_down_and_confines_each_detector(cabinet):
    detector, topic = as_detector(cabinet), reading("north-1", T0)[0]
    daemon = ["-p", cabinet.port, "-u", "edgecast", "-P", PASSWORD, "-c", "-i", "edgecast-cab-1", "-t", "#"]
    client("sub", daemon, "-E")
    client("pub", detector, "-t", topic, "-l", stdin=NUMBERS)
    cabinet.stop()
    cabinet.start()
    assert not may_write(detector, reading("north-2", T0)[0])
    assert not may_write(detector, "edgecast/cab-1/status")
    assert not may_write(as_detector(cabinet, "wrong"), topic)
    for stranger in ([], ["-u", "unknown", "-P", PASSWORD]):
        assert client("pub", [*detector[:2], *stranger], "-t", topic, "-m", "1").returncode != 0
    assert may_write([*detector, "-i", "edgecast-cab-1"], topic)
    assert client("sub", daemon, "-C", OVER_THE_DEFAULT_QUEUE + 1, "-W", 60).stdout == NUMBERS + "{}\n"


def test_a_revoked_unit_is_shut_out(centre):
    stolen, other = as_unit(centre, "cab-1"), as_unit(centre, "Süd 2")
    certify(centre.certificates, "revoke", "cab-1.crt")
    centre.text = centre.text.replace("#crlfile", "crlfile")
    centre.stop()
    centre.start()
    assert not may_write(stolen, "edgecast/cab-1/status")
    assert may_write(other, "edgecast/Süd 2/status")


def test_certify_overwrites_no_key_and_refuses_a_name_with_other_rights(tmp_path):
    assert "begin with" in certify(tmp_path, "unit", "cab-1", status=2)
    certify(tmp_path, "authority")
    key = (tmp_path / "ca.key").read_bytes()
    for words in (["authority"], ["unit", "ca"], ["unit", "a/b"], ["unit", "admin"], ["centre", "a,b"], []):
        assert certify(tmp_path, *words, status=2).startswith("certify: ")
    assert (tmp_path / "ca.key").read_bytes() == key
    assert (tmp_path / "ca.key").stat().st_mode & 0o077 == 0
