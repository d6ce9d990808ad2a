import pytest

from tests.support.broker import Broker, Client
from tests.support.daemon import Daemon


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
