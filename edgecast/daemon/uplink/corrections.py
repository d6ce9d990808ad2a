"""Queues every change to the log that the centre cannot tell from the forecasts' `observed`.

On a clean day at a site that only counts, that is nothing.
"""

import secrets
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from edgecast.config import Config
from edgecast.daemon.uplink.queue import MessageQueue, QueueKind
from edgecast.engine.records import ALL_OK, NO_VALUES, QUANTITIES, Output, Values
from edgecast.engine.site import Engine
from edgecast.formats.corrections import CorrectionsMessage, Edit, LoggedInterval
from edgecast.formats.payloads import compressed
from edgecast.formats.topics import Topics
from edgecast.problems import Problems
from edgecast.store.rows import MarkedBin
from edgecast.store.store import Store

CORRECTIONS = QueueKind("corrections", "corrections", retained=False)
MOST_BYTES = 60_000  # in a message, well within what brokers take


class Corrections:
    def __init__(self, config: Config, store: Store, problems: Problems, engine: Engine) -> None:
        self._config, self._store, self._topic = config, store, Topics(config.site).corrections
        max_bytes = min(config.max_backlog_mb, config.max_database_mb / 8) * 1e6
        self.queue = MessageQueue(CORRECTIONS, store, problems, max_bytes)
        self._serial = secrets.randbits(48)  # apart from those of every earlier run and card
        self._waiting: dict[tuple[int, str], MarkedBin] = {}
        self._engine, self._time = engine, engine.time or 0  # the site's time, as last seen
        # Starts ahead of the site's time that the centre has rows for, which `observed` would not replace.
        self._ahead: list[int] = []
        with suppress(KeyError, msgspec.DecodeError):
            self._ahead = msgspec.msgpack.decode(store.state()["sent_ahead"], type=list[int])

    def take(self, output: Output) -> None:
        """The bins of an open interval wait until it closes."""
        if not (self._config.corrections and (output.bins or output.closed)):
            return
        before, time, told = self._time, self._engine.time or 0, _told(output)
        if time < before:
            self._note_ahead(time + 1, before)
        self._time = time
        # One that is not fed may be of a detector that has been deleted since.
        logged = (b if b.fed == b.values else self._store.bin(b.detector, b.start) for b in output.closed)
        closed = {(bin_.start, bin_.detector): bin_ for bin_ in logged if bin_}
        first, last = self._ahead or (0, 0)
        starts = {start for start, _ in closed if start > before and not first <= start <= last}
        changed = {(b.start, b.detector): b for b in output.bins if not self._engine.is_open(b)}
        self.add(
            MarkedBin(bin_, imported=False, forgotten=False)
            for key, bin_ in (closed | changed).items()
            if not (bin_.start in starts and bin_.qualities == ALL_OK and told.get(key) == bin_.values)
        )
        if self._ahead and time > self._ahead[1]:
            self._ahead = []
            self._store.put_state({"sent_ahead": None})

    def add(self, bins: Iterable[MarkedBin]) -> None:
        for marked in bins if self._config.corrections else ():
            start = marked.bin.start
            self._waiting[start, marked.bin.detector] = marked
            if start > self._time:
                self._note_ahead(start, start)

    def add_origin(self, origin: int) -> None:
        """Its forecasts were given up."""
        self.add(MarkedBin(bin_, False, False) for bin_ in self._store.bins(origin - 1, origin))

    def add_edit(self, edit: Edit) -> None:
        self.flush()
        if self._config.corrections:
            self._append([], edit)

    def flush(self) -> None:
        """Before each commit."""
        page, size = [], 0
        for marked in self._waiting.values():
            page.append(LoggedInterval.of(*marked))
            if (size := size + len(msgspec.json.encode(page[-1]))) > MOST_BYTES:
                self._append(page)
                page, size = [], 0
        if page:
            self._append(page)
        self._waiting = {}

    def _append(self, intervals: list[LoggedInterval], edit: Edit | None = None) -> None:
        self._serial += 1
        payload = msgspec.json.encode(CorrectionsMessage(1, self._config.site, self._serial, intervals, edit))
        self.queue.append(self._topic, compressed(payload) if self._config.batch else payload)

    def _note_ahead(self, first: int, last: int) -> None:
        self._ahead = [min([first, *self._ahead]), max([last, *self._ahead])]
        self._store.put_state({"sent_ahead": msgspec.msgpack.encode([*map(int, self._ahead)])})


def _told(output: Output) -> dict[tuple[int, str], Values]:
    """The bins that the centre makes from these rounds."""
    told: dict[tuple[int, str], list[float | None]] = {}
    for round_ in output.rounds:
        for (detector, quantity), value, quality in zip(
            round_.series, round_.observed.tolist(), round_.quality, strict=True
        ):
            if quality != "estimated":
                told.setdefault((round_.origin, detector), [*NO_VALUES])[QUANTITIES.index(quantity)] = value
    return {key: tuple(values) for key, values in told.items()}
