"""The forecasts that the centre has not yet confirmed: one parcel a round, bounded on disk."""

import zlib
from math import isnan
from typing import NamedTuple

import msgspec

from edgecast.config import Config
from edgecast.engine.durations import DAY
from edgecast.engine.records import Round
from edgecast.engine.settings import Settings
from edgecast.formats.payloads import ForecastMessage, Step, as_time
from edgecast.problems import Problems
from edgecast.store.store import Parcel, Store

BEFORE_ALL = -(1 << 62)
MAX_UNSAVED_BYTES = 4e6


class Letter(NamedTuple):
    detector: str
    quantity: str
    payload: bytes


class Ledger(msgspec.Struct):
    last_id: int = 0
    origin: int | None = None  # of the latest round
    superseded: int = 0  # parcels up to this id are from earlier rounds
    dropped: int = 0


_LETTERS = msgspec.msgpack.Decoder(list[Letter])


class Outbox:
    def __init__(self, config: Config, settings: Settings, store: Store, problems: Problems) -> None:
        self._site, self._settings, self._store, self._problems = config.site, settings, store, problems
        self._max_bytes = min(config.max_backlog_mb, config.max_database_mb / 4) * 1e6
        self.messages, self._bytes = store.outbox_totals()
        self._generation = store.generation
        self.sending: set[int] = set()  # parcels on their way, which are not to be dropped
        self._fresh: tuple[Parcel, list[Letter]] | None = None  # saves reading back what was just put
        try:
            self.ledger = msgspec.msgpack.decode(store.state()["outbox"], type=Ledger)
        except (KeyError, msgspec.DecodeError, UnicodeDecodeError):
            self.ledger = Ledger()
        while parcel := store.parcel_after(self.ledger.last_id):  # only if the ledger was lost
            self.ledger.last_id = self.ledger.superseded = parcel.id

    def post(self, round_: Round) -> None:
        ledger = self.ledger
        if round_.origin != ledger.origin:
            ledger.origin, ledger.superseded = int(round_.origin), ledger.last_id
        ledger.last_id += 1
        self._put(ledger.last_id, int(round_.origin), _letters(round_, self._site, self._settings))
        self._save_ledger()
        while self._bytes > self._max_bytes and self._drop_after(BEFORE_ALL, "the backlog is full"):
            pass
        while self._store.failing and self._store.unsaved_parcel_bytes > MAX_UNSAVED_BYTES:
            if not self._drop_after(self._store.first_unsaved_parcel - 1, "the disk and the uplink are down"):
                break

    def after(self, parcel_id: int) -> Parcel | None:
        """The next parcel that is not on its way."""
        if self._fresh and self._fresh[0].id == parcel_id + 1 and parcel_id + 1 not in self.sending:
            return self._fresh[0]
        while (parcel := self._store.parcel_after(parcel_id)) and parcel.id in self.sending:
            parcel_id = parcel.id
        return parcel

    def unpack(self, parcel: Parcel) -> list[Letter]:
        if self._fresh and self._fresh[0] is parcel:
            return self._fresh[1]
        try:
            return _LETTERS.decode(zlib.decompress(parcel.body))
        except (zlib.error, msgspec.DecodeError, TypeError):
            self.count_dropped(parcel.messages, "they were damaged on disk")
            return []

    def settle(self, parcel: Parcel, left: list[Letter]) -> None:
        """Take a parcel out, all but the letters that are left to be sent again."""
        self._fresh = None
        self.messages -= parcel.messages
        self._bytes -= len(parcel.body)
        if left:
            self._put(parcel.id, parcel.origin, left)
        else:
            self._store.remove_parcel(parcel)

    def count_dropped(self, messages: int, why: str) -> None:
        self.ledger.dropped += messages
        self._save_ledger()
        self._problems.report("dropped", f"forecasts were dropped: {why}", DAY)

    def recount(self) -> None:
        """Find out what is left, if the store has moved to another file and nothing is on its way."""
        if self._generation != self._store.generation and not self.sending:
            self._fresh = None
            self._generation, before = self._store.generation, self.messages
            self.messages, self._bytes = self._store.outbox_totals()
            self._save_ledger()
            if before > self.messages:
                self.count_dropped(before - self.messages, "they were in the damaged database")

    def _put(self, parcel_id: int, origin: int, letters: list[Letter]) -> None:
        body = zlib.compress(msgspec.msgpack.encode(letters), 2)
        self._fresh = Parcel(parcel_id, origin, len(letters), body), letters
        self._store.put_parcel(self._fresh[0])
        self.messages += len(letters)
        self._bytes += len(body)

    def _drop_after(self, parcel_id: int, why: str) -> bool:
        oldest = self.after(parcel_id)
        if oldest is None or oldest.id > self.ledger.superseded:
            return False
        self.settle(oldest, [])
        self.count_dropped(oldest.messages, why)
        return True

    def _save_ledger(self) -> None:
        self._store.put({"outbox": msgspec.msgpack.encode(self.ledger)})


def _letters(round_: Round, site: str, settings: Settings) -> list[Letter]:
    horizons, interval, origin = settings.horizons, settings.interval, as_time(round_.origin)
    starts = [as_time(round_.origin + horizon * interval) for horizon in horizons]
    arrays = (array.tolist() for array in (round_.observed, round_.value, round_.low, round_.high))
    letters = []
    for (detector, quantity), quality, seen, *band in zip(
        round_.series, round_.quality, *arrays, strict=True
    ):
        observed = None if isnan(seen) else seen if seen % 1 else int(seen)
        steps = list(map(Step, horizons, starts, *band))
        message = ForecastMessage(1, site, detector, quantity, interval, origin, observed, quality, steps)
        letters.append(Letter(detector, quantity, msgspec.json.encode(message)))
    return letters
