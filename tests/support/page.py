"""The real `edgecast centre` for its page and metrics, and the messages of units that are made up."""

import re
import subprocess
import time
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlencode

from edgecast.formats.topics import Topics
from tests.support.broker import wait_for
from tests.support.command import EDGECAST
from tests.support.daemon import stamp

HOUR = 3600


def status(site, **keys):
    """As release 0.1.0 sends it, unless keys are added."""
    accuracy = {"count": {"mae": 4.0, "skill_last": 0.25, "skill_weekly": 0.3, "coverage": 0.8}}
    body = {"schema": 1, "site": site, "state": "online", "version": "0.1.0", "model": "shipped"}
    body |= {"time": stamp(time.time()), "interval": HOUR, "data_age": 5, "detector_count": 2, "accepted": 9}
    return Topics(site).status, body | {"accuracy": accuracy} | keys


def forecast(site, detector, origin, observed, value=50, step=None, **keys):
    """`value` an hour ahead and one more two hours ahead, with bands of 10 either side."""
    steps = [
        {"horizon": h, "start": stamp(origin + h * HOUR), "value": at, "low": at - 10, "high": at + 10}
        | (step or {})
        for h, at in ((1, value), (2, value + 1))
    ]
    body = {"schema": 1, "site": site, "detector": detector, "quantity": "count", "interval": HOUR}
    body |= {"origin": stamp(origin), "observed": observed, "quality": "ok", "forecasts": steps}
    return Topics(site).forecast(detector, "count"), body | keys


def alert(site, name, detector, state, at):
    body = {"schema": 1, "site": site, "name": name, "state": state, "time": stamp(at), "since": stamp(at)}
    body |= {"detector": detector, "quantity": "count", "observed": 70, "usual": 40, "above": 65}
    return Topics(site).alert(name), body | {"previous": "active" if state == "clear" else "clear"}


class Page:
    """`with Page(folder, broker) as page` waits until the centre has subscribed."""

    def __init__(self, folder, broker, *options):
        self.store, self._log = folder / "store", folder / "centre.log"
        self._options = ["--url", broker.url, "--store", self.store, "--listen", "127.0.0.1:0", *options]

    def __enter__(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen([EDGECAST, "centre", *self._options], stderr=log)
        wait_for(lambda: "connected to" in self._log.read_text() or self.process.poll() is not None)
        found = re.search(r"the page is at (http://(.*)/)", self._log.read_text())
        assert found, self._log.read_text()
        self.url, self.address = found.groups()
        return self

    def get(self, path, method="GET", headers=None, **query):
        connection = HTTPConnection(self.address, timeout=60)
        try:
            connection.request(method, f"/{path}?{urlencode(query)}", headers=headers or {})
            answer = connection.getresponse()
            text = answer.read().decode(errors="replace")
            return SimpleNamespace(status=answer.status, headers=answer.headers, text=text)
        finally:
            connection.close()

    def feed(self, client, messages):
        """Publish them, and wait until they are in the copies."""

        def counts():
            text = self.get("metrics").text
            time.sleep(0.1)
            return [float(n) for n in re.findall(r"(?m)^edgecast_centre_(?:received|waiting)\w+ (.*)", text)]

        before, _ = counts()
        client.publish_all(messages := list(messages))
        wait_for(lambda: counts() == counts() == [before + len(messages), 0], "the copies")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self._log.read_text(), self._log.read_text()
