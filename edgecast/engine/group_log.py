"""The groups' part in the log. Their bins are for readers; the models make them anew from the members'."""

from collections.abc import Mapping, Sequence

from edgecast.engine.intake.binning import with_trends
from edgecast.engine.intake.log import Log
from edgecast.engine.intake.regrid import is_learnable
from edgecast.engine.plan import Group, detectors_in
from edgecast.engine.records import ALL_OK, NO_VALUES, Bin, Values, ValuesByStart


class GroupLog:
    def __init__(self, groups: Sequence[Group], log: Log, interval: int) -> None:
        self.detectors, self._log, self._interval = detectors_in(groups), log, interval

    def with_other_members(self, late: ValuesByStart) -> ValuesByStart:
        """A late reading completes its group only together with the other members' logged ones."""
        completed = {start: dict(values) for start, values in late.items()}
        for start, values in completed.items():
            members = {name for group in self._concerned(values) for name in self.detectors[group]}
            for name in sorted(members - values.keys()):
                if bin_ := self._measured(name, start):
                    values[name] = with_trends(bin_)
        return completed

    def put_closed(self, start: int, values: Mapping[str, Values], bins: Mapping[str, Bin]) -> None:
        for name in self.detectors:
            if name not in bins:
                self._put(name, start, values.get(name, NO_VALUES))

    def put_late(self, late: ValuesByStart, values: ValuesByStart) -> None:
        for start, own in late.items():
            for name in self._concerned(own):
                if (logged := self._log.bin(name, start)) is None or logged.of_group:
                    whole = all(self._measured(member, start) for member in self.detectors[name])
                    self._put(name, start, values.get(start, {}).get(name, NO_VALUES) if whole else NO_VALUES)

    def _concerned(self, values: Mapping[str, Values]) -> list[str]:
        return [name for name, members in self.detectors.items() if not members.isdisjoint(values)]

    def _measured(self, detector: str, start: int) -> Bin | None:
        """The share of a longer reading is no measurement of this interval."""
        bin_ = self._log.bin(detector, start)
        usable = bin_ and is_learnable(bin_) and bin_.interval == self._interval and bin_.fed != NO_VALUES
        return bin_ if usable else None

    def _put(self, name: str, start: int, values: Values) -> None:
        if values != NO_VALUES or self._log.bin(name, start):
            self._log.put(Bin(name, start, self._interval, values, ALL_OK, values, of_group=True))
