"""A real Mosquitto on loopback, and a client that plays detectors and the centre."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import paho.mqtt.client as mqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.support.command import ROOT


def wait_for(condition, what="the condition", timeout=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def program(name):
    folders = [os.environ.get("PATH", ""), "/usr/sbin", str(ROOT / ".tools" / "bin")]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def free_port():
    """A port below the range that the kernel hands out, so that it stays free while a broker is down."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 16
    while True:
        port = 12_000 + 1000 * worker + int.from_bytes(os.urandom(2)) % 1000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given:
            _given.add(port)
            return port


_given = set()


class Broker:
    """`with Broker(folder) as broker`. It can be stopped and started again on the same ports.

    `port` is plain and open to all. `lines` go into the config before it. `listener` holds the lines of a
    second listener, at `second_port`: "protocol websockets", certificates, a password file.
    """

    def __init__(self, folder, *lines, listener=None):
        self.port, self.second_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.folder = folder / f"broker-{self.port}"
        self.folder.mkdir()
        self.lines, self.listener = list(lines), listener
        self.process = None

    def start(self):
        lines = [
            f"user {getpass.getuser()}",
            # With this on, Mosquitto 2.0.20 queues nothing for a client that is away.
            f"per_listener_settings {'false' if self.listener is None else 'true'}",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            f"persistence_location {self.folder}/",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            *self.lines,
        ]
        if self.listener is not None:
            lines += [f"listener {self.second_port} 127.0.0.1", "socket_domain ipv4", "allow_anonymous true"]
            lines += self.listener
        (self.folder / "conf").write_text("\n".join(lines) + "\n")
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [program("mosquitto"), "-c", self.folder / "conf"], stdout=log, stderr=log
            )
        wait_for(lambda: self.process.poll() is not None or " running" in self.log, "Mosquitto")
        assert self.process.poll() is None, self.log
        return self

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


class Client:
    """`with Client(broker, "edgecast/#") as client`. What arrives is in `messages`, in order.

    With a `session` name, the broker keeps what comes while the client is away.
    """

    def __init__(self, broker, *filters, session=""):
        self.messages = []
        ready = threading.Event()
        self.mqtt = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, session, protocol=mqtt.MQTTv5)
        # With "retain as published", a message's flag is the sender's. A resumed session has had the
        # retained messages, and must not get them again.
        once = mqtt.SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
        options = mqtt.SubscribeOptions(qos=1, retainAsPublished=True, retainHandling=once)
        self.mqtt.on_connect = lambda client, *_: client.subscribe(
            [(f, options) for f in filters or ["none"]]
        )
        self.mqtt.on_subscribe = lambda *_: ready.set()
        self.mqtt.on_message = lambda _client, _data, message: self.messages.append(message)
        self.mqtt.on_socket_open = lambda _c, _d, sock: sock.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )
        kept = Properties(PacketTypes.CONNECT)
        kept.SessionExpiryInterval = 3600 if session else 0
        self.mqtt.connect("127.0.0.1", broker.port, clean_start=not session, properties=kept)
        self.mqtt.loop_start()
        assert ready.wait(60)

    def publish(self, topic, payload, **options):
        """Send bytes, text, or anything else as JSON, and wait until the broker has it."""
        self.publish_all([(topic, payload)], **options)

    def publish_all(self, messages, wait=True, **options):
        sent = [
            self.mqtt.publish(
                topic, body if isinstance(body, bytes | str) else json.dumps(body), 1, **options
            )
            for topic, body in messages
        ]
        for info in sent if wait else ():
            info.wait_for_publish(90)
            assert info.is_published()

    def received(self, pattern):
        """The JSON of the messages so far whose topic matches. An empty one only clears a topic."""
        return [
            json.loads(m.payload)
            for m in list(self.messages)
            if m.payload and mqtt.topic_matches_sub(pattern, m.topic)
        ]

    def wait(self, pattern, where=lambda message: True):
        """The latest such message for which `where` holds, once there is one."""
        found = wait_for(lambda: [m for m in self.received(pattern) if where(m)], f"a message on {pattern}")
        return found[-1]

    def close(self):
        self.mqtt.disconnect()
        self.mqtt.loop_stop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
