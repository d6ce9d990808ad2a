"""TLS, certificates, passwords and WebSockets, right and wrong."""

import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgecast.errors import UsageError
from edgecast.formats.endpoint import Endpoint
from edgecast.mqtt.access import access_of
from edgecast.mqtt.link import Message, Up, listen
from tests.support.broker import Broker, Client, program
from tests.support.certificates import Authority
from tests.support.command import edgecast
from tests.support.daemon import SITE, T0, Daemon, stamp
from tests.support.site import traffic

PASSWORD = "s3cret pässword"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    ours, theirs = Authority(folder, "ours"), Authority(folder, "theirs")
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", folder / "users", "unit", PASSWORD], check=True)
    server, key = ours.issue("server")
    (folder / "password").write_text(f"\ufeff{PASSWORD}\r\n")
    certificate, private_key = ours.issue("unit")
    return SimpleNamespace(
        folder=folder,
        ours=ours,
        theirs=theirs,
        listener=[
            f"cafile {ours.file}",
            f"certfile {server}",
            f"keyfile {key}",
            f"password_file {folder / 'users'}",
            "allow_anonymous false",
        ],
        right={
            "ca_file": ours.file,
            "cert_file": certificate,
            "key_file": private_key,
            "username": "unit",
            "password_file": str(folder / "password"),
        },
    )


@pytest.fixture(scope="module")
def strict(keys):
    with Broker(keys.folder, listener=[*keys.listener, "require_certificate true"]) as broker:
        yield broker


def first_event(**keys):
    with closing(listen(Endpoint(**keys), ["topic"])) as events:
        return next(event for event in events if event is not None)


@pytest.mark.parametrize("scheme", ["mqtts", "wss", "ws"])
def test_readings_and_forecasts_pass(tmp_path, keys, scheme):
    listener = {
        "mqtts": [*keys.listener, "require_certificate true"],
        "wss": ["protocol websockets", *keys.listener],
        "ws": ["protocol websockets"],
    }[scheme]
    access = {} if scheme == "ws" else keys.right | {"password_file": "credential:password"}
    with (
        Broker(tmp_path, listener=listener) as broker,
        Client(broker, f"edgecast/{SITE}/forecast/#") as client,
    ):
        endpoint = {"url": f"{scheme}://127.0.0.1:{broker.second_port}", **access}
        with Daemon(tmp_path, broker=endpoint, env={"CREDENTIALS_DIRECTORY": str(keys.folder)}) as daemon:
            client.publish(f"edgecast/{SITE}/readings/big", b" " * 100_000)
            client.publish_all(traffic(50))
            client.wait("#", lambda forecast: forecast["origin"] == stamp(T0 + 49 * 300))
            assert not daemon.listening_ports()
            daemon.stop()
            assert (daemon.count("readings"), daemon.status["problems"]) == (100, {})


def test_each_wrong_credential_is_refused_with_its_cause(keys, strict):
    right = {"url": f"mqtts://127.0.0.1:{strict.second_port}", **keys.right}
    assert isinstance(first_event(**right), Up)
    stranger = dict(zip(("cert_file", "key_file"), keys.theirs.issue("unit"), strict=True))
    for wrong, causes in [
        ({"ca_file": keys.theirs.file}, ["not trusted"]),
        ({"ca_file": None}, ["not trusted"]),
        ({"url": right["url"].replace("127.0.0.1", "localhost")}, ["mismatch"]),
        ({"password_file": None, "password": "guess"}, ["not authorized"]),
        ({"password_file": None, "username": None}, ["not authorized"]),
        ({"cert_file": None, "key_file": None}, ["cert_file"]),
        (stranger, ["cert_file"]),
        ({"url": f"mqtts://127.0.0.1:{strict.port}"}, ["TLS", "reset"]),
    ]:
        reason = first_event(**right | wrong).reason
        assert any(cause in reason for cause in causes), (wrong, reason)


def test_unusable_files_are_named(tmp_path, keys):
    (tmp_path / "empty").touch()
    for wrong, words in [
        ({"password_file": str(tmp_path / "absent")}, "password_file: .*absent: No such file"),
        ({"password_file": str(tmp_path / "empty")}, "is empty"),
        ({"password_file": "credential:password"}, "LoadCredential"),
        ({"ca_file": str(tmp_path / "empty")}, "ca_file: .* holds no PEM"),
        ({"key_file": keys.theirs.issue("other")[1]}, "cert_file: .* not a PEM certificate and its"),
    ]:
        with pytest.raises(UsageError, match=words):
            access_of(Endpoint("mqtts://127.0.0.1", **keys.right | wrong))
    config = Daemon(tmp_path, broker={"url": "mqtts://127.0.0.1:1", "ca_file": "absent"}).config
    assert "broker.ca_file" in edgecast("run", "--config", config, status=2).stderr


def test_no_secret_shows_and_a_mended_password_needs_no_restart(tmp_path, keys, strict, broker, client):
    (tmp_path / "password").write_text("s3cret-but-wrong")
    centre = {"url": f"mqtts://127.0.0.1:{strict.second_port}", **keys.right, "password_file": "password"}
    with Daemon(tmp_path, broker.url.replace("//", "//unit:s3cret@"), centre=centre) as daemon:
        seen = str(daemon.wait_problem("centre", "not authorized"))
        (tmp_path / "password").write_text(PASSWORD)
        daemon.wait_status(lambda status: status["links"]["centre"]["connected"])
        daemon.stop()
        with Client(strict, "edgecast/+/status") as heard:
            seen += str(heard.wait("#")) + daemon.log
    assert "s3cret" not in seen
    assert not any(b"s3cret" in path.read_bytes() for path in Path(daemon.state).iterdir())


def test_a_listener_leaves_the_daemons_session_alone(daemon, broker, client):
    with closing(listen(Endpoint(broker.url), ["edgecast/+/readings/#"])) as events:
        next(event for event in events if isinstance(event, Up))
        client.publish_all(traffic(1))
        assert next(event for event in events if isinstance(event, Message)).topic.endswith("/a")
    assert not daemon.wait_status(lambda status: status["accepted"] == 2)["problems"]
