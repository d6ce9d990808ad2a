"""A made-up site, and an engine with a log in memory, for tests of the engine alone."""

from copy import deepcopy
from datetime import UTC, datetime
from functools import cache

import numpy as np

from edgecast.engine.records import Moment, Reading
from edgecast.engine.settings import Settings
from edgecast.engine.site import Engine
from edgecast.formats.model_file import load_model

MONDAY = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp())
HOUR, DAY = 3600, 86400
shipped = cache(load_model)


def flow(instant, peak=1200):
    """Vehicles an hour: two peaks on workdays, one hump at weekends, and a quiet night."""
    hour, weekend = instant % DAY / HOUR, (instant - MONDAY) // DAY % 7 >= 5

    def hump(centre, width):
        return np.exp(-0.5 * ((hour - centre) / width) ** 2)

    shape = 0.5 * hump(14, 3.5) if weekend else 0.7 * hump(8, 1.2) + 0.5 * hump(13, 4) + 0.6 * hump(17, 1.5)
    return peak * (0.02 + shape)


def counts(days, interval=900, peaks=(1200, 700), first=MONDAY, seed=0, rate=flow):
    random = np.random.default_rng(seed)
    return [
        Reading(f"d{number}", start, float(random.poisson(rate(start, peak) * interval / HOUR)))
        for start in range(first, first + round(days * DAY), interval)
        for number, peak in enumerate(peaks)
    ]


def profile_history(snapshot):
    """The profile's, as (series, slot)."""
    return np.hstack([array for name, array in snapshot.items() if name.startswith("profile.history")])


class Site:
    def __init__(self, interval=900, horizons=(1, 2), model=None, wall=MONDAY, **settings):
        self.settings = Settings(interval, horizons, **settings)
        self.model = model or shipped()
        self.log, self.rounds, self.entries, self.notices = {}, [], {}, []
        self.reports = []
        self.delays = {}  # by origin: the wall clock past its end when it was forecast
        self.now = Moment(wall, 1000.0)
        self.engine = Engine(self.settings, self.model, self)

    def bin(self, detector, start):
        return self.log.get((start, detector))

    def bins(self, after, until):
        return [bin_ for (start, _), bin_ in sorted(self.log.items()) if after < start <= until]

    def journal(self):
        return self.entries

    def send(self, *readings):
        for reading in readings:
            try:
                self.engine.add(reading, self.now)
            finally:
                self._drain()
        return self

    def send_at_once(self, *readings):
        """As a replay does: the engine may put its forecasting off until the end."""
        for reading in readings:
            self.engine.add(reading, self.now)
        self._drain()
        return self

    def wait(self, seconds):
        """Let time pass, waking when the engine asks to, as the daemon does."""
        while seconds > 0:
            asked = self.engine.wait(self.now)
            step = seconds if asked is None else min(asked + 1e-3, seconds)
            self.now = Moment(self.now.wall + step, self.now.steady + step)
            seconds -= step
            self.engine.advance(self.now)
            self._drain()
        return self

    def live(self, readings, delay=lambda reading: 2):
        """Send each reading when the wall clock is `delay` past its end."""
        for reading in sorted(readings, key=lambda reading: reading.start + delay(reading)):
            self.wait(reading.start + self.settings.interval + delay(reading) - self.now.wall).send(reading)
        return self.wait(1)

    def finish(self):
        self.engine.finish()
        self._drain()
        return self

    def copy(self):
        """One that goes on from here by itself, so that tests can share a warm-up."""
        unchanging = self.model, self.settings, *self.log.values(), *self.rounds
        return deepcopy(self, {id(one): one for one in unchanging})

    def snapshot(self):
        return {name: array.copy() for name, array in self.engine.snapshot().items()}

    def restart(self, snapshot=None, wall=None):
        cursor = self.engine.cursor(self.now)
        self.now = Moment(wall or self.now.wall, 5.0)
        self.engine = Engine.resume(self.settings, self.model, self, cursor, snapshot, self.now)
        return self

    def forecasts(self):
        """By (detector, quantity, origin): quality, values, lows, highs. Each may be issued only once."""
        issued = {}
        for round_ in self.rounds:
            for row, series in enumerate(round_.series):
                assert (*series, round_.origin) not in issued
                columns = (tuple(array[row].tolist()) for array in (round_.value, round_.low, round_.high))
                issued[*series, round_.origin] = round_.quality[row], *columns
        return issued

    def changes(self, alert):
        return [report for report in self.reports if report.name == alert and report.changed]

    def origins(self):
        return [round_.origin for round_ in self.rounds]

    def logged(self, detector, start, quantity=0):
        bin_ = self.log[start, detector]
        return bin_.values[quantity], bin_.qualities[quantity]

    def _drain(self):
        output = self.engine.drain()
        self.log |= {(bin_.start, bin_.detector): bin_ for bin_ in output.bins}
        self.rounds += output.rounds
        for round_ in output.rounds:
            self.delays.setdefault(round_.origin, self.now.wall - round_.origin - self.settings.interval)
        self.entries |= output.journal
        self.notices += output.notices
        self.reports += output.alerts


def travel_times(days, first=MONDAY, seed=0, delay=lambda instant: 0, links=2):
    """Each link takes 100 s, and 400 s at the height of a jam around 08:00 on workdays."""
    random, readings = np.random.default_rng(seed), []
    for start in range(first, first + round(days * DAY), 900):
        jam = 300 * np.exp(-0.5 * ((start % DAY / HOUR - 8) / 0.6) ** 2) * ((start - MONDAY) // DAY % 7 < 5)
        for link in range(links):
            seconds = (100 + jam + delay(start)) * random.lognormal(0, 0.04)
            readings.append(Reading(f"link{link}", start, travel_time=round(float(seconds), 1)))
    return readings
