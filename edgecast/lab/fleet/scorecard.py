"""How well a fleet's sites were forecast, as data and as a table."""

from collections.abc import Iterator, Sequence
from datetime import date

import msgspec
from msgspec.structs import replace

from edgecast.engine.metrics import pooled
from edgecast.engine.records import Score
from edgecast.lab.alerts import wording
from edgecast.lab.conditions import CONDITIONS, OVERALL
from edgecast.lab.fleet.jobs import SiteJob, SiteResult
from edgecast.lab.scorecard import Rows, Scorecard, layout, of_detectors
from edgecast.text import counted, duration


class FleetScorecard(msgspec.Struct, frozen=True):
    """Encoded, it is what `replay --fleet --json` prints."""

    overall: dict[int, list[Score]]  # by interval, as errors of different intervals do not add up
    sites: list[SiteResult]
    conditions: dict[str, dict[int, list[Score]]]  # each as `overall`


def fleet_scorecard(jobs: Sequence[SiteJob], results: Iterator[SiteResult]) -> FleetScorecard:
    by_name = {site.site: site for site in results}
    sites = [by_name[job.site] for job in jobs]
    cards = [site.scorecard for site in sites if site.scorecard]
    conditions = {
        name: _by_interval([(one, one.conditions[name].scores) for one in having])
        for name in CONDITIONS
        if (having := [card for card in cards if name in card.conditions])
    }
    return FleetScorecard(_by_interval([(card, card.scores) for card in cards]), sites, conditions)


def _by_interval(sites: Sequence[tuple[Scorecard, list[Score]]]) -> dict[int, list[Score]]:
    return {
        interval: pooled(
            score
            for card, scores in sites
            if card.interval == interval
            for score in of_detectors(scores, card.groups)
        )
        for interval in sorted({card.interval for card, _ in sites})
    }


def _rows(name: str, by_interval: dict[int, list[Score]]) -> Rows:
    return [
        (f"{name} at {duration(interval)}", score, interval)
        for interval, scores in by_interval.items()
        for score in scores
    ]


def as_text(fleet: FleetScorecard, score_from: date | None) -> str:
    cards = {site.site: site.scorecard for site in fleet.sites if site.scorecard}
    each = [(name, score, card.interval) for name, card in cards.items() for score in card.overall]
    by_condition = [_rows(*one) for one in ({OVERALL: fleet.overall} | fleet.conditions).items()]
    readings = sum(card.readings for card in cards.values())
    detectors = counted(sum(card.detectors for card in cards.values()), "detector")
    faulty = {name: ", ".join(card.not_learned) for name, card in cards.items() if card.not_learned}
    failed = {site.site: site.error for site in fleet.sites if site.error}
    headline = f"{len(cards)} of {len(fleet.sites)} sites: {readings:,} readings of {detectors}"
    alerts = [replace(one, name=f"{name}/{one.name}") for name, card in cards.items() for one in card.alerts]
    unusual = {name: wording.alarms(card.unusual) for name, card in cards.items() if card.unusual}
    notes = {
        wording.UNUSUAL_TITLE: unusual,
        "Detectors with intervals that looked faulty": faulty,
        "Failed": failed,
    }
    return layout(
        headline, score_from, "site", [each, _rows("all", fleet.overall)], by_condition, alerts, notes
    )
