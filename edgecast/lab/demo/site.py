"""A throw-away site on a broker: the real daemon, and a client that plays its detectors and the centre."""

import json
import queue
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from edgecast.engine.records import Reading
from edgecast.errors import EdgecastError
from edgecast.formats.endpoint import Address, parse_url
from edgecast.formats.payloads import ForecastMessage, ReadingMessage, as_time
from edgecast.formats.status import Status
from edgecast.formats.topics import Topics

TIMEOUT = 30


def _connected(address: Address, client_id: str) -> mqtt.Client:
    """With a clean session, which also ends any that the broker kept under this id."""
    transport = "websockets" if address.websocket else "tcp"
    client = mqtt.Client(CallbackAPIVersion.VERSION2, client_id, clean_session=True, transport=transport)  # type: ignore[arg-type]
    client.username_pw_set(address.username, address.password)
    client.ws_set_options(address.path)
    if address.tls:
        client.tls_set()
    answers: queue.Queue[mqtt.ReasonCode] = queue.Queue()  # type: ignore[name-defined]
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    try:
        client.connect(address.host, address.port)
        if isinstance(link := client.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        answer = answers.get(timeout=TIMEOUT / 3)
    except (OSError, queue.Empty) as error:
        raise EdgecastError(f"no broker answers at {address}: {str(error) or 'timed out'}") from None
    if answer.is_failure:
        client.loop_stop()
        raise EdgecastError(f"the broker at {address} refuses the connection: {answer}")
    return client


class DemoSite:
    """On leaving, the daemon is stopped, and its retained messages and session are taken off the broker."""

    def __init__(self, url: str, folder: Path, interval: int, detectors: Iterable[str]) -> None:
        self.topics = Topics(f"demo-{secrets.token_hex(3)}")
        self.database = folder / "state" / "edgecast.db"
        self.latest: dict[str, ForecastMessage] = {}
        self._url, self._folder, self._interval = url, folder, interval
        self._detectors = list(detectors)
        self._daemon_id = f"edgecast-{self.topics.site}"
        self._inbox: queue.Queue[mqtt.MQTTMessage] = queue.Queue()
        self._daemon: subprocess.Popen[bytes] | None = None
        self._online = False

    def __enter__(self) -> Self:
        self._client = _connected(parse_url(self._url), f"{self._daemon_id}-p")
        self._client.on_message = lambda _client, _data, message: self._inbox.put(message)
        self._client.subscribe([(self.topics.status, 0), (self.topics.forecasts, 0)])
        return self

    def start(self) -> None:
        config = self._folder / "edgecast.toml"
        # amqtt leaves an offer of MQTT 5 unanswered.
        config.write_text(
            f'site = "{self.topics.site}"\ntimezone = "UTC"\nstate_dir = "state"\nclock = "data"\n'
            f'interval = {self._interval}\n[broker]\nprotocol = "3.1.1"\n'
            f'url = {json.dumps(self._url, ensure_ascii=False)}\nclient_id = "{self._daemon_id}"\n',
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
            self._client.publish(self.topics.reading(reading.detector), msgspec.json.encode(message), 1)
        origin = as_time(readings[-1].start)
        self._wait(
            lambda: sum(message.origin >= origin for message in self.latest.values()) == len(self._detectors),
            "publish its forecasts",
        )

    def _wait(self, done: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not done():
            if time.monotonic() > deadline or (self._daemon and self._daemon.poll() is not None):
                log = (self._folder / "log").read_text(errors="replace").strip().splitlines()[-5:]
                raise EdgecastError("\n".join([f"the daemon did not {what}. Its log ends:", *log]))
            with suppress(queue.Empty):
                message = self._inbox.get(timeout=0.2)
                if message.topic == self.topics.status:
                    self._online = msgspec.json.decode(message.payload, type=Status).state == "online"
                else:
                    forecast = msgspec.json.decode(message.payload, type=ForecastMessage)
                    self.latest[forecast.detector] = forecast

    def __exit__(self, *_: object) -> None:
        if self._daemon:
            self._daemon.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._daemon.wait(TIMEOUT / 2)
            self._daemon.kill()
            self._daemon.wait()
        self._client.disconnect()
        self._client.loop_stop()
        with suppress(EdgecastError, RuntimeError):  # a broker that has gone cannot be tidied
            cleaner = _connected(parse_url(self._url), self._daemon_id)
            for topic in (self.topics.status, *(self.topics.forecast(d, "count") for d in self._detectors)):
                cleaner.publish(topic, b"", 1, retain=True).wait_for_publish(TIMEOUT / 6)
            cleaner.disconnect()
            cleaner.loop_stop()
