"""From paths to a Recording."""

import csv
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from math import nan
from pathlib import Path

from edgecast.engine.records import QUANTITIES
from edgecast.engine.settings import Settings, default_horizons
from edgecast.formats.files.options import FileOptions
from edgecast.formats.files.recording import Recording
from edgecast.formats.files.spool import STAMP, Spool


def read_files(
    paths: Sequence[Path], options: FileOptions, advance: Callable[[int], None] = lambda rows: None
) -> Recording:
    """Read clean `time,detector,<quantity>` files."""
    rows = []
    for path in paths:
        with path.open(encoding=options.encoding) as file:
            for row in csv.DictReader(file):
                time = datetime.fromisoformat(row["time"])
                values = [float(row.get(quantity) or nan) for quantity in QUANTITIES]
                rows.append((time.replace(tzinfo=time.tzinfo or UTC).timestamp(), row["detector"], values))
    rows.sort(key=lambda row: row[:2])
    names = sorted({row[1] for row in rows})
    times = sorted({int(row[0]) for row in rows})
    period = Counter(b - a for a, b in pairwise(times)).most_common(1)[0][0]
    spool = Spool(STAMP + 1)
    spool.extend((time, names.index(name), 0, 0, *values, period, time) for time, name, values in rows)
    interval = options.interval or period
    wanted = (options.quantity,) if options.quantity else options.quantities
    held = tuple(q for q in wanted if any(row[2][QUANTITIES.index(q)] >= 0 for row in rows))
    settings = Settings(interval, options.horizons or default_horizons(interval), held)
    return Recording(settings, tuple(names), times[0], times[-1], (), 0, spool)
