"""Where each reading goes, and when an interval closes.

An interval is open, then closed (its forecasts are out, but a straggler is still taken), then sealed
(learned from) when the next one closes. Only sealed intervals change the models, so the log of their
bins is all that recovery needs.
"""

from collections.abc import Callable, Iterator

import msgspec

from edgecast.engine.intake.binning import interval_of, merged, reopened, unlearned
from edgecast.engine.intake.feeds import STRAYS_KEPT, Feed, Stray, silence_allowed
from edgecast.engine.intake.timeline import LONGEST_PLAIN_GAP, Evidence, Timeline, longest_lag
from edgecast.engine.records import NO_VALUES, QUANTITIES, Bin, History, Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.errors import Rejected

# Messages sent together arrive apart. Waiting this long for detectors that are not known to be live
# keeps the forecasts independent of their order.
SETTLE = 0.25


class Interval(msgspec.Struct, array_like=True):
    start: int
    bins: dict[str, Bin] = {}
    reported: set[str] = set()
    joined_at: float = 0  # steady clock, when a detector last completed it


class IntakeState(msgspec.Struct, array_like=True):
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    feeds: dict[str, Feed] = {}
    open: dict[int, Interval] = {}
    closed: Interval | None = None
    sealed: int | None = None
    held: dict[int, dict[str, Bin]] = {}  # strays, until they are believed or pushed out
    closes: int = 0
    live: int = 0  # detectors, at the last close

    def shift_steady_clock(self, seconds: float) -> None:
        self.timeline.reached_at += seconds
        for interval in [*self.open.values(), *filter(None, [self.closed])]:
            interval.joined_at += seconds
        for feed in self.feeds.values():
            for stray in feed.strays:
                stray.steady += seconds


class Intake:
    def __init__(
        self, settings: Settings, state: IntakeState, history: History | None, rewound: Callable[[], None]
    ) -> None:
        self.settings = settings
        self.state = state
        self.changed: dict[tuple[int, str], Bin] = {}
        self.closed_changed = False
        self._history = history
        self._rewound = rewound
        self._longest_lag = longest_lag(settings.interval)

    def add(self, reading: Reading, now: Moment) -> bool:
        """File the reading, and say whether an interval may now be ready to close."""
        settings, state = self.settings, self.state
        feed = self._feed_of(reading)
        period = feed.period_of(reading, settings)
        start = interval_of(reading.start, period, settings.interval, settings.phase)
        timeline = state.timeline
        if start not in state.open and not timeline.follows_on(start, now, settings):
            return self._add_stray(feed, reading, start, now)

        if state.held and (timeline.newest is None or start > timeline.newest):
            self._admit_held(timeline.newest, start, now)
        if feed.strays:
            self._drop_strays(reading.detector, feed, keep_near=True)
        end = start + ((reading.start - start + period // 2) // period + 1) * period
        lag = 0 if timeline.newest is None else min(timeline.site_time(now) - end, self._longest_lag)
        moved = end > timeline.reach or timeline.newest is None
        if moved:
            self._move_to(start, end, now)

        interval = self._interval_at(start)
        if interval is None:
            feed.heard(self._log_only(reading, start, period, "late"), reading, lag, state.closes)
            return moved
        old = interval.bins.get(reading.detector)
        bin_ = merged(old, reading, start, period, settings.interval)
        if old is None or bin_.values != old.values or bin_.parts != old.parts:
            feed.heard(bin_, reading, lag, state.closes)
            self._put(interval, feed, bin_, now)
        return moved or len(interval.reported) == len(state.feeds)

    def ready(self) -> Interval | None:
        """The oldest open interval, if all have reported it or later readings show that it is over."""
        state = self.state
        if not state.open:
            return None
        interval = state.open[min(state.open)]
        if state.closes and len(interval.reported) == len(state.feeds):
            return interval
        past = state.timeline.reach - interval.start - self.settings.interval
        return interval if past > 0 and all(past > feed.lag for feed in self._missing(interval)) else None

    def deadline(self, interval: Interval, not_before: float) -> float:
        """When, on the steady clock, to stop waiting for an interval's readings."""
        lags = [feed.lag for feed in self._missing(interval)]
        if not lags and interval.reported:
            return interval.joined_at + SETTLE
        timeline = self.state.timeline
        end = interval.start + self.settings.interval
        expected = timeline.reached_at + end - timeline.reach + max(lags, default=0)
        return max(expected + self.settings.grace, not_before)

    def close(self, interval: Interval) -> None:
        """The interval before it must have been sealed."""
        state = self.state
        state.closed = state.open.pop(interval.start)
        state.closes += 1
        self.closed_changed = False
        state.live = 0
        for detector, feed in list(state.feeds.items()):
            if detector in interval.bins or feed.awaited(state.closes):
                state.live += 1
            elif state.closes - feed.seen > silence_allowed(feed.reported, self.settings.interval):
                self._drop_strays(detector, feed, keep_near=False)
                del state.feeds[detector]
                for other in state.open.values():
                    other.reported.discard(detector)

    def log(self, bin_: Bin) -> None:
        self.changed[bin_.start, bin_.detector] = bin_

    def _feed_of(self, reading: Reading) -> Feed:
        settings, state = self.settings, self.state
        if reading.period is not None and (reading.period <= 0 or settings.interval % reading.period):
            raise Rejected(
                "period",
                f"detector {reading.detector!r}: a period of {reading.period} s does not divide "
                f"the interval of {settings.interval} s",
            )
        feed = state.feeds.get(reading.detector)
        if feed is None:
            if len(state.feeds) >= settings.max_detectors:
                raise Rejected(
                    "too_many_detectors",
                    f"detector {reading.detector!r} is past the limit of {settings.max_detectors} detectors",
                )
            feed = state.feeds[reading.detector] = Feed(settings.interval, state.closes)
        feed.seen = state.closes
        return feed

    def _missing(self, interval: Interval) -> Iterator[Feed]:
        state = self.state
        for detector, feed in state.feeds.items():
            awaited = detector not in interval.reported and feed.awaited(state.closes)
            if awaited and detector not in self.settings.out_of_service:
                yield feed

    def _interval_at(self, start: int) -> Interval | None:
        """The open or closed interval to put a bin in; None if it is too late for that."""
        state = self.state
        if (interval := state.open.get(start)) is not None:
            return interval
        if state.closed is not None and start <= state.closed.start:
            return state.closed if start == state.closed.start else None
        if state.sealed is not None and start <= state.sealed:
            return None
        return state.open.setdefault(start, Interval(start))

    def _put(self, interval: Interval, feed: Feed, bin_: Bin, now: Moment) -> None:
        if bin_.detector in self.settings.out_of_service:
            bin_ = unlearned(bin_, None, "out_of_service")
        elif feed.too_coarse and bin_.values[0] is not None:
            bin_ = unlearned(bin_, None, "wrong_period")
        interval.bins[bin_.detector] = bin_
        self.changed[bin_.start, bin_.detector] = bin_
        self.closed_changed |= interval is self.state.closed
        if feed.has_reported(bin_, self.state.closes):
            interval.reported.add(bin_.detector)
            interval.joined_at = now.steady
        else:
            interval.reported.discard(bin_.detector)

    def _log_only(self, reading: Reading, start: int, period: int, reason: str) -> Bin:
        detector, length = reading.detector, self.settings.interval
        old = self.state.held.get(start, {}).get(detector) or self.changed.get((start, detector))
        if old is None and self._history is not None:
            old = self._history.bin(detector, start)
        if old is not None and old.interval != length:
            old = None
        bin_ = unlearned(merged(old, reading, start, period, length), old, reason)
        if old is None or bin_.values != old.values or set(bin_.parts) != set(old.parts):
            self.log(bin_)
        return bin_

    def _add_stray(self, feed: Feed, reading: Reading, start: int, now: Moment) -> bool:
        state, timeline = self.state, self.state.timeline
        newest = timeline.newest
        behind = newest is not None and start < newest
        if state.closed is not None and start == state.closed.start:  # a long wait made it look old
            old = state.closed.bins.get(reading.detector)
            self._put(
                state.closed, feed, merged(old, reading, start, feed.period, self.settings.interval), now
            )
            return False
        bin_ = self._log_only(reading, start, feed.period, "late" if behind else "future")
        state.held.setdefault(start, {})[reading.detector] = bin_
        if all(stray.start != start for stray in feed.strays):
            feed.strays.append(Stray(start, timeline.moves, now.steady))
            if len(feed.strays) > STRAYS_KEPT:
                self._release(feed.strays.pop(0).start, reading.detector)

        run = [stray for stray in feed.strays if 0 <= start - stray.start <= LONGEST_PLAIN_GAP]
        if newest is not None and not behind:
            run = [stray for stray in run if stray.start > newest]
        live = max(state.live, newest is not None)
        evidence = Evidence(
            witnesses=len(state.held[start]),
            others=live - bool(feed.awaited(state.closes)),
            live=live,
            run=len(run),
            unopposed=sum(stray.moves == timeline.moves for stray in run),
            seconds=now.steady - run[0].steady,
        )
        learned = state.sealed is not None and start <= state.sealed
        if not timeline.is_believed(start, learned, evidence, now, self.settings):
            return False

        first = min(stray.start for stray in run)
        if behind:
            self._rewind(first, learned)
        elif (
            newest is not None
            and start - newest <= self._longest_lag
            and len(state.held[start]) < live / 2 + 1
        ):
            for detector, other in state.feeds.items():
                if detector not in state.held[start] and evidence.run > 1:
                    other.lag = max(other.lag, start - newest)
        self._admit_held(first - 1 if behind or newest is None else newest, start, now)
        self._move_to(start, start + feed.period, now)
        return True

    def _move_to(self, start: int, end: int, now: Moment) -> None:
        state = self.state
        if state.sealed is None:
            # A lone first interval long before this one came from a clock that was not set.
            self._abandon("late", lambda interval: start - interval > LONGEST_PLAIN_GAP)
        state.timeline.move_to(start, end, now)

    def _abandon(self, reason: str, is_wrong: Callable[[int], bool]) -> None:
        """Give up the unsealed intervals whose start turned out to be wrong. They stay in the log."""
        state, qualities = self.state, (reason,) * len(QUANTITIES)
        wrong = [state.open.pop(start) for start in list(state.open) if is_wrong(start)]
        if state.closed is not None and is_wrong(state.closed.start):
            wrong.append(state.closed)
            state.closed = None
        for interval in wrong:
            for bin_ in interval.bins.values():
                self.log(msgspec.structs.replace(bin_, qualities=qualities, fed=NO_VALUES))

    def _rewind(self, to: int, learned: bool) -> None:
        state = self.state
        self._abandon("future", lambda start: True)
        for feed in state.feeds.values():
            feed.last_start = None
        if learned:
            state.sealed = to - self.settings.interval
            self._rewound()

    def _admit_held(self, after: int | None, until: int, now: Moment) -> None:
        state = self.state
        oldest = until - self._longest_lag if after is None else after
        for start in sorted(start for start in state.held if oldest < start <= until):
            for detector, held in state.held.pop(start).items():
                feed = state.feeds[detector]
                feed.strays = [stray for stray in feed.strays if stray.start != start]
                if (interval := self._interval_at(start)) is not None:
                    bin_ = reopened(held, feed.period)
                    feed.heard(bin_, None, 0, state.closes)
                    self._put(interval, feed, bin_, now)

    def _drop_strays(self, detector: str, feed: Feed, keep_near: bool) -> None:
        """Strays stay in the log. One that merely came early is kept until its time comes."""
        newest = self.state.timeline.newest or 0
        strays, feed.strays = feed.strays, []
        for stray in strays:
            if keep_near and 0 < stray.start - newest <= self._longest_lag:
                feed.strays.append(stray)
            else:
                self._release(stray.start, detector)

    def _release(self, start: int, detector: str) -> None:
        del self.state.held[start][detector]
        if not self.state.held[start]:
            del self.state.held[start]
