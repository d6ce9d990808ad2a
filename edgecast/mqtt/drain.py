"""Whether messages still come from a resumed session's queue.

MQTT marks neither them nor the queue's end, and they may come before or after the SUBACK. But a queue comes
as fast as the broker can send. So it has ended after a spell in which the broker could send, and sent little.
"""

from math import inf

from edgecast.mqtt.window import Window

SPELL = 0.3  # seconds, beyond the line's own delay
BUSY = 10  # messages in a spell
# Live messages may be that dense too. After LONG seconds, only a queue keeps up QUEUE_RATE a second.
LONG, QUEUE_RATE, LONGEST = 120, 100, 1800


class Drain:
    """From the SUBACK on. All times are on the steady clock."""

    def __init__(self, window: Window, now: float, delay: float) -> None:
        self._window, self._spell = window, SPELL + delay
        self._began = self._spell_began = now
        self._messages = self._in_spell = 0
        # A tiny window is refilled by live messages too, so its waits for them are summed into a spell.
        self._delay, self._refilled = delay, window.emptied_at
        self._idle, self._in_idle = 0.0, 0

    @property
    def due(self) -> float:
        """When this spell ends."""
        return max(self._spell_began, self._window.emptied_at) + self._spell

    @property
    def ack_time(self) -> float:
        """Only an acknowledgement can show that a window which may be full has nothing behind it."""
        window = self._window
        usual = window.ack_time if window.is_known or window.flooded else inf
        return min(usual, self.due if window.may_be_full else inf)

    def note_message(self, now: float) -> None:
        if self._refilled != (emptied_at := self._window.emptied_at):
            self._refilled = emptied_at
            self._idle += max(now - emptied_at - self._delay, 0)
        self._in_idle += 1
        if self._in_idle >= BUSY:
            self._idle, self._in_idle = 0, 0
        self._messages += 1
        self._in_spell += 1

    def is_over(self, now: float) -> bool:
        """Ask only when all that has arrived is read."""
        if self._idle > 2 * SPELL or now - self._began > min(LONG + self._messages / QUEUE_RATE, LONGEST):
            return True
        if now < self.due or self._window.may_be_full:
            return False
        busy, self._spell_began, self._in_spell = self._in_spell >= BUSY, now, 0
        return not busy
