"""Field conditions: each changes what a site's detectors send, when it arrives, or what befalls the unit."""

from dataclasses import dataclass, field, replace

import numpy as np

from edgecast.engine.records import Reading

MINUTE, HOUR, DAY, YEAR = 60, 3600, 86400, 365 * 86400


@dataclass(frozen=True)
class Message:
    start: int  # of the interval in which the traffic really passed
    arrives: float
    reading: Reading


@dataclass
class Day:
    """A site's messages while conditions change them. All of those lie between `first` and `end`."""

    random: np.random.Generator
    interval: int
    detectors: list[str]
    first: int
    end: int
    messages: list[Message]
    events: list[tuple[float, str, float]] = field(default_factory=list)  # when, what, seconds
    # Detector, or None for all; from; until: when no forecast can be expected from its own reading.
    excused: list[tuple[str | None, float, float]] = field(default_factory=list)
    retimed: set[str] = field(default_factory=set)  # their stamps or periods have been changed
    told: list[str] = field(default_factory=list)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def span(self, *lengths):
        """One of these lengths, somewhere, in whole hours from `first`."""
        length = -(-self.pick(*lengths) // self.interval) * self.interval
        first = self.first + HOUR * int(self.random.integers((self.end - self.first - length) // HOUR + 1))
        self.told[-1] += f" from hour {(first - self.first) / HOUR:g} for {length / HOUR:.3g} h"
        return first, first + length

    def some(self, all_too=True):
        """One detector, or now and then all."""
        chosen = self.detectors if all_too and self.random.random() < 0.3 else [self.pick(*self.detectors)]
        self.told[-1] += f" of {'all' if len(chosen) > 1 else chosen[0]}"
        return chosen

    def note(self, value):
        self.told[-1] += f" ({value})"
        return value

    def change(self, detectors, span, change):
        """`change` makes any number of messages of one."""
        self.messages = [
            new for old in self.messages for new in (change(old) if _is_in(old, detectors, span) else [old])
        ]

    def change_values(self, detectors, span, change):
        def changed(message):
            reading = message.reading
            name = "count" if reading.count is not None else "travel_time"
            value = float(round(change(getattr(reading, name))))
            return [replace(message, reading=reading._replace(**{name: value}))]

        self.change(detectors, span, changed)

    def excuse(self, detectors, first, end):
        self.excused += [(detector, first, end) for detector in detectors]

    def claim(self, detectors):
        """Two changes of one detector's stamps would send some time twice, with no right total."""
        free = self.retimed.isdisjoint(detectors)
        self.retimed.update(detectors)
        return free


def _is_in(message, detectors, span):
    return message.reading.detector in detectors and span[0] <= message.start < span[1]


def _restamped(message, seconds):
    return [replace(message, reading=message.reading._replace(start=round(message.reading.start + seconds)))]


def zeros(day):
    day.change_values(day.some(), day.span(HOUR, 4 * HOUR, DAY), lambda value: 0)


def late_start(day):
    """Wired late: zeros, or nothing, until then."""
    detectors, span = day.some(all_too=False), (day.first, day.span(HOUR)[1])
    if day.note(day.pick("zeros", "nothing")) == "zeros":
        day.change_values(detectors, span, lambda value: 0)
    else:
        day.change(detectors, span, lambda message: [])


def level_change(day):
    factor = day.note(day.pick(0.1, 0.5, 2, 3))
    day.change_values(
        day.some(), day.span(2 * HOUR, 8 * HOUR, DAY), lambda value: max(value * factor, value > 0)
    )


def busy_night(day):
    """The quietest hours get half of the peak on top."""
    detectors = day.some()
    own = [m for m in day.messages if _is_in(m, detectors[:1], (day.first, day.end - 3 * HOUR))]
    if values := [m.reading.count if m.reading.count is not None else m.reading.travel_time for m in own]:
        quiet = own[int(np.argmin(values))].start
        day.change_values(detectors, (quiet, quiet + 3 * HOUR), lambda value: value + max(values) / 2)


def stuck(day):
    held = day.note(day.pick(1, 57, 65535))
    day.change_values(day.some(all_too=False), day.span(MINUTE, 4 * HOUR), lambda value: held)


def gap(day):
    day.change(day.some(), day.span(MINUTE, 2 * HOUR, 12 * HOUR), lambda message: [])


def losses(day):
    day.change(day.some(), day.span(6 * HOUR, DAY), lambda message: [message] * (day.random.random() > 0.3))


def repeats(day):
    def twice(message):
        return [message, replace(message, arrives=message.arrives + day.random.uniform(0, 3 * HOUR))]

    day.change(day.some(), day.span(HOUR, DAY), twice)


def corrections(day):
    later = day.note(day.pick(10, 2 * day.interval, 6 * HOUR))

    def corrected(message):
        wrong = message.reading._replace(count=message.reading.count and message.reading.count // 2)
        return [replace(message, reading=wrong), replace(message, arrives=message.arrives + later)]

    day.change(day.some(all_too=False), day.span(MINUTE, 3 * HOUR), corrected)


def batches(day):
    """Each detector uploads in its turn."""
    detectors, span, every = day.some(), day.span(6 * HOUR, DAY), day.note(day.pick(HOUR, 3 * HOUR))
    for number, detector in enumerate(detectors):
        turn = span[0] + number * every // len(detectors) + day.random.uniform(5, 15)
        day.change(
            [detector],
            span,
            lambda m, turn=turn: [replace(m, arrives=m.arrives + (turn - m.arrives) % every)],
        )
    day.excuse(detectors, span[0], span[1] + every)


def outage(day):
    """The link returns, and each detector sends its backlog in turn, with the live readings behind it."""
    detectors, span = day.some(), day.span(HOUR, 12 * HOUR)
    for number, detector in enumerate(detectors):
        turn = span[1] + 20 * number + day.random.uniform(10, 20)
        day.change([detector], span, lambda m, turn=turn: [replace(m, arrives=max(turn, m.arrives))])
    day.excuse(detectors, *span)


def lag(day):
    detectors, span = day.some(), day.span(3 * HOUR, DAY)
    seconds = day.note(day.pick(100, 10 * MINUTE, 20 * MINUTE, 45 * MINUTE))
    day.change(detectors, span, lambda message: [replace(message, arrives=message.arrives + seconds)])
    day.excuse(detectors, span[0], span[1] + seconds)


def drift(day):
    """One clock gains or loses steadily, and is then set."""
    detectors, span = day.some(all_too=False), day.span(DAY)
    seconds = day.note(day.pick(-20 * MINUTE, -40, 40, 20 * MINUTE))
    if day.claim(detectors):
        day.change(detectors, span, lambda m: _restamped(m, seconds * (m.start - span[0]) / DAY))
        # When it is set, that is a jump, which a wrong unit clock outweighs for an hour.
        day.excuse(detectors, span[0], span[1] + HOUR)


def jump(day):
    detectors, span = day.some(), day.span(MINUTE, 2 * day.interval, 8 * HOUR)
    seconds = day.note(day.pick(YEAR, YEAR, 9 * DAY, 2 * HOUR, 2 * day.interval, -HOUR, -20 * YEAR))
    if day.claim(detectors):
        day.change(detectors, span, lambda message: _restamped(message, seconds))
        # The return takes as long to be believed, unless the unit's clock is right.
        day.excuse(detectors, span[0] - 2 * HOUR, span[1] + 2 * HOUR + 7 * day.interval)


def other_period(day):
    """Finer readings, with a timer that may sit in mid-period; coarser ones; or ones that do not divide."""
    detectors, step = day.some(all_too=False), day.interval
    period = day.note(day.pick(step // 5, step // 5, step * 3 // 10, min(3 * step, HOUR)))
    span, declared, offset = day.span(6 * HOUR, DAY), day.pick(period, None), day.pick(0, period // 2)
    whole = {m.start: m for m in day.messages if _is_in(m, detectors, span)}
    if not day.claim(detectors) or any(m.reading.count is None for m in whole.values()):
        return
    day.change(detectors, span, lambda message: [])
    counts = [whole[start].reading.count if start in whole else 0 for start in range(*span, step)]
    stamps = range(span[0], span[1] - period + 1, period)
    passed = np.interp(
        [*stamps, stamps[-1] + period], range(span[0], span[1] + 1, step), np.cumsum([0, *counts])
    )
    timer = offset * (period == step // 5)
    for stamp, count in zip(stamps, np.diff(passed.round()).tolist(), strict=True):
        start = stamp - (stamp - span[0]) % step
        if start in whole:
            jittered = stamp - timer + int(day.random.integers(-1, 2)) * bool(timer)
            reading = Reading(detectors[0], jittered, count, period=declared)
            day.messages.append(Message(start, jittered + period + 2, reading))
    day.excuse(detectors, span[0] - step, span[1] + 9 * step)


def clock_step(day):
    """The unit's own clock, for good."""
    day.events.append(
        (day.span(MINUTE)[0] + 100, "clock_step", day.note(day.pick(-600, 600, -3 * DAY, YEAR)))
    )


def power_cut(day):
    """The broker is off too. Without a real-time clock, the unit wakes in the past."""
    first, end = day.span(MINUTE, 3 * HOUR)
    day.messages = [message for message in day.messages if not first + 30 <= message.arrives < end + 30]
    behind = day.note(day.pick(0, end - first, end - first + 50 * MINUTE))
    day.events += [(first + 30, "power_off", end - first), (end + 30, "clock_step", -behind)]
    day.events.append((end + 30, "power_on", 0))
    if day.pick(True, False):
        day.events.append((end + 20 * MINUTE, "clock_step", behind))
    day.excused.append((None, first - day.interval, end + 2 * day.interval))


def damage(day):
    first, _ = day.span(MINUTE)
    day.events.append((first + 100, day.note(day.pick("lost_snapshot", "damaged_cursor")), 0))
    day.excused.append((None, first - day.interval, first + day.interval))


# In this order, so that values are changed before they are cut up, and stamps before they are held back.
CONDITIONS = (
    *(zeros, late_start, level_change, busy_night, stuck, gap, losses),
    *(other_period, drift, jump),
    *(corrections, repeats, batches, outage, lag),
    *(clock_step, power_cut, damage),
)
