"""Seeded scenarios: a real site's readings under field conditions, held to what must always be true."""

from collections import defaultdict
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np

from edgecast.engine.records import QUANTITIES, Moment
from edgecast.engine.site import Engine
from edgecast.errors import Rejected
from edgecast.files import FileOptions, read_files
from tests.support.conditions import CONDITIONS, DAY, HOUR, Day, Message
from tests.support.roads import Site

AGES = (0, 8, 16)  # days of history before the conditions begin
DISTURBED, RECOVERY, SCORED = 30 * HOUR, DAY, DAY
HELD_BACK = 6 * HOUR  # the end of the disturbed time, for what the conditions have delayed
MOST_DETECTORS = 6
HIGHEST_VALUE, HIGHEST_BAND, ALLOWANCE = (
    1.5,
    3,
    5,
)  # times the highest reading; the allowance is for tiny ones
WORST_ERROR = 1.1
YOUNG = "recovered, beside a run with all the days"  # reported, but not held against a new site


class FieldSite(Site):
    """Is played through time as the daemon would be, but is drained seldom, which is quicker."""

    def __init__(self, settings, now):
        super().__init__(settings.interval)
        self.settings, self.now = settings, now
        self.engine, self.saved = Engine(settings, self.model, self), None
        self.time, self.issued_at, self.off = now.wall, {}, None  # by the true time

    def twin(self):
        self._drain()
        twin = copy(self)
        twin.log, twin.entries, twin.rounds, twin.issued_at = dict(self.log), dict(self.entries), [], {}
        twin.resume(self.engine.cursor(self.now))
        return twin

    def resume(self, cursor):
        self.engine = Engine.resume(self.settings, self.model, self, cursor, self.saved, self.now)

    def save(self):
        self._drain()
        self.saved, self.entries = self.snapshot(), {}

    def play(self, messages, events=()):
        steps = sorted(
            [*events, *((m.arrives, "send", m.reading) for m in messages)], key=lambda step: step[0]
        )
        for number, (time, what, argument) in enumerate(steps):
            self._pass(time)
            if what == "send":
                with suppress(Rejected):  # what that loses shows in the count of vehicles
                    self._do(self.engine.add, argument, self.now)
            else:
                self._befall(what, argument)
            if self.engine.needs_snapshot or number % 1000 == 999:
                self.save()
        self._pass(self.time + 1)
        self._drain()
        return self

    def _pass(self, until):
        while self.time < until:
            asked = None if self.off else self.engine.wait(self.now)
            step = until - self.time if asked is None else min(asked + 1e-3, until - self.time)
            self.time += step
            self.now = Moment(self.now.wall + step, self.now.steady + step)
            if asked is not None and asked <= step:
                self._do(self.engine.advance, self.now)

    def _do(self, action, *arguments):
        before = self.engine.origin
        action(*arguments)
        if (after := self.engine.origin) != before:
            step = self.settings.interval
            first = (
                after - 100 * step if before is None or before > after else max(before, after - 100 * step)
            )
            for origin in range(first + step, after + 1, step):
                self.issued_at.setdefault(origin, []).append(self.time)

    def _befall(self, what, seconds):
        if what == "clock_step":
            self.now = Moment(self.now.wall + seconds, self.now.steady)
        elif what == "power_on":
            self.now = Moment(self.now.wall, 20.0)
            self.resume(self.off or self.engine.cursor(self.now))
            self.off = None
        elif not self.off:
            self._drain()
            cursor = self.engine.cursor(self.now)
            if what == "power_off":
                self.off = cursor
                return
            if what == "lost_snapshot":
                self.saved = None
            self.resume(b"\xc1" if what == "damaged_cursor" else cursor)


class Road:
    """Some days of a file, with the unit as it is when the conditions begin, and an undisturbed run."""

    def __init__(self, path, age):
        recording = _recording(path)
        self.quantity = recording.quantities[0]
        self.settings = replace(recording.settings, clock="system", quantities=(self.quantity,))
        step = self.settings.interval
        begin = _fullest(recording, age)
        self.first = begin + age * DAY
        self.scored_from = self.first + DISTURBED + RECOVERY
        self.detectors = list(recording.detectors[:MOST_DETECTORS])
        messages = [
            Message(r.start, r.start + step + self._delay_of(r), r._replace(period=None))
            for r in recording
            if begin <= r.start < self.scored_from + SCORED and r.detector in self.detectors
        ]
        self.earlier = [message for message in messages if message.start < self.first]
        self.messages = messages[len(self.earlier) :]
        self.site = FieldSite(self.settings, Moment(begin, 1000.0)).play(self.earlier)
        self.site.save()
        self.error = self.error_of(self.site.twin().play(self.messages))
        # At a new site the conditions can spoil the only day there is, and nothing brings that back.
        afterwards = [
            message for message in self.messages if message.start >= self.first + DISTURBED - HELD_BACK
        ]
        self.error_without = self.error if age else self.error_of(self.site.twin().play(afterwards))

    def _delay_of(self, reading):
        return 1 + self.detectors.index(reading.detector) + reading.start % 97 / 200

    def value_of(self, reading):
        return getattr(reading, self.quantity)

    def error_of(self, site):
        """Over all horizons, on the day that begins a day after the conditions have ended."""
        step = self.settings.interval
        truth = {(m.reading.detector, m.start): self.value_of(m.reading) for m in self.messages}
        issued = {
            (series.detector, round_.origin): values
            for round_ in site.rounds
            if self.scored_from <= round_.origin < self.scored_from + SCORED
            for series, values in zip(round_.series, round_.value.tolist(), strict=True)
        }
        return {
            (detector, origin, horizon): abs(value - actual)
            for (detector, origin), values in issued.items()
            for horizon, value in zip(self.settings.horizons, values, strict=True)
            if truth.get((detector, origin)) is not None
            and (actual := truth.get((detector, origin + horizon * step))) is not None
        }


@cache
def _recording(path):
    return read_files([path], FileOptions())


def _fullest(recording, age):
    """Where to begin, so that the days after the history have most readings."""
    days = np.bincount([(reading.start - recording.first) // DAY for reading in recording])
    return recording.first + DAY * int(np.convolve(days, np.ones(4), "valid")[age : age + 21].argmax())


road_of = cache(Road)


def scenario(road, seed):
    random = np.random.default_rng(seed)
    end = road.first + DISTURBED - HELD_BACK
    day = Day(random, road.settings.interval, road.detectors, road.first, end, list(road.messages))
    for number in sorted(random.choice(len(CONDITIONS), random.integers(1, 5), replace=False)):
        day.told.append(CONDITIONS[number].__name__)
        CONDITIONS[number](day)
    day.messages.sort(key=lambda message: message.arrives)
    return day


def faults_of(road, day):
    """What does not hold, by invariant."""
    return faults_in(road, day, *played(road, day))


def played(road, day):
    """The unit after the scenario, and another whose daemon was also restarted now and then."""
    site = road.site.twin().play(day.messages, day.events)
    restarts = [(time, "restart", 0) for time in day.random.uniform(road.first, day.end + HELD_BACK, 4)]
    until = road.first + DISTURBED + 3 * HOUR
    shaken = road.site.twin().play([m for m in day.messages if m.arrives < until], day.events + restarts)
    return site, shaken


def faults_in(road, day, site, shaken):
    errors = road.error_of(site)
    found = {
        "vehicles": _vehicles(road, day, site),
        "plausible": _plausible(road, day, site),
        "on time": _on_time(road, day, site),
        "recovered": _recovered(
            max(road.error, road.error_without, key=lambda one: sum(one.values())), errors
        ),
        YOUNG: _recovered(road.error, errors),
        "restart": _restart(site, shaken),
    }
    return {name: fault for name, faults in found.items() if (fault := next(faults, None))}


def _vehicles(road, day, site):
    """A later message with the same stamp, give or take some seconds, replaces the earlier.

    Where a wrong clock has given two intervals one stamp, the log has room for only one, and may keep either.
    """
    logged, sent = defaultdict(float), defaultdict(list)
    for (_, detector), bin_ in site.log.items():
        logged[detector] += bin_.values[0] or 0
    for number, message in enumerate(road.earlier + day.messages):
        sent[message.reading.detector].append((message.reading.start, number, message))
    for detector, messages in sent.items():
        messages.sort(key=lambda one: one[:2])
        groups = np.cumsum(np.diff([stamp for stamp, *_ in messages], prepend=0) > 25)
        least = most = 0
        for _, same in groupby(zip(groups, messages, strict=True), lambda pair: pair[0]):
            versions = [message for _, (*_, message) in sorted(same, key=lambda pair: pair[1][1])]
            if len({message.start for message in versions}) == 1:
                del versions[:-1]
            counts = [message.reading.count or 0 for message in versions]
            least, most = least + min(counts), most + max(counts)
        if not least - 1e-6 <= logged[detector] <= most + 1e-6:
            yield f"{detector}: {least:g} to {most:g} sent, {logged[detector]:g} logged"


def _plausible(road, day, site):
    highest, column = defaultdict(float), QUANTITIES.index(road.quantity)
    for (_, detector), bin_ in site.log.items():
        if bin_.qualities[column] != "impossible":
            highest[detector] = max(highest[detector], bin_.values[column] or 0)
    for round_ in site.rounds:
        for row, (detector, _) in enumerate(round_.series):
            value, low, high = (array[row] for array in (round_.value, round_.low, round_.high))
            most = highest[detector]
            too_high = (
                value.max() > HIGHEST_VALUE * most + ALLOWANCE or high.max() > HIGHEST_BAND * most + ALLOWANCE
            )
            if too_high or not (low <= value).all() or not ((low < high) | (value < 0.5)).all():
                hour = (round_.origin - road.first) / HOUR
                yield f"{detector} at hour {hour:.2f}: {value} ({low} to {high}); its highest is {most}"


def _on_time(road, day, site):
    """While most detectors are sound, each of those has its forecast within the grace, from its reading."""
    step, column = road.settings.interval, QUANTITIES.index(road.quantity)
    issued = {
        (series.detector, round_.origin): observed
        for round_ in site.rounds
        for series, observed in zip(round_.series, round_.observed.tolist(), strict=True)
    }
    # Readings that are on time again look like a jump, which a wrong unit clock outweighs for a while.
    wrong_clock = any(what == "clock_step" and seconds for _, what, seconds in day.events)
    settling = 3 * step + wrong_clock * max(HOUR, 6 * step)
    by_start = defaultdict(set)
    for message in day.messages:
        if road.value_of(message.reading) is not None:
            by_start[message.start].add(message.reading.detector)
    for start, detectors in by_start.items():
        excused = {who for who, first, end in day.excused if first <= start < end + settling}
        sound = detectors - excused
        if (
            None in excused
            or len(excused) >= len(sound)
            or not all(sound <= by_start.get(start - back * step, set()) for back in (1, 2))
        ):
            continue
        # A unit whose clock is wrong can only go by when the readings come.
        allowed = road.settings.grace + (MOST_DETECTORS + 1 if day.events else 0.01)
        delays = [time - start - step for time in site.issued_at.get(start, ())]
        hour = (start - road.first) / HOUR
        if not any(0 <= delay <= allowed for delay in delays):
            yield f"at hour {hour:.2f} the forecasts left after {np.round(delays, 1)} s"
        for detector in sorted(sound):
            good = (
                site.log[start, detector].qualities[column] == "ok"
                and site.log[start, detector].values[column]
            )
            if good and np.isnan(issued.get((detector, start), np.nan)):
                yield f"{detector} at hour {hour:.2f} has no forecast from its reading"


def _recovered(calm, errors):
    if missing := calm.keys() - errors.keys():
        yield f"{len(missing)} forecasts are missing"
    elif (ratio := sum(errors.values()) / sum(calm.values())) > WORST_ERROR:
        yield f"the error is {ratio:.3f} times the undisturbed run's"


def _restart(site, shaken):
    for one, other in zip(site.rounds, shaken.rounds[:-1], strict=False):
        same = (one.origin, one.series, one.quality) == (other.origin, other.series, other.quality)
        if not same or not np.array_equal(
            [one.value, one.low, one.high], [other.value, other.low, other.high]
        ):
            yield f"the forecasts from {one.origin} differ"
