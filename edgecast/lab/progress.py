"""The old name that report/from_log.py imports."""

from edgecast.progress import Progress as Progress
