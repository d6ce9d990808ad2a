import os
import signal

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Broker, Client
from tests.support.daemon import Daemon

# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a missing tool is a failure, not a reason to skip."""
    report = yield
    if report.skipped and os.environ.get("EDGECAST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {report.longrepr[2]}"
    return report


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


@pytest.fixture
def client(broker):
    """Plays the detectors, and hears all that the unit sends."""
    with Client(broker, "edgecast/+/forecast/#", "edgecast/+/backlog/#", "edgecast/+/status") as client:
        yield client


@pytest.fixture
def daemon(tmp_path, broker, client):
    with Daemon(tmp_path, broker.url) as daemon:
        yield daemon
