"""When to commit. Each commit costs the card the same, however little it holds, so messages share one."""

from math import inf

from edgecast.clock import TokenBucket
from edgecast.engine.durations import HOUR
from edgecast.engine.records import Moment

READINGS_QUIET = 4  # seconds after the latest reading
READINGS_WAIT = 30  # after the first
STASH_WAIT = 60  # for trickling readings, vehicle events and counters
DISK_RETRY = 5
PROMPT_COMMITS = 30  # in a row, and then one an hour


class CommitSchedule:
    """Readings that close no interval are committed promptly as long as that is the exception.

    At a site whose readings always trickle in it is the rule, and uses up the tokens in `prompt`. Those
    readings then wait as long as they may, and go to the stash.
    """

    def __init__(self) -> None:
        self.prompt = TokenBucket(PROMPT_COMMITS, HOUR)
        self._deadline = self._quiet_at = inf
        self._retry_at = 0.0

    @property
    def due(self) -> float:
        """On the steady clock; infinite while there is nothing to commit."""
        return max(min(self._deadline, self._quiet_at), self._retry_at)

    def within(self, seconds: float, now: Moment) -> None:
        self._deadline = min(self._deadline, now.steady + seconds)

    def note_reading(self, now: Moment) -> None:
        prompt = self.prompt.has_token(now.steady)
        self._quiet_at = now.steady + READINGS_QUIET if prompt else inf
        self.within(READINGS_WAIT if prompt else STASH_WAIT, now)

    def note_commit(self, saved: bool, now: Moment) -> None:
        self._retry_at = 0 if saved else now.steady + DISK_RETRY
        self._deadline = self._quiet_at = inf if saved else self._retry_at
