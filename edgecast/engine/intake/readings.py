"""A reading's way in: it is checked, placed in its bin, and filed as current, late or a jump."""

from collections.abc import Callable
from math import inf

from edgecast.engine.intake.binning import (
    covers,
    earlier_version,
    interval_of,
    intervals_of,
    merged,
    parts_of,
    reopened,
    summed,
    unlearned,
)
from edgecast.engine.intake.feeds import Feed
from edgecast.engine.intake.intervals import Intervals
from edgecast.engine.intake.jumps import TimeJumps
from edgecast.engine.intake.periods import SHORTEST_PERIOD, Spacing, suggests_another_period
from edgecast.engine.intake.regrid import late_values, regridded
from edgecast.engine.intake.state import EarlierGrid, Interval
from edgecast.engine.records import NO_VALUES, QUANTITIES, Bin, Moment, Reading
from edgecast.engine.settings import MAX_INTERVAL, Settings
from edgecast.errors import Rejected, clock_went_back


class Intake:
    def __init__(self, intervals: Intervals, jumps: TimeJumps, before_past: Callable[[], None]) -> None:
        """`before_past` is called before a reading can touch an interval that has closed."""
        self._intervals, self._jumps, self._before_past = intervals, jumps, before_past
        self._state, self._settings, self._log = intervals.state, intervals.settings, intervals.log

    def add(self, reading: Reading, now: Moment, retained: bool) -> bool:
        """File the reading, and say whether an interval may now be ready to close."""
        state, settings, intervals, jumps = self._state, self._settings, self._intervals, self._jumps
        detector, length = reading.detector, settings.interval
        _check(reading)
        if reading.start < (state.time or 0) + length:
            self._before_past()
        feed = self._feed_of(reading, now)
        period = feed.period
        if (grid := state.earlier_grid) and reading.start + min(period, grid.interval) // 2 < grid.until:
            self._add_on_grid(grid, reading, period, retained)
            return False
        start = self._place(reading, period)
        old = intervals.find(detector, start)
        if old is not None:
            if "future" not in old.qualities:
                if _keeps(old, reading, period, retained):
                    return False
            elif earlier_version(old, reading, period) and not jumps.is_ahead(start, feed, now):
                old = None  # the detector has come to this time again, so that one was misdated
        bin_ = merged(old, reading, start, period, length if old is None else old.interval)
        if old is not None and bin_.values == old.values and bin_.parts == old.parts:
            return False
        if start not in state.open and jumps.is_ahead(start, feed, now):
            jumps.hold(bin_, feed)
            return jumps.note(detector, feed, start, now)
        last, end = _extent(reading, start, period, settings)
        if not jumps.is_behind(last):
            return self._add_current(bin_, reading, feed, last, end, now)
        self._add_old(bin_, feed, old is not None, now)
        if feed.note_interval(last):
            self._note_late(feed, last, end, now)
        return jumps.note(detector, feed, start, now, old if earlier_version(old, reading, period) else None)

    def _add_current(self, bin_: Bin, reading: Reading, feed: Feed, last: int, end: int, now: Moment) -> bool:
        state, intervals, detector = self._state, self._intervals, bin_.detector
        if feed.jumped_stamps:
            self._jumps.end_run(detector, feed)
        if bin_.start >= (state.time or 0):
            feed.heard(bin_, reading, state.closes)
        feed.note_interval(last)
        interval = intervals.file(bin_, feed, now)
        if interval and reading.trend is not None:
            interval.trends[detector] = reading.trend
        if last > bin_.start and detector in intervals.live():  # so all detectors have such a period
            for covered in range(bin_.start, last + 1, self._settings.interval):
                if (interval := intervals.interval_at(covered)) is not None:
                    interval.reported.add(detector)
                    interval.joined_at = now.steady
        self._note_timing(feed, detector, interval, last, end, now)
        if interval is None:
            return False
        was_early, feed.early = feed.early, len(state.open) > 1 and last > min(state.open)
        if last > (state.timeline.newest or -1) and self._is_reached(interval, end, now):
            intervals.move_to(last, now)
            return True
        if feed.early and not was_early and self._settings.clock == "data":
            # Played data has no grace period: one detector's moving on shows that the interval is over.
            state.open[min(state.open)].over = True
            return True
        return len(interval.reported) == len(state.feeds)

    def _add_old(self, bin_: Bin, feed: Feed, was_logged: bool, now: Moment) -> None:
        """A lone reading far from the detector's others may be misdated, and waits for a second beside it."""
        step = max(feed.period - feed.period % bin_.interval, bin_.interval)
        beside = [self._log.bin(bin_.detector, bin_.start + shift) for shift in (-step, step)]
        if not was_logged and not any(beside) and self._log.history is not None:
            self._log.put(unlearned(bin_, "late"))
            return
        for other in beside:
            if other is not None and "late" in other.qualities and other.interval == bin_.interval:
                self._intervals.file(reopened(other), feed, now)
        self._intervals.file(bin_, feed, now)

    def _feed_of(self, reading: Reading, now: Moment) -> Feed:
        settings, state, detector = self._settings, self._state, reading.detector
        feed = state.feeds.get(detector)
        if feed is None:
            if len(state.feeds) >= settings.max_detectors:
                raise Rejected(
                    "too_many_detectors",
                    f"detector {detector!r} is past the limit of {settings.max_detectors} detectors",
                )
            feed = state.feeds[detector] = Feed(Spacing(settings.interval), state.closes)
        feed.seen, spacing = state.closes, feed.spacing
        if reading.period is not None:
            spacing.period, spacing.unsure = reading.period, False
            return feed
        is_new = reading.start not in spacing.stamps
        if stamps := spacing.note(reading, settings, feed.own_time, feed.slip):
            self._retime(detector, feed, stamps, now)
        if is_new and spacing.period == settings.interval:
            spacing.unsure = spacing.is_crowded() or self._comes_oddly(feed, reading, now)
        return feed

    def _comes_oddly(self, feed: Feed, reading: Reading, now: Moment) -> bool:
        """Whether it comes just as another period ends, and is the first or far earlier than the last."""
        length = self._settings.interval
        if self._settings.clock != "system" or not suggests_another_period(now.wall - reading.start, length):
            return False
        if not feed.offsets:
            return len(feed.spacing.stamps) == 1
        lead = feed.offsets[-1] - (now.steady - reading.start - length)
        return now.wall < reading.start + length and length / 3 < lead < length - SHORTEST_PERIOD

    def _retime(self, detector: str, feed: Feed, stamps: list[int], now: Moment) -> None:
        """File the readings of these stamps again, now that their period is known."""
        intervals, length, phase = self._intervals, self._settings.interval, self._settings.phase
        self._before_past()
        taken: list[Reading] = []
        # Whatever period a reading was given, it is in the interval of its stamp or in the next.
        starts = {interval_of(stamp, 0, length, phase) + later for stamp in stamps for later in (0, length)}
        for start in sorted(starts):
            old = intervals.find(detector, start)
            if old is None or "future" in old.qualities or old.interval != length:
                continue
            if any(part.start in stamps for part in parts_of(old)):
                taken += [part._replace(period=None) for part in parts_of(old)]
                intervals.learn_late(detector, [(at, NO_VALUES) for at, _ in late_values(old)][1:])
                intervals.file(summed(detector, [], start, length), feed, now)
        for reading in sorted(taken, key=lambda reading: reading.start):
            start = self._place(reading, feed.period)
            intervals.file(
                merged(intervals.find(detector, start), reading, start, feed.period, length), feed, now
            )

    def _place(self, reading: Reading, period: int) -> int:
        """The interval that holds the reading's middle.

        A timer can put that middle on the edge of an interval, to one side or the other as it jitters. Such
        a reading goes to the earlier interval if that has begun and lacks it, and so keeps in step.
        """
        length, phase = self._settings.interval, self._settings.phase
        if period == length and (reading.start - phase) % length == 0:
            return reading.start
        earlier, later = intervals_of(reading.start, period, length, phase)
        if earlier == later:
            return earlier
        before, after = (self._intervals.find(reading.detector, start) for start in (earlier, later))
        for start, bin_ in (earlier, before), (later, after):
            if earlier_version(bin_, reading, period):
                return start
        if before is not None and parts_of(before) and length % period == 0:
            quantity = next((at for at, value in enumerate(reading[2:6]) if value is not None), 0)
            return later if covers(before, quantity) else earlier
        if period == length and (after or self._intervals.find(reading.detector, earlier - length)):
            return earlier
        return interval_of(reading.start, period, length, phase)

    def _is_reached(self, interval: Interval, end: int, now: Moment) -> bool:
        """Whether half of the detectors have begun it. Between two halves, the clock decides."""
        state, settings = self._state, self._settings
        margin = 2 * interval.voters - state.live
        if not interval.voters:  # unless there is no detector that sets the time
            return not any(self._intervals.sets_time(*item) for item in self._intervals.live().items())
        if margin or settings.clock != "system":
            return margin >= 0
        return end <= (self._intervals.site_time(now) or inf) + settings.grace

    def _note_timing(
        self, feed: Feed, detector: str, interval: Interval | None, last: int, end: int, now: Moment
    ) -> None:
        """Whether the reading came before the wait for it had ended. Corrections are never late."""
        state, intervals = self._state, self._intervals
        advances = feed.own_time is None or end > feed.own_time
        if interval is None or (state.silent_spans and state.was_forecast_in_silence(last)):
            missed = True
        else:
            passed = last < (state.timeline.newest or 0)
            missed = interval is state.closed and (passed or now.steady > intervals.due(last, now))
        if missed and advances:
            self._note_late(feed, last, end, now)
        elif feed.late.count and not missed and interval and detector in interval.reported:
            feed.note_punctual(now.steady <= intervals.due(last, now))
        if advances:
            intervals.advance(feed, end, now.steady)

    def _note_late(self, feed: Feed, last: int, end: int, now: Moment) -> None:
        timeline = self._state.timeline
        moves = timeline.moves if last < (timeline.newest or 0) else None
        lag = round((self._intervals.site_time(now) or end) - end)
        feed.note_late(lag, moves, now.steady, self._settings.interval)

    def _add_on_grid(self, grid: EarlierGrid, reading: Reading, period: int, retained: bool) -> None:
        """Time that was logged at another interval stays so, or its vehicles would be in two bins."""
        settings, detector = self._settings, reading.detector
        start = interval_of(reading.start, period, grid.interval, grid.phase)
        old = self._log.bin(detector, start)
        if old is not None and _keeps(old, reading, period, retained):
            return
        if old is not None and not old.parts and period < old.interval:
            return  # one coarser reading has its vehicles already
        self._log.put(merged(old, reading, start, period, grid.interval if old is None else old.interval))
        start = interval_of(start, grid.interval, settings.interval, settings.phase)
        around = self._log.bins(start - MAX_INTERVAL, start + settings.interval)
        for at, bins in regridded((bin_ for bin_ in around if bin_.detector == detector), settings):
            if at == start and bins and detector not in settings.out_of_service:
                self._intervals.learn_late(detector, late_values(bins[0]))


def _check(reading: Reading) -> None:
    for value in (values := reading[2:6]):
        if value is not None and not 0 <= value < inf:
            fault = f"{QUANTITIES[values.index(value)]} is {value}; leave out what is missing"
            raise Rejected("invalid", f"detector {reading.detector!r}: {fault}")
    if reading.period is not None and not 0 < reading.period <= MAX_INTERVAL:
        fault = f"a period of {reading.period} s is not from 1 s to an hour"
        raise Rejected("period", f"detector {reading.detector!r}: {fault}")


def _extent(reading: Reading, start: int, period: int, settings: Settings) -> tuple[int, int]:
    """The last interval that a reading covers, and the instant to which it brings its detector."""
    length, end = settings.interval, reading.start + period
    if period > length:
        return interval_of(end - length, period, length, settings.phase), end
    return start, start + length if period == length else min(end, start + length)


def _keeps(old: Bin, reading: Reading, period: int, retained: bool) -> bool:
    """Whether the reading would replace a logged value, and may not."""
    if not (retained or reading.on_arrival) or (before := earlier_version(old, reading, period)) is None:
        return False
    pairs = [(new, was) for new, was in zip(reading[2:6], before[2:6], strict=True) if new is not None]
    if all(was in (None, new) for new, was in pairs):
        return False
    # A retained message comes again with every subscription, and must not undo a later correction.
    if retained:
        return True
    raise clock_went_back(reading.detector)
