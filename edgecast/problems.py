"""What is wrong and what was rejected: kept for the status, and logged without flooding the journal."""

import logging
import time
from collections import Counter, defaultdict

from edgecast.clock import TokenBucket
from edgecast.errors import Rejected
from edgecast.text import printable

log = logging.getLogger("edgecast")

_LINES_AT_ONCE, _SECONDS_PER_LINE = 5, 600
_LONGEST_TEXT = 300


class Problems:
    def __init__(self) -> None:
        self.rejected: Counter[str] = Counter()
        self.last_rejection: str | None = None
        self._open: dict[str, tuple[str, float]] = {}
        self._buckets: dict[str, TokenBucket] = defaultdict(
            lambda: TokenBucket(_LINES_AT_ONCE, _SECONDS_PER_LINE)
        )
        self._unlogged: Counter[str] = Counter()

    def current(self) -> dict[str, str]:
        now = time.monotonic()
        return {kind: text for kind, (text, until) in self._open.items() if now < until}

    def report(self, kind: str, text: str, lasting: float = float("inf")) -> None:
        """A problem stands until it is cleared, or, if it is a past event, for `lasting` seconds."""
        text = printable(text, _LONGEST_TEXT)
        if self.current().get(kind) != text:
            self.log_limited(kind, text)
        self._open[kind] = text, time.monotonic() + lasting

    def clear(self, kind: str, recovery: str | None = None) -> None:
        if self._open.pop(kind, None) and recovery and not self._unlogged[kind]:
            log.info("%s", recovery)

    def reject(self, topic: str, error: Rejected) -> None:
        self.rejected[error.reason] += 1
        self.last_rejection = printable(f"{topic[:160]}: {error}", _LONGEST_TEXT)
        self.log_limited(f"rejected {error.reason}", f"rejected {self.last_rejection}")

    def log_limited(self, kind: str, text: str, level: int = logging.WARNING) -> None:
        if not self._buckets[kind].take(time.monotonic()):
            self._unlogged[kind] += 1
        elif unlogged := self._unlogged.pop(kind, 0):
            log.log(level, "%s (and %d more of the kind)", text, unlogged)
        else:
            log.log(level, "%s", text)
