"""The detectors of all files: a number for each, and whether they suit each other and the config."""

from collections.abc import Sequence

import numpy as np

from edgecast.arrays import Floats
from edgecast.engine.settings import Settings
from edgecast.errors import EdgecastError, UsageError
from edgecast.files import names
from edgecast.files.disk_rows import COUNT, DETECTOR, TIME
from edgecast.files.doubts import totals
from edgecast.files.input_file import InputFile, Unusable
from edgecast.files.options import FileOptions
from edgecast.formats.topics import id_fault
from edgecast.text import listed


class Detectors(dict[str, int]):
    """By name, in order of appearance."""

    def __missing__(self, name: str) -> int:
        if fault := id_fault(name):
            raise Unusable(f"the detector id {fault}", name or None)
        if len(self) >= Settings.max_detectors:
            raise EdgecastError(
                f"the files name more than {Settings.max_detectors:,} detectors; "
                "check --detector-column, or replay fewer at a time"
            )
        return self.setdefault(name, len(self))


def check_totals(ids: dict[int, str], rows: Floats, file: InputFile, options: FileOptions) -> None:
    """A total beside its parts counts vehicles twice. Its name shows it, or its counts in these rows."""
    found = {name for name in ids.values() if names.TOTAL.search(names.plain(name))}
    rows = rows[rows[:, TIME] <= np.unique(rows[:, TIME])[:200][-1]]
    (numbers, across), (times, down) = (np.unique(rows[:, n], return_inverse=True) for n in (DETECTOR, TIME))
    counts = np.zeros((len(numbers), len(times)))
    counts[across, down] = np.nan_to_num(rows[:, COUNT])
    # Quiet detectors add up to one another by chance.
    found |= {ids[int(numbers[n])] for n in totals(counts) if len(set(counts[n])) > 5}
    if 0 < len(found) < len(ids):
        problem = f"{listed(sorted(found), 10)} may be a total of other detectors"
        if not options.keep_totals:
            raise file.question(
                f"{problem}; leave it out with --skip-detector, or give --keep-totals to read it as one more",
                {"skip_detectors": (*options.skip_detectors, *sorted(found))},
                {"keep_totals": True},
            )
        file.said.append(f"{problem}, and is read as one more")


def check_plan(ids: Sequence[str], file: InputFile, options: FileOptions) -> None:
    groups = {group.name for group in options.groups}
    if clashing := sorted(groups.intersection(ids)):
        raise UsageError(
            f"{listed(clashing, 10)} is both a detector in the files and a group or route in the config; "
            "rename one of them, or give the detector another name under [aliases]"
        )
    if absent := {name for event in options.events for name in event.detectors or ()} - {*ids, *groups}:
        file.said.append(f"[[event]] names {listed(sorted(absent), 10)}, of which there is no reading here")
