"""A throw-away site on a broker: the real daemon, and a client that plays its detectors and the centre."""

import json
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from edgecast.engine.plan import UNUSUAL, Alert, Group
from edgecast.engine.records import Reading
from edgecast.errors import EdgecastError
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.endpoint import Endpoint
from edgecast.formats.payloads import ForecastMessage, ReadingMessage, as_time
from edgecast.formats.status import Status
from edgecast.formats.topics import Topics
from edgecast.mqtt.link import Down, Link, Message, Poller, Session

TIMEOUT = 30


class DemoSite:
    """On leaving, the daemon is stopped, and its retained messages and session are taken off the broker."""

    def __init__(
        self, url: str, folder: Path, interval: int, group: Group, alert: Alert, suffix: str = ""
    ) -> None:
        self.topics = Topics(f"demo-{secrets.token_hex(3)}{suffix}")
        self.database = folder / "state" / "edgecast.db"
        self.latest: dict[str, ForecastMessage] = {}
        self.group, self.alert = group, alert
        self._alerts: list[AlertMessage] = []
        self._broker = Endpoint(url, protocol="3.1.1")  # amqtt leaves an offer of MQTT 5 unanswered
        self._folder, self._interval = folder, interval
        self._series = [*group.members, group.name]
        self._daemon_id = f"edgecast-{self.topics.site}"
        self._poller = Poller()
        self._daemon: subprocess.Popen[bytes] | None = None
        self._online = False

    def __enter__(self) -> Self:
        filters = [self.topics.status, self.topics.forecasts, self.topics.alerts]
        self._connect(Session(f"{self._daemon_id}-p", filters))
        return self

    def start(self) -> None:
        config = self._folder / "edgecast.toml"
        config.write_text(
            f'site = "{self.topics.site}"\ntimezone = "UTC"\nstate_dir = "state"\nclock = "data"\n'
            f'interval = {self._interval}\n[broker]\nprotocol = "{self._broker.protocol}"\n'
            f'url = {json.dumps(self._broker.url, ensure_ascii=False)}\nclient_id = "{self._daemon_id}"\n'
            f'[[group]]\nname = "{self.group.name}"\nmembers = {json.dumps(self.group.members)}\n'
            f'[[alert]]\nname = "{self.alert.name}"\ndetector = "{self.group.name}"\nquantity = "count"\n'
            f"above = {self.alert.threshold.value}\n",
            encoding="utf-8",
        )
        with (self._folder / "log").open("wb") as log:
            command = [sys.executable, "-P", "-m", "edgecast", "run", "--config", str(config)]
            self._daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._wait(lambda: self._online, "come online")

    def play(self, readings: list[Reading]) -> None:
        """Publish them, and wait for the forecasts that follow the last."""
        for reading in readings:
            message = ReadingMessage(as_time(reading.start), round(reading.count or 0))
            self._publish(self.topics.reading(reading.detector), msgspec.json.encode(message))
        origin = as_time(readings[-1].start)
        self._wait(
            lambda: sum(message.origin >= origin for message in self.latest.values()) == len(self._series),
            "publish its forecasts",
        )

    def take_alerts(self) -> list[AlertMessage]:
        """Those that have come since the last call."""
        self._receive(0)
        taken, self._alerts = self._alerts, []
        return taken

    def _connect(self, session: Session) -> None:
        self._link = Link(self._broker, session, self._poller)
        while not self._link.connected:
            self._receive()

    def _publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        while not self._link.free_slots:
            self._receive()
        self._link.publish(topic, payload, retain)

    def _receive(self, timeout: float = 0.2) -> None:
        self._poller.wait([self._link], timeout)
        for event in self._link.poll(time.monotonic()):
            if isinstance(event, Down):
                address = self._broker.address
                raise EdgecastError(f"no broker answers at {address}, or it refuses: {event.reason}")
            if isinstance(event, Message) and event.topic == self.topics.status:
                self._online = msgspec.json.decode(event.payload, type=Status).state == "online"
            elif isinstance(event, Message) and event.topic.startswith(self.topics.alert("")):
                self._alerts.append(msgspec.json.decode(event.payload, type=AlertMessage))
            elif isinstance(event, Message) and event.topic.startswith(self.topics.forecasts.rstrip("#")):
                forecast = msgspec.json.decode(event.payload, type=ForecastMessage)
                self.latest[forecast.detector] = forecast
        self._link.acknowledge()

    def _wait(self, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not done():
            if time.monotonic() > deadline or (self._daemon and self._daemon.poll() is not None):
                log = (self._folder / "log").read_text(errors="replace").strip().splitlines()[-5:]
                raise EdgecastError("\n".join([f"the daemon did not {what}. Its log ends:", *log]))
            self._receive()

    def __exit__(self, *_: object) -> None:
        self._link.close()
        if self._daemon:
            self._daemon.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._daemon.wait(TIMEOUT / 2)
            self._daemon.kill()
            self._daemon.wait()
        with suppress(EdgecastError):  # a broker that has gone cannot be tidied
            self._connect(Session(self._daemon_id))  # a clean session, which ends the daemon's
            topics = [self.topics.status, self.topics.alert(self.alert.name)]
            for name in self._series:
                topics += [self.topics.forecast(name, "count"), self.topics.alert(f"{UNUSUAL}/{name}")]
            for topic in topics:
                self._publish(topic, b"", retain=True)
            self._link.close(linger=TIMEOUT / 6)
