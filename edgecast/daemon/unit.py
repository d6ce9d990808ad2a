"""The roadside unit without its network: messages into the engine, its output into the store."""

import zlib
from collections.abc import Callable
from pathlib import Path

import msgspec

from edgecast.config import Config
from edgecast.daemon.aliases import Aliases
from edgecast.daemon.schedule import READINGS_QUIET, STASH_WAIT, CommitSchedule
from edgecast.daemon.uplink.corrections import Corrections
from edgecast.daemon.uplink.outbox import Outbox
from edgecast.daemon.uplink.queue import MessageQueue, QueueKind
from edgecast.engine.cursor import saved_moment
from edgecast.engine.durations import DAY
from edgecast.engine.model import Model
from edgecast.engine.records import AlertReport, DetectorHealth, Moment, Reading
from edgecast.engine.site import Engine
from edgecast.errors import EdgecastError, Rejected
from edgecast.formats.alert_message import AlertMessage, alert_message
from edgecast.formats.model_file import load_model
from edgecast.formats.payloads import decode_reading
from edgecast.formats.site_plan import SitePlan, unmet
from edgecast.formats.topics import Topics
from edgecast.mqtt.link import Message
from edgecast.problems import Problems, log
from edgecast.sources import SourceReader
from edgecast.store.retention import Retention
from edgecast.store.rows import AlertRow
from edgecast.store.snapshot import SNAPSHOT_FILE, load_snapshot, save_snapshot
from edgecast.store.store import Store

SNAPSHOT_EVERY = DAY  # of the site's time
_MAX_DELIVERED_BATCHES = 100
_ROUNDS_TO_APPEAR = 3  # before a name in the plan that has no reading is reported
ALERTS, MAX_ALERT_BYTES = QueueKind("alert", "alert/#", retained=True), 1e6


class Unit:
    def __init__(
        self,
        config: Config,
        problems: Problems,
        now: Moment | None,
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Without `now`, time stands where the daemon left it.

        `progress` is called again and again while the engine learns from the log.
        """
        self.config, self.problems = config, problems
        self.settings = config.settings()
        self.topics = Topics(config.site)
        self.loses_dots: Callable[[], bool | None] = lambda: False  # whether the broker does
        self.accepted = 0
        self.rounds = 0
        self.released = 0  # detectors that were renamed or forgotten
        self.last_reading: float | None = None
        self.last_arrival: float | None = None  # of a reading, or of an event or counter that will be in one
        self.schedule = CommitSchedule()
        self._aliases = _aliases_of(config, problems)
        self._new_rounds = self._restated = False
        used_before = (config.state_path / SNAPSHOT_FILE).exists()
        self.store = Store(config.state_path, self.settings, problems, used_before, progress)
        self.alert_queue = MessageQueue(ALERTS, self.store, problems, MAX_ALERT_BYTES)
        self.model = self._load_model(config.model_path, "the shipped one is used") or load_model()
        cursor = self._saved_cursor()
        self.started = now = now or saved_moment(cursor)
        snapshot = load_snapshot(config.state_path)
        self.engine = Engine.resume(self.settings, self.model, self.store, cursor, snapshot, now, progress)
        self.corrections = Corrections(config, self.store, problems, self.engine)
        self.outbox = Outbox(config, self.store, problems, self.corrections.add_origin)
        saved_at = self.store.state().get("snapshot_at", b"")
        self._snapshot_at = int(saved_at) if saved_at.isdigit() else None
        self.sources = SourceReader(config.source, self.settings, self.store.state("feed_state").items(), now)
        self._retention = Retention(config, self.store, problems, self.engine.aged_until)

    def receive(self, message: Message, now: Moment) -> None:
        if self.topics.is_outgoing(message.topic):  # a [[source]] with a wide filter hears these too
            return
        outcomes = self.sources.receive(message.topic, message.payload, message.retained, now)
        for outcome in outcomes:
            if outcome.rejected:
                self.problems.reject(message.topic, outcome.rejected)
            elif outcome.records:
                self.last_arrival = now.steady
            for loss in outcome.losses:
                if loss.reason == "counter":  # too rare to show in the share of rejections
                    self.problems.report("counter", str(loss), DAY)
                elif loss.reason == "switched_off":  # the detector's state shows it
                    self.problems.log_limited(loss.reason, str(loss))
                else:
                    self.problems.reject(message.topic, loss)
            for reading in outcome.readings:
                self._add(reading, message.topic, now, message.retained)
        if not outcomes:
            try:
                detector = self.topics.detector_of(message.topic, self.loses_dots)
                reading = decode_reading(detector, message.payload)
            except Rejected as error:
                self.problems.reject(message.topic, error)
            else:
                self._add(reading, message.topic, now, message.retained)

    def advance(self, now: Moment) -> float:
        """Close what has waited long enough. Returns the seconds until there may be more of that."""
        for reading in self.sources.advance(now):
            self._add(reading, "[[source]]", now)
        self.engine.advance(now)
        waits = (self.sources.wait(now), self.engine.wait(now))
        return min((wait for wait in waits if wait is not None), default=float("inf"))

    def collect(self, now: Moment) -> None:
        """Move what the engine has made to the store, and set when it is to be committed."""
        output = self.engine.drain()
        self.store.add(output)
        self.corrections.take(output)
        for notice in output.notices:
            self.problems.report(*notice, DAY)
        for round_ in output.rounds:
            if round_.series:
                self.outbox.add(round_, self.engine.settings)
        for report in output.alerts:
            self._add_alert(report)
        self.rounds += len(output.rounds)
        self._new_rounds |= bool(output.rounds)
        if output.rounds and self.rounds > _ROUNDS_TO_APPEAR:
            self._check_plan()
        if (
            output.rounds
            or output.notices
            or output.alerts
            or self.store.delivered_batches > _MAX_DELIVERED_BATCHES
        ):
            self.schedule.within(0, now)
        elif self.store.failing:
            self.schedule.within(READINGS_QUIET, now)
        elif output.bins:
            self.schedule.note_reading(now)
        elif self.sources.dirty or self.store.delivered_batches > 1:
            self.schedule.within(STASH_WAIT, now)

    def commit(self, now: Moment, final: bool = False) -> bool:
        """Say whether all that was received is now in the database."""
        self._collect_all(now)
        # Deleting a round's batch is free in the next round's commit, which writes that page anyway.
        delete_delivered = final or self._new_rounds or self.store.delivered_batches > 1
        saved = self.store.commit(delete_delivered)
        self._new_rounds = False
        self.schedule.note_commit(saved, now)
        return saved

    def stash(self, now: Moment, flooded: bool = False) -> bool:
        """In place of a commit, if nothing needs the database yet. Says whether that was done."""
        store, schedule = self.store, self.schedule
        if self._needs_database:
            return False
        # A flood must not use up the prompt commits, or its last readings would be slow to show in the views.
        if store.unsaved_bins and (flooded or schedule.prompt.take(now.steady)):
            return False
        self._collect_all(now)
        if stashed := store.stash():
            schedule.note_commit(True, now)
        return stashed

    def stash_ahead(self, now: Moment) -> bool:
        """Only so that messages may be acknowledged. Readings still go to the database when they are due."""
        if self._needs_database:
            return False
        self._collect_all(now)
        if (stashed := self.store.stash()) and not self.store.unsaved_bins:
            self.schedule.note_commit(True, now)
        return stashed

    @property
    def _needs_database(self) -> bool:
        return self._new_rounds or self.engine.needs_snapshot or self.store.delivered_batches > 1

    def tidy_up(self, final: bool = False) -> None:
        """Retention and the snapshot. They are slow, and may only come straight after a commit."""
        learned = self.engine.learned_until
        self._retention.run(learned, self.engine.aged_until)
        if learned is None or self.store.failing:
            return
        if self._snapshot_at is None:
            self._snapshot_at = learned
        if self.engine.needs_snapshot or abs(learned - self._snapshot_at) >= SNAPSHOT_EVERY or final:
            self.save_snapshot()

    def save_snapshot(self) -> bool:
        """Only straight after a commit. Says whether it was saved."""
        self._snapshot_at = self.engine.learned_until
        try:
            save_snapshot(self.config.state_path, self.engine.snapshot())
        except OSError as error:
            self.problems.report("snapshot", f"cannot save what was learned: {error.strerror or error}")
            return False
        self.problems.clear("snapshot")
        self.store.put_state({"snapshot_at": str(self._snapshot_at).encode()})
        self.store.delete_journal(self.engine.serial)
        return True

    def release(self, detector: str, new_name: str | None, goes_on: bool) -> None:
        """Stop forecasting under this name. What was learned goes to the new one, or is dropped."""
        self.engine.rename(detector, new_name)
        self.released += 1
        self.outbox.clear_retained(detector)
        for id_ in () if goes_on else self._aliases.ids_of(detector):
            self.sources.release(id_)

    def use_plan(self, config: Config, now: Moment) -> None:
        """For the readings that come from now on."""
        self.collect(now)
        self._aliases = _aliases_of(config, self.problems)
        settings = config.settings()
        for name in {group.name for group in self.engine.settings.groups} - {g.name for g in settings.groups}:
            self.outbox.clear_retained(name)
        self.engine.use_plan(settings.out_of_service, settings.events, settings.groups, settings.alerts)
        if self.engine.needs_snapshot:
            self.schedule.within(0, now)

    def swap_model(self, path: Path | None, now: Moment) -> None:
        if model := self._load_model(path, f"{self.model.name} stays in use"):
            log.info("model %s is in use", model.name)
            if model.name != self.model.name:
                self.model = model
                self.engine.use_model(model)
                self.schedule.within(0, now)

    def health(self) -> dict[str, DetectorHealth]:
        """The engine takes a detector that says that it is off for a silent one."""
        health = self.engine.health()
        for name in map(self._aliases.name_of, self.sources.switched_off()):
            if name in health and health[name].state in ("silent", "partial"):
                health[name] = health[name]._replace(state="switched_off")
        return health

    def alerts(self) -> list[AlertMessage]:
        return [alert_message(one, self.config.site, self.config.interval) for one in self.engine.alerts()]

    def restate_alerts(self) -> None:
        """Unlike a forecast, an alert that the broker has lost would not soon be sent anew."""
        # While it refuses them, each new connection must not lengthen the queue.
        waiting, self._restated = self._restated and self.alert_queue.first(), True
        for message in () if waiting else self.alerts():
            self.alert_queue.append(self.topics.alert(message.name), msgspec.json.encode(message))

    def _add_alert(self, report: AlertReport) -> None:
        topic = self.topics.alert(report.name)
        payload = msgspec.json.encode(alert_message(report, self.config.site, self.config.interval))
        self.alert_queue.append(topic, payload)
        if report.reason == "removed":
            self.alert_queue.append(topic, b"")  # the broker then retains nothing
        if report.changed:
            self.store.add_alert(AlertRow(report.time, report.name, report.state, payload.decode()))

    def _check_plan(self) -> None:
        plan = self.engine.settings
        if (plan.groups or plan.alerts) and (found := unmet(plan.groups, plan.alerts, {*self.engine.series})):
            self.problems.report("plan_unmet", "; ".join(found))
        else:
            self.problems.clear("plan_unmet")

    def _collect_all(self, now: Moment) -> None:
        self.collect(now)
        self.corrections.flush()
        self.store.put_state({"cursor": zlib.compress(self.engine.cursor(now), 2)})
        self.store.put_state(self.sources.changes(), "feed_state")

    def _add(self, reading: Reading, topic: str, now: Moment, retained: bool = False) -> None:
        try:
            self.engine.add(self._aliases.applied(reading), now, retained)
        except Rejected as error:
            self.problems.reject(topic, error)
        else:
            self.accepted += 1
            self.last_reading = self.last_arrival = now.steady
            self.schedule.note_reading(now)

    def _load_model(self, path: Path | None, otherwise: str) -> Model | None:
        try:
            model = load_model(path)
        except (EdgecastError, OSError) as error:
            self.problems.report("model", f"the model file was refused and {otherwise}: {error}")
            return None
        self.problems.clear("model")
        return model

    def _saved_cursor(self) -> bytes | None:
        try:
            return zlib.decompress(self.store.state()["cursor"])
        except (KeyError, zlib.error):
            return None


def _aliases_of(plan: SitePlan, problems: Problems) -> Aliases:
    return Aliases(plan.aliases, {table.name for table in (*plan.group, *plan.route)}, problems)
