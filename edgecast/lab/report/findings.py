"""The old names that from_log.py uses."""

from edgecast.lab.report.data import ReportData
from edgecast.lab.report.scope import ReportScope


class Findings(ReportData):
    @property
    def frame(self) -> ReportScope:
        return self.scope
