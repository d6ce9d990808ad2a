"""All that the page shows, gathered in memory that does not grow with the length of the period."""

from edgecast.lab.report.accuracy import Accuracy, Baselines, Waiting
from edgecast.lab.report.blend import Blend
from edgecast.lab.report.faults import Faults
from edgecast.lab.report.frame import Frame, Stretch
from edgecast.lab.report.recent import Recent


class Findings:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.accuracy = Accuracy(frame)
        self.baselines = Baselines(frame)
        self.faults = Faults(frame)
        self.recent = Recent(frame)
        self.blend = Blend(frame)
        self.notes: list[str] = []
        self._waiting = Waiting(frame)

    def add(self, stretch: Stretch) -> None:
        """In order of time. Stretches from before the frame prepare the baselines and date the faults."""
        local = self.frame.local(stretch.starts)
        last, weekly = self.baselines.step(stretch, local)
        due = self._waiting.due(stretch, last)
        self.faults.add(stretch)
        if stretch.starts[0] >= self.frame.first:
            self.accuracy.add(stretch, local, due, weekly)
            self.recent.add(stretch, due)

    def note_strays(self, intervals: int) -> None:
        if intervals:
            self.notes.append(f"Intervals left out, as they are stamped months from the rest: {intervals:,}.")
