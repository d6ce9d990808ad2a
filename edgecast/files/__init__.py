"""The one reader of recorded traffic: agencies' tables and a unit's database.

`read_files` (reader.py) takes these steps, between which the rows wait on disk (disk_rows.py):

1. unpack.py turns archives and workbooks into text, and table.py finds the separator and the header.
2. layout.py gives the columns the uses that the user states. propose_time.py and propose.py add the rest,
   or ask. reader.py tries the answers to a question, and offers those that work.
3. rows.py follows the layout, and turns the cells into numbers. For a database, database.py does so.
4. spacing.py finds how long each row lasts, and align.py moves it to the start of that period.
5. merge.py leaves one row for each detector and start, and those are the `Recording`.
"""

from edgecast.files.options import FileOptions
from edgecast.files.reader import read_files
from edgecast.files.recording import Recording

__all__ = ["FileOptions", "Recording", "read_files"]
