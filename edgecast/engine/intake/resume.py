"""Where to go on without a cursor that fits: as far as the log has readings."""

from collections import deque

from edgecast.engine.intake.binning import parts_of
from edgecast.engine.intake.feeds import Feed
from edgecast.engine.intake.intervals import Intervals
from edgecast.engine.intake.periods import STAMPS_KEPT, Spacing
from edgecast.engine.intake.regrid import is_learnable
from edgecast.engine.intake.state import EarlierGrid, IntakeState
from edgecast.engine.records import Bin, Moment
from edgecast.engine.settings import Settings


def resume_from_log(intervals: Intervals, closed: int | None, now: Moment) -> None:
    """`closed` is the last interval that was forecast, if that is known. Later ones are opened again."""
    state, settings, log = intervals.state, intervals.settings, intervals.log
    length = settings.interval
    newest = deque(filter(is_learnable, log.bins(-1, 2**62)), 1)
    if not newest:
        return
    last = newest[0]
    if (grid := _earlier_grid(last, settings)) is not None:
        state.earlier_grid, closed = grid, grid.until - length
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


def go_on_after(last: Bin, state: IntakeState, settings: Settings) -> None:
    """The log has been filled up to this bin. It counts as sealed, up to the intervals that are under way."""
    grid, timeline = _earlier_grid(last, settings), state.timeline
    under_way = [*state.open, *([state.closed.start] if state.closed else [])]
    sealed = min([grid.until if grid else last.start + settings.interval, *under_way]) - settings.interval
    if state.sealed is None or sealed > state.sealed:
        state.sealed, state.earlier_grid = sealed, None if under_way else grid
    if timeline.newest is None:
        timeline.newest = sealed
    elif sealed > timeline.newest:
        timeline.move_to(sealed, False, settings.interval)
    if state.last_silent is not None and state.last_silent <= sealed:
        state.last_silent = None


def _earlier_grid(last: Bin, settings: Settings) -> EarlierGrid | None:
    length, phase, end = settings.interval, settings.phase, last.start + last.interval
    if last.interval == length and (last.start - phase) % length == 0:
        return None
    return EarlierGrid(last.interval, last.start % last.interval, end + (phase - end) % length)


def _is_unfinished(bin_: Bin) -> bool:
    return bin_.qualities[0] == "partial"
