"""What is known about one file once it has been read, and the detectors of all files."""

from dataclasses import dataclass, field

from edgecast.engine.settings import Settings
from edgecast.errors import EdgecastError
from edgecast.files.notes import Notes, Unusable
from edgecast.formats.topics import id_fault


@dataclass
class Source:
    number: int
    notes: Notes
    rows: int = 0  # put in the spool
    stamp: str | None = None  # start or end, where an option or the file itself says which
    per_hour: bool = False  # the counts are hourly rates
    percent: bool = False  # occupancy runs to 100
    periods: list[tuple[float, int]] = field(default_factory=list)  # from when on which, if the file says
    # The first instant at which each offset from UTC was seen on each day.
    offsets: dict[tuple[int, int], float] = field(default_factory=dict)


class Detectors(dict[str, int]):
    """Numbers for detector ids, in order of appearance."""

    def __missing__(self, name: str) -> int:
        if fault := id_fault(name):
            raise Unusable(f"the detector id {fault}", name or None)
        if len(self) >= Settings.max_detectors:
            raise EdgecastError(
                f"the files name more than {Settings.max_detectors:,} detectors; "
                "check --detector-column, or replay fewer at a time"
            )
        self[name] = len(self)
        return self[name]
