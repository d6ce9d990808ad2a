"""The fleet as a row for each unit, which the page, the JSON and the CSV share."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import msgspec

from edgecast.centre.web.unit import is_stale
from edgecast.engine.records import ACTIVE, QUANTITIES
from edgecast.formats.alert_message import AlertMessage
from edgecast.formats.status import Accuracy, Status
from edgecast.monitor.alerts import condition, notable
from edgecast.monitor.findings import Finding, faulty_detectors
from edgecast.monitor.totals import counted_once
from edgecast.monitor.view import UnitView

COMPARED = ("version", "model", "plan")
_NO_STATUS, _NO_ACCURACY = Status(1, "", "starting"), Accuracy(None, None, None, None)


class Row(msgspec.Struct):
    site: str
    level: str
    state: str
    data_age: int | None
    stale: bool
    interval: int | None
    timezone: str | None
    detectors: int | None
    faulty: int
    next_count: float | None  # over all detectors, in the coming interval
    quantity: str | None  # that the next three are of
    mae: float | None
    skill: float | None
    coverage: float | None
    version: str | None
    model: str | None
    plan: str | None
    plan_refused: str | None  # the reason
    differs: list[str]  # those of COMPARED in which it is not like most units
    findings: list[Finding]
    alerts: list[AlertMessage]  # the open ones, most urgent first
    alerts_current: bool


class Summary(NamedTuple):
    levels: Counter[str]
    alerts: Counter[str]  # current ones, by condition
    detectors: int
    faulty: int
    skill: float | None  # the median over the units that are online
    refused: int
    variants: dict[str, list[tuple[str | None, int]]]  # for each of COMPARED, commonest first


def row_of(view: UnitView) -> Row:
    status, stale = view.status or _NO_STATUS, is_stale(view)
    scores, plan = status.accuracy or {}, status.plan
    quantity = next((name for name in QUANTITIES if name in scores), None)
    score = scores[quantity] if quantity else _NO_ACCURACY
    counts = counted_once(view, "count") if view.state == "online" and not stale else []
    return Row(
        site=view.site,
        level=view.level,
        state=view.state,
        data_age=view.data_age,
        stale=stale,
        interval=status.interval,
        timezone=status.timezone,
        detectors=status.detector_count,
        faulty=len(faulty_detectors(status)),
        next_count=round(sum(one.forecasts[0].value for one in counts), 1) if counts else None,
        quantity=quantity,
        mae=score.mae,
        skill=score.skill_last,
        coverage=score.coverage,
        version=status.version,
        model=status.model,
        # Cabinets differ in their own aliases and groups, but should share a push.
        plan=(plan.pushed or plan.name) if plan else None,
        plan_refused=plan.refused.reason if plan and plan.refused else None,
        differs=[],
        findings=view.findings,
        alerts=notable(view.alerts),
        alerts_current=view.alerts_current,
    )


def rows_of(views: Sequence[UnitView]) -> list[Row]:
    rows = [row_of(view) for view in views]
    known = [row for row in rows if row.version]
    for key in COMPARED:
        for commonest, units in _variants(known, key)[:1]:
            for row in known if 2 * units > len(known) else ():  # without a majority, none is the odd one
                if getattr(row, key) != commonest:
                    row.differs.append(key)
    return rows


def summary_of(rows: Sequence[Row]) -> Summary:
    skills = [row.skill for row in rows if row.state == "online" and row.skill is not None]
    return Summary(
        Counter(row.level for row in rows),
        Counter(condition(alert) for row in rows if row.alerts_current for alert in row.alerts),
        sum(row.detectors or 0 for row in rows),
        sum(row.faulty for row in rows),
        median(skills) if skills else None,
        sum(row.plan_refused is not None for row in rows),
        {key: _variants(rows, key) for key in COMPARED},
    )


def open_alerts(rows: Sequence[Row]) -> list[tuple[Row, AlertMessage]]:
    """Current and active ones first, and of those the ones that somebody asked for."""
    return sorted(
        ((row, alert) for row in rows for alert in row.alerts),
        key=lambda one: (not one[0].alerts_current, condition(one[1]) != ACTIVE, "/" in one[1].name),
    )


def matching(rows: Sequence[Row], search: str) -> Sequence[Row]:
    """Each word must be part of the row's text, or be one of its tags."""
    words = search.casefold().split()

    def has_all(row: Row) -> bool:
        parts = [row.site, row.state, row.version, row.plan, *(alert.name for alert in row.alerts)]
        text = "\n".join(filter(None, parts + [finding.text for finding in row.findings])).casefold()
        tags = _tags(row)
        return all(word in text or word in tags for word in words)

    return [row for row in rows if has_all(row)] if words else rows


def _tags(row: Row) -> set[str]:
    tags = [f"{key}:{getattr(row, key) or 'none'}" for key in ("level", "state", *COMPARED)]
    tags += [f"alert:{condition(alert)}" for alert in row.alerts if row.alerts_current]
    flags = {"alert": row.alerts and row.alerts_current, "fault": row.faulty, "refusal": row.plan_refused}
    tags += [f"has:{name}" for name, holds in flags.items() if holds]
    return {"".join(tag.casefold().split()) for tag in tags}


def _variants(rows: Sequence[Row], key: str) -> list[tuple[str | None, int]]:
    """A unit that has not told its version has told none of these."""
    return Counter(getattr(row, key) for row in rows if row.version).most_common()
