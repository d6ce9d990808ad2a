"""What a user can say about the files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from edgecast.engine.events import Event
from edgecast.engine.plan import Alert, Group
from edgecast.engine.settings import DEFAULT_QUANTITIES


@dataclass(frozen=True)
class FileOptions:
    """None or empty leaves a matter to the files. Plain data, so it can be sent to another process."""

    timezone: str | None = None
    holidays: str | None = None
    interval: int | None = None
    horizons: tuple[int, ...] | None = None
    quantity: str | None = None  # the only one forecast, and the meaning of a column that names none
    time_columns: tuple[str, ...] = ()
    detector_columns: tuple[str, ...] = ()
    day_first: bool | None = None
    stamp: Literal["start", "end"] | None = None
    encoding: str = "utf-8-sig"
    detector: str | None = None  # for files that name none
    value_columns: tuple[str, ...] = ()  # each may begin with its quantity and =
    skip_columns: tuple[str, ...] = ()
    skip_detectors: tuple[str, ...] = ()
    keep_totals: bool = False  # a detector may be the sum of others
    header_line: int | None = None  # 0 for no header
    time_format: str | None = None  # as for strptime
    date: str | None = None  # of a table that has only times of day
    period_columns: tuple[str, ...] = ()
    periods: tuple[range, ...] = ()  # the numbers of a day's periods, then those of each one's parts
    units: tuple[str, ...] = ()
    decimal_mark: str | None = None
    parts: tuple[str, ...] = ()  # sheets, or members of an archive
    name_by_file: bool = False  # ids begin with the file's name
    corrections: bool = False  # however many rows clash, the later ones stand
    # From a unit's config.
    quantities: tuple[str, ...] = DEFAULT_QUANTITIES
    out_of_service: frozenset[str] = frozenset()
    aliases: dict[str, str] = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    groups: tuple[Group, ...] = ()
    alerts: tuple[Alert, ...] = ()
    model: Path | None = None
    keep_coarser: bool = False  # rows that cannot make `interval` get an interval of their own
