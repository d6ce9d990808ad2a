"""Stretches of time, as a sorted list of (start, end) that do not touch."""

Spans = list[tuple[float, float]]

MAX_SPANS = 32
_SEAM = 0.01  # rounding leaves slivers between spans that abut


def joined(spans: Spans, start: float, end: float) -> Spans:
    """The union. Past the limit the oldest are lost, which errs towards a partial interval."""
    if end <= start:
        return spans
    apart = []
    for first, last in spans:
        if last + _SEAM < start or end + _SEAM < first:
            apart.append((first, last))
        else:
            start, end = min(start, first), max(end, last)
    return sorted([*apart, (start, end)])[-MAX_SPANS:]


def clipped(spans: Spans, start: float, end: float = float("inf")) -> Spans:
    return [(max(first, start), min(last, end)) for first, last in spans if last > start and first < end]


def seconds_in(spans: Spans, start: float, end: float) -> float:
    return sum(last - first for first, last in clipped(spans, start, end))
