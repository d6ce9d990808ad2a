"""What the models may learn from logged bins, whichever interval those were logged at."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from edgecast.engine.intake.binning import interval_of, parts_of, reading_of, shares_of, summed
from edgecast.engine.records import ALL_OK, Bin, Values
from edgecast.engine.settings import MAX_INTERVAL, Settings

# Only the operator, or the site's time at that moment, knew that these were not to be learned.
NEVER_LEARNED = ("future", "out_of_service")


def is_learnable(bin_: Bin) -> bool:
    if bin_.qualities == ALL_OK:
        return not bin_.of_group
    qualities = {
        quality for quality, value in zip(bin_.qualities, bin_.values, strict=True) if value is not None
    }
    return qualities.isdisjoint(NEVER_LEARNED)


def regridded(bins: Iterable[Bin], settings: Settings) -> Iterator[tuple[int, list[Bin]]]:
    """Bins in order of start, as they would be logged now and before they are judged, by interval."""
    interval, phase = settings.interval, settings.phase
    learnable = _with_periods(filter(is_learnable, bins))
    for start, group in groupby(
        learnable, lambda bin_: interval_of(bin_.start, bin_.interval, interval, phase)
    ):
        by_detector = defaultdict(list)
        for bin_ in group:
            by_detector[bin_.detector].append(bin_)
        yield start, [new for own in by_detector.values() if (new := _joined(own, start, interval))]


def late_values(bin_: Bin) -> Iterable[tuple[int, Values]]:
    """What the bin says of each interval that it covers."""
    return shares_of(bin_) if bin_.qualities[0] == "wrong_period" else [(bin_.start, bin_.fed)]


def _joined(bins: list[Bin], start: int, interval: int) -> Bin | None:
    first = bins[0]
    if (len(bins), first.start, first.interval, first.qualities) == (1, start, interval, ALL_OK):
        return first
    parts = [part for bin_ in bins for part in parts_of(bin_)]
    return summed(first.detector, parts, start, interval) if parts else None


def _with_periods(bins: Iterable[Bin]) -> Iterator[Bin]:
    """Release 0.1.0 did not log a period that it had inferred, but its totals stand."""
    latest: dict[str, int] = {}
    steps: dict[str, int] = {}
    for bin_ in bins:
        detector, timed = bin_.detector, bool(bin_.parts) and all(part.period for part in bin_.parts)
        step, latest[detector] = bin_.start - latest.get(detector, 0), bin_.start
        period, partial = bin_.interval, bin_.values[0] is not None and bin_.fed[0] is None
        if not timed and bin_.qualities[0] == "wrong_period":
            period = steps[detector] = min(step, steps.get(detector, step))
            partial = False
        elif timed or not bin_.parts:
            yield bin_
            continue
        if period <= MAX_INTERVAL:
            whole = reading_of(detector, bin_.start, bin_.values, period, partial)
            yield summed(detector, [whole], bin_.start, bin_.interval)
