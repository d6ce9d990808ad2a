"""Stamps that do not follow on from the site's time: they are held, until they are believed."""

from collections.abc import Callable

from edgecast.engine.durations import DAY
from edgecast.engine.intake.binning import end_of, reopened, unlearned
from edgecast.engine.intake.feeds import Feed, JumpedStamp
from edgecast.engine.intake.intervals import Intervals
from edgecast.engine.intake.state import Undone
from edgecast.engine.intake.timeline import (
    LONGEST_PLAIN_GAP,
    JumpEvidence,
    is_believed,
    lasting_run,
    longest_lag,
)
from edgecast.engine.records import Bin, Moment, Notice
from edgecast.errors import Rejected

JUMP_REFUSED = Notice(
    "time_jump",
    "most detectors' stamps jumped ahead of the unit's clock; they are logged as `future`, and are believed "
    "only if that lasts",
)


class TimeJumps:
    def __init__(self, intervals: Intervals, relearn: Callable[[str], None], notices: list[Notice]) -> None:
        """`relearn` is called, with the cause, when the models hold time that the site has left."""
        self._intervals, self._relearn, self._notices = intervals, relearn, notices
        self._state, self._settings, self._log = intervals.state, intervals.settings, intervals.log
        self._near = longest_lag(self._settings.interval)
        self._lasting = lasting_run(self._settings.interval)

    def is_ahead(self, start: int, feed: Feed, now: Moment) -> bool:
        """Whether neither the site's newest interval nor the time since explains this one."""
        settings, newest = self._settings, self._state.timeline.newest
        if newest is not None and start <= newest + settings.interval:
            return False
        if (site_time := self._intervals.site_time(now)) is not None:
            # A site that runs late, as while it works off a backlog, may get current readings too.
            current = settings.clock == "system" and 0 <= now.wall - start <= 2 * settings.interval
            in_doubt = self._state.left_at is not None or any(s.lead > 0 for s in feed.jumped_stamps[-1:])
            return start > site_time + DAY * (current and not in_doubt)
        return settings.clock == "system" and start > now.wall + settings.interval

    def is_behind(self, start: int) -> bool:
        newest = self._state.timeline.newest
        return newest is not None and start < newest - self._near

    def hold(self, bin_: Bin, feed: Feed) -> None:
        feed.early, feed.held_until = True, max(feed.held_until, bin_.start)
        bin_ = self._state.held.setdefault(bin_.start, {})[bin_.detector] = unlearned(bin_, "future")
        self._log.put(bin_)

    def note(self, detector: str, feed: Feed, start: int, now: Moment, replaced: Bin | None = None) -> bool:
        """Weigh a jumped stamp, and say whether the site's time has moved to it. May raise `Rejected`."""
        timeline, interval = self._state.timeline, self._settings.interval
        newest = int(now.wall) if timeline.newest is None else timeline.newest
        if not feed.jumped.count:
            feed.jumped_since = timeline.advances
        feed.jumped.note(timeline.moves, now.steady, interval)
        if all(stamp.start != start for stamp in feed.jumped_stamps):
            feed.jumped_stamps.append(
                JumpedStamp(start, start - newest, timeline.advances, now.steady, replaced)
            )
            if len(feed.jumped_stamps) > self._lasting + 2:
                self._intervals.release(detector, feed.jumped_stamps.pop(0).start)
        run = self._run(feed, start, start > newest)
        live_pace = len(run) > 1 and now.steady - run[0].steady >= (len(run) - 1) * interval / 2
        skipped = timeline.was_skipped(run[0].start, interval)
        if newest - LONGEST_PLAIN_GAP <= start < newest and not (live_pace or skipped):
            return False  # a backlog, for which no rule need be asked
        voters = self._voters(start, start > newest) | {detector: feed}
        evidence = self._evidence(feed, start, start - newest, run, len(voters), live_pace, skipped, now)
        if not is_believed(evidence):
            if evidence.jump > 0 and evidence.most and evidence.clock_for_site and evidence.run == 2:
                self._notices.append(JUMP_REFUSED)
            alone_in_silence = evidence.never_opposed and not evidence.most
            if live_pace and replaced and not alone_in_silence and self._has_gone_back(feed, run, now):
                self._put_back(detector, feed, run, now)
            return False
        runs = [stamp for one in voters.values() for stamp in self._run(one, start, start > newest)]
        first = min(stamp.start for stamp in runs)
        if start > newest:
            self._jump_ahead(first, start, voters, now)
        else:
            self._go_back(first, start, now)
        for one in voters.values():
            one.jumped.count, one.jumped_stamps = (
                0,
                [stamp for stamp in one.jumped_stamps if stamp.start > start],
            )
        return True

    def end_run(self, detector: str, feed: Feed) -> None:
        """The detector follows on again. What merely came early is kept until its time comes."""
        newest = self._state.timeline.newest or 0
        stamps, feed.jumped_stamps, feed.jumped.count = feed.jumped_stamps, [], 0
        for stamp in stamps:
            feed.corrected = stamp.start if stamp.replaced else feed.corrected
            if stamp.start >= newest and 0 < stamp.lead <= self._near:
                feed.jumped_stamps.append(stamp)
            else:
                self._intervals.release(detector, stamp.start)

    def admit_early(self, until: int, now: Moment) -> None:
        """Their time has come: take the bins that came a little early, and were not given again."""
        state = self._state
        for start in sorted(start for start in state.held if start <= until):
            for detector, bin_ in list(state.held[start].items()):
                feed = state.feeds[detector]
                if any(stamp.start == start and stamp.lead <= self._near for stamp in feed.jumped_stamps):
                    feed.note_interval(start)
                    self._intervals.file(reopened(bin_), feed, now)

    def restore(self, until: int, now: Moment) -> None:
        """If the site is at once back where it was, what it took for a jump was a gap with its backlog."""
        state, undone = self._state, self._state.undone
        if undone is None or until <= undone.first:
            return
        state.undone = None
        if now.steady - undone.steady <= self._near:
            state.undone = Undone(until, undone.last, undone.steady) if until <= undone.last else None
            for bin_ in list(self._log.bins(undone.first - 1, min(undone.last, until - 1))):
                if "future" in bin_.qualities and (feed := state.feeds.get(bin_.detector)):
                    self._intervals.file(reopened(bin_), feed, now)

    def _has_gone_back(self, feed: Feed, run: list[JumpedStamp], now: Moment) -> bool:
        """New values that come in place of current readings, and at their pace, are no corrections."""
        overdue = (self._intervals.site_time(now) or 0) - (feed.own_time or 0) > 1.5 * self._settings.interval
        go_on = abs(run[0].start - feed.corrected) <= self._near  # as those beside current readings did
        feed.corrected = run[0].start if go_on and len(run) > self._lasting else feed.corrected
        return overdue and not go_on and 2 * sum(stamp.replaced is not None for stamp in run) > len(run)

    def _put_back(self, detector: str, feed: Feed, run: list[JumpedStamp], now: Moment) -> None:
        for stamp in run:
            was, logged = stamp.replaced, self._log.bin(detector, stamp.start)
            if was and logged and (was.values, was.parts) != (logged.values, logged.parts):
                self._intervals.file(reopened(was), feed, now)
        raise Rejected(
            "wrong_time", f"detector {detector!r}: its clock has gone back to a time that is logged already"
        )

    def _run(self, feed: Feed, start: int, ahead: bool) -> list[JumpedStamp]:
        """The jumped stamps that lead up to this one, from the same side."""
        return [
            s
            for s in feed.jumped_stamps
            if 0 <= start - s.start <= LONGEST_PLAIN_GAP and (s.lead > 0) == ahead
        ]

    def _voters(self, start: int, ahead: bool) -> dict[str, Feed]:
        return {
            detector: feed
            for detector, feed in self._intervals.live().items()
            if feed.jumped.count
            and any(abs(s.start - start) <= self._near and (s.lead > 0) == ahead for s in feed.jumped_stamps)
        }

    def _evidence(
        self,
        feed: Feed,
        start: int,
        jump: int,
        run: list[JumpedStamp],
        voters: int,
        live_pace: bool,
        skipped: bool,
        now: Moment,
    ) -> JumpEvidence:
        timeline, interval = self._state.timeline, self._settings.interval
        site_time = self._intervals.site_time(now)
        for_jump, for_site = timeline.clock_is_for(
            now.wall - start - interval,
            float("inf") if site_time is None else now.wall - site_time,
            self._settings,
        )
        return JumpEvidence(
            jump=jump,
            near=abs(jump) <= self._near,
            short=timeline.newest is not None and jump <= 3 * interval,
            voters=voters,
            live=max(len(self._intervals.live()), voters),
            new=feed.own_time is None,
            run=len(run),
            unopposed=sum(stamp.advances == timeline.advances for stamp in run),
            never_opposed=feed.jumped_since == timeline.advances,
            lasting=len(run) >= self._lasting,
            live_pace=live_pace,
            clock_for_jump=for_jump,
            clock_for_site=for_site,
            skipped=skipped,
        )

    def _jump_ahead(self, first: int, start: int, voters: dict[str, Feed], now: Moment) -> None:
        state, intervals = self._state, self._intervals
        advances = state.timeline.advances
        if state.left_at is not None and first - (state.time or 0) > self._near:
            self._leave(first, "the site's time went back and has returned")
            state.left_at = None
        if first > (state.timeline.newest or 0):
            intervals.move_to(first, now, explained=False)
        for detector, feed in state.feeds.items():
            for stamp in feed.jumped_stamps:
                credible = stamp.advances == advances or (detector in voters and stamp.start >= first)
                if credible and stamp.start <= start and (bin_ := intervals.release(detector, stamp.start)):
                    self._admit(bin_, feed, stamp.steady, now)
        gap = state.timeline.gap
        intervals.move_to(start, now)
        state.timeline.gap = gap  # the run between has been admitted

    def _go_back(self, first: int, start: int, now: Moment) -> None:
        state, timeline = self._state, self._state.timeline
        gap, newest = timeline.gap, timeline.newest or 0
        if gap is not None and gap.before < first < gap.after:
            last = max([newest, *state.open])
            for bin_ in list(self._log.bins(gap.after - 1, last)):
                self._log.put(unlearned(bin_, "future"))
            state.undone = Undone(gap.after, last, now.steady)
            self._leave(first, "a jump in time was undone")
        else:
            state.left_at = max(newest, state.left_at or 0)
            self._leave(first, "the detectors' time went back")
        self._intervals.forget_arrivals()
        timeline.gap, state.last_silent = None, None
        steady = {(name, s.start): s.steady for name, feed in state.feeds.items() for s in feed.jumped_stamps}
        for bin_ in list(self._log.bins(first - 1, start)):
            if (came := steady.get((bin_.detector, bin_.start))) is not None:
                self._admit(bin_, state.feeds[bin_.detector], came, now)
        self._intervals.move_to(start, now)

    def _leave(self, first: int, cause: str) -> None:
        """Go on from `first`, with the models as the log has it before then."""
        state = self._state
        spoilt = state.sealed is not None and (state.sealed >= first or state.left_at is not None)
        for bin_ in self._intervals.abandon():  # handed out again, since they will never close
            self._log.put(self._log.bin(bin_.detector, bin_.start) or bin_)
        state.late = {start: own for start, own in state.late.items() if start < first and not spoilt}
        if spoilt:
            state.sealed = first - self._settings.interval
            self._relearn(cause)

    def _admit(self, bin_: Bin, feed: Feed, came: float, now: Moment) -> None:
        bin_ = reopened(bin_)
        feed.heard(bin_, None, self._state.closes)
        if feed.note_interval(bin_.start):
            self._intervals.advance(feed, end_of(bin_), came)
        self._intervals.file(bin_, feed, now)
