"""The two things that are shown: one unit in full, and the fleet with a row for each."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from edgecast.engine.records import OK, QUANTITIES
from edgecast.formats.status import Detector, Status
from edgecast.monitor.alerts import alert_text, condition, notable, tally
from edgecast.monitor.figures import NOTHING, UNITS, number, percent, when
from edgecast.monitor.findings import RANK, Finding, faulty_detectors, plan_text
from edgecast.monitor.terminal import Line, Tone, natural_key, shortened
from edgecast.monitor.totals import counted_once
from edgecast.monitor.view import LatestForecast, UnitView
from edgecast.text import counted, duration, printable
from edgecast.text.table import table

_NO_FORECAST = NOTHING, "", "", ""
_Row = tuple[list[str], Tone]
NOTHING_HEARD = (
    "The broker has sent no status yet. Some send a retained one only for a --site that is named in full. "
    "Or it retains none, or this user may not read edgecast/#."
)


def unit_page(view: UnitView, width: int, height: int | None = None) -> list[Line]:
    """With a height, the least urgent gives way: healthy detectors first, and the worst finding last."""
    summary = f"{len(view.findings)} to look at" if view.findings else "all is well"
    lines = [
        Line(
            f"{view.level.upper()}: {view.site} is {view.state}; {summary}{_alert_summary([view])}",
            view.level,
        )
    ]
    findings = [line for finding in view.findings for line in _finding(finding, width)]
    facts = [Line(f"{label:<9} {text}") for label, text in facts_of(view)]
    tone = _alert_tone(view)
    alerts = [Line(line, tone) for text in _alert_texts(view) for line in _wrapped(text, " * ", width)]
    for part in (findings, alerts, facts, _detector_table(view)):
        lines += [Line(""), *part] if part else []
    if height is not None and len(lines) > (height := max(height, 4)):
        lines[height - 1 :] = [Line(f"... and {len(lines) - height + 1} more lines: use --all")]
    return lines


def fleet_summary(views: Sequence[UnitView]) -> Line:
    if not views:
        return Line(NOTHING_HEARD)
    levels = Counter(view.level for view in views)
    counts = ", ".join(f"{levels[level]} {level}" for level in RANK if levels[level])
    return Line(f"{counted(len(views), 'unit')}: {counts}{_alert_summary(views)}", views[0].level)


def fleet_table(views: Sequence[UnitView]) -> list[Line]:
    """A heading, and a line for each view. The column of alerts is there only while it has any."""
    headings = ["SITE", "LEVEL", "STATE", "DATA", "FAULTY", "SKILL", "NEXT", "FINDING"]
    rows: list[_Row] = [(_fleet_row(view), "plain" if view.level == "ok" else view.level) for view in views]
    if any(alerts := [_alert_cell(view) for view in views]):
        headings.insert(-1, "ALERTS")
        for (cells, _), cell in zip(rows, alerts, strict=True):
            cells.insert(-1, cell)
    return _table(headings, rows, left=(0, 1, 2, 7, 8))


def fleet_alerts(views: Sequence[UnitView]) -> list[Line]:
    """A line for each alert that is not clear."""
    return [
        Line(f"{shortened(view.site)}  {text}", _alert_tone(view))
        for view in views
        for text in _alert_texts(view)
    ]


def _alert_texts(view: UnitView) -> list[str]:
    return [alert_text(alert, view.alerts_current) for alert in notable(view.alerts)]


def _alert_tone(view: UnitView) -> Tone:
    return "alert" if view.alerts_current else "plain"


def _alert_summary(views: Sequence[UnitView]) -> str:
    counts = tally(alert for view in views if view.alerts_current for alert in view.alerts)
    return counts and f"; alerts: {counts}"


def _alert_cell(view: UnitView) -> str:
    if not (alerts := notable(view.alerts)):
        return ""
    more = f" (+{len(alerts) - 1})" if len(alerts) > 1 else ""
    return f"{alerts[0].name} {'' if view.alerts_current else 'was '}{condition(alerts[0])}{more}"


def _table(headings: Sequence[str], rows: Sequence[_Row], left: Sequence[int]) -> list[Line]:
    """Only the last column may be of any length."""
    texts = [[*map(shortened, cells[:-1]), cells[-1]] for cells, _ in rows]
    heading, *lines = table(headings, texts, left=left)
    return [Line(heading, "heading"), *map(Line, lines, (tone for _, tone in rows))]


def _fleet_row(view: UnitView) -> list[str]:
    status, findings = view.status, view.findings
    known = status and status.detector_count is not None
    faulty = f"{len(faulty_detectors(status))}/{status.detector_count}" if status and known else NOTHING
    accuracy = (status.accuracy if status else None) or {}
    skill = next((accuracy[name].skill_last for name in QUANTITIES if name in accuracy), None)
    more = f"(+{len(findings) - 1}) " if len(findings) > 1 else ""
    finding = more + findings[0].text if findings else ""
    return [view.site, view.level, view.state, _age(view), faulty, percent(skill), _next(view), finding]


def _next(view: UnitView) -> str:
    """Vehicles over all detectors in the coming interval, or else the mean of what is forecast."""
    if view.state != "online":
        return NOTHING
    for quantity, unit in UNITS.items():
        if some := [latest.forecasts[0].value for latest in counted_once(view, quantity)]:
            return number(sum(some) / (len(some) if unit else 1), 0) + unit
    return NOTHING


def _wrapped(text: str, first: str, width: int) -> list[str]:
    indents = {"initial_indent": first, "subsequent_indent": " " * len(first)}
    return textwrap.wrap(printable(text), max(width, 20), break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _finding(finding: Finding, width: int) -> Iterator[Line]:
    mark = "!! " if finding.level == "critical" else " ! "
    yield from (Line(text, finding.level) for text in _wrapped(finding.text, mark, width))
    yield from map(Line, _wrapped(finding.advice, "   > ", width))


def facts_of(view: UnitView) -> Iterator[tuple[str, str]]:
    status = view.status
    if status is None or status.time is None:
        return
    up = f"up {duration(status.uptime)}, " if status.uptime is not None and view.state == "online" else ""
    yield "daemon", f"{status.version}, model {status.model}, {up}as of {when(status.time)}"
    if status.plan:
        yield "plan", plan_text(status.plan)
    last = "none yet" if view.data_age is None else f"the last {_age(view)} ago"
    rejected = sum((status.rejected or {}).values())
    yield "readings", f"{last}; {status.accepted} taken and {rejected} rejected since the start"
    if status.delay is not None:
        side = "after" if status.delay >= 0 else "before"
        yield "forecasts", f"last sent {duration(abs(status.delay))} {side} the end of their interval"
    if view.state in ("online", "starting"):
        for name, link in (status.links or {}).items():
            lacks = f"; it lacks {', '.join(link.lacks)} (docs/reliability.md)" if link.lacks else ""
            yield name, f"{link.url}, {'connected' if link.connected else 'not connected'}{lacks}"
    if status.backlog and (status.backlog.messages or status.backlog.dropped):
        yield "backlog", f"{status.backlog.messages} forecasts waiting, {status.backlog.dropped} ever dropped"
    if disk := status.disk:
        unsaved = f"; {disk.unsaved} readings only in memory" if disk.unsaved else ""
        yield "disk", f"database {disk.database_mb:g} MB, {disk.free_mb} MB free{unsaved}"
    yield from _accuracy(status)


def _accuracy(status: Status) -> Iterator[tuple[str, str]]:
    for quantity, score in (status.accuracy or {}).items():
        if score.mae is not None:
            figures = f"skill {percent(score.skill_last)}, {percent(score.coverage)} inside the band"
            yield "accuracy", f"{quantity}: error {number(score.mae)}, {figures}"


def _detector_table(view: UnitView) -> list[Line]:
    health = (view.status.detectors if view.status else None) or {}
    faulty, current = faulty_detectors(view.status), view.current_forecasts()
    kinds = {latest.detector: latest.kind for latest in current if latest.kind}
    series = defaultdict(list)
    for latest in sorted(current, key=lambda latest: latest.quantity):
        series[latest.detector].append(_forecast_cells(latest))
    rows: list[_Row] = []
    for name in sorted(
        {*health, *series}, key=lambda name: (name not in faulty, name not in kinds, natural_key(name))
    ):
        detector = health.get(name, Detector(kinds.get(name, NOTHING)))
        for cells in series[name] or [_NO_FORECAST]:
            tone: Tone = "warning" if name in faulty else "plain"
            rows.append(([name, detector.state, percent(detector.skill), *cells], tone))
            detector = Detector(detector.state)  # the skill is its first quantity's
    if not rows:
        return []
    steps = next((one.forecasts for one in current if one.forecasts), None)
    coming = "FORECAST", ""
    if steps:
        near, far = steps[0].start, steps[-1].start
        coming = f"FOR {when(near)}", when(far, near)
    return _table(("DETECTOR", "HEALTH", "SKILL", "LAST", *coming, ""), rows, left=(0, 1, 4, 6))


def _forecast_cells(latest: LatestForecast) -> tuple[str, ...]:
    """What was observed, the nearest forecast with its band, the furthest, and their quality."""
    if not latest.forecasts:
        return _NO_FORECAST
    near, far = latest.forecasts[0], latest.forecasts[-1]
    unit = UNITS.get(latest.quantity, f" {latest.quantity}")
    return (
        NOTHING if latest.observed is None else number(latest.observed, 0) + unit,
        f"{number(near.value):>6}{unit} ({number(near.low, 0)}-{number(near.high, 0)})",
        number(far.value),
        "" if latest.quality == OK else latest.quality,
    )


def _age(view: UnitView) -> str:
    age = view.data_age
    if age is None:
        return NOTHING
    return duration(age - age % next(unit for unit in (86400, 3600, 60, 1) if age >= 2 * unit or unit == 1))
