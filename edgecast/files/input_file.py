"""What is known about one file, and the detectors of all files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edgecast.engine.settings import Settings
from edgecast.errors import EdgecastError
from edgecast.files.layout import Layout
from edgecast.files.notes import Notes, Unusable
from edgecast.files.table import TextTable
from edgecast.formats.topics import id_fault


@dataclass
class InputFile:
    path: Path
    number: int
    notes: Notes
    table: TextTable | None = None  # None for a database
    layout: Layout | None = None
    day_first: bool | Unusable | None = None  # or the date that leaves it in doubt
    stamp: str | None = None  # start or end, where an option or the file itself says which
    rows: int = 0  # read so far
    rate: float | None = None  # the seconds that counts are a rate for, or 0, where that is said
    occupancy_scale: float | None = None  # where that is said
    periods: list[tuple[float, int]] = field(default_factory=list)  # from when on which, if the file says
    # The first instant at which each offset from UTC was seen on each day.
    offsets: dict[tuple[int, int], float] = field(default_factory=dict)


class Detectors(dict[str, int]):
    """Numbers for detectors, by id. Ids with the same alias share one."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.aliases = aliases
        self.by_name: dict[str, int] = {}  # in order of appearance

    def __missing__(self, id_: str) -> int:
        self[id_] = self.named(self.aliases.get(id_, id_))
        return self[id_]

    def named(self, name: str) -> int:
        if name not in self.by_name:
            if fault := id_fault(name):
                raise Unusable(f"the detector id {fault}", name or None)
            if len(self.by_name) >= Settings.max_detectors:
                raise EdgecastError(
                    f"the files name more than {Settings.max_detectors:,} detectors; "
                    "check --detector-column, or replay fewer at a time"
                )
            self.by_name[name] = len(self.by_name)
        return self.by_name[name]
