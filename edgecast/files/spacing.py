"""How long each row lasts, judged from the spacing of the stamps."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.durations import DAY
from edgecast.engine.intake.periods import STEADY_RUN, period_near, period_of_gaps
from edgecast.engine.settings import MAX_INTERVAL
from edgecast.errors import UsageError
from edgecast.files.source import Source
from edgecast.files.spool import DETECTOR, SOURCE, TIME, Spool

MIN_PERIOD = 10
FEW = 6  # fewer steps than this prove nothing


def span(seconds: int) -> str:
    units = ("day", DAY), ("hour", 3600), ("minute", 60), ("second", 1)
    unit, size = next((unit, size) for unit, size in units if seconds % size == 0)
    return f"{seconds // size} {unit}{'s' * (seconds != size)}"


@dataclass(slots=True)
class _Track:
    """The stamps of one detector in one file."""

    latest: int
    since: float = 0
    step: int = 0
    run: int = 0
    steps: Counter[int] = field(default_factory=Counter)
    steady: list[tuple[float, int]] = field(default_factory=list)  # from when on it kept which step

    def end_run(self) -> None:
        if self.run:
            self.steps[self.step] += self.run
        is_new = not self.steady or self.steady[-1][1] != self.step
        if self.run >= STEADY_RUN and self.step <= MAX_INTERVAL and is_new:
            self.steady.append((self.since, self.step))


def _follow(spool: Spool, keys: "Keys") -> dict[int, _Track]:
    tracks: dict[int, _Track] = {}
    without_jitter = lru_cache(maxsize=4096)(period_near)
    for rows in spool.chunks():
        for key, time in zip(keys.of(rows).tolist(), rows[:, TIME].astype(int).tolist(), strict=True):
            track = tracks.get(key)
            if track is None:
                tracks[key] = _Track(time)
            elif time != track.latest:
                step = without_jitter(time - track.latest)
                if step != track.step:
                    track.end_run()
                    track.since, track.step, track.run = track.latest, step, 0
                track.run += 1
                track.latest = time
    for track in tracks.values():
        track.end_run()
    return tracks


@dataclass(frozen=True)
class Keys:
    """One number for a row's file and detector. With a stride of 0 the files are taken as one."""

    stride: int

    def of(self, rows: Floats) -> Ints:
        return (rows[:, SOURCE] * self.stride + rows[:, DETECTOR]).astype(np.int64)


class Periods:
    """A file has one period, unless a detector in it, or a long stretch of one, clearly keeps another."""

    def __init__(self, spool: Spool, sources: Sequence[Source], detectors: int, interval: int | None) -> None:
        self._keys = Keys(detectors)
        tracks = _follow(spool, self._keys)
        steps: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for key, track in tracks.items():
            steps[key // detectors].update(track.steps)
        pooled = sum(steps.values(), Counter[int]())
        if pooled.total() < FEW:  # perhaps a file per interval
            pooled = sum((track.steps for track in _follow(spool, Keys(0)).values()), Counter[int]())
        self.of_source = [
            _settle(steps[source.number] if steps[source.number].total() >= FEW else pooled, source, interval)
            for source in sources
        ]
        self._own: dict[int, list[tuple[float, int]]] = {}
        # Each period, a file that has it, and the detector's number if it is only one's.
        self.found: dict[int, tuple[Source, int | None]] = {}
        for key, track in tracks.items():
            source, usual = sources[key // detectors], self.of_source[key // detectors]
            own = track.steady if len(track.steady) > 1 else [(0.0, _own_period(track.steps) or usual)]
            own = source.periods or own
            if [period for _, period in own] != [usual]:
                self._own[key] = own
            for _, period in own:
                named = None if period == usual or source.periods else key % detectors
                self.found.setdefault(_checked(period, source), (source, named))

    def of_rows(self, rows: Floats, at_end: bool) -> Floats:
        periods: Floats = np.array(self.of_source, float)[rows[:, SOURCE].astype(int)]
        if self._own:
            for at, (key, time) in enumerate(
                zip(self._keys.of(rows).tolist(), rows[:, TIME].tolist(), strict=True)
            ):
                if own := self._own.get(key):
                    periods[at] = next((p for since, p in reversed(own) if since + at_end <= time), own[0][1])
        return periods


def _own_period(steps: Counter[int]) -> int | None:
    if steps.total() < FEW:
        return None
    period = period_of_gaps(steps)
    return period if period <= MAX_INTERVAL and 5 * steps[period] >= 4 * steps.total() else None


def _settle(steps: Counter[int], source: Source, interval: int | None) -> int:
    if source.periods:
        return source.periods[-1][1]
    if interval and steps.total() < FEW and not any(step % interval for step in steps):
        return interval
    if not steps:
        raise source.notes.error(
            "one stamp does not show how long an interval is; give --interval or, "
            "if the time of day is in a column of its own, --time-column twice",
            UsageError,
        )
    return period_of_gaps(steps)


def _checked(period: int, source: Source) -> int:
    if period > MAX_INTERVAL:
        hint = "; if the time of day is in a column of its own, give --time-column twice" * (period >= DAY)
        raise source.notes.error(
            f"the rows are {span(period)} apart, and an interval is an hour at most{hint}"
        )
    if period < MIN_PERIOD or DAY % period:
        raise source.notes.error(
            f"the rows are mostly {span(period)} apart, which is no regular interval; "
            "edgecast reads totals per interval, not single vehicles"
        )
    return period
