import json
from pathlib import Path

import pytest

from edgecast.config import DEFAULT_CONFIG, load_config
from edgecast.monitor.advice import fitted
from edgecast.monitor.findings import PROBLEMS
from tests.support.command import invoke

PLAIN = 'site = "cab-1"\ntimezone = "UTC"\nstate_dir = "state"\n'
WITH_CREDENTIAL = PLAIN + '[broker]\nusername = "u"\npassword_file = "credential:broker-password"\n'
OWN = Path("my unit.toml")


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    (tmp_path / "edgecast.toml").write_text(PLAIN)
    return tmp_path / "edgecast.toml"


@pytest.mark.parametrize(
    ("given", "text", "env", "command"),
    [
        (None, PLAIN, {}, "sudo edgecast check"),
        (DEFAULT_CONFIG, PLAIN, {}, "sudo edgecast check"),
        (None, WITH_CREDENTIAL, {}, "sudo CREDENTIALS_DIRECTORY=/etc/credstore edgecast check"),
        (OWN, PLAIN, {}, "edgecast check --config 'my unit.toml'"),
        (OWN, PLAIN, {"SUDO_USER": "pi"}, "sudo edgecast check --config 'my unit.toml'"),
        (
            OWN,
            WITH_CREDENTIAL,
            {"CREDENTIALS_DIRECTORY": "keys"},
            "CREDENTIALS_DIRECTORY=keys edgecast check --config 'my unit.toml'",
        ),
    ],
)
def test_the_advised_check_can_be_pasted(path, monkeypatch, given, text, env, command):
    path.write_text(text)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert f"`{command} --listen`" in fitted(PROBLEMS["no_data"][1], given, load_config(path))


def test_a_unit_started_by_hand_is_not_sent_to_the_service(path):
    shown = json.loads(invoke("status", "--config", path, "--json", status=1).stdout)
    started = shown["findings"][0]["advice"]
    assert f"`edgecast run --config {path}`" in started
    for advice in (started, *(fitted(text, OWN, load_config(path)) for _, text in PROBLEMS.values())):
        assert "sudo" not in advice
        assert "journalctl" not in advice
