import subprocess
import sys

SCRIPT = """
import sys
from edgecast.daemon.lean import spare_imports
spare_imports()
import edgecast.daemon.service
heavy = ["pandas", "_ctypes", "_lzma", "http.client", "dateutil.parser._parser"]
assert not any(map(sys.modules.get, heavy)), list(filter(sys.modules.get, heavy))

import datetime, urllib.request
from edgecast.formats.calendar import holidays_of
from sqlite_utils import recipes
assert datetime.date(2026, 10, 3) in holidays_of("DE-NW")
assert recipes.parsedate("3 Oct 2026") == "2026-10-03"
assert urllib.request.pathname2url("a b") == "a%20b"
"""


def test_unused_modules_stay_out_of_memory_and_deferred_ones_work_when_called():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
