"""The old names that from_log.py and blend.py import."""

from edgecast.lab.report.scope import GOOD, Chunk, ReportScope, state_code, without_strays

Frame = ReportScope
Stretch = Chunk
__all__ = ["GOOD", "Frame", "Stretch", "state_code", "without_strays"]
