import subprocess
import sys

from tests.support.daemon import Daemon

SCRIPT = """
import pathlib, sys
from datetime import date
from edgecast.daemon.lean import load_config_leanly
config = load_config_leanly(pathlib.Path(sys.argv[1]))
import edgecast.daemon.service
holidays, year = config.settings().holidays, date.today().year
assert date(year + 5, 11, 1) in holidays and date(year, 11, 2) not in holidays
heavy = ["pandas", "_ctypes", "_lzma", "http.client", "dateutil.parser._parser", "holidays"]
assert not any(map(sys.modules.get, heavy)), list(filter(sys.modules.get, heavy))

import urllib.request
from sqlite_utils import recipes
assert date(2001, 6, 14) in holidays
assert recipes.parsedate("3 Oct 2026") == "2026-10-03"
assert urllib.request.pathname2url("a b") == "a%20b"
"""


def test_unused_modules_stay_out_of_memory_and_work_when_called_for(tmp_path):
    command = sys.executable, "-c", SCRIPT, Daemon(tmp_path, "mqtt://127.0.0.1:1", holidays="DE-NW").config
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
