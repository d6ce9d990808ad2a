"""All that the engine holds besides what it has learned. It is committed with each batch."""

from math import inf
from typing import Any

import msgspec

from edgecast.engine.alerts import AlertState
from edgecast.engine.intake.state import IntakeState
from edgecast.engine.records import SAME_BOOT, Moment, Series

OFFLINE = Moment(0, 0)
VERSION = 2
LONGEST_BOOT = 120  # seconds; a clock that has gone on by more did not stand still


class Cursor(msgspec.Struct, array_like=True, tag=VERSION):
    grid: tuple[int, int]
    intake: IntakeState = msgspec.field(default_factory=IntakeState)
    saved_at: Moment = OFFLINE
    serial: int = 0  # of the journal's last entry
    # Series that are new in the closed interval and have had their forecast.
    first_issued: set[Series] = set()
    delay: float | None = None  # by the wall clock, from the end of the last interval to its forecasts
    imported_only: set[str] = set()  # detectors that are not forecast until they report
    alerts: dict[str, AlertState] = {}

    def wake(self, now: Moment) -> float:
        """Go on by the steady clock of a new process. Returns the seconds away; infinite after a reboot."""
        # Only the wall clock can say how long we were away, and it may have gone back.
        away = max(now.wall - self.saved_at.wall, 0)
        shift = now.steady - away - self.saved_at.steady
        if abs(shift) <= SAME_BOOT:
            return away
        self.intake.shift_steady_clock(round(shift))
        # A jump that the clock was against before stays in doubt.
        if away < LONGEST_BOOT and not self.intake.held:
            self.intake.timeline.rebooted, self.intake.timeline.paced = True, 0
        return inf


class _Interval1(msgspec.Struct, array_like=True):
    start: int


class _Intake1(msgspec.Struct, array_like=True):
    timeline: Any
    feeds: Any
    open: Any
    closed: _Interval1 | None
    sealed: int | None


class Cursor1(msgspec.Struct, array_like=True):
    """Of release 0.1.0. The rest of what it holds is in the log."""

    grid: tuple[int, int]
    intake: _Intake1
    saved_at: Moment
    silent_spans: list[tuple[int, int]]

    @property
    def closed(self) -> int | None:
        return self.intake.closed.start if self.intake.closed else self.intake.sealed


def decode_cursor(saved: bytes) -> Cursor | Cursor1 | None:
    """None if it is damaged."""
    versions: tuple[type[Cursor | Cursor1], ...] = Cursor, Cursor1
    for version in versions:
        try:
            return msgspec.msgpack.decode(saved, type=version)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            continue
    return None


def saved_moment(saved: bytes | None) -> Moment:
    cursor = None if saved is None else decode_cursor(saved)
    return cursor.saved_at if cursor else OFFLINE
