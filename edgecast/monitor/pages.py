"""The two things that are shown: one unit in full, and the fleet with a row for each."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from edgecast.engine.records import OK, QUANTITIES
from edgecast.formats.status import Detector, Status
from edgecast.monitor.findings import RANK, Finding, faulty_detectors
from edgecast.monitor.terminal import Line, Tone, natural_key, shortened
from edgecast.monitor.view import LatestForecast, UnitView
from edgecast.text import counted, duration, printable
from edgecast.text.table import table

_UNITS = {"count": "", "travel_time": " s", "speed": " km/h"}
_NOTHING = "-"
_NO_FORECAST = _NOTHING, "", "", ""
_Row = tuple[list[str], Tone]


def unit_page(view: UnitView, width: int, height: int | None = None) -> list[Line]:
    """With a height, the least urgent gives way: healthy detectors first, and the worst finding last."""
    summary = f"{len(view.findings)} to look at" if view.findings else "all is well"
    lines = [Line(f"{view.level.upper()}: {view.site} is {view.state}; {summary}", view.level)]
    findings = [line for finding in view.findings for line in _finding(finding, width)]
    facts = [Line(f"{label:<9} {text}") for label, text in _facts(view)]
    for part in (findings, facts, _detector_table(view)):
        lines += [Line(""), *part] if part else []
    if height is not None and len(lines) > (height := max(height, 4)):
        lines[height - 1 :] = [Line(f"... and {len(lines) - height + 1} more lines: use --all")]
    return lines


def fleet_summary(views: Sequence[UnitView]) -> Line:
    if not views:
        return Line("No unit has reported. If one should have, check that this user may read edgecast/#.")
    levels = Counter(view.level for view in views)
    counts = ", ".join(f"{levels[level]} {level}" for level in RANK if levels[level])
    return Line(f"{counted(len(views), 'unit')}: {counts}", views[0].level)


def fleet_table(views: Sequence[UnitView]) -> list[Line]:
    """A heading, and a line for each view."""
    headings = "SITE", "LEVEL", "STATE", "DATA", "FAULTY", "SKILL", "NEXT", "FINDING"
    rows: list[_Row] = [(_fleet_row(view), "plain" if view.level == "ok" else view.level) for view in views]
    return _table(headings, rows, left=(0, 1, 2, 7))


def _table(headings: Sequence[str], rows: Sequence[_Row], left: Sequence[int]) -> list[Line]:
    """Only the last column may be of any length."""
    texts = [[*map(shortened, cells[:-1]), cells[-1]] for cells, _ in rows]
    heading, *lines = table(headings, texts, left=left)
    return [Line(heading, "heading"), *map(Line, lines, (tone for _, tone in rows))]


def _fleet_row(view: UnitView) -> list[str]:
    status, findings = view.status, view.findings
    known = status and status.detector_count is not None
    faulty = f"{len(faulty_detectors(status))}/{status.detector_count}" if status and known else _NOTHING
    accuracy = (status.accuracy if status else None) or {}
    skill = next((accuracy[name].skill_last for name in QUANTITIES if name in accuracy), None)
    more = f"(+{len(findings) - 1}) " if len(findings) > 1 else ""
    finding = more + findings[0].text if findings else ""
    return [view.site, view.level, view.state, _age(view), faulty, _percent(skill), _next(view), finding]


def _current(view: UnitView) -> list[LatestForecast]:
    """A retained forecast outlives its detector."""
    newest = max((latest.origin for latest in view.forecasts), default=None)
    return [latest for latest in view.forecasts if latest.origin == newest]


def _next(view: UnitView) -> str:
    """Vehicles over all detectors in the coming interval, or else the mean of what is forecast."""
    if view.state != "online":
        return _NOTHING
    values = defaultdict(list)
    for latest in _current(view):
        if latest.forecasts:
            values[latest.quantity].append(latest.forecasts[0].value)
    for quantity, unit in _UNITS.items():
        if some := values[quantity]:
            return _number(sum(some) / (len(some) if unit else 1), 0) + unit
    return _NOTHING


def _finding(finding: Finding, width: int) -> Iterator[Line]:
    def wrapped(text: str, first: str) -> list[str]:
        indents = {"initial_indent": first, "subsequent_indent": " " * len(first)}
        return textwrap.wrap(printable(text), max(width, 20), break_on_hyphens=False, **indents)  # type: ignore[arg-type]

    mark = "!! " if finding.level == "critical" else " ! "
    yield from (Line(text, finding.level) for text in wrapped(finding.text, mark))
    yield from map(Line, wrapped(finding.advice, "   > "))


def _facts(view: UnitView) -> Iterator[tuple[str, str]]:
    status = view.status
    if status is None or status.time is None:
        return
    up = f"up {duration(status.uptime)}, " if status.uptime is not None and view.state == "online" else ""
    yield "daemon", f"{status.version}, model {status.model}, {up}as of {_time(status.time)}"
    last = "none yet" if view.data_age is None else f"the last {_age(view)} ago"
    rejected = sum((status.rejected or {}).values())
    yield "readings", f"{last}; {status.accepted} taken and {rejected} rejected since the start"
    if status.delay is not None:
        side = "after" if status.delay >= 0 else "before"
        yield "forecasts", f"the last left {duration(abs(status.delay))} {side} the end of their interval"
    if view.state in ("online", "starting"):
        for name, link in (status.links or {}).items():
            yield name, f"{link.url}, {'connected' if link.connected else 'not connected'}"
    if status.backlog and (status.backlog.messages or status.backlog.dropped):
        yield "backlog", f"{status.backlog.messages} forecasts waiting, {status.backlog.dropped} ever dropped"
    if disk := status.disk:
        unsaved = f"; {disk.unsaved} readings only in memory" if disk.unsaved else ""
        yield "disk", f"database {disk.database_mb:g} MB, {disk.free_mb} MB free{unsaved}"
    yield from _accuracy(status)


def _accuracy(status: Status) -> Iterator[tuple[str, str]]:
    for quantity, score in (status.accuracy or {}).items():
        if score.mae is not None:
            figures = f"skill {_percent(score.skill_last)}, {_percent(score.coverage)} inside the band"
            yield "accuracy", f"{quantity}: error {_number(score.mae)}, {figures}"


def _detector_table(view: UnitView) -> list[Line]:
    health = (view.status.detectors if view.status else None) or {}
    faulty, current = faulty_detectors(view.status), _current(view)
    series = defaultdict(list)
    for latest in sorted(current, key=lambda latest: latest.quantity):
        series[latest.detector].append(_forecast_cells(latest))
    rows: list[_Row] = []
    for name in sorted({*health, *series}, key=lambda name: (name not in faulty, natural_key(name))):
        detector = health.get(name, Detector(_NOTHING))
        for cells in series[name] or [_NO_FORECAST]:
            tone: Tone = "warning" if name in faulty else "plain"
            rows.append(([name, detector.state, _percent(detector.skill), *cells], tone))
            detector = Detector(detector.state)  # the skill is its first quantity's
    if not rows:
        return []
    steps = next((one.forecasts for one in current if one.forecasts), None)
    coming = "FORECAST", ""
    if steps:
        near, far = steps[0].start, steps[-1].start
        coming = f"FOR {_time(near)}", f"{far:%H:%M}" if far.date() == near.date() else f"{far:%m-%d %H:%M}"
    return _table(("DETECTOR", "HEALTH", "SKILL", "LAST", *coming, ""), rows, left=(0, 1, 4, 6))


def _forecast_cells(latest: LatestForecast) -> tuple[str, ...]:
    """What was observed, the nearest forecast with its band, the furthest, and their quality."""
    if not latest.forecasts:
        return _NO_FORECAST
    near, far = latest.forecasts[0], latest.forecasts[-1]
    unit = _UNITS.get(latest.quantity, f" {latest.quantity}")
    return (
        _NOTHING if latest.observed is None else _number(latest.observed, 0) + unit,
        f"{_number(near.value):>6}{unit} ({_number(near.low, 0)}-{_number(near.high, 0)})",
        _number(far.value),
        "" if latest.quality == OK else latest.quality,
    )


def _age(view: UnitView) -> str:
    age = view.data_age
    if age is None:
        return _NOTHING
    return duration(age - age % next(unit for unit in (86400, 3600, 60, 1) if age >= 2 * unit or unit == 1))


def _number(value: float, places: int = 1) -> str:
    return f"{value:.{places}f}" if abs(value) < 1e7 else f"{value:.0e}"


def _percent(share: float | None) -> str:
    return _NOTHING if share is None else f"{_number(100 * share, 0)}%"


def _time(instant: datetime) -> str:
    return f"{instant:%Y-%m-%d %H:%M %Z}"
