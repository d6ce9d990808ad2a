"""What the daemon costs at a site of 16 detectors: python -m tests.benchmarks.daemon_budgets [NAME...]

The state folder must be on a real disk (see TMPDIR), or nothing is counted as written.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.support.broker import Broker, Client, wait_for
from tests.support.daemon import SITE, T0, Daemon, stamp
from tests.support.feeds import FRIGATE, ONLINE, frigate
from tests.support.site import traffic

DETECTORS = [f"north-{number}" for number in range(16)]
LIVE = f"edgecast/{SITE}/forecast/#"
A_DAY = 288

# The peer: subscribe and republish, after one synced commit if it is given a file.
RELAY = """
import socket, sqlite3, sys
import paho.mqtt.client as mqtt
port, version, path = sys.argv[1:]
if path:
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (payload)")
def relay(client, _, message):
    if path:
        db.execute("INSERT INTO log VALUES (?)", (message.payload,))
    client.publish("out", message.payload, 1)
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=int(version))
client.on_socket_open = lambda _c, _d, s: s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
client.on_connect = lambda *_: client.subscribe("in", 1)
client.on_subscribe = lambda *_: print(flush=True)
client.on_message = relay
client.connect("127.0.0.1", int(port))
client.loop_forever()
"""


def cpu(process):
    return (
        sum(
            int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        )
        / 1e9
    )


def written(process):
    return int(re.search(r"\nwrite_bytes: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


def start_relay(broker, version, path=""):
    relay = subprocess.Popen(
        [sys.executable, "-c", RELAY, str(broker.port), str(version), path], stdout=subprocess.PIPE
    )
    relay.stdout.readline()
    return relay


def await_messages(client, number):
    while len(client.messages) < number:
        time.sleep(0.001)


def play(client, first, intervals, pause=0.0):
    """Each interval's readings, and then its forecasts. Returns the seconds from each last reading."""
    delays = []
    for n in range(first, first + intervals):
        *early, last = traffic(1, DETECTORS, T0 + 300 * n, seed=n)
        expected = len(client.messages) + len(DETECTORS)
        for message in early:
            client.publish_all([message], wait=False)
            time.sleep(pause)
        time.sleep(0.01)
        began = time.monotonic()
        client.publish_all([last], wait=False)
        await_messages(client, expected)
        delays.append(client.messages[-1].timestamp - began)
    return delays


def throughput(folder, broker):
    """Also memory and idle time. Rates are per second of the process's own CPU time."""
    messages = list(traffic(3 * A_DAY, DETECTORS))
    with Daemon(folder, broker.url) as daemon, Client(broker, LIVE) as client:
        before = cpu(daemon.process)
        client.publish_all(messages)
        wait_for(lambda: len(client.messages) >= len(messages), timeout=600)
        rate = len(messages) / (cpu(daemon.process) - before)
        time.sleep(3)
        before = cpu(daemon.process)
        time.sleep(20)
        print(f"idle: {(cpu(daemon.process) - before) / 20:.3%} of a core")
        print(f"peak memory: {daemon.peak_memory() / 1e6:.1f} MB")
    for name, version in (("5", 5), ("3.1.1", 4)):
        relay = start_relay(broker, version)
        with Client(broker, "out") as client:
            before = cpu(relay)
            client.publish_all(("in", payload) for _, payload in messages)
            wait_for(lambda: len(client.messages) >= len(messages), timeout=600)
            peer = len(messages) / (cpu(relay) - before)
        relay.kill()
        print(
            f"throughput: {rate:,.0f} readings/s, {rate / peer:.2f} of a bare MQTT {name} relay's {peer:,.0f}"
        )


def latency(folder, broker):
    with Daemon(folder, broker.url) as daemon, Client(broker, LIVE) as client:
        play(client, 0, 50)
        before = cpu(daemon.process)
        ours = play(client, 50, 300)
        print(f"CPU an interval: {(cpu(daemon.process) - before) / 300 * 1000:.1f} ms")
    relay = start_relay(broker, 5, str(folder / "relay.db"))
    with Client(broker, "out") as client:
        theirs = []
        for number in range(300):
            time.sleep(0.01)
            began = time.monotonic()
            client.publish_all([("in", json.dumps({"count": number}))], wait=False)
            await_messages(client, number + 1)
            theirs.append(client.messages[-1].timestamp - began)
    relay.kill()
    for name, delays in (("last reading to last forecast", ours), ("a relay with one commit", theirs)):
        print(
            "latency, {}: p50 {:.1f} ms, p99 {:.1f} ms".format(name, *np.percentile(delays, [50, 99]) * 1000)
        )


def writes(folder, broker):
    """A day with readings in bursts, plus what spacing them out adds, measured in real time."""
    with Daemon(folder, broker.url, retention_days=1) as daemon, Client(broker, LIVE) as client:
        play(client, 0, A_DAY + 20)
        before = written(daemon.process)
        play(client, A_DAY + 20, A_DAY)
        day = written(daemon.process) - before
        n, costs = 2 * A_DAY + 20, {}
        for pause, intervals in ((0, 3), (1, 3), (3, 2)):
            before = written(daemon.process)
            for _ in range(intervals):
                play(client, n, 1, pause)
                time.sleep(1)  # for the status file
                n += 1
            costs[pause] = (written(daemon.process) - before) / intervals
    # Fast playback writes the status file less often than once an interval.
    day += A_DAY * 4 / 3 * os.statvfs(folder).f_bsize
    for pause, cost in costs.items():
        print(f"written a day, readings {pause} s apart: {(day + A_DAY * (cost - costs[0])) / 1e6:.1f} MB")


def events(folder, broker):
    """Two vehicles a second, one message each, for a whole interval in real time."""
    with Daemon(folder, broker.url, clock="system", extra=FRIGATE) as daemon, Client(broker) as client:
        client.publish(*ONLINE)
        before, began = written(daemon.process), time.monotonic()
        for number in range(600):
            client.publish(*frigate(time.time(), camera=DETECTORS[number % 16]))
            time.sleep(max(began + number / 2 - time.monotonic(), 0))
        day = (written(daemon.process) - before) * A_DAY
    print(f"written a day, 173,000 vehicle events, before snapshots and retention: {day / 1e6:.1f} MB")


def scale(folder, broker):
    """Also the slowest ordinary start: a kill just before the daily snapshot."""
    peaks = {}
    for size in (16, 216):
        names = [f"north-{number}" for number in range(size)]
        with Daemon(folder / str(size), broker.url) as daemon, Client(broker) as client:
            client.publish_all(traffic(A_DAY - 1, names))
            daemon.wait_status(lambda status: status.get("origin") == stamp(T0 + 300 * (A_DAY - 2)))
            peaks[size] = daemon.peak_memory() / 1e6
            daemon.kill()
            start = cpu(daemon.start().process)
            print(f"{size} detectors: {peaks[size]:.1f} MB; online after {start:.1f} s of CPU")
    print(f"memory for each further detector: {(peaks[216] - peaks[16]) / 200:.2f} MB")


def uplink(folder, broker):
    """Both directions of the socket, with a status every 15 minutes and pings counted in."""
    total = [0]

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                total[0] += len(data)
                target.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as meter, Client(broker, LIVE) as client:
        centre = {"url": f"mqtt://127.0.0.1:{meter.getsockname()[1]}"}
        with Daemon(folder, broker.url, centre=centre), Client(broker, f"edgecast/{SITE}/status") as statuses:
            ends = meter.accept()[0], socket.create_connection(("127.0.0.1", broker.port))
            for source, target in (ends, ends[::-1]):
                threading.Thread(target=pump, args=(source, target), daemon=True).start()
            play(client, 0, 30)
            before, seen = total[0], len(statuses.messages)
            play(client, 30, A_DAY)
            size = len(statuses.messages[-1].payload) + 35
            day = total[0] - before + (96 - (len(statuses.messages) - seen)) * size + 1440 * 4
    print(f"uplink in 30 days: {30 * day / 1e6:.1f} MB, of which status {30 * 96 * size / 1e6:.1f} MB")


if __name__ == "__main__":
    for measure in (throughput, latency, writes, events, scale, uplink):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name, Broker(Path(name)) as running:
                measure(Path(name), running)
