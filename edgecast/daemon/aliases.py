"""[aliases]: the name under which an arriving id is logged and forecast."""

from collections.abc import Collection, Mapping

from edgecast.engine.durations import DAY
from edgecast.engine.records import Reading
from edgecast.formats.topics import MAX_ID_LENGTH
from edgecast.problems import Problems

_APART = "-detector"


class Aliases:
    def __init__(self, names: Mapping[str, str], groups: Collection[str], problems: Problems) -> None:
        self._names, self._groups, self._problems = names, groups, problems
        self._latest: dict[str, Reading | None] = dict.fromkeys(names.values())  # as it arrived, by name

    def name_of(self, id_: str) -> str:
        return self._names.get(id_, id_)

    def ids_of(self, name: str) -> list[str]:
        return [id_ for id_ in {name, *self._names} if self.name_of(id_) == name]

    def applied(self, reading: Reading) -> Reading:
        name = self.name_of(reading.detector)
        if name in self._groups:
            text = f"{name} is both a detector and a group or route, so the detector is logged as"
            name = name[: MAX_ID_LENGTH - len(_APART)] + _APART
            self._problems.report("alias_clash", f"{text} {name}", DAY)
            return reading._replace(detector=name)
        if name not in self._latest:
            return reading
        latest, self._latest[name] = self._latest[name], reading
        if latest and latest.start == reading.start and latest[0] != reading[0] and latest[1:] != reading[1:]:
            first, second = sorted([latest.detector, reading.detector])
            text = f"{first} and {second} are both logged as {name}, so each replaces the other's readings"
            self._problems.report("alias_clash", text, DAY)
        return reading._replace(detector=name)
