"""Alerts' scores in words and cells, for a terminal and for a page."""

from collections.abc import Mapping, Sequence

from edgecast.lab.alerts.scores import BINS, AlertScore
from edgecast.text import duration, listed, number, printable
from edgecast.text.table import table

HEADINGS = (
    "alert",
    "watches",
    "chance",
    "episodes",
    "hits",
    "misses",
    "false alarms",
    "lead",
    "Brier",
    "yes/no",
)
TERMS = {
    "episode": "Readings past the threshold, with no lull of over an hour between them.",
    "hit": "An episode that began while the alert was expected.",
    "miss": "An episode that began while the alert was clear.",
    "false alarm": "The alert was expected, and cleared without an episode.",
    "lead": "The median time from expected to the end of a hit's first interval.",
    "Brier": "The mean squared error of the chances at all horizons; lower is better.",
    "yes/no": "The Brier score of a plain yes or no from the forecast value.",
    "reliability": "In each fifth of the chances, the observed rate should be near the mean chance.",
    "chance": "From this chance on it is expected; a lower one gives more hits, and more false alarms.",
}
ADVICE = "To choose `above`, `below` or `chance`, compare several [[alert]] blocks in one replay."
UNUSUAL_TITLE = "Alarms of unusual traffic, which is a lasting departure from the usual"
MOST_UNUSUAL = 10  # detectors that are named


def cells(score: AlertScore, missing: str = "–") -> list[str]:
    """Under the HEADINGS."""
    limit = f"> {score.above:,.12g}" if score.below is None else f"< {score.below:,.12g}"
    return [
        score.name,
        f"{score.detector} {score.quantity.replace('_', ' ')} {limit}",
        number(score.chance, "g", missing),
        *(f"{count:,}" for count in (score.episodes, score.hits, score.misses, score.false_alarms)),
        missing if score.median_lead is None else duration(score.median_lead),
        *(number(brier, ".4f", missing) for brier in (score.brier, score.brier_yes_no)),
    ]


def alarms(unusual: Mapping[str, int]) -> str:
    return listed([f"{printable(name)} ({count:,})" for name, count in unusual.items()], MOST_UNUSUAL)


def tables(scores: Sequence[AlertScore]) -> list[str]:
    """Lines for a terminal."""
    if not scores:
        return []
    fifths = [f"{100 * at // BINS}-{100 * (at + 1) // BINS}%" for at in range(BINS)]
    return [
        *table(HEADINGS, [cells(score, "-") for score in scores], left=(0, 1)),
        "",
        *table(["reliability", "", *fifths], *map(_reliability, scores), left=(0, 1)),
        "",
        *(f"{term}: {text}" for term, text in TERMS.items()),
        ADVICE,
        "",
    ]


def _reliability(score: AlertScore) -> list[list[str]]:
    return [
        [score.name, "mean chance", *(number(one.chance, ".1%", "-") for one in score.reliability)],
        ["", "observed rate", *(number(one.observed, ".1%", "-") for one in score.reliability)],
        ["", "points", *(f"{one.points:,}" for one in score.reliability)],
    ]
