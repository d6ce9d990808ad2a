"""The findings in plain words: whether the forecasts are any good, and which detectors need a look."""

from typing import NamedTuple

from edgecast.engine.durations import DAY, HOUR
from edgecast.lab.report.accuracy import Sums
from edgecast.lab.report.faults import SITE, Episode
from edgecast.lab.report.findings import Findings
from edgecast.lab.report.frame import GOOD, MISSING, OUT_OF_SERVICE, Frame
from edgecast.lab.report.wording import QUANTITY_WORDS, STATE_WORDS, ahead, moment, name_of, share
from edgecast.text import duration

CLEAR_GAIN = 0.02  # a smaller difference in error is a draw
FAIR_COVERAGE = (0.7, 0.9)
NOTABLE_SHARE, NOTABLE_MISSING = 0.02, 0.1  # of the intervals; most feeds lose a message now and then
NOTABLE_LOSS = -0.1  # skill against the last value
LAST, WEEKLY = "repeating the last value", "the weekly average"


class Verdict(NamedTuple):
    tone: str  # good, mixed or early
    headline: str
    sentences: list[str]


class SiteGaps(NamedTuple):
    serious: bool
    sentences: list[str]


class Detector(NamedTuple):
    """One series."""

    row: int
    name: str
    quantity: str
    sums: list[Sums]  # per horizon
    good: float  # share of its intervals in which the site was heard
    concerns: list[str]
    urgency: tuple[bool, float]


def of_forecasts(findings: Findings) -> Verdict:
    frame = findings.frame
    scored = findings.accuracy.by_quantity()
    errors = "; ".join(_error_clause(quantity, sums[0]) for quantity, sums in scored.items())
    sentences = [f"Looking {ahead(frame, 0)} ahead, {errors}."] if scored else []
    most_points = max(Sums.of(terms[0]).points for terms in findings.accuracy.by_series)
    if frame.end - frame.first < DAY or most_points * frame.interval < DAY / 2:
        headline = "It is too early to judge the forecasts"
        return Verdict("early", headline, ["Too few have met a good reading yet.", *sentences])
    skills = [
        (quantity, baseline, column, skill)
        for quantity, by_horizon in scored.items()
        for column, sums in enumerate(by_horizon)
        for baseline, skill in ((LAST, sums.skill_last), (WEEKLY, sums.skill_weekly))
        if sums.points and (baseline == LAST or sums.has_weekly)
    ]
    behind: dict[tuple[str, str], list[str]] = {}
    for quantity, baseline, column, skill in skills:
        if skill is None or skill < CLEAR_GAIN:  # None: the baseline made no error at all
            behind.setdefault((quantity, baseline), []).append(ahead(frame, column))
    for (quantity, baseline), horizons in behind.items():
        when = "every horizon" if len(horizons) == len(frame.horizons) > 1 else ", ".join(horizons)
        plural = QUANTITY_WORDS[quantity].plural
        sentences.append(f"For {plural}, {baseline} was about as good or better at {when}.")
    coverages = [sums[0].coverage or 0 for sums in scored.values()]
    narrow, wide = min(coverages) < FAIR_COVERAGE[0], max(coverages) > FAIR_COVERAGE[1]
    rivals = " and ".join(dict.fromkeys(baseline for _, baseline, _, _ in skills))
    if not behind:
        headline = f"The forecasts beat {rivals} at every horizon"
    elif sum(map(len, behind.values())) < len(skills):
        headline = "The forecasts beat the simple baselines only in part"
    else:
        headline = f"The forecasts were no better than {rivals}"
    if narrow:
        headline += "; their bands are too narrow"
    elif wide:
        sentences.append("The bands are wider than they need be.")
    return Verdict("mixed" if behind or narrow else "good", headline, sentences)


def _error_clause(quantity: str, sums: Sums) -> str:
    plural, unit = QUANTITY_WORDS[quantity]
    return f"{plural} were off by {sums.mae:,.1f} {unit} on average, on a mean of {sums.mean:,.1f}"


def detectors(findings: Findings) -> list[Detector]:
    """Every series that has an interval in the period, in the frame's order."""
    frame, faults = findings.frame, findings.faults
    ongoing = {episode.row: episode for episode in faults.ongoing() if _is_long(frame, episode)}
    found = []
    for row, totals in enumerate(faults.totals().tolist()):
        if not (intervals := sum(totals)):
            continue
        sums = findings.accuracy.of_series(row)
        episode = ongoing.get(row)
        concerns = [f"{STATE_WORDS[episode.state]} since {moment(frame, episode.start)}"] if episode else []
        for state, count in enumerate(totals):
            told = episode.end - episode.start if episode and episode.state == state else 0
            notable = (NOTABLE_MISSING if state == MISSING else NOTABLE_SHARE) * intervals
            if state != GOOD and count - told // frame.interval >= max(notable, 3):
                concerns.append(f"{STATE_WORDS[state]} in {share(count / intervals)} of the intervals")
        if sums[0].points * frame.interval >= DAY:
            if not sums[0].truth:
                concerns.append("never measured anything but zero")
            elif (skill := sums[0].skill_last) is not None and skill < NOTABLE_LOSS:
                concerns.append(f"error {-skill:.0%} higher than that of {LAST}")
        good = totals[GOOD] / intervals
        urgency = bool(episode and episode.state != OUT_OF_SERVICE), 1 - good
        found.append(
            Detector(row, name_of(frame, row), frame.series[row].quantity, sums, good, concerns, urgency)
        )
    return found


def of_site(findings: Findings) -> SiteGaps:
    frame, faults = findings.frame, findings.faults
    sentences = [
        f"No detector has reported since {moment(frame, episode.start)}."
        for episode in faults.ongoing()
        if episode.row == SITE and _is_long(frame, episode)
    ]
    unheard = frame.intervals - int(faults.heard.sum())
    serious = bool(sentences) or unheard >= NOTABLE_SHARE * frame.intervals
    if unheard:
        sentences.append(
            f"For {duration(unheard * frame.interval)} in all, {share(unheard / frame.intervals)} of the "
            "period, there was no reading from any detector."
        )
    return SiteGaps(serious, sentences)


def _is_long(frame: Frame, episode: Episode) -> bool:
    return episode.end - episode.start >= max(HOUR / 2, 3 * frame.interval)
