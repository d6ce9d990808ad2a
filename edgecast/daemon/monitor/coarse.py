"""Detectors that report less often than the unit's interval, so that their counts are taken for too much."""

from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from edgecast.daemon.monitor.findings import Finding, some_of
from edgecast.daemon.monitor.latest import open_read_only

_STEPS = 4  # equal steps in a row; lost messages leave uneven ones
_LONGEST = 3600
_STARTS = """
    SELECT name.text, start FROM bin CROSS JOIN name ON name.id = bin.detector
    WHERE start > ? AND start <= ? AND interval = ? AND count IS NOT NULL
    ORDER BY start
"""


def coarse_detectors(database: Path, origin: int, interval: int) -> list[Finding]:
    """Raises sqlite3.Error."""
    starts = defaultdict(list)
    with closing(open_read_only(database)) as db:
        for detector, start in db.execute(_STARTS, (origin - (_STEPS + 2) * _LONGEST, origin, interval)):
            if isinstance(start, int):
                starts[str(detector)].append(start)
    by_period = defaultdict(list)
    for detector, own in sorted(starts.items()):
        steps = [later - earlier for earlier, later in pairwise(own[-_STEPS - 1 :])]
        if len(steps) == _STEPS and len(set(steps)) == 1 and interval < steps[0] <= _LONGEST:
            by_period[steps[0]].append(detector)
    return [
        Finding(
            "warning",
            "coarse",
            f"counts come every {period} s, but each is taken for {interval} s of traffic: {some_of(names)}",
            f"Set `interval = {period}` in the config and restart, or have them report more often.",
        )
        for period, names in sorted(by_period.items())
    ]
