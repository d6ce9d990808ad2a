"""The real service, sockets and disk on a clock that skips every wait, so that a day takes seconds.

Arguments: CONFIG, then `readings GAP...` or `vehicles`. A gap is seconds or `random`.
A first day, which is not counted, starts retention.
"""

import json
import os
import random
import re
import socket
import struct
import sys
import time
from pathlib import Path

clock = [0.0]
real_monotonic = time.monotonic
time.monotonic = lambda: clock[0]  # before paho takes its own reference

import paho.mqtt.client as mqtt  # noqa: E402

from benchmarks.speed.inputs import A_DAY, detectors  # noqa: E402
from edgecast.config import load_config  # noqa: E402
from edgecast.daemon import service  # noqa: E402
from edgecast.store.snapshot import SNAPSHOT_FILE  # noqa: E402
from tests.support.daemon import T0  # noqa: E402
from tests.support.feeds import ONLINE, frigate  # noqa: E402
from tests.support.site import traffic  # noqa: E402

DAY, HOUR = 86400, 3600
SIXTEEN = detectors(16)
VEHICLE_HOURS = 3
WRITEBACK = 30  # seconds for which Linux by default leaves a changed page in memory


class Site:
    def __init__(self, path):
        self.config = load_config(path)
        self.service = service.Service(path, set())
        self.links = self.service._links
        self.detectors = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.detectors.connect("127.0.0.1", self.config.broker.address.port, keepalive=0)
        self.detectors.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.detectors.loop_read()
        # Never closed, as that would drop SQLite's locks.
        self.wal_index = os.open(f"{self.service._unit.store.path}-shm", os.O_RDONLY)
        self.written_back = self.received = 0
        self._receive, self.service._unit.receive = self.service._unit.receive, self.receive
        self.step()

    def receive(self, message, now):
        self.received += 1
        self._receive(message, now)

    def write_back(self):
        """SQLite never syncs this file. The kernel does, by a clock that we cannot skip."""
        if clock[0] - self.written_back >= WRITEBACK:
            self.written_back = clock[0]
            os.fdatasync(self.wal_index)

    def step(self):
        """Let the service work until no answer is awaited. Returns the seconds that it would then sleep."""
        self.write_back()
        deadline = real_monotonic() + 60
        while True:
            wait = self.service._step(service.clocks())
            awaited = any(
                not link.up or link._in_flight or link._connection._client._ping_t
                for link in self.links.values()
            )
            self.service._poller.wait(self.links.values(), 0.05 * awaited)
            if not awaited:
                return min(wait, self.config.broker.keepalive / 4)
            assert real_monotonic() < deadline, "the broker does not answer"

    def pass_until(self, moment):
        while clock[0] < moment:
            clock[0] = min(clock[0] + max(self.step(), 1e-3), moment)

    def send(self, moment, topic, body):
        self.pass_until(moment)
        self.step()
        self.detectors.publish(topic, body if isinstance(body, str) else json.dumps(body), 1)
        before = self.received
        while self.received == before:
            self.service._poller.wait(self.links.values(), 1)
            self.step()
        self.detectors.loop_read()

    def meters(self):
        """Bytes sent to the disk, and both ways through the centre's socket."""
        written = int(re.search(r"\nwrite_bytes: (\d+)", Path("/proc/self/io").read_text())[1])
        with socket.fromfd(self.links["centre"]._sock.fileno(), socket.AF_INET, socket.SOCK_STREAM) as twin:
            acked, received = struct.unpack_from(
                "2Q", twin.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 256), 120
            )
        return written, acked + received

    def cost_of(self, messages):
        before, rounds, began = self.meters(), self.service._unit.rounds, clock[0]
        for message in messages:
            self.send(*message)
        unit = self.service._unit
        assert unit.rounds - rounds >= (clock[0] - began) // 300 - 1
        assert not unit.problems.rejected, unit.problems.rejected
        written, carried = (after - first for after, first in zip(self.meters(), before, strict=True))
        return {"written": written, "carried": carried}


def readings(day, gap):
    chance = random.Random(day)
    for number in range(day * A_DAY, (day + 1) * A_DAY):
        delays = sorted(chance.uniform(0, 298) if gap == "random" else n * int(gap) for n in range(16))
        for delay, message in zip(delays, traffic(1, SIXTEEN, T0 + 300 * number, seed=number), strict=True):
            yield 300 * (number + 1) + 1 + delay, *message


def vehicles(first, until, gap):
    for number in range(round((until - first) / gap)):
        moment = first + number * gap
        yield moment, *frigate(T0 + moment, camera=SIXTEEN[number % 16])


def main(path, kind, *gaps):
    time.time = lambda: T0 + clock[0]
    site = Site(Path(path))
    if kind == "readings":
        site.cost_of(readings(0, 0))
        return [site.cost_of(readings(day, gap)) for day, gap in enumerate(gaps, 1)]
    site.send(0, *ONLINE)
    site.cost_of(vehicles(0, DAY + HOUR, 15))
    written = site.cost_of(vehicles(DAY + HOUR, DAY + HOUR + VEHICLE_HOURS * HOUR, 0.5))["written"]
    snapshot = (site.config.state_path / SNAPSHOT_FILE).stat().st_size
    return [{"written": written * 24 / VEHICLE_HOURS + snapshot}]


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
