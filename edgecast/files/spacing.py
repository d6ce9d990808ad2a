"""How long each row lasts, judged from the spacing of the stamps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from edgecast.arrays import Floats
from edgecast.engine.durations import DAY
from edgecast.engine.intake.periods import STEADY_RUN, period_in_file, period_of_gaps
from edgecast.engine.settings import MAX_INTERVAL, Settings
from edgecast.files.disk_rows import DETECTOR, FILE, TIME, DiskRows
from edgecast.files.input_file import InputFile

MIN_GAPS = 6  # fewer gaps than this prove nothing
STRIDE = Settings.max_detectors
Periods = list[tuple[float, int]]  # from when on which


@dataclass(slots=True)
class _Gaps:
    """Between one detector's stamps in one file, and the run of equal ones that it is in."""

    latest: int
    since: int = 0
    gap: int = 0
    run: int = 0
    seen: Counter[int] = field(default_factory=Counter)
    steady: Periods = field(default_factory=list)

    def end_run(self) -> None:
        if self.run:
            self.seen[self.gap] += self.run
        is_new = not self.steady or self.steady[-1][1] != self.gap
        if self.run >= STEADY_RUN and self.gap <= MAX_INTERVAL and is_new:
            self.steady.append((self.since, self.gap))


def series_times(rows: Floats, stride: int = STRIDE) -> Iterator[tuple[int, int]]:
    """One number for each row's file and detector, and its time. With a stride of 0 the files are one."""
    keys = rows[:, FILE] * stride + rows[:, DETECTOR]
    return zip(keys.astype(int).tolist(), rows[:, TIME].astype(int).tolist(), strict=True)


def _count_gaps(stored: DiskRows, stride: int) -> dict[int, _Gaps]:
    found: dict[int, _Gaps] = {}
    for rows in stored.chunks():
        for key, time in series_times(rows, stride):
            gaps = found.get(key) or found.setdefault(key, _Gaps(time))
            if time != gaps.latest:
                if (gap := period_in_file(time - gaps.latest)) != gaps.gap:
                    gaps.end_run()
                    gaps.since, gaps.gap, gaps.run = gaps.latest, gap, 0
                gaps.latest, gaps.run = time, gaps.run + 1
    for gaps in found.values():
        gaps.end_run()
    return found


def find_periods(stored: DiskRows, files: Sequence[InputFile], interval: int | None) -> dict[int, Periods]:
    """Set each file's period. A detector in it, or a long stretch of one, may clearly keep another."""
    found, of_file = _count_gaps(stored, STRIDE), [Counter[int]() for _ in files]
    for key, gaps in found.items():
        of_file[key // STRIDE].update(gaps.seen)
    if (pooled := sum(of_file, Counter[int]())).total() < MIN_GAPS:  # perhaps a file per interval
        pooled = sum((gaps.seen for gaps in _count_gaps(stored, 0).values()), Counter[int]())
    for file, seen in zip(files, of_file, strict=True):
        evidence = seen if seen.total() >= MIN_GAPS else pooled
        file.period = file.periods[-1][1] if file.periods else _file_period(evidence, file, interval)
    return {key: _own_periods(gaps, files[key // STRIDE]) for key, gaps in found.items()}


def _own_periods(gaps: _Gaps, file: InputFile) -> Periods:
    if file.periods or len(gaps.steady) > 1:
        return [(0, file.period)] if len(file.periods) == 1 else file.periods or gaps.steady
    period = period_of_gaps(gaps.seen) if gaps.seen.total() >= MIN_GAPS else file.period
    is_kept = period <= MAX_INTERVAL and 5 * gaps.seen[period] >= 4 * gaps.seen.total()
    return [(0, period if is_kept else file.period)]


def _file_period(gaps: Counter[int], file: InputFile, interval: int | None) -> int:
    if interval and gaps.total() < MIN_GAPS and not any(gap % interval for gap in gaps):
        return interval
    if not gaps:
        raise file.question(
            "one stamp does not show how long an interval is; give --interval or, "
            "if the time of day is in a column of its own, --time-column twice",
            *({"interval": usual} for usual in (300, 900, 3600)),
        )
    period, (commonest, times) = period_of_gaps(gaps), gaps.most_common(1)[0]
    # A timer that slips from 10 to 12 minutes now and then does not make rows of 2.
    slips = period not in gaps and 2 * times > gaps.total() and DAY % commonest == 0
    return commonest if slips and 2 * period < commonest else period
