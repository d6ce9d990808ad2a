"""A unit's database with made-up forecasts, written far faster than an engine could."""

from contextlib import closing

import numpy as np

from edgecast.engine.records import OK
from edgecast.store import rows
from edgecast.store.database import open_database
from tests.support.daemon import T0


def waves(intervals, detectors, interval=300, start=T0):
    """Poisson counts and their true means, each as (interval, detector)."""
    phase = 2 * np.pi * (start + interval * np.arange(intervals)) / 86400
    means = np.outer(45 - 35 * np.cos(phase), np.linspace(1, 2, detectors))
    return np.random.default_rng(0).poisson(means).astype(float), means


def write_log(path, counts, forecast, names=None, faults=None, interval=300, horizons=(1, 2), start=T0):
    """Add to a database. `forecast` is what was said of each interval, at every horizon.

    A count of NaN is missing, and `faults` has qualities by (interval, detector).
    """
    names, faults = names or [f"d{number}" for number in range(counts.shape[1])], faults or {}
    band = np.stack([forecast, forecast - 1.28 * forecast**0.5, forecast + 1.28 * forecast**0.5], axis=2)
    band = np.rint(band.clip(0) * 1000).astype(int)
    with closing(open_database(path)) as db, db.atomic():
        ids = rows.NameIds(db.conn)
        for at, row in enumerate(counts):
            origin = start + at * interval
            bins = [
                (origin, ids[name], interval, count, *[None] * 3, ids.quality(quality), *[None] * 4, False)
                for column, (name, count) in enumerate(zip(names, row.tolist(), strict=True))
                if count == count and (quality := faults.get((at, column), OK))
            ]
            db.conn.executemany(rows.INSERT_BIN, bins)
            issued = [
                (origin, ids[name], ids["count"], horizon, interval, *edges, None)
                for horizon in horizons
                for name, edges in zip(names, band[min(at + horizon, len(band) - 1)].tolist(), strict=True)
            ]
            db.conn.executemany(rows.INSERT_FORECAST, issued)
    return path
