"""All that another edgecast.db holds, row for row, to be imported."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from edgecast.engine.settings import is_interval
from edgecast.formats.payloads import MAX_INSTANT
from edgecast.formats.topics import id_fault
from edgecast.store import rows
from edgecast.store.folder import DATABASE_FILE
from edgecast.store.reader import DatabaseReader
from edgecast.store.rows import AlertRow, ChanceRow, ForecastRow, MarkedBin
from edgecast.store.schema import MIGRATIONS, bin_marks
from edgecast.store.stash import Stash

_FORECASTS = """
    SELECT origin, detector.text, quantity.text, horizon, interval, value, low, high,
        coalesce((SELECT text FROM name WHERE id = forecast.quality), 'ok')
    FROM forecast
    CROSS JOIN name AS detector ON detector.id = forecast.detector
    CROSS JOIN name AS quantity ON quantity.id = forecast.quantity
"""
_CHANCES = """
    SELECT origin, alert.text, horizon, interval, chance, detector.text, quantity.text, above, below
    FROM chance
    CROSS JOIN name AS alert ON alert.id = chance.alert
    CROSS JOIN name AS detector ON detector.id = chance.detector
    CROSS JOIN name AS quantity ON quantity.id = chance.quantity
"""
T = TypeVar("T")


class HistoryReader(DatabaseReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path
        self.damaged_bins = 0

    def has_known_tables(self) -> bool:
        """If not, only its public views can be read."""
        applied = self._migrations() if self._has("bin") and self._has("_sqlite_migrations") else set()
        return bool(applied) and applied <= {migration.__name__ for migration in MIGRATIONS}

    def sizes(self) -> tuple[dict[str, int], int]:
        """The bins of each detector, and the number of forecasts."""
        bins = self._db.execute(f"SELECT name.text, count(*) {rows.FROM_BINS} GROUP BY detector").fetchall()
        (forecasts,) = self._db.execute("SELECT count(*) FROM forecast").fetchone()
        return {
            name: number for name, number in bins if isinstance(name, str) and not id_fault(name)
        }, forecasts

    def bins(self) -> Iterator[MarkedBin]:
        """In order of start. Those of the stash that a crash has left beside the file come last."""
        stashed = {}
        for (mark,) in self._db.execute("SELECT value FROM state WHERE key = 'mark'").fetchall():
            if self.path.name == DATABASE_FILE:
                stashed = {
                    (bin_.start, bin_.detector): bin_ for bin_ in Stash(self.path.parent).read(mark)[0]
                }
        marks = "imported, forgotten" if bin_marks.__name__ in self._migrations() else "0, 0"
        columns = rows.BIN_COLUMNS if self._has("alert") else rows.BIN_COLUMNS.replace("of_group", "0")
        for row in self._db.execute(f"SELECT {columns}, {marks} {rows.FROM_BINS} ORDER BY start"):
            marked = rows.marked_bin_of(row)
            if marked is None or not _is_possible(marked.bin.start, marked.bin.interval):
                self.damaged_bins += 1
            elif (marked.bin.start, marked.bin.detector) not in stashed:
                yield marked
        yield from (MarkedBin(bin_, imported=False, forgotten=False) for bin_ in stashed.values())

    def forecast_rows(self) -> Iterator[ForecastRow]:
        return self._rows(_FORECASTS, ForecastRow)

    def chance_rows(self) -> Iterator[ChanceRow]:
        return self._rows(_CHANCES, ChanceRow) if self._has("chance") else iter(())

    def alert_rows(self) -> Iterator[AlertRow]:
        return self._rows("SELECT * FROM alert", AlertRow) if self._has("alert") else iter(())

    def groups(self) -> set[str]:
        query = f"SELECT DISTINCT name.text {rows.FROM_BINS} WHERE of_group"
        return {name for (name,) in self._db.execute(query)} if self._has("alert") else set()

    def _rows(self, query: str, kind: type[T]) -> Iterator[T]:
        """Damaged ones are passed over."""
        for row in self._db.execute(query):
            try:
                yield msgspec.convert(row, kind)
            except msgspec.ValidationError:
                continue

    def compact_to(self, path: Path) -> None:
        """The file as it stands at one moment, without its free pages. A damaged one raises."""
        self._db.execute("VACUUM INTO ?", (str(path),))

    def _migrations(self) -> set[str]:
        return {name for (name,) in self._db.execute("SELECT name FROM _sqlite_migrations")}


def _is_possible(start: int, interval: int) -> bool:
    return 0 <= start <= MAX_INSTANT and is_interval(interval)
