"""All that the intake holds between two readings. It is saved in the cursor."""

import msgspec

from edgecast.engine.intake.binning import renamed, with_trends
from edgecast.engine.intake.feeds import Feed
from edgecast.engine.intake.timeline import BEFORE_ALL, Timeline
from edgecast.engine.records import NO_VALUES, Bin, Values, ValuesByStart

SPANS_KEPT = 8


class Interval(msgspec.Struct, array_like=True):
    start: int
    bins: dict[str, Bin] = {}
    reported: set[str] = set()  # detectors that have completed it
    voters: int = 0  # detectors that have begun it, of those that set the site's time
    over: bool = False  # for a detector that is not usually early
    joined_at: float = 0  # steady clock, when a detector last began or completed it
    trends: dict[str, float] = {}  # as in `Reading`; the log does not keep them

    def fed(self) -> dict[str, Values]:
        return {name: with_trends(bin_, self.trends.get(name)) for name, bin_ in self.bins.items()}


class EarlierGrid(msgspec.Struct, array_like=True):
    """The intervals that the log had before a change of config."""

    interval: int
    phase: int
    until: int


class Undone(msgspec.Struct, array_like=True):
    """Intervals that were marked `future` when the site's time went back."""

    first: int
    last: int
    steady: float


class IntakeState(msgspec.Struct, array_like=True):
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    feeds: dict[str, Feed] = {}
    open: dict[int, Interval] = {}
    closed: Interval | None = None
    sealed: int | None = None
    held: dict[int, dict[str, Bin]] = {}  # ahead of the site's time, until they are believed or pushed out
    late: ValuesByStart = {}  # logged, and still to be learned
    late_count: int = 0  # values put there since some were last learned
    closes: int = 0
    live: int = 0  # detectors that set the site's time, at the last close
    # Spans of origins that were forecast with no reading at all, and must not be forecast again.
    silent_spans: list[tuple[int, int]] = []
    last_silent: int | None = None
    left_at: int | None = None  # the site's time before it went back over time that it had learned
    undone: Undone | None = None
    earlier_grid: EarlierGrid | None = None

    @property
    def time(self) -> int | None:
        """The last closed interval that had readings."""
        return self.sealed if self.closed is None else self.closed.start

    def was_forecast_in_silence(self, origin: int) -> bool:
        return any(first <= origin <= last for first, last in self.silent_spans)

    def note_silence(self, origin: int, interval: int) -> None:
        spans = self.silent_spans
        continued = spans and spans[-1][1] == origin - interval
        spans.append((spans.pop()[0] if continued else origin, origin))
        del spans[:-SPANS_KEPT]

    def seal(self, closed: Interval) -> None:
        self.sealed, self.closed = closed.start, None
        if self.timeline.gap and self.timeline.gap.before == BEFORE_ALL:
            self.timeline.gap = None
        if self.left_at is not None and closed.start >= self.left_at:
            self.left_at = None

    def rename(self, old: str, new: str | None) -> None:
        """With None, let go of the detector. Its unsealed bins stay, since further readings may join them."""
        feed = self.feeds.pop(old, None)
        if feed and new is not None:
            feed.jumped_stamps = []
            self.feeds.setdefault(new, feed)
        for interval in [*self.open.values(), *filter(None, [self.closed])]:
            if old in interval.reported and new is not None:
                interval.reported.add(new)
            interval.reported.discard(old)
            if (bin_ := interval.bins.pop(old, None)) and new is not None:
                interval.bins.setdefault(new, renamed(bin_, new))
            elif bin_:
                interval.bins[old] = msgspec.structs.replace(bin_, fed=NO_VALUES)
        for values in self.late.values():
            if (own := values.pop(old, None)) and new is not None:
                values.setdefault(new, own)
        self.held = {
            start: others
            for start, bins in self.held.items()
            if (others := {name: bin_ for name, bin_ in bins.items() if name != old})
        }

    def shift_steady_clock(self, seconds: int) -> None:
        self.timeline.offset += seconds
        for interval in [*self.open.values(), *filter(None, [self.closed])]:
            interval.joined_at += seconds
        for feed in self.feeds.values():
            feed.offsets, feed.first_offset = [offset + seconds for offset in feed.offsets], None
            feed.late.steady += seconds
            feed.jumped.steady += seconds
            for stamp in feed.jumped_stamps:
                stamp.steady += seconds
        if self.undone:
            self.undone.steady += seconds
