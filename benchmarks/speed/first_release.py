"""Release 0.1.0, from this repository's history, to be timed beside today's code."""

import subprocess
import tarfile
from functools import cache

from benchmarks.speed.processes import UNIT_PYTHON, run
from tests.support.command import ROOT

COMMIT, NAME = "f66505b", "release 0.1.0"


@cache
def command(folder):
    """It runs on the unit's Python and libraries. Its folder comes first on the path of the script."""
    target, archive = folder / COMMIT, folder / f"{COMMIT}.tar"
    subprocess.run(["git", "archive", "--output", archive, COMMIT, "edgecast"], cwd=ROOT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(target)
    script = target / "main.py"
    script.write_text('from edgecast.cli import main\n\nif __name__ == "__main__":\n    main()\n')
    run(UNIT_PYTHON, "-m", "compileall", "-q", target)
    assert "import" not in run(UNIT_PYTHON, script, "--help").stdout  # a later command
    return [UNIT_PYTHON, script]
