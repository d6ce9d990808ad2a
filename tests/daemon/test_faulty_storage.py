"""A full disk and a damaged database, under the real daemon."""

import resource

import pytest

from tests.support.daemon import LIVE, STATUS, T0, Daemon, stamp
from tests.support.site import logged_as, traffic


def limit_files(daemon, size):
    """No file of the daemon's can be written past this size, which needs no privilege to arrange."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_forecasts_go_on_through_a_full_disk_and_nothing_is_lost(tmp_path, broker, client):
    messages = list(traffic(70))
    # The small window of 3.1.1 would stall at once if acknowledgements waited for the disk.
    with Daemon(tmp_path, broker={"url": broker.url, "protocol": "3.1.1"}, wall=T0) as daemon:
        client.publish_all(messages[:20])
        daemon.wait_readings(20)
        limit_files(daemon, 4096)
        client.publish_all(messages[20:])
        client.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 69 * 300))
        status = client.wait(STATUS, lambda status: status["disk"]["unsaved"] == 120)
        assert "cannot write" in status["problems"]["disk"]

        limit_files(daemon, resource.RLIM_INFINITY)
        daemon.pass_time(5)
        daemon.wait_status(lambda status: not status["problems"])
        assert (daemon.count("readings"), daemon.count("forecasts")) == (140, 700)
        assert len(client.received(LIVE)) == 140


def test_what_could_not_be_saved_is_left_with_the_broker(daemon, client):
    limit_files(daemon, 4096)
    client.publish_all(traffic(3))
    client.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 600))
    daemon.stop()
    assert "6 readings not saved" in daemon.log
    daemon.start().wait_readings(6)
    assert daemon.query("SELECT start, value FROM readings") == logged_as(traffic(3))


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b""], ids=["cut", "emptied"]
)
def test_a_damaged_database_is_set_aside_and_forecasts_go_on(daemon, client, damage):
    client.publish_all(traffic(100))
    daemon.wait(lambda: daemon.count("forecasts") == 1000)
    daemon.stop()
    damaged = damage(daemon.database.read_bytes())
    daemon.database.write_bytes(damaged)

    daemon.start()
    client.publish_all(traffic(3, start=T0 + 100 * 300))
    client.wait(LIVE, lambda forecast: forecast["origin"] == stamp(T0 + 102 * 300))
    client.wait(STATUS, lambda status: "set aside" in status["problems"].get("database", ""))
    assert (daemon.state / "edgecast.db.damaged-1").read_bytes() == damaged
    assert daemon.count("readings", f"start >= '{stamp(T0 + 100 * 300)}'") == 6
