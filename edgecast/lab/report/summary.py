"""The report in plain words: whether the forecasts are any good, and which detectors need a look."""

from typing import NamedTuple

from edgecast.engine.durations import DAY, HOUR
from edgecast.lab.report.accuracy import ReportSums
from edgecast.lab.report.data import ReportData
from edgecast.lab.report.faults import SITE, Episode
from edgecast.lab.report.labels import STATE_LABELS, lead_time, local_time, name_of, plural, share
from edgecast.lab.report.scope import GOOD, MISSING, OUT_OF_SERVICE, ReportScope
from edgecast.text import UNITS, duration

MIN_SKILL = 0.02  # a smaller difference in error is a draw
ACCEPTED_COVERAGE = (0.7, 0.9)
NOTABLE_SHARE, NOTABLE_MISSING = 0.02, 0.1  # of the intervals; most feeds lose a message now and then
NOTABLE_LOSS = -0.1  # skill against the last value
LAST, WEEKLY = "repeating the last value", "the weekly average"


class ForecastSummary(NamedTuple):
    tone: str  # good, mixed or early
    headline: str
    sentences: list[str]


class GapSummary(NamedTuple):
    serious: bool
    sentences: list[str]


class SeriesSummary(NamedTuple):
    row: int
    name: str
    quantity: str
    sums: list[ReportSums]  # per horizon
    good: float  # share of its intervals in which the site was reporting
    concerns: list[str]
    urgency: tuple[bool, float]


def of_forecasts(data: ReportData) -> ForecastSummary:
    scope = data.scope
    scored = data.accuracy.by_quantity()
    errors = "; ".join(_error_clause(quantity, sums[0]) for quantity, sums in scored.items())
    sentences = [f"Looking {lead_time(scope, 0)} ahead, {errors}."] if scored else []
    most_points = max(ReportSums.of(terms[0]).points for terms in data.accuracy.by_series)
    if scope.end - scope.first < DAY or most_points * scope.interval < DAY / 2:
        headline = "It is too early to judge the forecasts"
        return ForecastSummary("early", headline, ["Too few have met a good reading yet.", *sentences])
    skills = [
        (quantity, baseline, column, skill)
        for quantity, by_horizon in scored.items()
        for column, sums in enumerate(by_horizon)
        for baseline, skill in ((LAST, sums.skill_last), (WEEKLY, sums.skill_weekly))
        if sums.points and (baseline == LAST or sums.has_weekly)
    ]
    behind: dict[tuple[str, str], list[str]] = {}
    for quantity, baseline, column, skill in skills:
        if skill is None or skill < MIN_SKILL:  # None: the baseline made no error at all
            behind.setdefault((quantity, baseline), []).append(lead_time(scope, column))
    for (quantity, baseline), horizons in behind.items():
        when = "every horizon" if len(horizons) == len(scope.horizons) > 1 else ", ".join(horizons)
        sentences.append(f"For {plural(quantity)}, {baseline} was about as good or better at {when}.")
    coverages = [sums[0].coverage or 0 for sums in scored.values()]
    narrow, wide = min(coverages) < ACCEPTED_COVERAGE[0], max(coverages) > ACCEPTED_COVERAGE[1]
    baselines = " and ".join(dict.fromkeys(baseline for _, baseline, _, _ in skills))
    if not behind:
        headline = f"The forecasts beat {baselines} at every horizon"
    elif sum(map(len, behind.values())) < len(skills):
        headline = "The forecasts beat the simple baselines only in part"
    else:
        headline = f"The forecasts were no better than {baselines}"
    if narrow:
        headline += "; their bands are too narrow"
    elif wide:
        sentences.append("The bands are wider than they need be.")
    return ForecastSummary("mixed" if behind or narrow else "good", headline, sentences)


def _error_clause(quantity: str, sums: ReportSums) -> str:
    unit = UNITS[quantity]
    return f"{plural(quantity)} were off by {sums.mae:,.1f} {unit} on average, on a mean of {sums.mean:,.1f}"


def of_series(data: ReportData) -> list[SeriesSummary]:
    """Every series that has an interval in the period, in the scope's order."""
    scope, faults = data.scope, data.faults
    ongoing = {episode.row: episode for episode in faults.ongoing() if _is_long(scope, episode)}
    found = []
    for row, totals in enumerate(faults.totals().tolist()):
        if not (intervals := sum(totals)):
            continue
        sums = data.accuracy.of_series(row)
        episode = ongoing.get(row)
        concerns = (
            [f"{STATE_LABELS[episode.state]} since {local_time(scope, episode.start)}"] if episode else []
        )
        for state, count in enumerate(totals):
            mentioned = episode.end - episode.start if episode and episode.state == state else 0
            notable = (NOTABLE_MISSING if state == MISSING else NOTABLE_SHARE) * intervals
            if state != GOOD and count - mentioned // scope.interval >= max(notable, 3):
                concerns.append(f"{STATE_LABELS[state]} in {share(count / intervals)} of the intervals")
        if sums[0].points * scope.interval >= DAY:
            if not sums[0].truth:
                concerns.append("never measured anything but zero")
            elif (skill := sums[0].skill_last) is not None and skill < NOTABLE_LOSS:
                concerns.append(f"error {-skill:.0%} higher than that of {LAST}")
        good = totals[GOOD] / intervals
        urgency = bool(episode and episode.state != OUT_OF_SERVICE), 1 - good
        found.append(
            SeriesSummary(row, name_of(scope, row), scope.series[row].quantity, sums, good, concerns, urgency)
        )
    return found


def of_site(data: ReportData) -> GapSummary:
    scope, faults = data.scope, data.faults
    sentences = [
        f"No detector has reported since {local_time(scope, episode.start)}."
        for episode in faults.ongoing()
        if episode.row == SITE and _is_long(scope, episode)
    ]
    silent = scope.intervals - int(faults.reporting.sum())
    serious = bool(sentences) or silent >= NOTABLE_SHARE * scope.intervals
    if silent:
        sentences.append(
            f"For {duration(silent * scope.interval)} in all, {share(silent / scope.intervals)} of the "
            "period, there was no reading from any detector."
        )
    return GapSummary(serious, sentences)


def _is_long(scope: ReportScope, episode: Episode) -> bool:
    return episode.end - episode.start >= max(HOUR / 2, 3 * scope.interval)
