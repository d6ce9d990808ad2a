"""What goes into the status."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from edgecast import __version__
from edgecast.daemon.unit import Unit
from edgecast.daemon.uplink.publisher import ForecastPublisher
from edgecast.engine.records import OK, QUANTITIES, Moment, Score
from edgecast.formats import status
from edgecast.formats.payloads import as_time
from edgecast.mqtt.link import Link
from edgecast.store.folder import free_bytes


def status_of(
    unit: Unit,
    publisher: ForecastPublisher,
    links: Mapping[str, Link],
    plan: status.PlanStatus,
    state: status.State,
    started: float,
    now: Moment,
) -> status.Status:
    engine, store, problems = unit.engine, unit.store, unit.problems
    groups = {group.name: group.kind for group in engine.settings.groups}
    scores = [
        s for s in engine.scores() if s.horizon == unit.settings.horizons[0] and s.detector not in groups
    ]
    detectors = _detectors(unit, scores)
    offset = engine.clock_offset
    return status.Status(
        schema=1,
        site=unit.config.site,
        state=state,
        version=__version__,
        model=unit.model.name,
        time=as_time(now.wall),
        uptime=int(now.steady - started),
        interval=unit.settings.interval,
        timezone=unit.config.timezone,
        origin=None if engine.time is None else as_time(engine.time),
        data_age=None if unit.last_arrival is None else int(now.steady - unit.last_arrival),
        delay=None if engine.delay is None else round(engine.delay),
        clock=status.Clock(
            unit.config.clock, bool(engine.clock_trusted), None if offset is None else round(offset)
        ),
        problems=problems.current(),
        detector_count=len(detectors),
        detectors=detectors,
        accuracy=_accuracy(scores),
        accepted=unit.accepted,
        rejected=dict(problems.rejected),
        last_rejection=problems.last_rejection,
        backlog=status.Backlog(publisher.backlog_size, unit.outbox.state.dropped),
        disk=status.Disk(
            database_mb=round(store.file_bytes() / 1e6, 1),
            free_mb=free_bytes(unit.config.state_path) // 10**6,
            unsaved=store.unsaved_bins if store.failing else 0,
            lost=store.lost_bins,
        ),
        links={
            name: status.Connection(
                str(link.endpoint.address), link.up, link.protocol, sorted(link.lacks) or None
            )
            for name, link in links.items()
        },
        plan=plan,
        groups=groups or None,
        alerts=unit.alerts() or None,
    )


def _detectors(unit: Unit, scores: list[Score]) -> dict[str, status.Detector]:
    # Later entries win, so this leaves each detector's first quantity.
    main = {s.detector: s for s in sorted(scores, key=lambda score: -QUANTITIES.index(score.quantity))}
    detectors = {}
    for name, health in sorted(unit.health().items(), key=lambda item: (item[1].state == OK, item[0])):
        detector = detectors[name] = status.Detector(health.state, lag=health.lag)
        if health.last_start is not None:
            detector.last = as_time(health.last_start)
        if score := main.get(name):
            detector.mae, detector.skill = _mean([score.mae]), _mean([score.skill_last])
    return detectors


def _accuracy(scores: list[Score]) -> dict[str, status.Accuracy]:
    by_quantity = defaultdict(list)
    for score in scores:
        by_quantity[score.quantity].append((score.mae, score.skill_last, score.skill_weekly, score.coverage))
    return {
        quantity: status.Accuracy(*map(_mean, zip(*figures, strict=True)))
        for quantity, figures in by_quantity.items()
    }


def _mean(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return round(float(sum(known)) / len(known), 2) if known else None
