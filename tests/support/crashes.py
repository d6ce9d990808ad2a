"""kill -9 at seeded moments under load, set against a run that was left alone."""

import random
import time
from typing import NamedTuple

from tests.support.broker import Broker, Client
from tests.support.daemon import BACKLOG, LIVE, Daemon
from tests.support.site import traffic


class Run(NamedTuple):
    readings: list
    forecasts: list
    delivered: dict  # by what identifies a message
    repeats: int
    slowest_start: float


def run_with_kills(folder, kills, intervals, detectors, seed=0):
    folder.mkdir()
    messages = list(traffic(intervals, [f"d{number}" for number in range(detectors)], seed=seed))
    chance = random.Random(seed)
    cuts = sorted(chance.sample(range(2 * detectors, len(messages)), kills))
    slowest = 0
    with (
        Broker(folder) as broker,
        Client(broker, LIVE, BACKLOG) as client,
        # The grace period would let a slow machine change the result.
        Daemon(folder, broker.url, backlog_rate=10_000, grace=3600) as daemon,
    ):
        sent = 0
        for cut in cuts:
            client.publish_all(messages[sent:cut], wait=False)
            sent = cut
            time.sleep(chance.uniform(0, 0.06))  # the moment of the kill, not a wait
            daemon.kill()
            began = time.monotonic()
            if chance.random() < 0.2:  # in the middle of starting up
                daemon.start(online=False)
                time.sleep(chance.uniform(0, 0.6))
            else:
                daemon.start()
                slowest = max(slowest, time.monotonic() - began)
        client.publish_all(messages[sent:])
        daemon.wait_status(lambda status: status["state"] == "online")
        daemon.wait_readings(len(messages))

        def delivered():
            return {(m["detector"], m["origin"]): m for m in client.received("#")}

        daemon.wait(lambda: len(client.messages) >= len(messages) and len(delivered()) == len(messages))
        unique = delivered()
        assert all(unique[m["detector"], m["origin"]] == m for m in client.received("#")), "a repeat differs"
        views = (sorted(daemon.query(f"SELECT * FROM {view}")) for view in ("readings", "forecasts"))
        return Run(*views, unique, len(client.messages) - len(unique), slowest)
