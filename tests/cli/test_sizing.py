"""What `check` says of memory and history, beside a real unit."""

import pytest

from edgecast.config import load_config
from edgecast.monitor.sizing import size_of
from edgecast.store.retention import size_limit
from tests.support.command import edgecast, invoke
from tests.support.daemon import Daemon
from tests.support.history import write_export
from tests.support.roads import DAY, MONDAY, counts
from tests.support.site import traffic


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({}, None),
        ({"max_detectors": 2000, "max_database_mb": 5000}, "2,000 detectors need more memory than"),
        ({"max_database_mb": 10}, "with 16 detectors, readings are kept for 56 days, not the 90"),
        ({"max_database_mb": 50, "max_detectors": 16}, "forecasts are kept for 36 days"),
    ],
)
def test_check_warns_of_what_does_not_fit(tmp_path, keys, warning):
    shown = invoke("check", "--config", Daemon(tmp_path, "mqtt://127.0.0.1:1", **keys).config).stdout
    assert "MB of memory; readings for" in shown
    assert shown.count("Warning") == bool(warning)
    assert (warning or "") in shown


def test_the_estimates_are_near_a_real_unit(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url, max_database_mb=10, retention_days=1000) as daemon:
        client.publish_all(traffic(20, [f"d{number}" for number in range(200)], MONDAY))
        daemon.wait_readings(4000)
        export = write_export(tmp_path / "past.csv", counts(0.1, 300, [900] * 200, MONDAY - DAY))
        edgecast("import", export, "--config", daemon.config)
        config = load_config(daemon.config)
        size = size_of(config, 200)
        assert daemon.peak_memory() / 1e6 == pytest.approx(size.memory_mb, rel=0.15)
        (used,) = daemon.query("SELECT sum(pgsize) FROM dbstat WHERE name = 'bin'")[0]
        a_day = used / daemon.count("bin") * 200 * 288
        assert size.reading_days == pytest.approx(size_limit(config.max_database_mb) / a_day, rel=0.15)
