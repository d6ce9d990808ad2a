"""When to acknowledge, so that a broker is not held up.

A broker sends only so many messages ahead of their acknowledgements, and never says how many: Receive
Maximum is only a ceiling. It can be waiting only while we hold as many as it has ever sent. An
acknowledgement then tells: if a message follows at once, it was waiting. Each one costs a write to the card,
so the silence that is borne before it grows whenever the answer is no.
"""

import random
from math import inf

MOST_UNACKED, MOST_UNACKED_311 = 250, 20  # below what brokers usually grant
FIRST_PATIENCE, LEAST_PATIENCE = 0.5, 0.01
# A window that is measured in bytes holds now more messages and now fewer.
MANY, PATIENCE_WITH_MANY = 10, 4
ROUND_TRIP = 1  # seconds, at most
# So that no coincidence lasts, a window is believed only for this many acknowledgements that release nothing.
BELIEVED_FOR = 30


class Window:
    """For one connection. All times are on the steady clock."""

    def __init__(self, version5: bool = True) -> None:
        self.unacked = 0
        self.emptied_at = -inf  # when it was last acknowledged while it may have been full
        self._ceiling = MOST_UNACKED if version5 else MOST_UNACKED_311
        self._most = 0
        self._last_message_at = -inf
        self._patience = FIRST_PATIENCE
        self._trial: float | None = None  # the silence before `emptied_at`, until the next message
        self._releases = self._belief = 0

    @property
    def flooded(self) -> bool:
        return self.unacked >= self._ceiling

    @property
    def may_be_full(self) -> bool:
        return self.unacked >= self._most > 0

    @property
    def is_known(self) -> bool:
        """Whether the broker has been seen to wait at this many, more than once."""
        return self._belief > 0

    @property
    def ack_time(self) -> float:
        if self.flooded:
            return 0
        patience = self._patience if self.may_be_full else inf
        if self.unacked >= max(MANY, self._most / 2):
            patience = min(patience, PATIENCE_WITH_MANY)
        return self._last_message_at + patience

    def note_messages(self, unacked: int, now: float) -> None:
        if unacked <= self.unacked:
            return
        if self._trial is not None:
            self._judge(self._trial, now - self.emptied_at)
        if unacked > self._most:
            self._most, self._releases, self._belief = unacked, 0, 0
            self._patience = max(self._patience, FIRST_PATIENCE)
        self.unacked, self._last_message_at, self._trial = unacked, now, None

    def note_acks(self, now: float, more_came: bool = False) -> None:
        """With `more_came`, something had arrived before they left, so they did not release it."""
        if self.may_be_full:
            self.emptied_at, self._trial = now, now - self._last_message_at
            if more_came:
                self._judge(self._trial, inf)
                self._trial = None
        self.unacked = 0

    def _judge(self, silence: float, response: float) -> None:
        if response < min(silence / 4, ROUND_TRIP):
            self._patience = max(2 * response, LEAST_PATIENCE)
            self._releases += 1
            self._belief = BELIEVED_FOR if self._releases > 1 else 0
        elif silence >= 0.999 * self._patience:  # a wait of exactly that long may round to less
            # At random, so that it cannot fall into step with a detector's timer.
            self._patience *= 1 if self._belief and response < silence else random.uniform(2, 4)
            if self._belief:
                self._patience, self._belief = min(self._patience, ROUND_TRIP), self._belief - 1
