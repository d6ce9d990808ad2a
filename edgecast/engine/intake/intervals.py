"""Where each reading goes, and when an interval closes.

An interval is open, then closed (its forecasts are out, but a straggler is still taken), then sealed
(learned from) when the next one closes. What comes for it after that is late, and is learned before the
next forecast.
"""

from collections.abc import Iterable, Iterator
from math import inf

import msgspec

from edgecast.engine.durations import DAY
from edgecast.engine.intake.binning import unlearned
from edgecast.engine.intake.feeds import LIVE_INTERVALS, Feed, silence_allowed
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.regrid import late_values
from edgecast.engine.intake.state import IntakeState, Interval
from edgecast.engine.intake.timeline import LONGEST_PLAIN_GAP, Arrivals
from edgecast.engine.records import NO_VALUES, Bin, Moment, Values
from edgecast.engine.settings import Settings

# Messages sent together arrive apart. Waiting this long for detectors that are not known to be live
# keeps the forecasts independent of their order.
SETTLE = 0.25


class Intervals:
    def __init__(self, settings: Settings, state: IntakeState, log: Log) -> None:
        self.settings, self.state, self.log = settings, state, log
        self.closed_changed = state.closed is not None
        self._arrivals: Arrivals | None = None
        self._arrivals_by_clock = 0.0  # so that a step of the clock is noticed

    # The site's time

    def sets_time(self, detector: str, feed: Feed) -> bool:
        return feed.fits(self.settings.interval) and detector not in self.settings.out_of_service

    def live(self) -> dict[str, Feed]:
        """The detectors that have lately sent anything, and have a say in the site's time."""
        state = self.state
        heard = {
            name: feed for name, feed in state.feeds.items() if state.closes - feed.seen <= LIVE_INTERVALS
        }
        return {name: feed for name, feed in heard.items() if self.sets_time(name, feed)} or heard

    def arrivals(self, now: Moment) -> Arrivals | None:
        """None until a reading has been accepted."""
        by_clock = now.steady - now.wall
        if self._arrivals is None or abs(by_clock - self._arrivals_by_clock) > 1:
            self._arrivals_by_clock = by_clock
            feeds = {name: feed for name, feed in self.state.feeds.items() if feed.own_time is not None}
            newest = max((feed.advanced_at for feed in feeds.values()), default=0)
            feeds = {
                name: feed for name, feed in feeds.items() if newest - feed.advanced_at <= LIVE_INTERVALS
            }
            chosen = [feed for name, feed in feeds.items() if self.sets_time(name, feed)] or feeds.values()
            if offsets := [max(feed.offsets) for feed in chosen]:
                unmoved = [max(feed.offsets) for feed in chosen if feed.is_unmoved(self.settings.grace)]
                self._arrivals = Arrivals.of(offsets, unmoved, now, self.settings)
        return self._arrivals

    def site_time(self, now: Moment) -> float | None:
        arrivals = self.arrivals(now)
        return None if arrivals is None else now.steady - arrivals.offset

    def advance(self, feed: Feed, end: int, steady: float) -> None:
        """Move a detector's own time on."""
        feed.note_own_time(end, steady, self.state.closes)
        self.state.timeline.advances += 1
        self._arrivals = None

    def forget_arrivals(self) -> None:
        for feed in self.state.feeds.values():
            feed.own_time, feed.last_start, feed.flagged = None, None, 0
        self._arrivals = None

    def move_to(self, start: int, now: Moment, explained: bool = True) -> None:
        state, interval = self.state, self.settings.interval
        if state.sealed is None:
            # A lone first interval long before this one came from a clock that was not set.
            for bin_ in self.abandon(before=start - LONGEST_PLAIN_GAP):
                self.log.put(unlearned(bin_, "late"))
        follows_on = explained and start != state.timeline.newest
        state.timeline.move_to(start, explained, interval)
        if now.wall and (arrivals := self.arrivals(now)):
            state.timeline.note_pace(arrivals.arrival, now, interval, follows_on)

    # Bins

    def interval_at(self, start: int) -> Interval | None:
        """The open or closed interval to put a bin in; None if it is too late for that."""
        state = self.state
        if (interval := state.open.get(start)) is not None:
            return interval
        if state.time is not None and start <= state.time:
            return state.closed if state.closed and start == state.closed.start else None
        return state.open.setdefault(start, Interval(start))

    def find(self, detector: str, start: int) -> Bin | None:
        """The bin that a further reading joins. A whole one from before time went back is not it."""
        state = self.state
        interval = state.open.get(start)
        if interval is not None and detector in interval.bins:
            return interval.bins[detector]
        if state.time is None or start > state.time:
            feed = state.feeds[detector]
            if start > feed.held_until:
                return None
            held = state.held.get(start, {}).get(detector)
            # Finer readings add up, also with those that are no longer held.
            held = held or (self.log.bin(detector, start) if feed.period < self.settings.interval else None)
            return held if held and "future" in held.qualities else None
        if state.closed and start == state.closed.start:
            return state.closed.bins.get(detector)
        return self.log.bin(detector, start)

    def file(self, bin_: Bin, feed: Feed, now: Moment) -> Interval | None:
        """Log a bin whose time is believed, and see that it is learned. None if its interval is sealed."""
        state, settings, detector = self.state, self.settings, bin_.detector
        if state.held:
            self.release(detector, bin_.start)
        interval = self.interval_at(bin_.start)
        if detector in settings.out_of_service:
            bin_ = unlearned(bin_, "out_of_service")
        elif feed.spacing.unsure:
            bin_ = msgspec.structs.replace(bin_, fed=NO_VALUES)
        elif interval is None and bin_.start <= (state.time or 0) - settings.days_kept * DAY:
            bin_ = unlearned(bin_, "late")
        elif interval is None or bin_.qualities[0] == "wrong_period" or self._is_late(bin_):
            self.learn_late(detector, late_values(bin_))
        self.log.put(bin_)
        if interval is None:
            return None
        if detector not in interval.bins:
            interval.voters += self.sets_time(detector, feed)
            interval.joined_at = now.steady
        interval.bins[detector] = bin_
        self.closed_changed |= interval is state.closed
        if not feed.has_reported(bin_, state.closes):
            interval.reported.discard(detector)
        elif detector not in interval.reported:
            interval.reported.add(detector)
            interval.joined_at = now.steady
        return interval

    def learn_late(self, detector: str, values: Iterable[tuple[int, Values]]) -> None:
        for start, own in values:
            self.state.late.setdefault(start, {})[detector] = own
            self.state.late_count += 1

    def release(self, detector: str, start: int) -> Bin | None:
        """Stop holding a bin. It stays in the log."""
        held = self.state.held
        bin_ = held.get(start, {}).pop(detector, None)
        if bin_ is not None and not held[start]:
            del held[start]
        return bin_

    def abandon(self, before: float = inf) -> list[Bin]:
        """Give up intervals that are not sealed. Their bins stay in the log."""
        state = self.state
        wrong = [state.open.pop(start) for start in list(state.open) if start < before]
        if state.closed is not None and state.closed.start < before:
            wrong.append(state.closed)
            state.closed = None
        return [bin_ for interval in wrong for bin_ in interval.bins.values()]

    # Closing

    def ready(self) -> Interval | None:
        """The oldest open interval, if all have reported it or the site's time has passed it."""
        state = self.state
        if not state.open:
            return None
        interval = state.open[min(state.open)]
        complete = state.closes and len(interval.reported) == len(state.feeds)
        newest = state.timeline.newest or 0
        passed = interval.start < newest or (interval.over and interval.start == newest)
        return interval if complete or passed else None

    def due(self, start: int, now: Moment) -> float:
        """When, on the steady clock, the wait for an interval's readings ends."""
        arrivals = self.arrivals(now)
        return inf if arrivals is None else start + self.settings.interval + arrivals.offset + arrivals.wait

    def deadline(self, interval: Interval, now: Moment, not_before: float) -> float:
        """When to close an open interval, unless a reading does."""
        settled = interval.joined_at + SETTLE
        reached = interval.start <= (self.state.timeline.newest or 0)
        if reached and interval.reported and not any(self._missing(interval)):
            return settled
        return max(self.due(interval.start, now), settled, not_before)

    def close(self, interval: Interval, now: Moment) -> None:
        """The interval before it must have been sealed."""
        state = self.state
        state.closed = state.open.pop(interval.start)
        state.closes += 1
        state.last_silent, self.closed_changed = None, False
        if interval.start > (state.timeline.newest or 0):
            self.move_to(interval.start, now)
        for detector, feed in list(state.feeds.items()):
            silence = state.closes - feed.seen
            if silence > LIVE_INTERVALS and silence > silence_allowed(feed.reported, self.settings.interval):
                for stamp in state.feeds.pop(detector).jumped_stamps:
                    self.release(detector, stamp.start)
                for other in state.open.values():
                    other.reported.discard(detector)
        state.live = len(self.live())

    def _is_late(self, bin_: Bin) -> bool:
        """Whether an earlier version waits to be learned, and so must be replaced."""
        return bin_.detector in self.state.late.get(bin_.start, ())

    def _missing(self, interval: Interval) -> Iterator[str]:
        state = self.state
        for detector, feed in state.feeds.items():
            waited_for = not (feed.lagging or feed.wrong_clock) and self.sets_time(detector, feed)
            if detector not in interval.reported and waited_for and feed.awaited(state.closes):
                yield detector
