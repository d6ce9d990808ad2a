"""The one reader of recorded traffic: agencies' tables and a unit's database.

table -> layout -> rows (or database) -> spool -> grid -> merge -> Recording
"""

from edgecast.files.options import FileOptions
from edgecast.files.reader import read_files
from edgecast.files.recording import Recording

__all__ = ["FileOptions", "Recording", "read_files"]
