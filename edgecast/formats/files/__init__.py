"""The one reader of recorded traffic: agencies' tables and a unit's database.

table -> layout -> rows (or database) -> spool -> grid -> merge -> Recording
"""

from edgecast.formats.files.options import FileOptions
from edgecast.formats.files.reader import read_files
from edgecast.formats.files.recording import Recording

__all__ = ["FileOptions", "Recording", "read_files"]
