"""The fleet for Prometheus. Nothing is kept for each detector: those figures are in the copies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import PROCESS_COLLECTOR, Metric
from prometheus_client.registry import Collector

from edgecast import __version__
from edgecast.centre.collector import CollectorHealth
from edgecast.centre.web.fleet import row_of
from edgecast.engine.settings import FORECASTABLE
from edgecast.monitor.alerts import condition
from edgecast.monitor.view import UnitView

# A name that ends in _total is a counter.
HELP = {
    "centre_info": "The centre's version.",
    "centre_connected": "1 if the centre has its broker. If not, the units' metrics are out of date.",
    "centre_problem": "1 for each problem of the centre itself.",
    "centre_units": "Units that are known.",
    "centre_received_messages_total": "Messages from the broker.",
    "centre_rejected_messages_total": "Messages that could not be kept.",
    "centre_waiting_messages": "Messages that are acknowledged, and not yet in a copy.",
    "unit_info": "The unit's version, model and plan.",
    "unit_online": "1 if the unit is online, and has been heard from lately.",
    "unit_level": "0 is ok, 1 is warning and 2 is critical.",
    "unit_finding": "1 for each thing that needs a person.",
    "unit_plan_refused": "1 if the unit refused the latest plan that was pushed.",
    "unit_data_age_seconds": "Time since a reading last arrived.",
    "unit_interval_seconds": "The unit's interval.",
    "unit_forecast_delay_seconds": "Time from an interval's end to its forecasts.",
    "unit_detectors": "Detectors that the unit knows.",
    "unit_faulty_detectors": "Detectors with a fault.",
    "unit_accepted_readings_total": "Readings taken since the unit started.",
    "unit_rejected_messages_total": "Messages rejected since the unit started.",
    "unit_backlog_messages": "Forecasts that are held up on the unit.",
    "unit_disk_free_bytes": "Free space on the unit's card.",
    "unit_forecast_vehicles": "Vehicles forecast for the coming interval, over all detectors.",
    "unit_mean_absolute_error": "Recent, at the first horizon, in the quantity's unit.",
    "unit_skill_ratio": "1 - the error / the error of repeating the last value.",
    "unit_band_coverage_ratio": "The share of recent readings inside the 80% band.",
    "unit_alert": "1 for each traffic alert that is active, expected or blind now.",
}
_LEVELS = "ok", "warning", "critical"
_Sample = tuple[str, float | None, dict[str, str]]


@dataclass
class Metrics(Collector):
    views: Sequence[UnitView]
    health: CollectorHealth

    def collect(self) -> Iterator[Metric]:
        families = {name: _family(name) for name in HELP}
        for name, value, labels in self._samples():
            if value is not None and abs(value) < 1e300:  # one unit's nonsense must not fail the scrape
                families[name].add_sample(f"edgecast_{name}", labels, value)
        yield from families.values()
        yield from PROCESS_COLLECTOR.collect()

    def _samples(self) -> Iterator[_Sample]:
        health = self.health
        yield "centre_info", 1, {"version": __version__}
        yield "centre_connected", health.connected, {}
        yield "centre_units", len(self.views), {}
        yield "centre_received_messages_total", health.received, {}
        yield "centre_rejected_messages_total", health.rejected, {}
        yield "centre_waiting_messages", health.waiting, {}
        yield from (("centre_problem", 1, {"kind": kind}) for kind in health.problems)
        for view in self.views:
            yield from _unit_samples(view)


def _family(name: str) -> Metric:
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"edgecast_{name.removesuffix('_total')}", HELP[name], kind)


def _unit_samples(view: UnitView) -> Iterator[_Sample]:
    row, status, site = row_of(view), view.status, {"site": view.site}
    yield "unit_info", 1, site | {key: getattr(row, key) or "" for key in ("version", "model", "plan")}
    yield "unit_online", view.state == "online", site
    yield "unit_level", _LEVELS.index(view.level), site
    yield "unit_data_age_seconds", view.data_age, site
    yield "unit_interval_seconds", row.interval, site
    # By dicts, since a repeated sample is an error to Prometheus.
    for kind, level in {finding.kind: finding.level for finding in reversed(view.findings)}.items():
        yield "unit_finding", 1, site | {"kind": kind, "level": level}
    for name, alert in {alert.name: alert for alert in row.alerts if view.alerts_current}.items():
        yield "unit_alert", 1, site | {"alert": name, "detector": alert.detector, "state": condition(alert)}
    if status and status.plan:
        yield "unit_plan_refused", status.plan.refused is not None, site
    if not status or view.state != "online":  # the rest would be history
        return
    yield "unit_forecast_delay_seconds", status.delay, site
    yield "unit_detectors", row.detectors, site
    yield "unit_faulty_detectors", row.faulty, site
    yield "unit_accepted_readings_total", status.accepted, site
    yield "unit_rejected_messages_total", sum((status.rejected or {}).values()), site
    yield "unit_backlog_messages", status.backlog.messages if status.backlog else None, site
    yield "unit_disk_free_bytes", status.disk.free_mb * 10**6 if status.disk else None, site
    yield "unit_forecast_vehicles", row.next_count, site
    for quantity in FORECASTABLE:
        if score := (status.accuracy or {}).get(quantity):
            labels = site | {"quantity": quantity}
            yield "unit_mean_absolute_error", score.mae, labels
            yield "unit_skill_ratio", score.skill_last, labels
            yield "unit_band_coverage_ratio", score.coverage, labels
