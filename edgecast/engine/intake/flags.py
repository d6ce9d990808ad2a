"""The models' flags on readings go into the log, and into the detector's state."""

from collections.abc import Mapping

import msgspec

from edgecast.engine.intake.log import Log
from edgecast.engine.intake.state import IntakeState
from edgecast.engine.records import ALL_OK, OK, QUANTITIES, Bin, Binned, ValuesByStart

Flags = Mapping[str, str]  # those other than ok, by quantity


def flag_closed(closed: Binned, flags: Mapping[str, Flags], state: IntakeState, log: Log) -> None:
    """`flags` is by detector."""
    for detector, bin_ in closed.bins.items():
        fault = None
        if detector in flags or bin_.qualities != ALL_OK:  # an earlier flag may no longer hold
            new = closed.bins[detector] = flagged(bin_, flags.get(detector, {}))
            if new != bin_:
                log.put(new)
            given = zip(new.values, new.qualities, strict=True)
            fault = next((quality for value, quality in given if value is not None and quality != OK), None)
        if feed := state.feeds.get(detector):
            feed.note_flag(closed.origin, fault)


def flag_late(
    late: ValuesByStart, flags: Mapping[tuple[int, str], Flags], state: IntakeState, log: Log
) -> None:
    """`flags` is by start and detector."""
    for start, detectors in late.items():
        for detector in detectors:
            own = flags.get((start, detector), {})
            if own and (bin_ := log.bin(detector, start)) is not None:
                log.put(flagged(bin_, own))
            if feed := state.feeds.get(detector):
                feed.note_flag(start, next(iter(own.values()), None))


def flagged(bin_: Bin, flags: Flags) -> Bin:
    given = zip(QUANTITIES, bin_.qualities, bin_.fed, strict=True)
    qualities = tuple(quality if fed is None else flags.get(name, OK) for name, quality, fed in given)
    return msgspec.structs.replace(bin_, qualities=qualities)
