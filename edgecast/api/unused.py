"""Notes on readings that were taken, but give no forecast. A unit would show these in its status."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from edgecast.engine.records import OK, QUANTITIES, Bin, History
from edgecast.engine.settings import Settings
from edgecast.text import listed, utc_stamp

_MISDATED = {
    "future": "it is dated ahead of the other readings; that changes if later ones go on from there",
    "late": "it is dated far before the other readings",
}
_CAUSES = _MISDATED | {
    "partial": "part of the interval has no reading; check `interval` and the readings' period",
    "impossible": "the value is impossible on a road; check its unit",
    "stuck": "the value has not changed for too long",
    "stuck_at_zero": "the count has been 0 for too long",
    "out_of_service": "the plan lists it under `out_of_service`",
}


def cause_of(bin_: Bin, settings: Settings) -> str | None:
    """Why a value of it is not learned from, or why it has none that could be."""
    if bin_.of_group:
        return None
    given = zip(QUANTITIES, bin_.values, bin_.qualities, strict=True)
    wanted = {
        name: (value, flag)
        for name, value, flag in given
        if value is not None and name in settings.quantities
    }
    if not wanted:
        return f"it has no {' or '.join(settings.quantities)}; see `quantities`"
    if flag := next((flag for _, flag in wanted.values() if flag != OK), None):
        return _CAUSES.get(flag, f"it is flagged `{flag}`")
    if "count" not in wanted and not any(value for value, _ in wanted.values()):
        return f"a {' or '.join(wanted)} of 0 means that none was measured"
    return None


def stream_notes(bins: Iterable[Bin], log: History, settings: Settings) -> Iterator[str]:
    """A cause is told when it begins, and not again for the intervals that follow."""
    for bin_ in {(one.detector, one.start): one for one in bins}.values():
        if cause := cause_of(bin_, settings):
            before = log.bin(bin_.detector, bin_.start - bin_.interval)
            if before is None or cause_of(before, settings) != cause:
                yield _note(bin_.detector, [bin_.start], cause)


def backtest_notes(bins: Iterable[Bin], forecast: Collection[str], settings: Settings) -> list[str]:
    """Of the detectors that are `forecast` only wrong dates, since the scorecard counts their faults."""
    starts = defaultdict(list)
    for bin_ in {(one.detector, one.start): one for one in bins}.values():
        if bin_.detector not in forecast or not _MISDATED.keys().isdisjoint(bin_.qualities):
            starts[bin_.detector, cause_of(bin_, settings)].append(bin_.start)
    return [_note(detector, own, cause) for (detector, cause), own in starts.items() if cause]


def _note(detector: str, starts: list[int], cause: str) -> str:
    return f"{detector!r} at {listed([utc_stamp(start) for start in starts], 2)} is not used: {cause}"
