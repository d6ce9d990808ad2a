"""How well a fleet's sites were forecast, as data and as a table."""

from collections.abc import Iterator, Sequence

import msgspec

from edgecast.engine.metrics import pooled
from edgecast.engine.records import Score
from edgecast.lab.fleet.jobs import SiteJob, SiteResult
from edgecast.lab.scorecard import layout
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
    readings = sum(card.readings for card in cards.values())
    detectors = counted(sum(card.detectors for card in cards.values()), "detector")
    faulty = {name: ", ".join(card.not_learned) for name, card in cards.items() if card.not_learned}
    failed = {site.site: site.error for site in fleet.sites if site.error}
    headline = f"{len(cards)} of {len(fleet.sites)} sites: {readings:,} readings of {detectors}"
    notes = {"Detectors with intervals that looked faulty": faulty, "Failed": failed}
    return layout(headline, "site", [each, together], notes)
