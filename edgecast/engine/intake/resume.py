"""Where to go on without a cursor that fits: as far as the log has readings."""

from collections import deque

from edgecast.engine.intake.binning import parts_of
from edgecast.engine.intake.feeds import Feed
from edgecast.engine.intake.intervals import Intervals
from edgecast.engine.intake.periods import STAMPS_KEPT, Spacing
from edgecast.engine.intake.regrid import is_learnable
from edgecast.engine.intake.state import EarlierGrid
from edgecast.engine.records import Bin, Moment


def resume_from_log(intervals: Intervals, closed: int | None, now: Moment) -> None:
    """`closed` is the last interval that was forecast, if that is known. Later ones are opened again."""
    state, settings, log = intervals.state, intervals.settings, intervals.log
    length, phase = settings.interval, settings.phase
    newest = deque(filter(is_learnable, log.bins(-1, 2**62)), 1)
    if not newest:
        return
    last = newest[0]
    if last.interval != length or (last.start - phase) % length:
        end = last.start + last.interval
        state.earlier_grid = EarlierGrid(
            last.interval, last.start % last.interval, end + (phase - end) % length
        )
        closed = state.earlier_grid.until - length
    elif closed is None:
        unfinished = any(map(_is_unfinished, log.bins(last.start - 1, last.start)))
        closed = last.start - length * unfinished
    state.sealed = state.timeline.newest = closed
    for bin_ in list(filter(is_learnable, log.bins(closed - STAMPS_KEPT * length, last.start))):
        if bin_.interval == length and (
            bin_.detector in state.feeds or len(state.feeds) < settings.max_detectors
        ):
            feed = state.feeds.setdefault(bin_.detector, Feed(Spacing(length), 0))
            for part in parts_of(bin_):
                feed.spacing.note(part._replace(period=None), settings)
            feed.heard(bin_, None, 0)
            feed.note_interval(bin_.start)
            if bin_.start > closed:
                intervals.file(bin_, feed, now)


def _is_unfinished(bin_: Bin) -> bool:
    return bin_.qualities[0] == "partial"
