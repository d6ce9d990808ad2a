"""`check --listen`: what the daemon would make of each message, with nothing stored."""

from collections import Counter
from collections.abc import Callable, Iterable

from paho.mqtt.client import topic_matches_sub

from edgecast.clock import clocks
from edgecast.config import Config
from edgecast.engine.records import QUANTITIES, Moment, Reading
from edgecast.errors import EdgecastError, Rejected
from edgecast.formats.payloads import as_time, decode_reading
from edgecast.formats.topics import Topics
from edgecast.monitor.config_check import ConfigChecker, ConfigWarning
from edgecast.mqtt.dots import DotProbe
from edgecast.mqtt.link import Down, Message, Up, listen
from edgecast.sources import SourceOutcome, SourceReader, optional_of, subscriptions_of
from edgecast.sources.block import advice_for
from edgecast.text import duration, printable, utc_stamp

SILENT_AFTER = 30  # seconds
MAX_WARNINGS = 1000
SHOWN_BYTES = 300


def explain_live(config: Config, seconds: float | None, show: Callable[[str], None]) -> None:
    """Until `seconds` have passed or the user interrupts."""
    began = clocks()
    explainer = Explainer(config, show, began)
    explainer.loses_dots = DotProbe(config.broker, Topics(config.site).probe)
    try:
        for event in listen(config.broker, explainer.filters, explainer.optional):
            now = clocks()
            explainer.handle(event, now)
            if seconds is not None and now.steady - began.steady >= seconds:
                break
    except KeyboardInterrupt:
        pass
    explainer.summarize(clocks())


class Explainer:
    def __init__(self, config: Config, show: Callable[[str], None], now: Moment) -> None:
        self._settings, self._aliases = config.settings(), config.aliases
        self._show = show
        self.loses_dots: Callable[[], bool | None] = lambda: False
        self._topics = Topics(config.site)
        self._reader = SourceReader(config.source, self._settings, (), now)
        self._checker = ConfigChecker(self._settings)
        self.filters = subscriptions_of(self._reader.mappings, self._topics.readings)
        mappings = self._reader.mappings
        self.optional = optional_of(mappings, self._topics.readings)
        switches = {one for mapping in mappings for off in mapping.off_topics for one in off.filters}
        self._silent = [one for one in self._reader.subscriptions or self.filters if one not in switches]
        self._advice = dict.fromkeys(filter(None, map(advice_for, config.source)))
        self._counts: Counter[str] = Counter()
        self._gave_value: dict[str, bool] = {}  # whether any message gave a value, by source
        self._warned: set[str] = set()
        self._first_up: float | None = None
        self._fault = "it did not answer"

    def handle(self, event: Message | Up | Down | None, now: Moment) -> None:
        if isinstance(event, Message):
            self._explain(event, now)
        elif isinstance(event, Up):
            self._reader.link_up(now)
            self._first_up = self._first_up or now.steady
            self._say(f"{_clock(now)} listening; times are UTC")
            while self._advice:
                self._say(f"note: {self._advice.popitem()[0]}")
            self._warn(
                (f"silent {one}", f"the broker refuses a subscription to {one}") for one in event.refused
            )
        elif isinstance(event, Down):
            self._reader.link_down(now)
            self._fault = event.reason
            self._say(f"{_clock(now)} no connection: {event.reason}")
        for reading in self._reader.advance(now):
            self._say(f"{_clock(now)} interval over: {self._described(reading)}")
        self._reader.changes()
        if self._first_up is not None and now.steady - self._first_up >= SILENT_AFTER:
            self._warn_of_silence(now.steady - self._first_up)

    def summarize(self, now: Moment) -> None:
        if self._first_up is None:
            raise EdgecastError(f"no connection to the broker: {self._fault}")
        self._warn_of_silence(now.steady - self._first_up)
        self._warn(
            (f"empty {name}", f"no message for the source {name} gave a value; check `where` and `count`")
            for name, gave_value in self._gave_value.items()
            if not gave_value
        )
        counts = [f"{kind} {self._counts[kind]}" for kind in ("messages", "filtered", "rejected")]
        self._say(f"In all: {', '.join(counts)}, warnings {len(self._warned)}.")

    def _explain(self, message: Message, now: Moment) -> None:
        topic, retained = message.topic, message.retained
        outcomes = self._reader.receive(topic, message.payload, retained, now)
        self._counts["messages"] += 1
        self._silent = [one for one in self._silent if not topic_matches_sub(one, topic)]
        payload = " ".join(message.payload[:SHOWN_BYTES].decode(errors="replace").split())
        more = "..." if len(message.payload) > SHOWN_BYTES else ""
        self._say(f"{_clock(now)} {topic[:200]}{' (retained)' if retained else ''} {payload}{more}")
        for outcome in outcomes:
            self._report(outcome, f"[{outcome.source}] " if len(outcomes) > 1 else "")
            self._warn(self._checker.on_outcome(outcome, topic, retained, now.wall))
        if not outcomes:
            self._explain_native(message, now)

    def _explain_native(self, message: Message, now: Moment) -> None:
        try:
            reading = decode_reading(
                self._topics.detector_of(message.topic, self.loses_dots), message.payload
            )
        except Rejected as rejected:
            self._report(SourceOutcome("", [], rejected=rejected), "")
        else:
            self._report(SourceOutcome("", [reading]), "")
            self._warn(self._checker.on_native(reading, message.topic, message.retained, now.wall))

    def _report(self, outcome: SourceOutcome, label: str) -> None:
        lines = [f"reading: {self._described(reading)}" for reading in outcome.readings]
        if outcome.note:
            self._counts["filtered"] += outcome.note.startswith("filtered")
            lines.append(outcome.note)
        if outcome.rejected:
            self._counts["rejected"] += 1
            lines.append(f"rejected: {outcome.rejected}")
        self._counts["rejected"] += bool(outcome.losses and not outcome.rejected)
        lines += [f"left out: {loss}" for loss in outcome.losses]
        for line in lines:
            self._say(f"    {label}{line}")
        if outcome.mapping:
            self._gave_value[outcome.source] = self._gave_value.get(outcome.source) or bool(outcome.records)

    def _described(self, reading: Reading) -> str:
        values = [f"{name} {value:g}" for name in QUANTITIES if (value := getattr(reading, name)) is not None]
        period = f" for {reading.period} s" if reading.period else ""
        remarks = " (partial: not all of it was heard)" if reading.partial else ""
        name = self._aliases.get(reading.detector, reading.detector)
        remarks += f" (logged as {name})" if name != reading.detector else ""
        remarks += " (out of service)" if name in self._settings.out_of_service else ""
        return f"{reading.detector} from {utc_stamp(reading.start)}{period}: {', '.join(values)}{remarks}"

    def _warn_of_silence(self, seconds: float) -> None:
        self._warn(
            (
                f"silent {one}",
                f"nothing on {one} in {duration(seconds)}; if a message was due, check the topic, "
                "the detector and the broker's access list",
            )
            for one in self._silent
        )
        self._silent = []

    def _warn(self, warnings: Iterable[ConfigWarning]) -> None:
        for subject, text in warnings:
            if subject not in self._warned and len(self._warned) < MAX_WARNINGS:
                self._warned.add(subject)
                self._say(f"warning: {text}")

    def _say(self, line: str) -> None:
        self._show(printable(line, len(line)))


def _clock(now: Moment) -> str:
    return f"{as_time(now.wall):%H:%M:%S}"
