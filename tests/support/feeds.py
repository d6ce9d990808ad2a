"""Vendors' messages, and a unit's sources run on made-up clocks."""

import json
import tomllib

import msgspec

from edgecast.engine.records import Moment
from edgecast.engine.settings import Settings
from edgecast.sources import Source, SourceReader
from tests.support.daemon import T0

FRIGATE = '[[source]]\npreset = "frigate"\n'
AXIS = '[[source]]\npreset = "axis"\n'
COUNTER = """
[[source]]
kind = "counter"
topic = "loop/{loop}"
detector = "{loop}"
time = "t"
count = "n"
reset = "boot"
modulus = 65536
"""
ONLINE = "frigate/available", "online"
AXIS_ONLINE = "axis/0000AA11BB22/event/connection", {"connected": True}
AXIS_DETECTOR = "0000AA11BB22-Device1Scenario2"


def frigate(time, id=None, type="end", **fields):
    after = {"id": id or f"{time}-qq71zx", "camera": "north", "label": "car", "entered_zones": ["inbound"]}
    after |= {"position_changes": 2, "start_time": time - 4.7, "end_time": time if type == "end" else None}
    return "frigate/events", {"type": type, "after": after | fields}


def axis(time, cars, trucks=0, people=0, reset="2026-03-09T23:00:00Z"):
    totals = {"total": cars + trucks + people, "totalCar": cars, "totalTruck": trucks, "totalHuman": people}
    data = {"resetTime": reset} | {key: str(total) for key, total in totals.items()}
    topic = "axis/0000AA11BB22/event/tns:axis/CameraApplicationPlatform/ObjectAnalytics/Device1Scenario2"
    return topic, {"timestamp": round(time * 1000), "message": {"data": data}}


def counter(time, total, loop="a", **fields):
    return f"loop/{loop}", {"t": time, "n": total, **fields}


def sources(text):
    return msgspec.convert(tomllib.loads(text)["source"], tuple[Source, ...])


class Unit:
    """`time` is the true time. The unit's wall clock is `wrong_by` seconds ahead of it."""

    def __init__(self, text, time=T0, wrong_by=0, interval=300, clock="system", **settings):
        self.sources = sources(text)
        self.settings = Settings(interval, (1,), clock=clock, **settings)
        self.time, self.wrong_by = time, wrong_by
        self.rows, self.readings, self.rejections, self.losses = {}, [], [], []
        self.boot()
        self.link_up()

    @property
    def now(self):
        return Moment(self.time + self.wrong_by, self.time - self._booted)

    def boot(self):
        """Start from what was committed, with the link not yet up."""
        self._booted = self.time - 17
        self.start()

    def start(self):
        self.reader = SourceReader(self.sources, self.settings, self.rows.items(), self.now)

    def link_up(self):
        self.reader.link_up(self.now)
        self._commit()

    def link_down(self):
        self.reader.link_down(self.now)
        self._commit()

    def restart(self, down=1, clean=True, queued=()):
        if clean:
            self.link_down()
        self.time += down
        self.start()
        for message in queued:
            self.send(message)
        self.link_up()

    def send(self, message, at=None, retained=False):
        """The last outcome."""
        if at is not None:
            self.run_until(at)
        topic, body = message
        payload = (
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body)).encode()
        )
        outcomes = self.reader.receive(topic, payload, retained, self.now)
        for outcome in outcomes:
            self.readings += outcome.readings
            self.rejections += [outcome.rejected] if outcome.rejected else []
            self.losses += outcome.losses
        self._commit()
        return outcomes[-1] if outcomes else None

    def run_until(self, time):
        """Wake only when asked to, as the daemon does."""
        assert time >= self.time
        while (wait := self.reader.wait(self.now)) is not None and self.time + wait <= time:
            self.time += wait + 0.001
            self._commit()
        self.time = max(self.time, time)

    def _commit(self):
        self.readings += self.reader.advance(self.now)
        for key, row in self.reader.changes().items():
            if row is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = row

    def counts(self, detector=None):
        """The latest count by minutes after T0; a partial one as a string, like "3+"."""
        return {
            (r.start - T0) // 60: f"{r.count:g}+" if r.partial else r.count
            for r in self.readings
            if detector in (None, r.detector)
        }
