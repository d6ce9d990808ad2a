"""The daemon's loop: take messages, commit, acknowledge, publish. All state belongs to this one thread."""

import signal
import time
from math import inf
from pathlib import Path

from edgecast import __version__
from edgecast.clock import clocks
from edgecast.config import load_config
from edgecast.daemon.control.editor import Editor
from edgecast.daemon.control.server import ControlServer
from edgecast.daemon.inflow import Inflow
from edgecast.daemon.links import check_access, make_links
from edgecast.daemon.plans import PlanKeeper
from edgecast.daemon.unit import Unit
from edgecast.daemon.uplink.publisher import ForecastPublisher
from edgecast.daemon.uplink.queue import QueuePublisher
from edgecast.daemon.uplink.reporter import StatusReporter
from edgecast.engine.records import Moment
from edgecast.errors import UsageError
from edgecast.formats.site_plan import PLAN_KEYS
from edgecast.mqtt.dots import DotProbe
from edgecast.mqtt.link import Down, Link, Message, Poller, PubAck, Up
from edgecast.problems import Problems, log
from edgecast.store import folder
from edgecast.systemd import SystemdNotifier

LONGEST_SLEEP = 2
STOP_TIMEOUT = 3


class Service:
    def __init__(self, config_path: Path, signals: set[int]) -> None:
        """`signals` gathers those that the process has been sent."""
        config = load_config(config_path)
        try:
            check_access(config)
        except UsageError as error:
            raise UsageError(f"{config_path}: {error}") from None
        folder.lock(config.state_path)
        self._config_path, self._config, self._signals = config_path, config, signals
        self._problems, self._poller, self._notifier = Problems(), Poller(), SystemdNotifier()
        self._plans = plans = PlanKeeper(config, self._problems)
        self._unit = unit = Unit(plans.config, self._problems, clocks(), self._notifier.still_starting)
        now = clocks()
        unit.loses_dots = DotProbe(config.broker, unit.topics.probe)
        self._links = make_links(unit, plans.filters, self._poller)
        self._broker = self._links["broker"]
        self._inflow = Inflow(unit, self._broker, now)
        self._uplink = self._links.get("centre", self._broker)
        self._publisher = ForecastPublisher(
            config, self._unit.settings, self._unit.outbox, self._uplink, self._problems
        )
        self._queues = [
            QueuePublisher(unit.alert_queue, self._uplink, self._problems),
            # Corrections follow the forecasts that they correct.
            QueuePublisher(
                unit.corrections.queue, self._uplink, self._problems, lambda: unit.outbox.messages > 0
            ),
        ]
        self._reporter = StatusReporter(self._unit, self._publisher, self._links, plans, self._notifier, now)
        self._control = ControlServer(config.state_path, Editor(self._unit))

    def run(self) -> None:
        self._poller.wake_on_signals()
        log.info("edgecast %s: site %s, model %s", __version__, self._config.site, self._unit.model.name)
        self._notifier.send("READY=1")
        while not self._signals & {signal.SIGTERM, signal.SIGINT}:
            if signal.SIGHUP in self._signals:
                self._signals.remove(signal.SIGHUP)
                self._reload()
            wait = self._step(clocks())
            self._notifier.feed_watchdog(time.monotonic())
            self._control.step()
            self._poller.wait(
                [*self._links.values(), self._control], min(wait, self._notifier.period, LONGEST_SLEEP)
            )
        self._stop()

    def _step(self, now: Moment) -> float:
        """Returns the seconds for which nothing is due."""
        unit, inflow = self._unit, self._inflow
        changed = [self._handle_events(name, link, now) for name, link in self._links.items()]
        inflow.follow_queue(now)
        if self._reporter.state == "starting" and self._broker.up and not inflow.draining:
            self._reporter.state = "online"
            changed.append(True)
        # Only here, since it acknowledges every message that the link has brought.
        if self._plans.take(self._settle_readings):
            self._use_plan()
        if self._uplink is not self._broker:
            self._uplink.acknowledge()
        held_for = inflow.held_for(now)
        wait = held_for if held_for > 0 else unit.advance(now)
        unit.collect(now)
        pressed = now.steady >= inflow.ack_time
        # A small window fills several times in a round, so it gets the cheaper write.
        stashed = pressed and now.steady < unit.schedule.due < inf and self._broker.window.is_known
        stashed = stashed and unit.stash_ahead(now)
        flooded = self._broker.window.flooded or (pressed and inflow.draining)
        committing = not stashed and now.steady >= self._commit_time() and not unit.stash(now, flooded)
        if committing:
            unit.commit(now)
        if any(changed) or self._reporter.window_was_full:
            self._reporter.update(now, at_once=True)
        wait = min(wait, self._send(now))
        saved = stashed or unit.schedule.due == inf
        # While a queue comes, what needs no write waits too: else the window would always look full.
        if (saved and (pressed or committing or not inflow.draining)) or (pressed and unit.store.failing):
            self._broker.acknowledge()
        if committing:
            for link in self._links.values():
                link.flush()
            unit.tidy_up()
        inflow.check_for_data(now)
        due = min(self._commit_time(), inflow.ack_time)
        return min(wait, self._reporter.update(now), inflow.wait(now), due - now.steady)

    def _send(self, now: Moment, backlog: bool = True) -> float:
        wait = self._publisher.send(now, self._broker.has_more, backlog)
        return min(wait, *(queue.send(now) for queue in self._queues))

    def _commit_time(self) -> float:
        due = self._unit.schedule.due
        return due if due == inf or self._unit.store.failing else min(due, self._inflow.ack_time)

    def _handle_events(self, name: str, link: Link, now: Moment) -> bool:
        """Handle what a link has brought, and say whether it came up."""
        came_up = False
        for event in link.poll(now.steady):
            if isinstance(event, Message) and event.topic == self._plans.topic:
                if link is self._uplink:  # a [[source]] with a wide filter may hear it in the cabinet
                    self._plans.receive(event.payload)
            elif isinstance(event, Message):
                self._inflow.receive(event, now)
            elif isinstance(event, PubAck):
                self._on_puback(event, now)
            elif isinstance(event, Up):
                came_up = True
                self._problems.clear(name, f"{name} {link.endpoint.address}: connected again")
                if link is self._uplink:
                    self._unit.restate_alerts()
                    self._plans.on_subscribed(event.refused)
                if link is self._broker:
                    self._inflow.on_up(event, now)
                if link.lacks:
                    text = f"{name} lacks {', '.join(sorted(link.lacks))}; see docs/reliability.md"
                    self._problems.log_limited(f"{name} lacks", text)
            else:
                self._on_down(name, link, event, now)
        if link.id_taken_over:
            self._problems.report(
                f"{name}_clash",
                f"{name} {link.endpoint.address} keeps dropping this unit: most likely another unit has the "
                f"same site name or client id ({link.session.client_id}), or else the line is bad",
            )
        else:
            self._problems.clear(f"{name}_clash")
        return came_up

    def _on_puback(self, puback: PubAck, now: Moment) -> None:
        if puback.packet_id == self._reporter.packet_id:
            self._reporter.on_puback(puback)
        elif queue := next((one for one in self._queues if one.packet_id == puback.packet_id), None):
            queue.on_puback(puback, now)
        else:
            self._publisher.on_puback(puback)

    @property
    def _sending(self) -> bool:
        return (
            self._publisher.busy
            or any(queue.busy for queue in self._queues)
            or self._reporter.packet_id is not None
        )

    def _on_down(self, name: str, link: Link, down: Down, now: Moment) -> None:
        self._problems.report(name, f"{name} {link.endpoint.address}: {down.reason}")
        if link is self._broker:
            self._inflow.on_down(down, now)
        if link is self._uplink:
            self._publisher.link_lost()
            self._reporter.link_lost()
            for queue in self._queues:
                queue.link_lost(now)

    def _reload(self) -> None:
        """Take the site plan and the model that the config now names."""
        try:
            config = load_config(self._config_path)
        except UsageError as error:
            self._problems.report("config", f"nothing was reloaded, and a restart would fail: {error}")
            return
        try:
            self._plans.use_config(config)
        except UsageError as error:
            self._problems.report("config", f"nothing was reloaded, as {error}")
            return
        fixed = [key for key in config.__struct_fields__ if key not in (*PLAN_KEYS, "model")]
        if changed := [key for key in fixed if getattr(config, key) != getattr(self._config, key)]:
            self._problems.report("config", f"a restart is needed for the change of {', '.join(changed)}")
        else:
            self._problems.clear("config")
        self._settle_readings()
        self._use_plan()
        log.info("the site plan was reloaded")
        self._unit.swap_model(config.model_path, clocks())

    def _settle_readings(self) -> None:
        """What the broker would send again after a crash would be logged under both plans."""
        if self._broker.unacked and self._unit.commit(clocks()):
            self._broker.acknowledge()
            self._broker.flush()

    def _use_plan(self) -> None:
        self._unit.use_plan(self._plans.config, clocks())
        self._control.finish_unasked()

    def _stop(self) -> None:
        self._notifier.send("STOPPING=1")
        unit, uplink = self._unit, self._uplink
        unit.sources.link_down(clocks())
        if unit.commit(clocks()):
            self._broker.acknowledge()
        if self._broker is not uplink:
            self._broker.close(linger=1)
        self._finish_sending()
        self._reporter.state = "stopped"
        self._reporter.update(clocks(), at_once=True)
        self._finish_sending()
        # Unless the centre has heard `stopped`, leave the will to replace `online`.
        uplink.close(linger=0 if self._sending else 1)
        saved = unit.commit(clocks(), final=True)
        unit.tidy_up(final=True)
        unit.store.commit()
        unit.store.close()
        log.info("stopped" if saved else f"stopped, with {unit.store.unsaved_bins} readings not saved")

    def _finish_sending(self) -> None:
        """Messages that arrive now are left unacknowledged, so the broker keeps them."""
        deadline = time.monotonic() + STOP_TIMEOUT
        while self._uplink.connected and (now := clocks()).steady < deadline:
            for event in self._uplink.poll(now.steady):
                if isinstance(event, PubAck):
                    self._on_puback(event, now)
            self._send(now, backlog=False)
            if not self._sending:
                return
            self._poller.wait([self._uplink], deadline - now.steady)
