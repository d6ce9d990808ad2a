"""Made-up traffic, and a unit without its network that is played through time."""

import json
import sqlite3
import weakref
from contextlib import closing

import numpy as np

from edgecast.config import Config
from edgecast.daemon.unit import Unit
from edgecast.engine.records import Moment
from edgecast.mqtt.link import Message
from edgecast.problems import Problems
from tests.support.daemon import SITE, T0, reading

START = Moment(T0, 0)


def traffic(intervals, detectors=("a", "b"), start=T0, interval=300, seed=0):
    """Native messages, in order, with a daily wave and Poisson noise."""
    random = np.random.default_rng(seed)
    for instant in range(start, start + intervals * interval, interval):
        mean = 45 - 35 * np.cos(2 * np.pi * (instant % 86400) / 86400)
        for detector, count in zip(detectors, random.poisson(mean, len(detectors)).tolist(), strict=True):
            yield reading(detector, instant, count)


def logged_as(messages):
    """The starts and values that the `readings` view should hold for these counts."""
    return [(payload["start"], payload["count"]) for _, payload in messages]


class OfflineUnit(Unit):
    def __init__(self, folder, now=START, **keys):
        folder.mkdir(exist_ok=True)
        self.now = now
        keys = {"site": SITE, "timezone": "Europe/Berlin", "clock": "data", **keys}
        super().__init__(Config(state_dir=str(folder), **keys), Problems(), self.now)
        weakref.finalize(self, self.store.close)

    def query(self, sql):
        with closing(sqlite3.connect(f"{self.store.path.as_uri()}?mode=ro", uri=True)) as db:
            return db.execute(sql).fetchall()

    def play(self, messages):
        """One batch, as the service would take it. Says whether it was saved."""
        for topic, payload in messages:
            body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
            self.receive(Message(topic, body, False), self.now)
        self.now = Moment(self.now.wall + 1, self.now.steady + 1)
        self.advance(self.now)
        saved = self.commit(self.now)
        self.tidy_up()
        return saved

    def wait(self, seconds):
        """Let time pass, waking when the unit asks to."""
        while seconds > 0:
            step = min(self.advance(self.now) + 1e-3, seconds)
            self.now = Moment(self.now.wall + step, self.now.steady + step)
            seconds -= step
        self.advance(self.now)
        if self.schedule.due <= self.now.steady:
            self.commit(self.now)

    def deliver(self):
        """Empty the outbox, as a healthy link would."""
        while batch := self.outbox.after(0):
            self.outbox.remove(batch)
