"""How well a run forecast, as data and as a table."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from datetime import date
from typing import Any

import msgspec

from edgecast.engine.records import OK, Bin, Score
from edgecast.lab.alerts import wording
from edgecast.lab.alerts.scores import AlertScore
from edgecast.lab.conditions import OVERALL, conditions_of
from edgecast.text import UNITS, counted, duration, horizon_label, number
from edgecast.text.table import table

# Field of a Score: its heading and its format.
COLUMNS = {
    "points": ("points", ","),
    "mae": ("MAE", ".2f"),
    "rmse": ("RMSE", ".2f"),
    "nrmse": ("NRMSE", ".2f"),
    "mape": ("MAPE%", ".1f"),
    "geh": ("GEH<5", ".0%"),
    "coverage": ("in band", ".0%"),
    "skill_last": ("vs last", "+.0%"),
    "skill_weekly": ("vs weekly", "+.0%"),
}
LEGEND = """\
Each forecast was made before its interval was seen, from a cold start.
vs last, vs weekly: how much lower the MAE is than that of repeating the last value, or of the
average at that time of week. in band: should be near 80%. MAPE leaves out true zeros.
GEH is taken on each interval, scaled to an hourly flow."""


# Scores, each with the name of its row and its interval.
Rows = Sequence[tuple[str, Score, int]]


class ConditionScores(msgspec.Struct, frozen=True):
    """The scorecard's rows, over the intervals in which one condition held."""

    definition: str
    overall: list[Score]
    scores: list[Score]


class Scorecard(msgspec.Struct, frozen=True):
    """Encoded, it is what `replay --json` prints."""

    interval: int
    horizons: tuple[int, ...]
    first: str
    last: str
    detectors: int
    readings: int
    skipped_rows: int
    model: str
    overall: list[Score]  # per quantity and horizon, of the detectors
    scores: list[Score]  # per series and horizon
    not_learned: dict[str, dict[str, int]]  # intervals, by detector and reason
    notes: tuple[str, ...]
    score_from: date | None
    conditions: dict[str, ConditionScores]
    groups: tuple[str, ...]  # and routes
    alerts: list[AlertScore]
    unusual: dict[str, int]  # alarms, by detector
    unmet: list[str]  # what the site plan names in vain


def of_detectors(scores: Iterable[Score], groups: Container[str]) -> list[Score]:
    """What may be pooled, so that each vehicle counts once."""
    return [score for score in scores if score.detector not in groups]


class FaultCounter:
    """Counts the intervals that the engine would not learn from. A bin may come again with a new quality."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._recent: dict[str, dict[int, str]] = {}

    def add(self, bins: Iterable[Bin]) -> None:
        for logged in bins:
            qualities = logged.qualities
            recent = self._recent.get(logged.detector)
            if recent and (earlier := recent.pop(logged.start, None)):
                self._counts[logged.detector, earlier] -= 1
            if qualities.count(OK) != len(qualities):
                self._count(logged)

    def _count(self, logged: Bin) -> None:
        reasons = (q for q, value in zip(logged.qualities, logged.values, strict=True) if value is not None)
        if reason := next((quality for quality in reasons if quality != OK), None):
            self._counts[logged.detector, reason] += 1
            recent = self._recent.setdefault(logged.detector, {})
            recent[logged.start] = reason
            if len(recent) > 64:
                del recent[next(iter(recent))]

    def by_detector(self) -> dict[str, dict[str, int]]:
        found: dict[str, dict[str, int]] = {}
        for (detector, reason), count in sorted((+self._counts).items()):
            found.setdefault(detector, {})[reason] = count
        return found


def as_json(card: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(card)).decode()


def layout(
    headline: str,
    score_from: date | None,
    heading: str,
    groups: Sequence[Rows],
    by_condition: Sequence[Rows],
    alerts: Sequence[AlertScore],
    notes: dict[str, dict[str, str]],
) -> str:
    """Per quantity, a table of the groups and one by condition. Then alerts, and notes by title and name."""
    lines = [headline, f"Only forecasts for {score_from} and later are scored."] if score_from else [headline]
    lines.append("")
    quantities = {score.quantity for group in groups for _, score, _ in group}
    for quantity in filter(quantities.__contains__, UNITS):
        per = " per interval" if quantity == "count" else ""
        lines.append(f"{quantity} ({UNITS[quantity]}{per})")
        lines += [*_table(heading, groups, quantity), "", *_table("intervals", by_condition, quantity), ""]
    lines += wording.tables(alerts)
    for title, texts in notes.items():
        if texts:
            lines += [title, *(f"{name}: {text}" for name, text in texts.items()), ""]
    definitions = (f"{name}: {text}" for name, text in conditions_of(*quantities).items())
    return "\n".join([*lines, LEGEND, *definitions])


def _table(heading: str, groups: Sequence[Rows], quantity: str) -> list[str]:
    blocks = [[_cells(*row) for row in group if row[1].quantity == quantity] for group in groups]
    return table([heading, "horizon", *(title for title, _ in COLUMNS.values())], *filter(None, blocks))


def _cells(name: str, score: Score, interval: int) -> list[str]:
    figures = (number(getattr(score, field), spec, missing="-") for field, (_, spec) in COLUMNS.items())
    return [name, horizon_label(score.horizon, interval), *figures]


def as_text(card: Scorecard) -> str:
    of_groups = [score for score in card.scores if score.detector in card.groups]
    groups = [of_detectors(card.scores, card.groups), card.overall if card.detectors > 1 else [], of_groups]
    by_condition = {OVERALL: card.overall} | {name: one.overall for name, one in card.conditions.items()}
    faults = {
        detector: ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
        for detector, counts in card.not_learned.items()
    }
    return layout(
        f"{card.readings:,} readings of {counted(card.detectors, 'detector')}, "
        f"in intervals of {duration(card.interval)}, from {card.first} to {card.last}",
        card.score_from,
        "detector",
        [[(score.detector, score, card.interval) for score in group] for group in groups],
        [[(name, score, card.interval) for score in group] for name, group in by_condition.items()],
        card.alerts,
        {
            wording.UNUSUAL_TITLE: {"by detector": wording.alarms(card.unusual)} if card.unusual else {},
            "Intervals that looked faulty, and were not learned from": faults,
        },
    )
