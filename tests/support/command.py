"""The installed command and the sample files."""

import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from edgecast.cli import cli

ROOT = Path(__file__).resolve().parents[2]
EDGECAST = Path(sys.executable).with_name("edgecast")
SAMPLE_COUNTS = ROOT / "sample_data" / "junction_counts.csv"
SAMPLE_TRAVEL_TIMES = ROOT / "sample_data" / "travel_times.csv"


def edgecast(*arguments, status=0, **options):
    """Run the command, and hold it to its exit status and to showing no traceback."""
    done = subprocess.run(
        [EDGECAST, *map(str, arguments)], capture_output=True, text=True, timeout=240, check=False, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def invoke(*arguments, status=0, **options):
    """The same in this process, which is quicker and can be patched."""
    done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)
    assert done.exit_code == status, done.output
    return done
