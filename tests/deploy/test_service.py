import configparser
import re
import subprocess

import pytest

from edgecast.config import DEFAULT_CONFIG, DEFAULT_STATE_DIR, load_config
from edgecast.errors import UsageError
from edgecast.monitor.sizing import MEMORY_CAP_MB
from tests.support.broker import program
from tests.support.command import EDGECAST, ROOT

UNIT = (ROOT / "systemd" / "edgecast.service").read_text()
EXAMPLE = ROOT / "deploy" / "edgecast.toml"


@pytest.mark.parametrize(
    ("check", "setting", "mistake"),
    [
        ("verify --recursive-errors=no", "WatchdogSec=", "WatchdogSecs="),
        ("security --offline=true --threshold=15", "CapabilityBoundingSet=", "#"),
    ],
)
def test_systemd_passes_the_unit_and_would_notice_a_mistake(tmp_path, check, setting, mistake):
    def analyse(text):
        # The program has to exist.
        (tmp_path / "edgecast.service").write_text(
            text.replace("/opt/edgecast/current/bin/edgecast", str(EDGECAST))
        )
        command = [program("systemd-analyze"), *check.split(), tmp_path / "edgecast.service"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    done = analyse(UNIT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert analyse(UNIT.replace(setting, mistake)).returncode != 0


def test_the_unit_agrees_with_the_program():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(UNIT)
    service = unit["Service"]
    assert service["ExecStart"].endswith(f" run --config {DEFAULT_CONFIG}")
    assert f"/var/lib/{service['StateDirectory']}" == DEFAULT_STATE_DIR
    assert (service["Type"], service["Restart"], unit["Unit"]["StartLimitIntervalSec"]) == (
        "notify",
        "always",
        "0",
    )
    assert int(service["RestartPreventExitStatus"]) == UsageError.exit_status
    assert service["MemoryMax"] == f"{MEMORY_CAP_MB}M"
    pages = [EXAMPLE, *(ROOT / "docs").glob("*.md")]
    named = {name for page in pages for name in re.findall(r"credential:([a-z-]+)", page.read_text())}
    assert set() < named <= set(re.findall(r"(?m)^LoadCredential=(.*)", UNIT))


def test_the_example_config_loads_as_it_is_and_with_every_setting_on(tmp_path):
    plain = load_config(EXAMPLE)
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^#(?=\S)", "", EXAMPLE.read_text()))
    full = load_config(tmp_path / "all.toml")
    assert (plain.centre, full.centre.username) == (None, plain.site)
    assert full.settings().horizons == plain.settings().horizons
    assert (full.retention_days, full.max_database_mb) == (plain.retention_days, plain.max_database_mb)
