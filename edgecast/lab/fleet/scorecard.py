"""How well a fleet's sites were forecast, as data and as a table."""

from collections.abc import Iterator, Sequence

import msgspec

from edgecast.engine.metrics import pooled
from edgecast.engine.records import Score
from edgecast.lab.fleet.jobs import SiteJob, SiteResult
from edgecast.lab.scorecard import LEGEND, score_tables
from edgecast.text import counted, duration


class FleetScorecard(msgspec.Struct, frozen=True):
    """Encoded, it is what `replay --fleet --json` prints."""

    overall: dict[int, list[Score]]  # by interval, as errors of different intervals do not add up
    sites: list[SiteResult]


def fleet_scorecard(jobs: Sequence[SiteJob], results: Iterator[SiteResult]) -> FleetScorecard:
    by_name = {site.site: site for site in results}
    sites = [by_name[job.site] for job in jobs]
    cards = [site.scorecard for site in sites if site.scorecard]
    overall = {
        interval: pooled(score for card in cards if card.interval == interval for score in card.scores)
        for interval in sorted({card.interval for card in cards})
    }
    return FleetScorecard(overall, sites)


def as_text(fleet: FleetScorecard) -> str:
    cards = {site.site: site.scorecard for site in fleet.sites if site.scorecard}
    each = [
        (msgspec.structs.replace(score, detector=name), card.interval)
        for name, card in cards.items()
        for score in card.overall
    ]
    together = [
        (msgspec.structs.replace(score, detector=f"all at {duration(interval)}"), interval)
        for interval, scores in fleet.overall.items()
        for score in scores
    ]
    readings, detectors = (
        sum(getattr(card, n) for card in cards.values()) for n in ("readings", "detectors")
    )
    extent = f"{readings:,} readings of {counted(detectors, 'detector')}"
    lines = [f"{len(cards)} of {len(fleet.sites)} sites: {extent}", ""]
    lines += score_tables([each, together], heading="site")
    if faulty := {name: card.not_learned for name, card in cards.items() if card.not_learned}:
        lines.append("Detectors with intervals that looked faulty")
        lines += [*(f"{name}: {', '.join(found)}" for name, found in faulty.items()), ""]
    if failed := [f"{site.site}: {site.error}" for site in fleet.sites if site.error]:
        lines += ["Failed", *failed, ""]
    return "\n".join([*lines, LEGEND])
