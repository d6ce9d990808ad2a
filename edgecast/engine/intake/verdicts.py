"""The models' verdicts on readings go into the log, and into the detector's state."""

from collections.abc import Mapping

import msgspec

from edgecast.engine.intake.log import Log
from edgecast.engine.intake.state import IntakeState, Interval
from edgecast.engine.records import ALL_OK, OK, QUANTITIES, Bin, ValuesByStart

Verdicts = Mapping[str, str]  # those other than ok, by quantity


def judge_closed(closed: Interval, verdicts: Mapping[str, Verdicts], state: IntakeState, log: Log) -> None:
    """`verdicts` is by detector."""
    for detector, bin_ in closed.bins.items():
        fault = None
        if detector in verdicts or bin_.qualities != ALL_OK:  # an earlier verdict may no longer hold
            judged = closed.bins[detector] = _judged(bin_, verdicts.get(detector, {}))
            if judged != bin_:
                log.put(judged)
            given = zip(judged.values, judged.qualities, strict=True)
            fault = next((quality for value, quality in given if value is not None and quality != OK), None)
        if feed := state.feeds.get(detector):
            feed.note_verdict(closed.start, fault)


def judge_late(
    late: ValuesByStart, verdicts: Mapping[tuple[int, str], Verdicts], state: IntakeState, log: Log
) -> None:
    """`verdicts` is by start and detector."""
    for start, detectors in late.items():
        for detector in detectors:
            own = verdicts.get((start, detector), {})
            if own and (bin_ := log.bin(detector, start)) is not None:
                log.put(_judged(bin_, own))
            if feed := state.feeds.get(detector):
                feed.note_verdict(start, next(iter(own.values()), None))


def _judged(bin_: Bin, verdicts: Verdicts) -> Bin:
    given = zip(QUANTITIES, bin_.qualities, bin_.fed, strict=True)
    qualities = tuple(quality if fed is None else verdicts.get(name, OK) for name, quality, fed in given)
    return msgspec.structs.replace(bin_, qualities=qualities)
