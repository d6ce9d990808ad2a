"""Between values by detector, as the intake has them, and arrays with a row for each series."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from edgecast.arrays import Floats, Ints
from edgecast.engine.observe.faults import FLAGS
from edgecast.engine.records import NO_VALUES, QUANTITIES, Binned, Series, Values
from edgecast.engine.settings import Settings


class SeriesRows:
    def __init__(self, series: list[Series], settings: Settings) -> None:
        self.series, self._known = series, set[tuple[str, str]](series)
        self._forecast = [(QUANTITIES.index(name), name) for name in settings.quantities]
        self._group_names = {group.name for group in settings.groups}
        self._group_rows = [row for row, one in enumerate(series) if one.detector in self._group_names]

    def new_series(self, intervals: Iterable[Mapping[str, Values]]) -> list[Series]:
        found = {series for values in intervals for series in self._series_in(values)}
        return [Series(*one) for one in found - self._known]

    def is_plain(self, interval: Binned) -> bool:
        """Whether it has readings, and of no new series."""
        series = self._series_in(interval.values)
        return bool(series) and self._known.issuperset(series)

    def measured(self, intervals: Sequence[Mapping[str, Values]]) -> Floats:
        """As `Observer.observe` takes it."""
        names = ["" if detector in self._group_names else detector for detector, _ in self.series]
        rows = [values.get(name, NO_VALUES) for values in intervals for name in names]
        size = len(QUANTITIES)
        measured = np.full((len(rows), size + 1), np.nan)
        if max(map(len, rows)) > size:
            places = [size + QUANTITIES.index(quantity) for _, quantity in self.series] * len(intervals)
            measured[:, size] = [(row + NO_VALUES)[at] for row, at in zip(rows, places, strict=True)]
            rows = [row[:size] for row in rows]
        measured[:, :size] = np.array([*chain.from_iterable(rows)], float).reshape(-1, size)
        return measured.reshape(len(intervals), len(names), -1)

    def flags(self, codes: Ints) -> dict[str, dict[str, str]]:
        """Those other than ok, by detector and quantity."""
        found: dict[str, dict[str, str]] = {}
        for row in codes.nonzero()[0].tolist():
            detector, quantity = self.series[row]
            found.setdefault(detector, {})[quantity] = FLAGS[codes[row]]
        return found

    def group_values(self, values: Floats) -> dict[str, Values]:
        """Of the groups that have any."""
        found: dict[str, list[float | None]] = {}
        for row in self._group_rows:
            if (value := float(values[row])) == value:
                name, quantity = self.series[row]
                found.setdefault(name, [*NO_VALUES])[QUANTITIES.index(quantity)] = value
        return {name: tuple(own) for name, own in found.items()}

    def _series_in(self, values: Mapping[str, Values]) -> list[tuple[str, str]]:
        return [
            (detector, name)
            for index, name in self._forecast
            for detector, own in values.items()
            if own[index] is not None and detector not in self._group_names
        ]
