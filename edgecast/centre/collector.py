"""The centre's loop: take messages, commit them to the inbox, acknowledge, and move them into the copies."""

import signal
import sqlite3
import threading
import time
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from edgecast.centre.copy import Limits, keep
from edgecast.centre.folders import folder_of
from edgecast.centre.inbox import Inbox
from edgecast.clock import clocks
from edgecast.engine.durations import DAY
from edgecast.engine.records import Moment
from edgecast.errors import EdgecastError, Rejected
from edgecast.formats.endpoint import Endpoint
from edgecast.formats.status import STATUS_FILE, read_status
from edgecast.formats.topics import Topics, id_fault, matches
from edgecast.monitor.fleet import MAX_UNITS, FleetState
from edgecast.monitor.view import UnitView
from edgecast.mqtt.link import Down, Link, Message, Poller, Session, Up
from edgecast.problems import Problems, log
from edgecast.store.folder import DATABASE_FILE, replacing
from edgecast.systemd import SystemdNotifier

_ALL = Topics("+")
FILTERS = [_ALL.status, _ALL.alerts, _ALL.corrections, _ALL.forecasts, _ALL.backlog, _ALL.batches]
_LIVE = ("status", "alert/", "forecast/", "batch/forecast")
GATHER = 1  # seconds for which a site's messages are gathered, so that a round is one transaction
RETRY = 3  # seconds after a fault of the disk
SLICE = 0.2  # seconds of work on the copies, after which the broker has its turn
MOST_UNSAVED = 500  # messages; half of what the broker may send ahead
_FAULTS = (sqlite3.Error, OSError, EdgecastError)


class CollectorHealth(NamedTuple):
    connected: bool  # if not, all that is shown may be out of date
    problems: dict[str, str]  # a sentence for each, by kind
    received: int  # messages since the start
    rejected: int
    waiting: int  # acknowledged, and not yet in a copy


@dataclass
class _Waiting:
    due: float  # steady clock
    messages: int = 0
    fault: str | None = None


class Collector:
    """`views`, `view`, `health` and `database_of` may be called from any thread."""

    def __init__(self, endpoint: Endpoint, store: Path, patterns: Sequence[str], limits: Limits) -> None:
        store.mkdir(parents=True, exist_ok=True)
        self.store, self._patterns, self._limits = store, patterns, limits
        self._problems, self._poller, self._lock = Problems(), Poller(), threading.Lock()
        self._inbox = Inbox(store, patterns, self._problems)
        self._link = Link(endpoint, Session(self._inbox.client_id, FILTERS, persistent=True), self._poller)
        self._fleet, self._sites = FleetState(patterns), set[str]()
        self._received = 0
        self._unsaved: list[tuple[str, Message]] = []
        self._waiting: dict[str, _Waiting] = {}
        self._recount, self._retry_at = True, 0.0
        self._load_statuses()
        self._had_session = bool(self._sites)
        self._health = CollectorHealth(False, {}, 0, 0, 0)

    def views(self) -> list[UnitView]:
        """Worst first."""
        with self._lock:
            return self._fleet.views(clocks())

    def view(self, site: str) -> UnitView | None:
        with self._lock:
            return self._fleet.view(site, clocks())

    def health(self) -> CollectorHealth:
        return self._health

    def database_of(self, site: str) -> Path:
        """It may not exist yet."""
        return folder_of(self.store, site) / DATABASE_FILE

    def run(self, signals: Set[int]) -> None:
        self._poller.wake_on_signals()
        notifier = SystemdNotifier()
        notifier.send("READY=1")
        while not {signal.SIGTERM, signal.SIGINT} & signals:
            notifier.feed_watchdog(time.monotonic())
            self._poller.wait([self._link], self.step(clocks()))
        self._link.close(linger=1)
        deadline = time.monotonic() + 10  # the rest waits in the inbox for the next start
        while time.monotonic() < deadline and any(not one.fault for one in self._waiting.values()):
            self._store(clocks()._replace(steady=time.monotonic() + RETRY + GATHER))

    def step(self, now: Moment) -> float:
        """Returns the seconds for which nothing is due."""
        for event in self._link.poll(now.steady):
            if isinstance(event, Message):
                self._receive(event, now)
            elif isinstance(event, Up):
                self._on_up(event)
            elif isinstance(event, Down):
                self._unsaved = []  # they were not acknowledged, so the broker sends them again
                self._problems.report("broker", f"{self._link.endpoint.address}: {event.reason}")
        if now.steady >= self._retry_at and (not self._link.has_more or len(self._unsaved) >= MOST_UNSAVED):
            self._store(now)
        problems, waiting = self._problems, self._waiting.values()
        counts = self._received, problems.rejected.total(), sum(one.messages for one in waiting)
        self._health = CollectorHealth(self._link.up, problems.current(), *counts)
        due = min((one.due for one in waiting), default=now.steady + 1)
        return min(max(due, self._retry_at) - time.monotonic(), 1)

    def _on_up(self, up: Up) -> None:
        log.info("connected to %s", self._link.endpoint.address)
        self._problems.clear("broker")
        if up.refused:
            self._problems.report(
                "subscription", f"the broker refuses a subscription to {', '.join(up.refused)}"
            )
        else:
            self._problems.clear("subscription")
        if self._had_session and not up.session_present:
            text = "the broker had no session for this collector, so the copies lack what was sent meanwhile"
            self._problems.report("session", text, DAY)
        self._had_session = True

    def _receive(self, message: Message, now: Moment) -> None:
        _, site, rest = message.topic.split("/", 2)
        if not matches(site, self._patterns):
            return
        self._received += 1
        if site not in self._sites:
            if fault := id_fault(site) or (len(self._sites) >= MAX_UNITS and f"is past the {MAX_UNITS:,}th"):
                self._problems.reject(message.topic, Rejected("bad_site", f"the site {fault}"))
                return
            self._sites.add(site)
        self._unsaved.append((site, message))
        if rest.startswith(_LIVE):
            with self._lock:
                self._fleet.receive(message, now)

    def _store(self, now: Moment) -> None:
        try:
            if self._recount:
                self._waiting = {site: _Waiting(0, count) for site, count in self._inbox.waiting().items()}
                self._recount = False
            if self._unsaved:
                self._inbox.add(self._unsaved)
                for site, _ in self._unsaved:
                    self._waiting.setdefault(site, _Waiting(now.steady + GATHER)).messages += 1
                self._unsaved = []
            self._link.acknowledge()
            self._link.flush()
            self._fill_copies(now)
        except sqlite3.Error as error:
            self._problems.report(
                "disk", f"cannot write in {self.store}: {error}; the broker holds what comes"
            )
            self._inbox.recover_from(error)
            self._recount, self._retry_at = True, now.steady + RETRY
        else:
            self._problems.clear("disk")

    def _fill_copies(self, now: Moment) -> None:
        done, deadline = {}, time.monotonic() + SLICE
        for site in [site for site, one in self._waiting.items() if one.due <= now.steady]:
            waiting, (messages, last) = self._waiting.pop(site), self._inbox.page(site)
            try:
                self._keep(site, messages, now)
            except _FAULTS as error:
                waiting.due, waiting.fault = now.steady + RETRY, str(error)
            else:
                done[site], waiting.fault = last, None
                waiting.messages = waiting.messages - len(messages) if messages else 0
            if waiting.messages:
                self._waiting[site] = waiting  # last in the order, so that each has its turn
            if time.monotonic() > deadline:
                break
        if done:
            self._inbox.remove(done)
        if failing := next(((site, one.fault) for site, one in self._waiting.items() if one.fault), None):
            self._problems.report(
                "copy", "cannot write the copy of {}: {}; its messages wait".format(*failing)
            )
        else:
            self._problems.clear("copy")

    def _keep(self, site: str, messages: Sequence[Message], now: Moment) -> None:
        folder, status_topic = folder_of(self.store, site), Topics(site).status
        if any(message.payload for message in messages):
            folder.mkdir(exist_ok=True)
        if logged := [message for message in messages if message.payload and message.topic != status_topic]:
            keep(folder, logged, self._limits, now.wall, self._problems)
        if any(message.topic == status_topic for message in messages):
            if (view := self.view(site)) and view.status:
                with replacing(folder / STATUS_FILE, durable=False) as file:
                    file.write(msgspec.json.encode(msgspec.structs.replace(view.status, site=site)))
            else:
                (folder / STATUS_FILE).unlink(missing_ok=True)

    def _load_statuses(self) -> None:
        """So that a unit that is gone stays on the page, even if the broker has forgotten it."""
        for path in self.store.glob(f"*/{STATUS_FILE}"):
            with suppress(EdgecastError, OSError):
                if (status := read_status(path.parent)) and matches(status.site, self._patterns):
                    self._sites.add(status.site)
                    message = Message(Topics(status.site).status, msgspec.json.encode(status), retained=True)
                    self._fleet.receive(message, clocks())
