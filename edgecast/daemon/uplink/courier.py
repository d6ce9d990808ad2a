"""Takes the outbox to the centre: current forecasts first and in order, then the backlog, throttled."""

from collections import deque
from dataclasses import dataclass, field

from edgecast.config import Config
from edgecast.daemon.uplink.outbox import BEFORE_ALL, Letter, Outbox
from edgecast.engine.records import Moment
from edgecast.engine.settings import Settings
from edgecast.formats.topics import Lane, Topics
from edgecast.mqtt.link import Link, Receipt
from edgecast.problems import Problems
from edgecast.store.store import Parcel

BACKLOG_IN_FLIGHT = 10  # all that a current forecast can have to queue behind
LONGEST_PENALTY = 60  # seconds between tries while the broker refuses


@dataclass
class _Delivery:
    parcel: Parcel
    open: int  # letters not yet answered
    refused: list[Letter] = field(default_factory=list)


@dataclass
class _Lane:
    name: Lane
    after: int  # the last parcel taken
    letters: deque[tuple[_Delivery, Letter]] = field(default_factory=deque)
    in_flight: int = 0


class Courier:
    def __init__(self, config: Config, settings: Settings, outbox: Outbox, link: Link, problems: Problems):
        self._topics, self._outbox, self._link, self._problems = Topics(config.site), outbox, link, problems
        self._settings = settings
        self._spacing = 1 / config.backlog_rate
        # From an origin to its last horizon's end.
        self._reach = (settings.horizons[-1] + 1) * settings.interval
        self._earlier_runs = outbox.ledger.last_id
        self._latest = self._earlier_runs, 0.0  # the last parcel, and when it was posted
        self._tickets: dict[int, tuple[_Lane, _Delivery, Letter]] = {}
        self.link_lost()
        self._outage = False  # the first connection is not late until an attempt has failed

    @property
    def held_up(self) -> int:
        """Messages waiting, other than current ones that are going out as they should."""
        waiting = self._outage or self._held_until is not None
        return self._outbox.messages if waiting else 0

    @property
    def busy(self) -> bool:
        """Whether messages are on their way, or current ones are about to be."""
        current = self._live.letters or self._live.after < self._outbox.ledger.last_id
        return self._link.connected and bool(self._tickets or current)

    def link_lost(self) -> None:
        """What was on its way is still in the outbox, and will be sent again."""
        self._tickets.clear()
        self._outbox.sending.clear()
        self._live, self._backlog = _Lane("forecast", BEFORE_ALL), _Lane("backlog", BEFORE_ALL)
        self._held_until: int | None = None  # parcels up to this id are backlog
        self._next_backlog = self._penalty = 0.0
        self._outage, self._sorted = True, False

    def send(self, now: Moment, catching_up: bool = False, backlog: bool = True) -> float:
        """Publish what the link has room for. Returns the seconds until more may be due unprompted."""
        outbox, link, live = self._outbox, self._link, self._live
        outbox.recount()
        if self._latest[0] != outbox.ledger.last_id:
            self._latest = outbox.ledger.last_id, now.steady
        if not link.connected:
            return float("inf")
        if not self._sorted:
            self._sort_out(now)
        while (room := link.room) > 0 and (live.letters or self._load_live(now, catching_up)):
            for _ in range(min(room, len(live.letters))):
                self._publish(live)
        lane = self._backlog
        while (
            backlog and self._held_until is not None and link.room > 0 and lane.in_flight < BACKLOG_IN_FLIGHT
        ):
            if now.steady < self._next_backlog:
                return self._next_backlog - now.steady
            if lane.letters or self._load_backlog(now):
                # A little catching up is allowed, as the loop does not wake for every message.
                self._next_backlog = max(self._next_backlog, now.steady - 0.1) + self._spacing + self._penalty
                self._publish(lane)
        return float("inf")

    def receipt(self, receipt: Receipt) -> None:
        if receipt.ticket not in self._tickets:
            return
        lane, delivery, letter = self._tickets.pop(receipt.ticket)
        lane.in_flight -= 1
        if lane is self._backlog:
            self._penalty = min(2 * self._penalty + 0.01, LONGEST_PENALTY) if receipt.refusal else 0
        if receipt.refusal:
            delivery.refused.append(letter)
            self._hold(delivery.parcel.id)
            self._problems.report(
                "publish_refused",
                f"the broker refuses forecasts ({receipt.refusal}); they are kept and sent again. "
                "Check that its ACL allows the forecast and backlog topics",
            )
        self._answered(delivery)

    def _sort_out(self, now: Moment) -> None:
        """On connecting: all that was held up is backlog, except the latest round while it is current."""
        ledger = self._outbox.ledger
        held = ledger.last_id if self._outage else self._earlier_runs
        if held == ledger.last_id and ledger.origin is not None and self._is_current(ledger.origin, now):
            held = ledger.superseded
        self._live.after = held
        self._hold(held)
        self._outage, self._sorted = False, True

    def _is_current(self, origin: int, now: Moment) -> bool:
        if self._settings.clock == "data":
            return True
        if self._latest[0] > self._earlier_runs:
            return now.steady - self._latest[1] < self._reach - self._settings.interval
        return 0 <= now.wall - origin < self._reach

    def _load_live(self, now: Moment, catching_up: bool) -> bool:
        live, ledger = self._live, self._outbox.ledger
        while not live.letters and live.after < ledger.last_id:
            parcel = self._outbox.after(live.after)
            live.after = parcel.id if parcel else ledger.last_id
            if parcel is None:
                break
            # The wall clock may be wrong, so it counts only while a queue of readings is being worked off.
            reached = max(ledger.origin or 0, now.wall if catching_up else 0)
            if self._settings.clock == "system" and reached >= parcel.origin + self._reach:
                self._hold(parcel.id)
            else:
                self._load(live, parcel)
        return bool(live.letters)

    def _load_backlog(self, now: Moment) -> bool:
        assert self._held_until is not None
        lane = self._backlog
        parcel = self._outbox.after(lane.after)
        if parcel and parcel.id <= self._held_until:
            lane.after = parcel.id
            self._load(lane, parcel)
        elif lane.after == BEFORE_ALL and not any(held <= self._held_until for held in self._outbox.sending):
            self._held_until = None
            self._problems.clear("publish_refused", "the broker takes forecasts again")
        else:  # go round again, for what was refused
            lane.after, self._next_backlog = BEFORE_ALL, now.steady + 0.2
        return bool(lane.letters)

    def _hold(self, parcel_id: int) -> None:
        self._held_until = parcel_id if self._held_until is None else max(self._held_until, parcel_id)

    def _load(self, lane: _Lane, parcel: Parcel) -> None:
        if letters := self._outbox.unpack(parcel):
            delivery = _Delivery(parcel, len(letters))
            lane.letters += ((delivery, letter) for letter in letters)
            self._outbox.sending.add(parcel.id)
        else:
            self._outbox.settle(parcel, [])

    def _publish(self, lane: _Lane) -> None:
        delivery, letter = lane.letters.popleft()
        topic = self._topics.forecast(letter.detector, letter.quantity, lane.name)
        if self._link.fits(topic, letter.payload):
            ticket = self._link.publish(topic, letter.payload, retain=lane is self._live)
            self._tickets[ticket] = lane, delivery, letter
            lane.in_flight += 1
        else:
            self._outbox.count_dropped(1, "they are over the broker's packet size limit")
            self._answered(delivery)

    def _answered(self, delivery: _Delivery) -> None:
        delivery.open -= 1
        if not delivery.open:
            self._outbox.sending.remove(delivery.parcel.id)
            if len(delivery.refused) < delivery.parcel.messages:
                self._outbox.settle(delivery.parcel, delivery.refused)
