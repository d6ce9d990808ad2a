"""How long each row lasts, judged from the spacing of the stamps."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.durations import DAY
from edgecast.engine.intake.periods import STEADY_RUN, period_in_file, period_of_gaps
from edgecast.engine.settings import MAX_INTERVAL
from edgecast.files.disk_rows import DETECTOR, FILE, TIME, DiskRows
from edgecast.files.input_file import InputFile
from edgecast.text import duration

MIN_PERIOD = 10
MIN_GAPS = 6  # fewer gaps than this prove nothing


@dataclass(slots=True)
class _GapCounter:
    """The gaps between one detector's stamps in one file, and the run of equal ones that it is in."""

    latest: int
    since: float = 0
    gap: int = 0
    run: int = 0
    gaps: Counter[int] = field(default_factory=Counter)
    steady: list[tuple[float, int]] = field(default_factory=list)  # from when on it kept which gap

    def end_run(self) -> None:
        if self.run:
            self.gaps[self.gap] += self.run
        is_new = not self.steady or self.steady[-1][1] != self.gap
        if self.run >= STEADY_RUN and self.gap <= MAX_INTERVAL and is_new:
            self.steady.append((self.since, self.gap))


def _count_gaps(stored: DiskRows, stride: int) -> dict[int, _GapCounter]:
    counters: dict[int, _GapCounter] = {}
    for rows in stored.chunks():
        for key, time in zip(_keys(rows, stride), rows[:, TIME].astype(int).tolist(), strict=True):
            counter = counters.get(key)
            if counter is None:
                counters[key] = _GapCounter(time)
            elif time != counter.latest:
                gap = period_in_file(time - counter.latest)
                if gap != counter.gap:
                    counter.end_run()
                    counter.since, counter.gap, counter.run = counter.latest, gap, 0
                counter.run += 1
                counter.latest = time
    for counter in counters.values():
        counter.end_run()
    return counters


def _keys(rows: Floats, stride: int) -> list[int]:
    """One number for each row's file and detector. With a stride of 0 the files are taken as one."""
    return list((rows[:, FILE] * stride + rows[:, DETECTOR]).astype(int).tolist())


class RowPeriods:
    """A file has one period, unless a detector in it, or a long stretch of one, clearly keeps another."""

    def __init__(
        self, stored: DiskRows, files: Sequence[InputFile], detectors: int, interval: int | None
    ) -> None:
        self._stride = detectors
        counters = _count_gaps(stored, detectors)
        gaps: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for key, counter in counters.items():
            gaps[key // detectors].update(counter.gaps)
        pooled = sum(gaps.values(), Counter[int]())
        if pooled.total() < MIN_GAPS:  # perhaps a file per interval
            pooled = sum((counter.gaps for counter in _count_gaps(stored, 0).values()), Counter[int]())
        self.of_file = [
            _file_period(
                gaps[file.number] if gaps[file.number].total() >= MIN_GAPS else pooled, file, interval
            )
            for file in files
        ]
        self._own: dict[int, list[tuple[float, int]]] = {}
        # Each period, a file that has it, and the detector's number if it is only one's.
        self.found: dict[int, tuple[InputFile, int | None]] = {}
        for key, counter in counters.items():
            file, usual = files[key // detectors], self.of_file[key // detectors]
            own = counter.steady if len(counter.steady) > 1 else [(0.0, _own_period(counter.gaps) or usual)]
            own = file.periods or own
            if [period for _, period in own] != [usual]:
                self._own[key] = own
            for _, period in own:
                named = None if period == usual or file.periods else key % detectors
                self.found.setdefault(_checked(period, file), (file, named))

    def of_rows(self, rows: Floats, at_end: bool) -> Floats:
        periods: Floats = np.array(self.of_file, float)[rows[:, FILE].astype(int)]
        if self._own:
            for at, (key, time) in enumerate(
                zip(_keys(rows, self._stride), rows[:, TIME].tolist(), strict=True)
            ):
                if own := self._own.get(key):
                    periods[at] = next((p for since, p in reversed(own) if since + at_end <= time), own[0][1])
        return periods


def _own_period(gaps: Counter[int]) -> int | None:
    if gaps.total() < MIN_GAPS:
        return None
    period = period_of_gaps(gaps)
    return period if period <= MAX_INTERVAL and 5 * gaps[period] >= 4 * gaps.total() else None


def _file_period(gaps: Counter[int], file: InputFile, interval: int | None) -> int:
    if file.periods:
        return file.periods[-1][1]
    if interval and gaps.total() < MIN_GAPS and not any(gap % interval for gap in gaps):
        return interval
    if not gaps:
        raise file.notes.question(
            "one stamp does not show how long an interval is; give --interval or, "
            "if the time of day is in a column of its own, --time-column twice",
            *({"interval": usual} for usual in (300, 900, 3600)),
        )
    period, (commonest, times) = period_of_gaps(gaps), gaps.most_common(1)[0]
    # A timer that slips from 10 to 12 minutes now and then does not make rows of 2.
    slips = period not in gaps and 2 * times > gaps.total() and DAY % commonest == 0
    return commonest if slips and 2 * period < commonest else period


def _checked(period: int, file: InputFile) -> int:
    if period > MAX_INTERVAL:
        hint = (
            "; if the time of day is in a column of its own, give --time-column twice or --period-column"
            * (period >= DAY)
        )
        raise file.notes.error(
            f"the rows are {duration(period)} apart, and an interval is an hour at most{hint}"
        )
    if period < MIN_PERIOD or DAY % period:
        raise file.notes.error(
            f"the rows are mostly {duration(period)} apart, which is no regular interval; "
            "edgecast reads totals per interval, not single vehicles"
        )
    return period
