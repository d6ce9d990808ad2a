import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from edgecast.daemon.unit import Unit
from edgecast.problems import Problems
from edgecast.systemd import SystemdNotifier
from tests.support.broker import Broker
from tests.support.command import EDGECAST
from tests.support.daemon import Daemon
from tests.support.site import OfflineUnit, traffic


@pytest.mark.parametrize("abstract", [False, True])
def test_ready_needs_no_broker_and_only_a_running_loop_feeds_the_watchdog(tmp_path, monkeypatch, abstract):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    name = f"@edgecast-test-{os.getpid()}" if abstract else "notify"
    daemon = Daemon(tmp_path, Broker(tmp_path).url, env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "200000"})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(60)
        heard = iter(lambda: manager.recv(4096).decode(), None)
        try:
            daemon.start(online=False)
            assert next(heard) == "READY=1"
            assert any(line.startswith("STATUS=") and "refused" in line for line in heard)
            assert all("WATCHDOG=1" in heard for _ in range(3))
            daemon.process.send_signal(signal.SIGTERM)
            assert "STOPPING=1" in heard
            assert daemon.process.wait(60) == 0
        finally:
            daemon.__exit__()


def test_a_stuck_loop_starves_the_watchdog(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    daemon = Daemon(tmp_path, Broker(tmp_path).url, env={"NOTIFY_SOCKET": "notify", "WATCHDOG_USEC": "40000"})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(60)
        try:
            daemon.start(online=False)
            assert b"WATCHDOG=1" in iter(lambda: manager.recv(4096), None)
            # Reloading from a pipe that sends nothing stands in for a card that has hung.
            daemon.config.unlink()
            os.mkfifo(daemon.config)
            daemon.reload()
            with daemon.config.open("w"):
                manager.setblocking(False)
                with suppress(BlockingIOError):
                    while manager.recv(4096):
                        pass
                manager.settimeout(0.3)
                with pytest.raises(TimeoutError):
                    manager.recv(4096)
        finally:
            daemon.__exit__()


def test_learning_from_the_log_asks_for_more_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    before = OfflineUnit(tmp_path)
    before.play(traffic(5))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        notifier = SystemdNotifier()
        later = time.monotonic() + 20
        monkeypatch.setattr(time, "monotonic", lambda: later)
        Unit(before.config, Problems(), before.now, notifier.still_starting).store.close()
        assert manager.recv(4096, socket.MSG_DONTWAIT).startswith(b"EXTEND_TIMEOUT_USEC=")


def test_the_journal_gets_levels_and_no_times(tmp_path):
    config = Daemon(tmp_path, Broker(tmp_path).url).config
    reader, writer = os.pipe()
    stream = os.fstat(writer)
    env = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
    process = subprocess.Popen([EDGECAST, "run", "--config", config], stderr=writer, env=env)
    os.close(writer)
    try:
        with os.fdopen(reader) as journal:
            assert journal.readline().startswith("<6>edgecast ")
            assert journal.readline().startswith("<4>broker mqtt://127.0.0.1:")
    finally:
        process.kill()
        process.wait()
