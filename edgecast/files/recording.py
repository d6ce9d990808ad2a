"""What the files held, ready for an engine."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from edgecast.arrays import Ints
from edgecast.engine.records import QUANTITIES, Reading, Series
from edgecast.engine.settings import Settings
from edgecast.files.disk_rows import DETECTOR, PERIOD, TIME, VALUES, DiskRows


@dataclass(frozen=True)
class Recording:
    """Readings in order of start and then detector, one per detector and start. Re-iterable."""

    settings: Settings  # the interval, horizons, quantities to forecast and local calendar
    detectors: tuple[str, ...]  # sorted
    first: int  # the earliest start
    last: int  # the latest start
    notes: tuple[str, ...]  # for the user: how the files were understood, and what was left out
    skipped: int  # rows that could not be used
    _rows: DiskRows

    @property
    def interval(self) -> int:
        """Seconds. A reading's own `period` may be a fraction of it."""
        return self.settings.interval

    @property
    def quantities(self) -> tuple[str, ...]:
        """Those to forecast that the files hold. Readings may carry others, as inputs."""
        return self.settings.quantities

    def starts(self) -> Ints:
        """Each start once, in order."""
        return np.concatenate([np.unique(rows[:, TIME]) for rows in self._rows.whole_times()]).astype(int)

    def periods(self) -> set[int]:
        return {int(period) for rows in self._rows.chunks() for period in np.unique(rows[:, PERIOD])}

    def last_starts(self) -> dict[Series, int]:
        """Of every series that has a value, the start of its last."""
        latest = np.full((len(self.detectors), len(QUANTITIES)), -np.inf)
        for rows in self._rows.chunks():
            at, quantities = np.nonzero(~np.isnan(rows[:, VALUES]))
            np.maximum.at(latest, (rows[at, DETECTOR].astype(int), quantities), rows[at, TIME])
        return {
            Series(self.detectors[detector], QUANTITIES[quantity]): int(latest[detector, quantity])
            for detector, quantity in np.argwhere(np.isfinite(latest)).tolist()
        }

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Reading]:
        names = np.array(self.detectors, dtype=object)
        for rows in self._rows.chunks():
            values = [
                repeat(None) if absent.all() else np.where(absent, np.array(None), column).tolist()
                for column, absent in zip(rows[:, VALUES].T, np.isnan(rows[:, VALUES].T), strict=True)
            ]
            detectors, starts, periods = rows[:, [DETECTOR, TIME, PERIOD]].astype(np.int64).T
            yield from map(Reading, names[detectors].tolist(), starts.tolist(), *values, periods.tolist())
