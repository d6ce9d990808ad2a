"""A unit's edgecast.db as a data file. Its public views are enough."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import nan
from pathlib import Path

from edgecast.engine.records import QUANTITIES
from edgecast.files.detectors import Detectors
from edgecast.files.disk_rows import Row
from edgecast.files.input_file import InputFile, Unusable
from edgecast.formats.payloads import MAX_VALUE
from edgecast.formats.topics import logged_name
from edgecast.store.reader import DatabaseReader

# Part of an interval, or several, would pass for one, a wrong stamp for a right one, and only the operator
# knew of the last. Late readings are true, and the engine judges stuck and impossible ones anew.
NOT_REPLAYED = ("partial", "wrong_period", "future", "out_of_service")


def whole_database(path: Path) -> bytes:
    """Its content as one file, with what is still in the write-ahead log."""
    with DatabaseReader.open(path) as db:
        return db.to_bytes()


def database_rows(file: InputFile, detectors: Detectors, aliases: Mapping[str, str]) -> Iterator[Row]:
    left_out: Counter[str] = Counter()
    with DatabaseReader.open(file.path, file.name) as db:
        file.periods = db.intervals()  # the spacing of a detector that seldom reports would mislead
        for number, (start, detector, quantity, value, quality) in enumerate(db.readings(), 1):
            try:
                is_value = isinstance(value, int | float) and 0 <= value <= MAX_VALUE
                if start is None or quantity not in QUANTITIES or not is_value:
                    raise Unusable("not a reading")
                values = [nan] * len(QUANTITIES)
                if quality in NOT_REPLAYED:
                    left_out[quality] += 1
                else:
                    values[QUANTITIES.index(quantity)] = value
                yield start, detectors[logged_name(str(detector), aliases)], file.number, number, *values
            except Unusable as fault:
                file.skip(number, fault)
    file.said += [f"left out {count:,} logged as {quality}" for quality, count in left_out.items()]
