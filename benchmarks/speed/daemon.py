"""The installed daemon behind a real Mosquitto."""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from benchmarks.speed.inputs import A_DAY, PLAN, detectors
from benchmarks.speed.processes import UNIT_EDGECAST, UNIT_PYTHON, cost_of, cpu_seconds
from benchmarks.speed.table import Line, duration, megabytes
from edgecast.config import load_config
from edgecast.engine.records import Reading
from edgecast.engine.site import Engine
from edgecast.formats.model_file import load_model
from tests.support.broker import Broker, Client, wait_for
from tests.support.certificates import Authority
from tests.support.daemon import SITE, T0, Daemon
from tests.support.site import traffic

SIXTEEN = detectors(16)
LAST_FORECAST = f"edgecast/{SITE}/forecast/{SIXTEEN[-1]}/count"  # a round goes out in order of name
PAUSE = 0.01  # before a timed message, so that all that came before it has been dealt with
TIMED = 400


def memory(folder):
    river = cost_of(sys.executable, "-c", "import river.time_series").peak
    with (
        site(folder, tls=True, holidays="DE-NW", extra=PLAN) as (broker, daemon),
        Subscriber(broker, LAST_FORECAST) as client,
    ):
        client.play(range(A_DAY + 10))
        first_day = daemon.peak_memory()
        client.play(range(A_DAY + 10, 4 * A_DAY - 10))
        peak = daemon.peak_memory()
        daemon.kill()
        daemon.start()
        client.play(range(4 * A_DAY - 10, 4 * A_DAY + 10))
        peak = max(peak, daemon.peak_memory())
    peer, met = f"importing River: {megabytes(river)}", peak <= min(60e6, river / 2)
    yield Line(
        "Peak RSS, 16 detectors, TLS, 2 groups, 2 alerts",
        megabytes(peak),
        peer,
        peak / river,
        "60 MB, and 0.5×",
        met,
    )

    plain = _peak_of_a_day(folder, SIXTEEN)
    each = (_peak_of_a_day(folder, detectors(100)) - plain) / (100 - len(SIXTEEN)) / 1e6
    yield Line("Each further detector, up to 100", f"{each:.2f} MB", target="under 0.25 MB", met=each < 0.25)
    yield Line("The TLS link's share", megabytes(first_day - plain))


def _peak_of_a_day(folder, names):
    last = f"edgecast/{SITE}/forecast/{names[-1]}/count"
    with site(folder, holidays="DE-NW", extra=PLAN) as (broker, daemon), Subscriber(broker, last) as client:
        client.play(range(A_DAY + 10), names)
        return daemon.peak_memory()


def throughput(folder):
    messages = list(traffic(2 * A_DAY, SIXTEEN))

    def rate(process, broker, sent, answers):
        with Client(broker, answers) as client:
            before = cpu_seconds(process)
            client.publish_all(sent)
            wait_for(lambda: len(client.messages) >= len(sent), timeout=300)
            return len(sent) / (cpu_seconds(process) - before)

    with site(folder, extra=PLAN) as (broker, daemon):
        ours = rate(daemon.process, broker, messages, f"edgecast/{SITE}/forecast/#")
        for version in ("5", "3.1.1"):
            with _relay(broker, version) as relay:
                theirs = rate(relay, broker, [("in", payload) for _, payload in messages], "out")
            peer, ratio = f"paho relay, MQTT {version}: {theirs:,.0f}", ours / theirs
            yield Line("Readings a CPU second", f"{ours:,.0f}", peer, ratio, "at least 0.5×", ratio >= 0.5)


def latency(folder):
    ours, relayed, steps = [], [], []
    with (
        site(folder, extra=PLAN) as (broker, daemon),
        _relay(broker, "5", daemon.folder / "relay.db"),
        Subscriber(broker, LAST_FORECAST, "out") as client,
    ):
        engine = Engine(load_config(daemon.config).settings(), load_model())
        for number in range(A_DAY + TIMED):
            *early, last = messages = _interval(number)
            pause = PAUSE * (number >= A_DAY)
            client.publish_all(early)
            ours.append(client.round_trip(last, pause))
            relayed.append(client.round_trip(("in", last[1]), pause))
            steps.append(_step(engine, number, messages, pause))
    for percentile in (50, 99):
        delay, relay, step = (np.percentile(times[A_DAY:], percentile) for times in (ours, relayed, steps))
        peer = f"2 × relay's {duration(relay)} + engine's step {duration(step)}"
        ratio = delay / (2 * relay + step)
        what = f"Last reading to last forecast, p{percentile}"
        yield Line(what, duration(delay), peer, ratio, "at most 1×", ratio <= 1)


def idle(folder):
    seconds = 10
    with site(folder, clock="system") as (broker, daemon), Subscriber(broker, LAST_FORECAST) as client:
        now = int(time.time() - T0) // 300
        client.play(range(now - 3, now))
        time.sleep(1)
        before = cpu_seconds(daemon.process)
        time.sleep(seconds)
        share = (cpu_seconds(daemon.process) - before) / seconds
    yield Line("Share of a core", f"{share:.3%}", target="under 0.2%", met=share < 0.002)


class Subscriber(Client):
    """Sleeps until a message comes, as polling would take the core from what is being timed."""

    def __init__(self, broker, *filters):
        super().__init__(broker, *filters)
        self._arrivals = SimpleQueue()
        self.mqtt.on_message = lambda *_: self._arrivals.put(time.perf_counter())

    def round_trip(self, message, pause=0):
        time.sleep(pause)
        self._drop_repeats()
        began = time.perf_counter()
        self.publish_all([message], wait=False)
        return self.arrival() - began

    def _drop_repeats(self):
        while not self._arrivals.empty():  # as after a restart
            self._arrivals.get()

    def arrival(self):
        return self._arrivals.get(timeout=120)

    def send(self, messages):
        """An interval's. It waits for the answer."""
        self._drop_repeats()
        self.publish_all(messages, wait=False)
        self.arrival()

    def play(self, numbers, names=SIXTEEN):
        for number in numbers:
            self.send(_interval(number, names))


def _interval(number, names=SIXTEEN):
    return list(traffic(1, names, T0 + 300 * number, seed=number))


def _step(engine, number, messages, pause):
    """Seconds for the reading that closes the interval."""
    pairs = zip(SIXTEEN, messages, strict=True)
    *early, last = (Reading(name, T0 + 300 * number, float(body["count"])) for name, (_, body) in pairs)
    for reading in early:
        engine.add(reading)
    time.sleep(pause)
    began = time.perf_counter()
    engine.add(last)
    rounds = engine.drain().rounds  # the forecasting is put off until here
    seconds = time.perf_counter() - began
    assert rounds or not pause
    return seconds


@contextmanager
def site(folder, tls=False, command=(UNIT_EDGECAST,), **keys):
    folder = Path(tempfile.mkdtemp(dir=folder))
    broker = Broker(folder)
    if tls:
        authority = Authority(folder, "authority")
        certificate, key = authority.issue("centre")
        broker.listener = [f"certfile {certificate}", f"keyfile {key}"]
        keys["centre"] = {"url": f"mqtts://127.0.0.1:{broker.second_port}", "ca_file": authority.file}
    with broker:
        daemon = Daemon(folder, broker.url, **keys)
        daemon.command = command
        with daemon:
            yield broker, daemon


@contextmanager
def _relay(broker, *arguments):
    command = [UNIT_PYTHON, "-P", Path(__file__).with_name("relay.py"), str(broker.port), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            assert relay.stdout.readline()
            yield relay
        finally:
            relay.kill()
