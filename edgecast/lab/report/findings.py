"""All that the page shows, gathered in memory that does not grow with the length of the period."""

import numpy as np

from edgecast.engine.durations import DAY
from edgecast.engine.observe.baselines import Baselines
from edgecast.engine.observe.profile import EPOCH_WEEKDAY
from edgecast.engine.settings import Settings
from edgecast.lab.report.accuracy import Accuracy, Waiting
from edgecast.lab.report.blend import Blend
from edgecast.lab.report.faults import Faults
from edgecast.lab.report.frame import GOOD, Frame, Stretch
from edgecast.lab.report.recent import Recent


class Findings:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.accuracy = Accuracy(frame)
        # A unit logs no baselines, so they are made anew. Their week begins on Monday, in local time.
        self.baselines = Baselines(len(frame.series), Settings(frame.interval, frame.horizons))
        self.baselines.last[:] = np.nan
        self.faults = Faults(frame)
        self.recent = Recent(frame)
        self.blend = Blend(frame)
        self.notes: list[str] = []
        self._waiting = Waiting(frame)

    def add(self, stretch: Stretch) -> None:
        """In order of time. Stretches from before the frame prepare the baselines and date the faults."""
        local = self.frame.local(stretch.starts)
        observed = np.where(stretch.states == GOOD, stretch.values, np.nan)
        slots = (local + EPOCH_WEEKDAY * DAY) // self.frame.interval
        last, weekly = self.baselines.learn_run(slots, observed)
        due = self._waiting.due(stretch, last)
        self.faults.add(stretch)
        if stretch.starts[0] >= self.frame.first:
            self.accuracy.add(observed, local, due, weekly)
            self.recent.add(stretch, due)

    def note_strays(self, intervals: int) -> None:
        if intervals:
            self.notes.append(f"Intervals left out, as they are stamped months from the rest: {intervals:,}.")
