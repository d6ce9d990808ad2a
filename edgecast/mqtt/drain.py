"""Whether messages still come from a resumed session's queue.

MQTT marks neither them nor the queue's end, and they may come before or after the SUBACK. But a queue comes
as fast as the broker can send. So it has ended after a spell in which the broker could send, and sent little.
"""

from math import inf

from edgecast.mqtt.window import Window

SPELL = 0.3  # seconds, beyond the line's own delay
BUSY = 10  # messages in a spell
TICK = 0.01  # seconds between looks
# Live messages may be that dense too. After LONG seconds, only a queue keeps up QUEUE_RATE a second.
LONG, QUEUE_RATE, LONGEST = 120, 100, 1800


class Drain:
    """From the SUBACK on. All times are on the steady clock."""

    def __init__(self, window: Window, now: float, delay: float) -> None:
        self._window, self._delay = window, delay
        self._began = self._looked_at = self._last_message_at = now
        self._messages = self._seen = 0  # so far, and at the last look
        self._quiet, self._in_spell = 0.0, 0

    @property
    def due(self) -> float:
        """When to look again."""
        return self._looked_at + TICK

    @property
    def ack_time(self) -> float:
        """Only an acknowledgement can show that a window which may be full has nothing behind it."""
        window = self._window
        return 0 if window.flooded else self._last_message_at + TICK if window.may_be_full else inf

    def note_message(self, now: float) -> None:
        self._last_message_at = now
        self._messages += 1
        self._in_spell += 1
        if self._in_spell >= BUSY:
            self._quiet, self._in_spell = 0, 0

    def is_over(self, now: float) -> bool:
        """Ask only when all that has arrived is read."""
        window = self._window
        quiet = max(now - max(self._looked_at, max(self._began, window.emptied_at) + self._delay), 0)
        if self._messages > self._seen:
            self._quiet += min(quiet, TICK)  # they may have come early, while the daemon was busy
        elif not window.may_be_full:
            self._quiet += quiet
        self._looked_at, self._seen = now, self._messages
        too_long = now - self._began > min(LONG + self._messages / QUEUE_RATE, LONGEST)
        return self._quiet >= SPELL or too_long
