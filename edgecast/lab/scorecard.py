"""How well a run forecast, as data and as a table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from edgecast.engine.records import OK, Bin, Score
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
    overall: list[Score]  # per quantity and horizon
    scores: list[Score]  # per series and horizon
    not_learned: dict[str, dict[str, int]]  # intervals, by detector and reason
    notes: tuple[str, ...] = ()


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
    heading: str,
    groups: Sequence[Sequence[tuple[Score, int]]],
    notes: dict[str, dict[str, str]],
) -> str:
    """A table per quantity, from groups of scores and their intervals. Then the notes, by title and name."""
    lines, headings = [headline, ""], [heading, "horizon", *(title for title, _ in COLUMNS.values())]
    for quantity, unit in UNITS.items():
        blocks = [[_cells(*row) for row in group if row[0].quantity == quantity] for group in groups]
        if any(blocks):
            per = " per interval" if quantity == "count" else ""
            lines += [f"{quantity} ({unit}{per})", *table(headings, *filter(None, blocks)), ""]
    for title, texts in notes.items():
        if texts:
            lines += [title, *(f"{name}: {text}" for name, text in texts.items()), ""]
    return "\n".join([*lines, LEGEND])


def _cells(score: Score, interval: int) -> list[str]:
    figures = (number(getattr(score, field), spec, missing="-") for field, (_, spec) in COLUMNS.items())
    return [score.detector, horizon_label(score.horizon, interval), *figures]


def as_text(card: Scorecard) -> str:
    groups = [card.scores, card.overall] if card.detectors > 1 else [card.scores]
    faults = {
        detector: ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
        for detector, counts in card.not_learned.items()
    }
    return layout(
        f"{card.readings:,} readings of {counted(card.detectors, 'detector')}, "
        f"in intervals of {duration(card.interval)}, from {card.first} to {card.last}",
        "detector",
        [[(score, card.interval) for score in group] for group in groups],
        {"Intervals that looked faulty, and were not learned from": faults},
    )
